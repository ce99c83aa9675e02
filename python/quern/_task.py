"""What the extension calls by name. Most of it runs in tasks."""

import collections
import importlib
import os
import pickle
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

from . import _modules, _native, _pickling, _spark
from ._errors import Error, UsageError, save_exception
from ._pickling import pickle_value
from ._rows import read_cell, read_object, unique_names, write_cell

__all__ = [
    "pickle_value",
    "read_cell",
    "read_object",
    "save_exception",
    "unique_names",
    "write_cell",
]

PLAN_PREFIX = "job-plan-"
KEPT_SETUPS = 32

unpickle_value = pickle.loads


class Step(NamedTuple):
    """One of the kinds in steps.c, with what it needs."""

    kind: str
    function: Callable[..., Any] | None = None
    number: int = 0
    setup: Callable[[], object] | None = None
    setup_id: bytes = b""
    tables: tuple[tuple[str, Any], ...] = ()  # each a flow; in a plan, the index of a side table


class Surroundings(NamedTuple):
    """What may have changed in the caller since its workers started."""

    process: tuple[str, int]
    path: list[str]
    variables: dict[str, str | None]
    module_times: dict[str, int]


class Table(Mapping[Any, Any]):
    """A dataset of pairs, as a read-only mapping. Of pairs with one key, the first counts."""

    def __init__(self, index: int) -> None:
        self._index = index

    def get(self, key: object, default: Any = None) -> Any:
        return _native.look_up(self._index, key, default)

    def __getitem__(self, key: object) -> Any:
        value = _native.look_up(self._index, key, self)
        if value is self:
            raise KeyError(key)
        return value

    def __len__(self) -> int:
        return _native.table_size(self._index)

    def __iter__(self) -> Iterator[Any]:
        return (_native.table_key(self._index, place) for place in range(len(self)))


_setups: collections.OrderedDict[bytes, object] = collections.OrderedDict()
_changed_variables: dict[str, str | None] = {}  # with the values that they had


def _result_of_setup(step: Step) -> object:
    if step.setup and step.setup_id not in _setups:
        _setups[step.setup_id] = step.setup()
        if len(_setups) > KEPT_SETUPS:
            _setups.popitem(last=False)
    _setups.move_to_end(step.setup_id)
    return _setups[step.setup_id]


def _bind(step: Step) -> Callable[..., Any] | None:
    function = step.function
    if not function or not (step.setup or step.tables):
        return function
    more = [_result_of_setup(step)] if step.setup else []
    tables = {name: Table(index) for name, index in step.tables}

    def bound(item: object) -> Any:
        return function(item, *more, **tables)  # type: ignore[misc]

    bound.__name__ = getattr(function, "__name__", "the function")
    return bound


class Plan:
    def __init__(self, pickled: bytes) -> None:
        self.phases, self.classes = _pickling.unpickle_plan(pickled)

    def steps(self, phase: str) -> list[list[tuple[str, object, int]]]:
        return [[(s.kind, _bind(s), s.number) for s in steps] for steps in self.phases[phase]]


def _set_variables(variables: dict[str, str | None]) -> None:
    for name, value in (_changed_variables | variables).items():
        _changed_variables.setdefault(name, os.environ.get(name))
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def load_plan(folder: bytes, digest: str) -> Plan:
    with open(os.path.join(os.fsdecode(folder), PLAN_PREFIX + digest), "rb") as file:
        surroundings: Surroundings = pickle.load(file)
        pickled = file.read()
    if surroundings.process != (os.uname().nodename, os.getpid()):
        sys.path[:] = _spark.search_path_here(surroundings.path)
        _set_variables(surroundings.variables)
        if _modules.forget_changed(surroundings.module_times):
            _setups.clear()
        importlib.invalidate_caches()
    return Plan(pickled)


def check_results(function: object, results: object) -> Iterable[object]:
    """For what is neither a list, an iterator nor None."""
    if isinstance(results, Iterable) and not isinstance(results, tuple | str | bytes | Mapping):
        return results
    name = getattr(function, "__name__", "the function")
    raise TypeError(
        f"{name} returned {type(results).__name__} {results!r:.100}: "
        "yield it, or return a list of items"
    )


def refuse_pair(item: object) -> NoReturn:
    raise TypeError(
        f"this step needs (key, value) pairs, but got {type(item).__name__} {item!r:.100}"
    )


def raise_error(message: bytes, is_usage: bool) -> NoReturn:
    """The number of the engine's step would mean nothing to the user."""
    text = re.sub(r"^step \d+: ", "", message.decode(errors="backslashreplace"))
    raise (UsageError if is_usage else Error)(text)


def magnitude(number: int) -> bytes:
    return abs(number).to_bytes((number.bit_length() + 7) // 8, "big")


def huge_int(digits: bytes, is_negative: bool) -> int:
    """The opposite of `magnitude`. A key holds a negative number's bytes inverted."""
    number = int.from_bytes(digits, "big")
    return number + 1 - (1 << 8 * len(digits)) if is_negative else number
