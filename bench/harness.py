"""What the benchmarks share: their common options, and a folder to run and measure commands in."""

import argparse
import mmap
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"

# Prints the C files of Debian's linux-source-6.1.
KERNEL_C_FILES = "tar -xJOf /usr/src/linux-source-6.1.tar.xz --wildcards '*.c'"


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mib: float  # resident, of all the command's processes together


def summarise(costs: list[Cost]) -> Cost:
    """The median time and the highest peak."""
    return Cost(statistics.median(c.seconds for c in costs), max(c.peak_mib for c in costs))


def descendants(pid: int) -> list[int]:
    children: list[int] = []
    with suppress(OSError):  # it has ended
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


def proportional_kib(pid: int) -> int:
    """A page that several processes share is divided among them, so that these add up."""
    try:
        words = Path(f"/proc/{pid}/smaps_rollup").read_text().split()
    except OSError:
        return 0
    return int(words[words.index("Pss:") + 1])


def watch_memory(process: subprocess.Popen[bytes], cpu_share: float) -> int:
    """Returns, when the process ends, the most KiB that its descendants were seen to hold."""
    peak_kib, pause_seconds = 0, 0.01
    waiter = threading.Thread(target=process.wait)  # a wait with a timeout would poll
    waiter.start()
    while True:
        waiter.join(pause_seconds)
        if not waiter.is_alive():
            return peak_kib
        start = time.thread_time()
        peak_kib = max(peak_kib, sum(map(proportional_kib, descendants(process.pid))))
        pause_seconds = (time.thread_time() - start) / cpu_share


def warm_memory() -> None:
    """On a virtual machine, memory that has lain free is several times slower to touch. That would
    favour whichever tool runs after a hungry one, so each timed run starts with memory just used.
    """
    machine_bytes = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE
    with mmap.mmap(-1, min(3 << 30, machine_bytes // 4), flags=mmap.MAP_PRIVATE) as block:
        with suppress(OSError):  # a kernel without huge pages
            block.madvise(mmap.MADV_HUGEPAGE)
        for offset in range(0, len(block), mmap.PAGESIZE):
            block[offset] = 1


@dataclass(frozen=True)
class Shell:
    """Runs bash commands in `folder`, in the C locale, with `quern` and `gen` on PATH."""

    folder: Path

    def start(self, command: str, wrapper: tuple[str, ...] = ()) -> subprocess.Popen[bytes]:
        path = f"{self.folder / 'bin'}:{os.environ['PATH']}"
        return subprocess.Popen(
            [*wrapper, "bash", "-e", "-o", "pipefail", "-c", command],
            cwd=self.folder,
            env={**os.environ, "LC_ALL": "C", "PATH": path},
        )

    def succeeds(self, command: str) -> bool:
        return self.start(command).wait() == 0

    def has(self, peer: str) -> bool:
        probes = {"polars": "python3 -c 'import polars'", "spark": "command -v spark-submit"}
        probe = probes.get(peer, f"command -v {peer}")
        return self.succeeds(f"{probe} &> /dev/null")

    def run(self, command: str, watcher_share: float = 0.01) -> Cost:
        """Ends the benchmark if the command fails.

        Memory is sampled with `watcher_share` of a CPU: more misses less, but slows the command.
        """
        # The kernel keeps the largest process's true peak, which samples may miss. GNU time reports
        # it; a child of ours would report at least Python's own.
        gnu_time = ("time", "--format=%M", "--output=peak-kib")
        start = time.perf_counter()
        process = self.start(command, gnu_time)
        together_kib = watch_memory(process, watcher_share)
        if process.wait() != 0:
            sys.exit(f"failed: {command}")
        seconds = time.perf_counter() - start
        largest_kib = int((self.folder / "peak-kib").read_text())
        return Cost(seconds, max(together_kib, largest_kib) / 1024)

    def measure(self, command: str) -> Cost:
        """Runs a command that writes the file OUT, from the same start as every other."""
        # Writing over a file makes ext4 send it to the disk, which would slow the next command.
        for name in ("OUT", "OUT2"):
            (self.folder / name).unlink(missing_ok=True)
        warm_memory()
        return self.run(command)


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
