"""The Spark application of `--on spark`. It carries out the orders of pool.c, and decides only
which attempts share a Spark job. link.h describes the messages.

All state belongs to the main thread. The others, which read orders or wait for Spark, send it calls
to make.
"""

from __future__ import annotations

import contextlib
import glob
import os
import queue
import re
import sys
import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import quern_shipment
import quern_wire as wire
from pyspark import SparkConf, SparkContext  # type: ignore[import]
from quern_batch import FETCH_BYTES, MIB, Attempt, Held, Holdings, Window, name_of, windows_of
from quern_executor import Report, Reports, Runner, Step, Task, write_part
from quern_wire import Message

STEP, START, CANCEL, VARIABLES = range(4)
QUIET_SECONDS = 0.03  # orders that come closer together than this are for one batch
MOST_FETCHES = 3
PROBE = -1
CIPHERS = "network.crypto", "io.encryption", "ssl.rpc"
# In the work folder: a NUL after the path of each further file that must travel
TRAVELLING = "job-travelling"


def explain(error: BaseException) -> str:
    """The causes in a Java or Python trace, without the calls."""
    text = str(error)
    lines = [line for line in text.splitlines() if line.strip() and not line[0].isspace()]
    lines = [line for line in lines if not re.match("An error occ|Traceback|Driver stack", line)]
    causes = (re.sub(r"(Caused by)?:? ?\b(\w+\.)+\w+(Exception|Error): ", "", x) for x in lines)
    return "; ".join(list(dict.fromkeys(causes))[:3])[:1500] or type(error).__name__


class Setup:
    def __init__(self, reader: wire.Reader, master: str) -> None:
        """`master` is the folder in /proc of the process that started us."""
        self.folder, self.command, self.depends_on = reader.text(), reader.texts(), reader.texts()
        self.command[0] = self.command[0].replace("/proc/self/exe", os.readlink(f"{master}/exe"))
        self.memory_bytes, self.attempts = reader.number(), reader.number()
        self.timeout_seconds = reader.number()

    def start_spark(self) -> Any:
        SparkContext._ensure_initialized()  # or the configuration would lack the user's
        conf = SparkConf()
        cores = int(conf.get("spark.executor.cores", "1"))
        defaults = {
            # YARN and Kubernetes count quern and Python as the executor's overhead.
            "spark.executor.memoryOverhead": f"{384 + cores * (self.memory_bytes // MIB + 128)}m",
            "spark.task.maxFailures": self.attempts,
            "spark.driver.maxResultSize": 0,  # it would sum the reports, which are not kept
            "spark.shuffle.compress": "false",  # quern has, where that pays
            "spark.locality.wait": "200ms",
            "spark.ui.showConsoleProgress": "false",
        }
        # Java only moves blocks, so its optimising compiler would just take CPUs from the tasks.
        # Ciphers do need it.
        if not any(conf.get(f"spark.{x}.enabled", "").lower() == "true" for x in CIPHERS):
            defaults["spark.executor.defaultJavaOptions"] = "-XX:TieredStopAtLevel=1"
        for name, value in defaults.items():
            conf.setIfMissing(name, str(value))
        spark = SparkContext(conf=conf)
        for module in glob.glob(os.path.join(glob.escape(os.path.dirname(__file__)), "quern_*.py")):
            spark.addPyFile(module)
        return spark


class Inbox:
    """The driver's value of the accumulator."""

    def __init__(self, deliver: Callable[[Report], None]) -> None:
        self.deliver = deliver

    def extend(self, reports: list[Report]) -> None:
        for report in reports:
            self.deliver(report)


class Link:
    def __init__(self, orders: str, replies: str) -> None:
        self.orders, self.replies = open(orders, "rb"), open(replies, "wb")  # noqa: SIM115

    def read(self) -> wire.Reader | None:
        size = int.from_bytes(self.orders.read(4), "little")
        body = self.orders.read(size)
        return wire.Reader(body) if size and len(body) == size else None

    def send(self, step: int, attempt: int, message: Message) -> None:
        text = os.fsencode(message.text) + b"\0"
        body = wire.encode(step, attempt, message.kind, text, *message[2:])
        self.replies.write(len(body).to_bytes(4, "little") + body)
        self.replies.flush()


class Driver:
    def __init__(self, link: Link, setup: Setup, spark: Any) -> None:
        self.link, self.setup, self.spark = link, setup, spark
        self.calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.variables: list[str] = []
        self.shipments: dict[object, quern_shipment.Shipment] = {}
        self.current: Progress | None = None
        self.has_executor = False

    def in_background(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """`then` gets the result, or the exception."""

        def run() -> None:
            try:
                result = work()
            except Exception as error:
                result = error
            self.calls.put(partial(then, result))

        threading.Thread(target=run, daemon=True).start()

    def count_cores(self) -> int:
        """Executors may still be on their way."""
        setting = self.spark.getConf().get
        per_executor = int(setting("spark.executor.cores", "1"))
        promised = int(setting("spark.executor.instances", "0")) * per_executor
        cores = max(self.spark.defaultParallelism, promised, int(setting("spark.cores.max", "0")))
        return max(int(cores // int(setting("spark.task.cpus", "1"))), 1)

    def ship(self, directory: str, depends_on: list[str]) -> quern_shipment.Shipment:
        named = self.setup.depends_on + depends_on
        with contextlib.suppress(FileNotFoundError):
            with open(os.path.join(self.setup.folder, TRAVELLING), "rb") as file:
                named += os.fsdecode(file.read()).split("\0")[:-1]
        paths = (os.path.join(directory, name) for name in named)
        key = directory, *((path, os.path.getmtime(path)) for path in paths if os.path.isfile(path))
        if key not in self.shipments:
            archive = f"{os.path.dirname(__file__)}/quern-{len(self.shipments)}.tar"
            self.shipments[key] = quern_shipment.pack(archive, directory, self.setup.command, named)
            self.spark.addFile(archive)
        return self.shipments[key]

    def begin_step(self, order: wire.Reader) -> None:
        number, hello, checking_hello = order.number(), order.blob(), order.blob()
        directory, names, depends_on = order.text(), order.texts(), order.texts()
        if self.current:
            self.current.end()
        holdings = Holdings(self.spark, self.setup.folder)
        folder = holdings.broadcast(quern_shipment.pack_folder(self.setup.folder, names))
        step = Step(self.ship(directory, depends_on), folder, hello, self.setup.timeout_seconds)
        self.current = Progress(self, number, step, holdings)
        if self.has_executor:
            self.current.say_ready()
        else:
            self.current.probe(checking_hello)

    def obey(self, order: wire.Reader) -> None:
        kind = order.number()
        if kind == STEP:
            self.begin_step(order)
        elif kind == VARIABLES:
            self.variables = order.texts()
        elif self.current and kind == START:
            self.current.add(order)
        elif self.current and kind == CANCEL:
            self.current.cancel(order.number())

    def read_orders(self) -> None:
        while order := self.link.read():
            self.calls.put(partial(self.obey, order))
        self.calls.put(sys.exit)

    def serve(self) -> None:
        threading.Thread(target=self.read_orders, daemon=True).start()
        while True:
            is_due = self.current and self.current.wants_batch()
            try:
                call = self.calls.get(timeout=QUIET_SECONDS if is_due else None)
            except queue.Empty:
                assert self.current
                call = self.current.submit
            call()


class Progress:
    """The attempts of one step. Each is waiting, running, or has objects on their way home."""

    def __init__(self, driver: Driver, number: int, step: Step, holdings: Holdings) -> None:
        self.driver, self.number, self.step, self.holdings = driver, number, step, holdings
        self.spark, self.group = driver.spark, f"step-{number + 1}"
        self.reports = self.spark.accumulator(
            Inbox(lambda report: driver.calls.put(partial(self.on_report, report))), Reports()
        )
        self.cores = 1
        self.waiting: dict[int, Attempt] = {}
        self.running: dict[int, tuple[Attempt, Any, int]] = {}  # with its RDD, and its place there
        self.returning: dict[int, tuple[Message, int]] = {}  # with how many windows are to come
        self.windows: deque[tuple[int, Window]] = deque()  # not yet asked for, with their attempts
        self.fetches = 0

    def tell(self, attempt: int, message: Message) -> None:
        self.driver.link.send(self.number, attempt, message)

    def run_job(self, title: str, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        def run() -> Any:
            self.spark.setJobGroup(self.group, title, interruptOnCancel=True)
            return work()

        self.driver.in_background(run, then)

    def end(self) -> None:
        self.running.clear()
        self.returning.clear()
        self.windows.clear()
        self.spark.cancelJobGroup(self.group)
        self.holdings.release()

    def say_ready(self) -> None:
        self.cores = self.driver.count_cores()
        self.tell(self.cores, Message(wire.READY, self.spark.applicationId))

    def probe(self, hello: bytes) -> None:
        """Waits for executors, and has them check that they can run the job and see its inputs."""

        def then(result: object) -> None:
            if isinstance(result, Exception):
                raise result
            self.driver.has_executor = True
            self.say_ready()

        step = self.step._replace(hello=hello)
        count = self.spark.defaultParallelism
        tasks = self.spark.parallelize([(0, Task(PROBE, b"", {}, []))] * count, count)
        probes = tasks.mapPartitions(Runner(step, self.driver.variables, self.reports, 0).run)
        self.run_job("starting quern", probes.count, then)

    # ---- Starting ----

    def add(self, order: wire.Reader) -> None:
        number, title, line = order.number(), order.text(), order.blob()
        first, count = order.number(), order.number()
        files = wire.take_file(line, self.driver.setup.folder)
        task = Task(number, line, files, [name_of(first + i) for i in range(count)])
        self.waiting[number] = Attempt(
            task, title, bool(order.number()), order.blob(), order.text(), order.blob()
        )

    def cancel(self, attempt: int) -> None:
        """A running task is left to finish, since others of its batch are wanted."""
        self.waiting.pop(attempt, None)
        self.running.pop(attempt, None)
        self.returning.pop(attempt, None)

    def wants_batch(self) -> bool:
        """Each batch reads all the map's output again, so they should be few."""
        return bool(self.waiting) and len(self.running) < self.cores

    def submit(self) -> None:
        attempts, self.waiting = list(self.waiting.values()), {}
        runner = Runner(self.step, self.driver.variables, self.reports, 0)
        chunks = self.holdings.plan(attempts, runner)
        for place, attempt in enumerate(attempts):
            self.running[attempt.task.attempt] = attempt, chunks, place
        # Counted in Java: Python's `count` would read every chunk back.
        self.run_job(attempts[0].title, chunks._jrdd.count, partial(self.on_batch_end, attempts))

    # ---- Ending ----

    def on_report(self, report: Report) -> None:
        """Spark may run a task many times. Only the first report counts."""
        *printed, last = report.messages
        if last.kind == wire.GOODBYE:
            self.tell(0, last)
        if last.kind == wire.GOODBYE or report.attempt not in self.running:
            return
        attempt, chunks, place = self.running.pop(report.attempt)
        for message in printed:
            self.tell(report.attempt, message)
        for name, data in report.files.items():
            write_part(self.driver.setup.folder, name, 0, data)
        windows: list[Window] = []
        for made in report.made:
            held = Held(made, chunks, place)
            if made.data is not None:
                write_part(self.driver.setup.folder, made.name, 0, made.data)
            elif attempt.is_final or made.name != attempt.task.objects[0]:
                windows += windows_of(held)
            else:
                self.holdings.held[made.name] = held
        self.await_windows(report.attempt, last, len(windows))
        self.windows.extend((report.attempt, window) for window in windows)
        self.bring_home()

    def on_batch_end(self, attempts: list[Attempt], result: object) -> None:
        why = explain(result) if isinstance(result, Exception) else "its report was lost"
        for attempt in attempts:
            if self.running.pop(attempt.task.attempt, None):
                self.tell(attempt.task.attempt, Message(wire.CRASHED, f"Spark: {why}"))

    def bring_home(self) -> None:
        """Fetches a bounded amount at a time, since it passes through the driver's memory."""
        while self.windows and self.fetches < MOST_FETCHES:
            taken = [self.windows.popleft()]
            room, batch = FETCH_BYTES - taken[0][1].size, taken[0][1].held.chunks
            while self.windows and (window := self.windows[0][1]).held.chunks is batch:
                room -= window.size
                if room < 0:
                    break
                taken.append(self.windows.popleft())
            self.fetches += 1
            fetch = partial(self.holdings.fetch, [window for _, window in taken])
            self.run_job("fetching results", fetch, partial(self.on_fetched, taken))

    def on_fetched(self, taken: list[tuple[int, Window]], lost: set[str] | Exception) -> None:
        self.fetches -= 1
        for attempt, window in taken:
            if attempt not in self.returning:
                continue
            message, count = self.returning.pop(attempt)
            if isinstance(lost, Exception):
                self.tell(attempt, Message(wire.CRASHED, f"Spark: {explain(lost)}"))
            elif window.held.made.name in lost:
                why = "its result was lost, and came out differently the second time"
                self.tell(attempt, Message(wire.CRASHED, why))
            else:
                self.await_windows(attempt, message, count - 1)
        self.bring_home()

    def await_windows(self, attempt: int, message: Message, count: int) -> None:
        if count:
            self.returning[attempt] = message, count
        else:
            self.tell(attempt, message)


def main() -> None:
    link = Link(*sys.argv[1:])
    order = link.read()
    if not order:
        return
    spark = None
    try:
        setup = Setup(order, sys.argv[1].partition("/fd/")[0])
        spark = setup.start_spark()
        Driver(link, setup, spark).serve()
    except Exception as error:
        link.send(0, 0, Message(wire.GOODBYE, f"Spark: {explain(error)}"))
        raise
    finally:
        if spark:
            spark.stop()


if __name__ == "__main__":
    main()
