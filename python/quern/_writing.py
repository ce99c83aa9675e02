"""Dataset.write: which steps turn items into the rows of an output."""

import os
import sys

from . import _native, _options, _rows
from ._errors import UsageError
from ._flow import Branch, Flow, Shuffle, last_shuffle, then
from ._folds import FOLDS
from ._stage import Output, Run
from ._task import Step

DESCRIBED_AT_ONCE = 10_000


def _target_option(target: str, options: _options.Options) -> str:
    has_parts = options.keys() & {"partitions", "partitioner", "bucket_map", "partition_by"}
    is_folder = has_parts or target.endswith("/") or os.path.isdir(target)
    return "output_folder" if is_folder else "output"


def _is_folded(flow: Flow) -> bool:
    last = last_shuffle(flow)
    return last is not None and last.reducer in FOLDS and not flow[0].steps


def _in_parts(flow: Flow, options: _options.Options) -> Flow:
    """Only a shuffle can deal items to parts."""
    if options.get("partitioner", "range") != "range" or "bucket_map" in options:
        emit = Step("by key", _rows.keyed_by_first_cell)
    elif "partitions" in options and not last_shuffle(flow):
        emit = Step("by position")
    else:
        return flow
    return (Branch(Shuffle(then(flow, emit), "all", Step("reducer"))),)


def _spare_code(target: str) -> None:
    if not os.path.isfile(target):
        return
    for module in list(sys.modules.values()):
        source = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(source, str) and os.path.isfile(source) and os.path.samefile(source, target):
            raise UsageError(f"write() would write over {target}, which is the job's code")


def write(
    run: Run, flow: Flow, target: str, names: list[str] | None, given: _options.Options
) -> None:
    _spare_code(target)
    options = _options.those_of(run.engine.options, _options.WRITING) | given
    options[_target_option(target, options)] = target
    format_name = _native.output_format(_options.words(options))
    is_partitioned = "partition_by" in options  # so the items must become rows with names
    if is_partitioned:
        options["to"] = format_name = "csv" if format_name == "text" else format_name
    is_separated = format_name in ("csv", "tsv")
    keeps_types = not is_separated and format_name not in ("text", "jsonl")
    columns: list[_rows.Column] = []
    steps = []
    if names is None and format_name == "jsonl" and not is_partitioned:
        columns, steps = [(None, _rows.JSON)], [Step("apply", _rows.json_line)]
    elif names is not None or not (format_name == "text" or (is_separated and _is_folded(flow))):
        # The columns are known only when all the items are.
        stored = run.store(flow)
        flow = (Branch(stored),)
        first = next(stored.batches(), [""])[0]
        is_lines = is_separated and isinstance(first, str | bytes) and "to" not in options
        if names is not None or not is_lines:
            described = run.store(then(flow, Step("batches", _rows.describe, DESCRIBED_AT_ONCE)))
            descriptions = (one for batch in described.batches() for one in batch)
            columns = _rows.columns_of(descriptions, names, keeps_types or "to" in options)
            steps = [Step("apply", _rows.row_maker(columns))]
    flow = then(_in_parts(flow, options), *steps, Step("write", number=keeps_types))
    run.write(flow, Output(options, tuple(columns)))
