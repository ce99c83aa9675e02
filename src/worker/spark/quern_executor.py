"""What a Spark task does: one attempt, in a quern worker with a private work folder.

The objects that the attempt reads are laid out there as files with holes, so quern finds each block
at its usual offset. The objects that it writes become the task's records. A failed attempt is not
a failed Spark task: the master hears of it in the report, and decides what follows.
"""

from __future__ import annotations

import contextlib
import io
import os
import select
import shutil
import signal
import socket
import subprocess
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import quern_shipment
import quern_wire as wire
from pyspark import AccumulatorParam, SparkFiles  # type: ignore[import]
from quern_shipment import Refusal, Shipment
from quern_wire import Message

CHUNK_BYTES = 1 << 20
RETURNING = "job-", "exception-"  # how the names of files for the master start
MEMBERS = "members"  # the file of unpacked archives; needs.c reaches it by descriptor 9


class Step(NamedTuple):
    shipment: Shipment
    folder: Any  # a broadcast of the work folder's files, as a tar archive
    hello: bytes
    timeout_seconds: int


class Task(NamedTuple):
    attempt: int
    start: bytes  # the line; empty to see only whether a worker gets ready
    files: dict[str, bytes]
    objects: list[str]  # the names of those that it may write


class Part(NamedTuple):
    """Bytes that an attempt reads."""

    name: str
    offset: int
    data: bytes


class Chunk(NamedTuple):
    """Bytes that an attempt wrote. If Spark has made them again, `checksum` tells whether the
    object is the same as the one that the master accepted."""

    name: str
    checksum: int
    offset: int
    data: bytes


class Made(NamedTuple):
    name: str
    size: int
    checksum: int
    data: bytes | None  # if it is small


class Report(NamedTuple):
    attempt: int
    messages: list[Message]  # ends with RETURNED, CRASHED, READY, or GOODBYE for a refusal
    made: list[Made]
    files: dict[str, bytes]  # that the job's code has left for the master, such as an exception


class Reports(AccumulatorParam):  # type: ignore[misc]
    """An accumulator reaches the driver when its task ends, not when the whole Spark job does."""

    def zero(self, _: object) -> list[Report]:
        return []

    def addInPlace(self, reports: Any, more: list[Report]) -> Any:
        reports.extend(more)
        return reports


def write_part(folder: str, name: str, offset: int, data: bytes) -> None:
    descriptor = os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o600)
    with open(descriptor, "wb") as file:
        file.seek(offset)
        file.write(data)


def _chunks_of(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def _describe(folder: str, name: str, small_bytes: int) -> Made:
    path = os.path.join(folder, name)
    size, checksum = os.path.getsize(path), 0
    for chunk in _chunks_of(path):
        checksum = zlib.crc32(chunk, checksum)
    return Made(name, size, checksum, b"".join(_chunks_of(path)) if size <= small_bytes else None)


def _left_by_job(folder: str, given: set[str]) -> dict[str, bytes]:
    left = (entry for entry in os.scandir(folder) if entry.name not in given and entry.is_file())
    return {e.name: b"".join(_chunks_of(e.path)) for e in left if e.name.startswith(RETURNING)}


class Worker:
    def __init__(self, step: Step, folder: str, scratch: str, variables: list[str]) -> None:
        quern_shipment.check_machine(step.shipment)
        archive = SparkFiles.get(step.shipment.archive)
        place = quern_shipment.unpack(step.shipment, archive, scratch)
        command, moved = quern_shipment.command_and_variables(step.shipment, place)
        self.step, self.folder, self.unread = step, folder, b""
        self.errors = os.path.join(folder, "stderr")
        environment = {**os.environ, **moved, "QUERN_WORKER": "1", "TMPDIR": folder}
        for variable in variables:
            self._apply(variable, environment)
        self.process = subprocess.Popen(
            ["/bin/sh", "-c", 'exec "$@" 9<. 2>stderr', "quern", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            cwd=folder,
            env=environment,
        )

    def _apply(self, variable: str, environment: dict[str, str]) -> None:
        """See access.h."""
        name, equals, value = variable.partition("=")
        if name.startswith("@"):
            write_part(self.folder, name, 0, os.fsencode(value))
            environment[name[1:]] = os.path.join(self.folder, name)
        elif equals:
            environment[name] = value
        else:
            environment.pop(name, None)

    def _say(self, line: bytes) -> None:
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):  # its stdout will tell
            self.process.stdin.write(line)

    def _hear(self, deadline: float) -> bytes:
        assert self.process.stdout
        while b"\n" not in self.unread:
            seconds = deadline - time.monotonic()
            if not select.select([self.process.stdout], [], [], max(seconds, 0))[0]:
                raise TimeoutError
            more = self.process.stdout.read(65536)
            if not more:
                raise EOFError
            self.unread += more
        line, _, self.unread = self.unread.partition(b"\n")
        return line + b"\n"

    def _explain_end(self, was_ready: bool) -> Message:
        status = self.process.wait()
        with open(self.errors, "rb") as file:
            said = file.read()[-2048:].strip()
        if not was_ready and status not in (-signal.SIGKILL, -signal.SIGTERM):
            raise Refusal(os.fsdecode(said) or f"its worker ended with status {status}")
        return Message(wire.CRASHED, f"its worker ended with status {status}", said)

    def converse(self, start: bytes) -> Iterator[Message]:
        deadline = time.monotonic() + self.step.timeout_seconds
        last = Message(wire.ALIVE)
        is_ready = False
        try:
            self._say(self.step.hello)
            while not self._hear(deadline).startswith(b"quern worker "):
                continue
            while True:
                message = wire.decode(self._hear(deadline), self.folder)
                if message.kind == wire.GOODBYE and not is_ready:
                    raise Refusal(message.text)
                if message.kind == wire.READY and start:
                    self._say(start)
                    is_ready = True
                elif message.kind == wire.ALIVE:
                    last = message
                elif message.kind in (wire.READY, wire.PRINTED, wire.RETURNED, wire.CRASHED):
                    yield message
                    if message.kind != wire.PRINTED:
                        return
                if message.kind in (wire.READY, wire.ALIVE):
                    deadline = time.monotonic() + self.step.timeout_seconds
        except EOFError:
            yield self._explain_end(is_ready)
        except TimeoutError:
            text = f"it made no progress for {self.step.timeout_seconds} s (see --task-timeout)"
            yield last._replace(kind=wire.CRASHED, text=text, own_fault=True)

    def close(self) -> None:
        try:
            self.process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class Runner(NamedTuple):
    step: Step
    variables: list[str]
    reports: Any  # the accumulator
    small_bytes: int  # an object of up to this size goes home with the report

    def _attempt(self, task: Task, folder: str, scratch: str) -> list[Message]:
        for name, data in task.files.items():
            write_part(folder, name, 0, data)
        try:
            with contextlib.closing(Worker(self.step, folder, scratch, self.variables)) as worker:
                return list(worker.converse(task.start))
        except Refusal as refusal:
            return [Message(wire.GOODBYE, f"Spark's executor on {socket.gethostname()}: {refusal}")]

    def run(self, records: Iterable[tuple[int, Task | Part]]) -> Iterator[Chunk]:
        """The records are one task and its parts, in any order."""
        scratch = os.environ["SPARK_LOCAL_DIRS"].split(",")[0]
        folder = os.path.abspath(tempfile.mkdtemp(prefix="quern-", dir=scratch))
        try:
            for _, record in records:
                if isinstance(record, Task):
                    task = record
                else:
                    write_part(folder, *record)
            with tarfile.open(fileobj=io.BytesIO(self.step.folder.value)) as tar:
                quern_shipment.extract(tar, folder)
            given = set(os.listdir(folder))
            messages = self._attempt(task, folder, os.path.abspath(scratch))
            names = task.objects if messages[-1].kind == wire.RETURNED else []
            names = [name for name in names if os.path.exists(os.path.join(folder, name))]
            made = [_describe(folder, name, self.small_bytes) for name in names]
            self.reports.add([Report(task.attempt, messages, made, _left_by_job(folder, given))])
            for name, _, checksum, data in made:
                chunks = _chunks_of(os.path.join(folder, name)) if data is None else ()
                for index, chunk in enumerate(chunks):
                    yield Chunk(name, checksum, index * CHUNK_BYTES, chunk)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def cut(wanted: Any, chunks: Iterable[Chunk]) -> Iterator[tuple[int, Part]]:
    """`wanted` is a broadcast. By an object's name and checksum, it has a flat list of triples:
    a task's place in its batch, and the start and end of what that reads."""
    for name, checksum, offset, data in chunks:
        limit = offset + len(data)
        for place, begin, end in wire.triples(wanted.value.get((name, checksum), ())):
            if begin < limit and end > offset:
                begin = max(begin, offset)
                yield place, Part(name, begin, data[begin - offset : end - offset])
