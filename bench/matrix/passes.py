"""One pass of one contender, in that library's process: timed, or checked value by value."""

import os
import resource
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import headrace
from bench.matrix.job import Contender, Job
from bench.matrix.tasks import TASKS, Outcome, rows_in
from bench.row_hashes import row_hashes
from bench.timing import settle
from bench.verify import WrongDataError

# A peer may stop after this long, in a timed pass or a checked one.
_PATIENCE_SECONDS = 1
# More files than this are synced at once, by their file system.
_MOST_SYNCED_SINGLY = 100


class Sample(NamedTuple):
    wall: float
    cpu: float
    is_extrapolated: bool


class _Mark(NamedTuple):
    wall: float
    cpu: float
    rows: int


def _mark(rows: int) -> _Mark:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return _Mark(time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime, rows)


def time_pass(contender: Contender, job: Job, expected_rows: int) -> Sample:
    """From listing the files until the last byte is read, or is on storage."""
    outcome = TASKS[job.cell.task].outcome
    _ = job.batch_rows, job.filesystem
    start = steady = _mark(0)
    if contender.library != "headrace":
        job.deadline = start.wall + _PATIENCE_SECONDS
    result = contender.run(job)
    if contender.is_limit:
        end = _mark(expected_rows)
    elif outcome in (Outcome.FILES, Outcome.COUNT):
        _sync(job)
        end = _mark(result if outcome is Outcome.COUNT else job.rows_given or expected_rows)
    else:
        steady, end = _consume(result, job)
    if end.rows != expected_rows and (not job.is_late or outcome is Outcome.COUNT):
        raise WrongDataError(f"{contender.name} gave {end.rows} rows, not {expected_rows}")
    del result
    settle()
    rest = (expected_rows - end.rows) / max(1, end.rows - steady.rows)
    return Sample(
        end.wall - start.wall + rest * (end.wall - steady.wall),
        end.cpu - start.cpu + rest * (end.cpu - steady.cpu),
        is_extrapolated=rest > 0,
    )


def _sync(job: Job) -> None:
    files = [] if job.server else [each for each in Path(job.out).glob("*") if each.is_file()]
    if len(files) > _MOST_SYNCED_SINGLY:
        os.sync()
        return
    for path in files:
        with path.open("rb") as file:
            os.fsync(file)


def _consume(batches: Iterable[Any], job: Job) -> tuple[_Mark, _Mark]:
    """Gets each array and reads every byte. Python's objects and tensors were copied, and are not read.

    Returns when the first batch and the last had come. Patience starts anew at the first.
    """
    digests: dict[str, headrace.Digest] = defaultdict(headrace.Digest)
    read_numbers: Any = headrace.Digest().update_bytes
    rows, first = 0, None
    for batch in batches:
        if isinstance(batch, Mapping):
            for name, column in batch.items():
                if isinstance(column, np.ndarray):
                    read_numbers(column)
                elif isinstance(column, pa.Array):
                    digests[name].update(column)
        elif not isinstance(batch, list):
            digests[""].update(batch)
        rows += rows_in(batch)
        if first is None:
            first = _mark(rows)
            job.deadline = max(job.deadline, first.wall + _PATIENCE_SECONDS)
        elif job.is_late:
            break
    return first or _mark(0), _mark(rows)


def check_pass(contender: Contender, job: Job) -> int:
    """Compares the result with the table that the files were made from. Returns the rows expected."""
    task = TASKS[job.cell.task]
    expected = task.expected(job)
    if contender.library != "headrace":
        job.deadline = time.perf_counter() + _PATIENCE_SECONDS
    result = contender.run(job)
    if contender.is_limit:
        is_right = True
    elif task.outcome is Outcome.COUNT:
        is_right = result == len(expected)
    else:
        batches = (
            _read_back(job, expected.schema) if task.outcome is Outcome.FILES else _until_late(result, job)
        )
        given = _as_table(list(batches), expected.schema)
        is_whole = len(given) == len(expected)
        is_right = (is_whole or job.is_late) and _agree(given, expected, task.outcome)
    if not is_right:
        raise WrongDataError(f"{contender.name} gave other rows than it should")
    return len(expected)


def _until_late(batches: Iterable[Any], job: Job) -> Iterable[Any]:
    for batch in batches:
        yield batch
        if job.is_late:
            return


def _read_back(job: Job, schema: pa.Schema) -> Iterable[Any]:
    return headrace.open(job.url(job.out), columns=schema.names, cache=False).batches()


def _agree(given: pa.Table, expected: pa.Table, outcome: Outcome) -> bool:
    if outcome is Outcome.SHUFFLED_BATCHES:
        ours, theirs = (np.sort(row_hashes(table, by_value=False)) for table in (given, expected))
        return np.array_equal(ours, theirs) if len(ours) == len(theirs) else bool(np.isin(ours, theirs).all())
    # An expected row of only a null stands for any.
    known = len(given) - (expected[0][: len(given)].null_count if expected.num_columns == 1 else 0)
    return bool(given[:known].equals(expected[:known]))


def _as_table(batches: list[Any], schema: pa.Schema) -> pa.Table:
    def column_of(batch: Any, name: str) -> Any:
        return [row[name] for row in batch] if isinstance(batch, list) else batch[name]

    kinds: list[Any] = schema.types
    columns = [
        pa.chunked_array(
            [chunk for batch in batches for chunk in _chunks(column_of(batch, name), kind)], kind
        )
        for name, kind in zip(schema.names, kinds, strict=True)
    ]
    return pa.table(columns, schema=schema)


def _chunks(values: Any, kind: Any) -> list[Any]:
    if hasattr(values, "to_list"):  # A ragged tensor.
        values = values.to_list()
    elif hasattr(values, "numpy"):
        values = values.numpy()
    if isinstance(values, list) or (isinstance(values, np.ndarray) and values.ndim > 1):
        return [pa.array(list(values), kind)]
    if isinstance(values, np.ndarray):
        values = pa.array(values)
    return [chunk.cast(kind) for chunk in getattr(values, "chunks", [values])]
