"""Runs the jobs of tests/hadoop/cases, whose expected files came from Hadoop."""

import bz2
import gzip
import os
import re
import shutil
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

from absent import was_refused

CASES = Path(__file__).resolve().parents[1] / "hadoop/cases"
QUERN = os.path.abspath(os.environ["QUERN"])
DECODERS = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress}


def parts(folder):
    files = (path for path in folder.glob("[!.]*") if path.name != "_SUCCESS")
    return {path.name: DECODERS.get(path.suffix, bytes)(path.read_bytes()) for path in files}


def counters(log):
    report = log.split("Counters: ")[-1]
    return {
        f"{group}\t{name}\t{value}"
        for group, lines in re.findall(r"^\t(\S.*)\n((?:\t\t.*\n)+)", report, re.M)
        for name, value in re.findall(r"\t\t(.*)=(-?\d+)\n", lines)
    }


def lines_of(path):
    return path.read_bytes().decode().split("\n")[:-1] if path.exists() else []


class HadoopCases(unittest.TestCase):
    def check(self, case, work):
        shutil.copytree(case, work, ignore=shutil.ignore_patterns("expect*"))
        job = subprocess.run(
            [QUERN, "streaming", *lines_of(case / "args"), "-output", "out"],
            cwd=work,
            env={**os.environ, "LC_ALL": "C.UTF-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if was_refused(job):
            return
        log = job.stderr.decode(errors="replace")
        status = int(*lines_of(case / "expect_failure"))
        self.assertEqual(job.returncode, status, log)
        self.assertEqual((work / "out/_SUCCESS").exists(), status == 0)
        self.assertEqual(parts(work / "out"), parts(case / "expected"))
        self.assertLessEqual(set(lines_of(case / "expected_counters")), counters(log))

    def test_every_case_gives_what_hadoop_gave(self):
        cases = sorted(path.parent for path in CASES.glob("*/args"))
        self.assertTrue(cases)
        for case in cases:
            with self.subTest(case.name), tempfile.TemporaryDirectory() as folder:
                self.check(case, Path(folder, "case"))
