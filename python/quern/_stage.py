"""Runs a flow, as one job of the engine for each shuffle.

Steps run inside the job that reads their source, and those after the last shuffle run inside its
reduce. The results of a shuffle are stored once, however many branches read them.
"""

import collections
import functools
import os
import pickle
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from . import _errors, _modules, _native, _options, _pickling, _rows, _spark
from ._engine import Engine, Stored, search_path
from ._flow import Branch, Files, Flow, Items, Shuffle, last_shuffle, then
from ._task import PLAN_PREFIX, Step, Surroundings

STORE = Step("store")
SHARES_PER_SLOT = 4


class Output(NamedTuple):
    options: _options.Options
    columns: tuple[_rows.Column, ...] = ()


def _is_pure(function: object) -> bool:
    """quern's own functions are."""
    if function is None or getattr(function, "_is_pure", False):
        return True
    if isinstance(function, functools.partial):
        return _is_pure(function.func)
    return str(getattr(function, "__module__", "")).startswith("quern._")


class Stage:
    """One job. The extension calls `send_plan`."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.files: Files | None = None
        self.datasets: list[Stored] = []
        self.tables: list[Stored] = []
        self.phases: dict[str, list[list[Step]]] = {}
        self.reducer = ""
        self.plan = b""
        self.digest = ""
        self.folder: str | None = None
        self.exceptions: list[_errors.Saved] = []

    def send_plan(self, folder: bytes) -> bytes | None:
        """Returns what went wrong, if anything did."""
        self.folder = os.fsdecode(folder)
        try:
            with open(os.path.join(self.folder, PLAN_PREFIX + self.digest), "wb") as file:
                pickle.dump(self._surroundings(), file)
                file.write(self.plan)
            if self.engine.is_on_spark:
                _spark.list_travelling_files(self.folder)
        except OSError as error:
            return os.fsencode(str(error))
        return None

    def _surroundings(self) -> Surroundings:
        before, now = self.engine.variables, dict(os.environ)
        changed = {
            name: now.get(name) for name in before | now if before.get(name) != now.get(name)
        }
        process = os.uname().nodename, os.getpid()
        return Surroundings(process, search_path(), changed, _modules.modification_times())

    def _steps(self) -> Iterator[Step]:
        return (step for lists in self.phases.values() for steps in lists for step in steps)

    def _make_plan(self, classes: _pickling.Classes) -> None:
        self.plan = _pickling.pickle_plan(self.phases, classes)
        if self.engine.options.keys() & {"work", "cache"}:
            from ._fingerprint import fingerprint

            unmarked = [step._replace(setup_id=b"") for step in self._steps()]
            self.digest = fingerprint((unmarked, sorted(classes.items()))).hex()
        else:
            self.digest = _native.digest(self.plan).hex()

    def _words(self, output: Output | None) -> tuple[bytes, ...]:
        options = dict(output.options) if output else {}
        if not self.files:
            return _options.words(options)
        options |= _options.those_of(self.engine.options, _options.READING) | self.files.options
        if "cache" in self.engine.options:
            options |= {k: v for k, v in self.engine.options.items() if k.startswith("cache")}
        return _options.words(options, *self.files.inputs)

    def run(self, output: Output | None) -> Stored | None:
        inputs = self.datasets + self.tables
        classes = {name: kind for stored in inputs for name, kind in stored.classes.items()}
        self._make_plan(classes)
        is_pure = all(_is_pure(step.function) and _is_pure(step.setup) for step in self._steps())
        columns = output.columns if output else ()
        shape = (
            self.digest,
            bool(self.files),
            self.reducer,
            "combine" in self.phases,
            is_pure,
            columns,
        )
        try:
            return self.engine.call(self._run, shape, self._words(output), classes)
        except _errors.Error as error:
            failure = _errors.exception_behind(error, self.exceptions, bool(self.files))
        raise failure

    def _run(
        self, shape: tuple[object, ...], words: tuple[bytes, ...], classes: _pickling.Classes
    ) -> Stored | None:
        datasets, tables = (tuple(s.handle for s in some) for some in (self.datasets, self.tables))
        try:
            handle = _native.run(self.engine.session, self, shape, words, datasets, tables)
        except _errors.Error:
            self.exceptions = _errors.fetch_exceptions(self.folder) if self.folder else []
            raise
        if handle is None:
            return None
        stored = Stored(self.engine, handle, classes)
        index = 0
        while counter := _native.counter_at(handle, index):
            index += 1
            if not counter[0].startswith("quern."):
                stored.counters[counter[0]] = counter[1]
        return stored


def _shuffles_in(flow: Flow) -> Iterator[Shuffle]:
    """Those that the flow reads directly, as items or in a table."""
    for source, steps in flow:
        if isinstance(source, Shuffle):
            yield source
        yield from _shuffles_in_tables(steps)


def _shuffles_in_tables(steps: tuple[Step, ...]) -> Iterator[Shuffle]:
    for step in steps:
        for _, table in step.tables:
            yield from _shuffles_in(table)


class Run:
    """All the stages that one result needs."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.counters: collections.Counter[str] = collections.Counter()
        self._shuffled: dict[Shuffle, Stored] = {}

    def store(self, flow: Flow) -> Stored:
        if len(flow) == 1 and not flow[0].steps and isinstance(flow[0].source, Stored):
            return self._stored(flow[0].source)[0]
        stored = self._finish(then(flow, STORE), None)
        assert stored
        return stored

    def write(self, flow: Flow, output: Output) -> None:
        """The last step of each branch writes."""
        self._finish(flow, output)

    def _finish(self, flow: Flow, output: Output | None) -> Stored | None:
        if last := last_shuffle(flow):
            steps = flow[0].steps
            self._shuffle_before([*_shuffles_in(last.flow), *_shuffles_in_tables(steps)])
            return self._run(last.flow, output, last, steps)
        self._shuffle_before(_shuffles_in(flow))
        return self._run(flow, output)

    def _shuffle_before(self, needed: Iterable[Shuffle]) -> None:
        """Without recursion, since a loop may have built a long chain."""
        order: dict[Shuffle, None] = {}
        readers = collections.Counter(needed)
        waiting = [(shuffle, False) for shuffle in reversed(readers)]
        while waiting:
            shuffle, is_ready = waiting.pop()
            if is_ready:
                order[shuffle] = None
            elif shuffle not in order:
                earlier = list(_shuffles_in(shuffle.flow))
                readers.update(earlier)
                waiting += [(shuffle, True), *((one, False) for one in reversed(earlier))]
        for shuffle in order:
            stored = self._run(shuffle.flow, None, shuffle, (STORE,))
            assert stored
            self._shuffled[shuffle] = stored
            for one in _shuffles_in(shuffle.flow):
                readers[one] -= 1
                if not readers[one]:
                    del self._shuffled[one]

    def _stored(self, source: Items | Stored | Shuffle) -> list[Stored]:
        if isinstance(source, Shuffle):
            return [self._shuffled[source]]
        if isinstance(source, Stored):
            return [source if source.engine is self.engine else self._upload(source.batches())]
        if not source.shares or source.shares[0].engine is not self.engine:
            # Each share gets tasks of its own, for a few small items may stand for much work.
            items = source.items
            size = max(1, -(-len(items) // (SHARES_PER_SLOT * self.engine.slots)))
            starts = range(0, len(items) or 1, size)
            source.shares = [self._upload([items[start : start + size]]) for start in starts]
        return source.shares

    def _upload(self, batches: Iterable[Iterable[object]]) -> Stored:
        stored = Stored(self.engine, self.engine.call(_native.new_dataset, self.engine.session), {})
        for batch in batches:
            stored.add(tuple(batch))
        return stored

    def _settle(self, stage: Stage, step: Step) -> Step:
        """The step as a task gets it."""
        tables = []
        for name, flow in step.tables:
            table = self._run(then(flow, Step("pair")), None)
            assert table
            tables.append((name, len(stage.tables)))
            stage.tables.append(table)
        setup_id = _native.digest(_pickling.pickle_value(step.setup)) if step.setup else b""
        return step._replace(tables=tuple(tables), setup_id=setup_id)

    def _run(
        self,
        flow: Flow,
        output: Output | None,
        shuffle: Shuffle | None = None,
        after: tuple[Step, ...] = (),
    ) -> Stored | None:
        stage = Stage(self.engine)
        lists: dict[str, list[tuple[Step, ...]]] = {"map": []}
        for source, steps in flow:
            if not isinstance(source, Files):
                shares = self._stored(source)
                stage.datasets += shares
                lists["map"] += [steps] * len(shares)
            elif len(flow) == 1:
                stage.files = source
                lists["map"].append(steps)
            else:  # a job has one set of reading options
                stored = self._run((Branch(source, (*steps[:-1], STORE)),), None)
                assert stored
                stage.datasets.append(stored)
                lists["map"].append(steps[-1:])
        if shuffle:
            stage.reducer = shuffle.reducer
            lists["reduce"] = [(shuffle.settings, *after)]
            if shuffle.combine:
                lists["combine"] = [shuffle.combine]
        used = {id(step): step for some in lists.values() for steps in some for step in steps}
        settled = {number: self._settle(stage, step) for number, step in used.items()}
        stage.phases = {
            phase: [[settled[id(step)] for step in steps] for steps in some]
            for phase, some in lists.items()
        }
        results = stage.run(output)
        if results:
            self.counters.update(results.counters)
        return results
