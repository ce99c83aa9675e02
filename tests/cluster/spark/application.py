"""What each case starts with: a home folder that executors cannot see, and data that they can."""

import contextlib
import functools
import gzip
import json
import os
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

from servers import wait_until

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[2]
QUERN = Path(os.environ.get("QUERN", SOURCE / "build/quern")).resolve()
PATIENCE_SECONDS = 900
TWO_EXECUTORS = "local-cluster[2,1,1024]"


@functools.cache
def dictionary():
    with gzip.open("/usr/share/dictd/gcide.dict.dz") as file:
        return file.read(24_000_000)


def descendants(pid):
    children = []
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, listing.read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


def command_line(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    return b""


class Application(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        names = "home", "scratch", "shared", "spark", "events"
        self.home, self.scratch, self.shared, spark, self.events = (self.folder / x for x in names)
        for name in names:
            (self.folder / name).mkdir()
        self.env = {
            **{name: os.environ[name] for name in ("PATH", "SPARK_HOME")},
            "HOME": self.home,
            "TMPDIR": self.scratch,
            "HIDDEN": f"{self.home} {self.scratch} {QUERN.parent} {SOURCE}",
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_DIRS": spark,
            "SPARK_SCALA_VERSION": "2.13",
            "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xshare:auto",
        }
        self.settings = {
            "spark.pyspark.python": HERE / "hidden-python",
            "spark.pyspark.driver.python": shutil.which("python3"),
            "spark.ui.enabled": "false",
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": self.events,
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
        }

    def start(self, *job, stdin=subprocess.DEVNULL):
        process = subprocess.Popen(
            [QUERN, *job],
            cwd=self.home,
            env=self.env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def on_spark(self, master="local[2]"):
        settings = (f"--spark=--conf={name}={value}" for name, value in self.settings.items())
        return ["--on=spark", f"--spark=--master={master}", *settings]

    def output_of(self, process):
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
        self.assertEqual(process.returncode, 0, errors.decode())
        self.assertEqual(list(self.scratch.iterdir()), [])
        return output

    def error_of(self, process):
        errors = process.communicate(timeout=PATIENCE_SECONDS)[1].decode()
        self.assertNotEqual(process.returncode, 0)
        self.assertNotRegex(errors, r"Exception|\tat ")
        return errors

    def event_log(self):
        with contextlib.suppress(FileNotFoundError):  # it is renamed at the end
            return "".join(log.read_text() for log in self.events.glob("[!.]*"))
        return ""

    def await_job(self, process, title):
        sign = f'"spark.job.description":"{title}"'
        wait_until(lambda: sign in self.event_log() or process.poll() is not None)

    def kill_an_executor(self, process):
        """One that holds a map task's output, as the reduce stage begins."""
        self.await_job(process, "reduce")
        events = map(json.loads, self.event_log().splitlines()[:-1])
        ends = [event for event in events if event["Event"] == "SparkListenerTaskEnd"]
        if ends and process.poll() is None:
            name = f"--executor-id\0{ends[-1]['Task Info']['Executor ID']}\0".encode()
            (victim,) = (pid for pid in descendants(process.pid) if name in command_line(pid))
            os.kill(victim, signal.SIGKILL)

    def assert_local_bytes_despite_a_kill(self, *job):
        """Returns them."""
        expected = self.output_of(self.start(*job))
        process = self.start(*job, *self.on_spark(TWO_EXECUTORS))
        self.kill_an_executor(process)
        self.assertTrue(self.output_of(process) == expected, "the results differ")
        self.assertIn("SparkListenerExecutorRemoved", self.event_log())
        return expected

    def write_text(self):
        (self.shared / "text").write_bytes(dictionary())
        return self.shared / "text"

    def write_tables(self):
        """Each note has a line break in quotes, and looks like a row after it."""
        words = dictionary().decode("latin1").replace('"', "").split()
        orders, people = self.shared / "orders.csv", self.shared / "people.csv"
        notes = (" ".join(words[n * 20 : n * 20 + 20]) for n in range(100_000))
        rows = (f'{n},{n * 7 % 5003},"{note}\n{n},1,x"\n' for n, note in enumerate(notes))
        orders.write_text("order,person,note\n" + "".join(rows))
        people.write_text("person,town\n" + "".join(f'{n},"a\nb{n % 9}"\n' for n in range(5000)))
        return orders, people

    def copy_home(self, *paths):
        for path in paths:
            shutil.copy(path, self.home)
