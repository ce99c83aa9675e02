"""What the benchmarks share: their common options, and a folder to run and measure commands in."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"

# Prints the C files of Debian's linux-source-6.1.
KERNEL_C_FILES = "tar -xJOf /usr/src/linux-source-6.1.tar.xz --wildcards '*.c'"


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float  # resident, of the largest process


@dataclass(frozen=True)
class Shell:
    """Runs bash commands in `folder`, in the C locale, with `quern` and `gen` on PATH."""

    folder: Path

    def succeeds(self, command: str, wrapper: tuple[str, ...] = ()) -> bool:
        path = f"{self.folder / 'bin'}:{os.environ['PATH']}"
        status = subprocess.call(
            [*wrapper, "bash", "-e", "-o", "pipefail", "-c", command],
            cwd=self.folder,
            env={**os.environ, "LC_ALL": "C", "PATH": path},
        )
        return status == 0

    def run(self, command: str) -> Cost:
        """Ends the benchmark if the command fails."""
        # GNU time, because a child of ours would report at least Python's own peak.
        gnu_time = ("time", "--format=%M", "--output=peak-kib")
        start = time.perf_counter()
        if not self.succeeds(command, gnu_time):
            sys.exit(f"failed: {command}")
        seconds = time.perf_counter() - start
        return Cost(seconds, int((self.folder / "peak-kib").read_text()) / 1024)


@contextmanager
def scratch_shell(data: Path, quern: Path) -> Iterator[Shell]:
    data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=data) as name:
        programs = Path(name) / "bin"
        programs.mkdir()
        (programs / "quern").symlink_to(quern)
        subprocess.check_call(["cc", "-O2", "-o", programs / "gen", BENCH / "gen.c", "-lm"])
        yield Shell(Path(name))


def absolute_path(text: str) -> Path:
    return Path(text).resolve()


def make_parser(description: str, choices: list[str]) -> argparse.ArgumentParser:
    def choice(name: str) -> str:
        if name not in choices:
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(choices)}")
        return name

    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", type=choice, default=choices, metavar="NAME", help=", ".join(choices))
    add("--quern", type=absolute_path, default=BUILD / "quern", help="the program to measure")
    add("--data", type=absolute_path, default=BUILD / "bench-data", help="where big files go")
    add("--runs", type=int, default=3, help="how many timings give a median")
    return parser
