"""Attempts that run as one Spark job, and the objects that they leave in Spark.

    earlier batches' chunks -> cut --+
    files of the work folder --------+-> shuffle by task -> attempts -> chunks, kept on disk
    the tasks -----------------------+

A batch that reads little, or nothing but the job's inputs, needs no shuffle.
"""

from __future__ import annotations

import array
import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import quern_executor as executor
from pyspark import StorageLevel  # type: ignore[import]
from quern_executor import Made, Part, Runner, Task
from quern_wire import triples

MIB = 1 << 20
# Bytes that go with the tasks stay in the driver's heap; broadcasts can move to its disk.
INLINE_BYTES_PER_STEP = 32 * MIB
BROADCAST_BYTES = 32 * MIB
SMALL_BYTES_PER_BATCH = 4 * MIB
FETCH_BYTES = 64 * MIB


def name_of(object_id: int) -> str:
    return f"{object_id:016x}.object"


class Attempt(NamedTuple):
    task: Task
    title: str
    is_final: bool  # the master reads its main object, as it does every side output
    reads: bytes  # triples of 64 bits: an object, and where reading begins and ends
    members_file: str
    member_reads: bytes  # likewise

    def needs(self) -> Iterator[tuple[str, int, int]]:
        for packed, is_member in (self.reads, False), (self.member_reads, True):
            for object_id, begin, end in triples(array.array("Q", packed)):
                yield executor.MEMBERS if is_member else name_of(object_id), begin, end


class Held(NamedTuple):
    """An object that Spark holds."""

    made: Made
    chunks: Any  # the RDD of its batch
    place: int


class Window(NamedTuple):
    """As much of an object as is fetched at once."""

    held: Held
    number: int

    @property
    def size(self) -> int:
        return min(self.held.made.size - self.number * FETCH_BYTES, FETCH_BYTES)


def windows_of(held: Held) -> list[Window]:
    return [Window(held, number) for number in range(-(-held.made.size // FETCH_BYTES))]


class Holdings:
    """All that Spark keeps for one step."""

    def __init__(self, spark: Any, folder: str) -> None:
        self.spark, self.folder = spark, folder
        self.held: dict[str, Held] = {}
        self.kept: list[Any] = []  # RDDs and broadcasts
        self.inline_bytes_left = INLINE_BYTES_PER_STEP

    def broadcast(self, value: object) -> Any:
        self.kept.append(self.spark.broadcast(value))
        return self.kept[-1]

    def release(self) -> None:
        for kept in self.kept:
            kept.destroy() if hasattr(kept, "destroy") else kept.unpersist()

    def _read_at_home(self, attempt: Attempt, name: str, begin: int, end: int) -> Iterator[Part]:
        """The attempt will tell the master of a file that is missing."""
        path = attempt.members_file if name == executor.MEMBERS else os.path.join(self.folder, name)
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            file.seek(begin)
            while data := file.read(min(executor.CHUNK_BYTES, end - begin)):
                yield Part(name, begin, data)
                begin += len(data)

    def _upload(self, records: list[tuple[int, Part]]) -> Any:
        """An RDD of its own, since a task is sent every broadcast that its function names."""
        sent = self.broadcast(records)
        return self.spark.parallelize([0], 1).flatMap(lambda _: sent.value)

    def _gather(self, attempts: list[Attempt]) -> Any:
        """An RDD with a partition for each attempt: its task and its parts."""
        inline: list[list[tuple[int, Task | Part]]] = []
        wanted: dict[tuple[str, int], array.array[int]] = defaultdict(lambda: array.array("Q"))
        holders: dict[int, Any] = {}
        sources: list[Any] = []
        large: list[tuple[int, Part]] = []
        large_bytes = 0
        for place, attempt in enumerate(attempts):
            inline.append([(place, attempt.task)])
            for name, begin, end in attempt.needs():
                if held := self.held.get(name):
                    wanted[name, held.made.checksum].extend((place, begin, end))
                    holders[id(held.chunks)] = held.chunks
                    continue
                for part in self._read_at_home(attempt, name, begin, end):
                    if len(part.data) <= self.inline_bytes_left:
                        self.inline_bytes_left -= len(part.data)
                        inline[place].append((place, part))
                        continue
                    large.append((place, part))
                    large_bytes += len(part.data)
                    if large_bytes >= BROADCAST_BYTES:
                        sources.append(self._upload(large))
                        large, large_bytes = [], 0
        if large:
            sources.append(self._upload(large))
        if holders:
            cut = functools.partial(executor.cut, self.broadcast(dict(wanted)))
            sources.append(self.spark.union([*holders.values()]).mapPartitions(cut))
        slices = 1 + len(attempts) // 256 if sources else len(attempts)
        tasks = self.spark.parallelize(inline, slices).flatMap(iter)
        if not sources:
            return tasks
        return self.spark.union([*sources, tasks]).partitionBy(len(attempts), int)

    def plan(self, attempts: list[Attempt], runner: Runner) -> Any:
        """Returns the RDD of their chunks, which has yet to be computed."""
        runner = runner._replace(small_bytes=SMALL_BYTES_PER_BATCH // len(attempts))
        chunks = self._gather(attempts).mapPartitions(runner.run).persist(StorageLevel.DISK_ONLY)
        self.kept.append(chunks)
        return chunks

    def fetch(self, windows: list[Window]) -> set[str]:
        """Copies these, all of one batch, to the work folder. Returns the objects that are lost."""
        missing = {(w.held.made.name, w.held.made.checksum, w.number): w.size for w in windows}
        keys = set(missing)

        def pick(chunks: Iterator[executor.Chunk]) -> Iterator[executor.Chunk]:
            return (c for c in chunks if (c.name, c.checksum, c.offset // FETCH_BYTES) in keys)

        places = sorted({window.held.place for window in windows})
        for name, checksum, offset, data in self.spark.runJob(windows[0].held.chunks, pick, places):
            executor.write_part(self.folder, name, offset, data)
            missing[name, checksum, offset // FETCH_BYTES] -= len(data)
        return {name for (name, _, _), size in missing.items() if size}
