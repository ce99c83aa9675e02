"""Jobs under a real Spark, through the driver in examples/. spark_test.sh submits this."""

import gzip
import os
import runpy
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

SOURCE = Path(__file__).resolve().parents[2]
QUERN = str(Path(os.environ.get("QUERN", SOURCE / "build/quern")).resolve())
DRIVER = str(SOURCE / "examples/spark_driver.py")
# What Spark's own `textFile` and `pipe` would change.
ODD_LINES = b"a\rb \xff\xfe c\r\n\n\0 x\ty\n\xc3\xa9 \xf0\x9f\x8c\xbe \xef\xbd\x9e"


class Jobs(unittest.TestCase):
    def setUp(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.input, self.output = folder / "input", folder / "output"
        with gzip.open("/usr/share/dictd/gcide.dict.dz") as dictionary:
            self.input.write_bytes(dictionary.read(300_000) + ODD_LINES)

    def submit(self, *job):
        with mock.patch.object(
            sys, "argv", [DRIVER, str(self.input), str(self.output), QUERN, *job]
        ):
            runpy.run_path(DRIVER, run_name="__main__")

    def assert_local_bytes(self, *job, options=()):
        self.submit(*job, *options)
        parts = [part.read_bytes() for part in sorted(self.output.glob("part-*"))]
        self.assertEqual([bool(part) for part in parts], [True] * 3)
        local = subprocess.check_output([QUERN, *job, self.input])
        self.assertTrue(b"".join(parts) == local, "the results differ")

    def test_wordcount(self):
        self.assert_local_bytes("wordcount", "--lower")

    def test_sort(self):
        self.assert_local_bytes("sort")

    def test_a_c_job(self):
        self.assert_local_bytes("run", str(SOURCE / "examples/wordcount.c"))

    def test_a_streaming_job_gets_values_in_input_order(self):
        mapper = "awk '{ print length($0) \"\\t\" $1 }'"
        self.assert_local_bytes("run", "--map", f"LC_ALL=C {mapper}", "--reduce", "cat")

    def test_rows_are_grouped(self):
        self.input.write_text("".join(f"town {n % 97},{n}.5\n" for n in range(9000)))
        job = "group", "--no-header", "--by=1", "--mean=2"
        self.assert_local_bytes(*job, options=[f"--like={self.input}"])

    def test_only_a_header_is_taken_for_one(self):
        self.input.unlink()
        self.input.mkdir()
        for name, count in ("large", 15_000), ("small", 2), ("tiny", 1):
            (self.input / name).write_text("town,rain\n" + "York,1.5\n" * count)
        self.submit("group", "--count", f"--like={self.input / 'tiny'}")
        lines = b"".join(part.read_bytes() for part in self.output.glob("part-*")).split()
        self.assertEqual([line for line in lines if line != b"count"], [b"15003"])

    def test_a_failing_job_fails_the_application(self):
        with self.assertRaisesRegex(Exception, "exited with error code 1"):
            self.submit("run", "--map", "exit 3", "--reduce", "cat", "--attempts=1")
        self.assertFalse((self.output / "_SUCCESS").exists())


if __name__ == "__main__":
    unittest.main()
