"""An open session of the C library, and the datasets that it stores.

One thread makes all the calls into a session. The caller's thread only waits, so it hears Ctrl-C at
once. And workers die with the thread that started them, so that must not be one of the user's.
"""

import collections
import os
import queue
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from . import _native, _options, _pickling, _spark
from ._errors import Error

T = TypeVar("T")

# A worker finds quern and cloudpickle where the caller does, and its hash() is like every other's.
WORKER = "import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; import quern._worker"


def _worker_command(on_spark: bool) -> list[bytes]:
    seed = os.environ.get("PYTHONHASHSEED", "")
    start = ["env", f"PYTHONHASHSEED={seed if seed.isdigit() else 0}"]
    if on_spark:
        rest = [*_spark.interpreter(), "-uc", _spark.WORKER, *_spark.travelling_path(search_path())]
    else:
        rest = [sys.executable, "-u", "-c", WORKER, *search_path()]
    return [os.fsencode(word) for word in (*start, *rest)]


def search_path() -> list[str]:
    return [os.path.abspath(folder) for folder in sys.path if isinstance(folder, str)]


class Engine:
    def __init__(self, options: _options.Options) -> None:
        self.options = options
        self.variables = dict(os.environ)
        self.pid = os.getpid()
        self.is_open = True
        self.is_on_spark = options.get("on") == "spark"
        self._turn = threading.RLock()
        self._calls: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._readers: set[_native.Handle] = set()
        self._session: _native.Handle | None = None
        own = {"on": "processes"} | _options.those_of(options, _options.RUNNING)
        words = _options.words(own, *_worker_command(self.is_on_spark))
        threading.Thread(target=self._serve, name="quern", daemon=True).start()
        try:
            self._session = self.call(_native.open_session, words)
        except BaseException:
            self._calls.put(None)
            raise

    @property
    def session(self) -> _native.Handle:
        assert self._session is not None
        return self._session

    @property
    def slots(self) -> int:
        """About how many tasks run at once."""
        workers, nodes = (str(self.options.get(name)) for name in ("workers", "nodes"))
        each = int(workers) if workers.isdigit() else len(os.sched_getaffinity(0))
        return each * (int(nodes) if nodes.isdigit() else 1)

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            del call

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """An exception while it waits, such as KeyboardInterrupt, stops the job first."""
        results: list[T] = []
        failures: list[BaseException] = []
        done = threading.Event()

        def run() -> None:
            try:
                results.append(function(*arguments))
            except BaseException as failure:
                failures.append(failure)
            done.set()

        with self._turn:
            if not self.is_open or self.pid != os.getpid():
                raise Error("the session of this dataset is closed; use it within its `with`")
            self._calls.put(run)
            try:
                done.wait()
            except BaseException:
                self._stop(done)
                raise
        if failures:
            raise failures.pop()
        return results[0]

    def _stop(self, done: threading.Event) -> None:
        if self._session:
            _native.cancel(self._session, True)
            self.later(_native.cancel, self._session, False)
            done.wait()

    def later(self, function: Callable[..., object], *arguments: object) -> None:
        """For finalizers, which must not wait. Nothing is called once the session has closed."""
        self._calls.put(lambda: self._session and function(*arguments))

    def open_reader(self, dataset: _native.Handle) -> _native.Handle:
        reader = _native.open_reader(dataset)
        self._readers.add(reader)
        return reader

    def close_reader(self, reader: _native.Handle) -> None:
        self._readers.remove(reader)
        _native.close_reader(reader)

    def _close(self) -> None:
        session, self._session, self.is_open = self.session, None, False
        for reader in list(self._readers):
            self.close_reader(reader)
        _native.close_session(session)
        self._calls.put(None)

    def close(self) -> None:
        if self.is_open and self.pid == os.getpid():
            self.call(self._close)


class Stored:
    """Items that the engine holds, until nothing refers to this."""

    def __init__(self, engine: Engine, handle: _native.Handle, classes: _pickling.Classes) -> None:
        self.engine, self.handle, self.classes = engine, handle, classes
        self.counters: collections.Counter[str] = collections.Counter()
        weakref.finalize(self, engine.later, _native.release_dataset, handle).atexit = False

    def batches(self) -> Iterator[list[Any]]:
        reader = self.engine.call(self.engine.open_reader, self.handle)
        try:
            while items := self.engine.call(_native.read_items, reader):
                yield items
        finally:
            self.engine.later(self.engine.close_reader, reader)

    def add(self, items: tuple[object, ...]) -> None:
        def add() -> None:
            with _pickling.noting_classes(self.classes):
                _native.add_items(self.handle, items)

        self.engine.call(add)
