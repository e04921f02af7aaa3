"""Reads stored rows in order through the engine, and takes them through a view's steps."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa

from headrace import _core, arguments
from headrace.to_pyarrow import as_schema
from headrace.views.schemas import no_rows
from headrace.views.steps import Map, Select, Step, Where
from headrace.views.stretches import StretchScan, all_stretches

# pyarrow has a cost for each column of each batch, which large batches hide.
_BATCH_BYTES = 32 << 20
# With few columns they can be smaller. They then stay in cache, and seldom span blocks, which costs a copy.
_COLUMN_BYTES = 256 << 10
_FEW_COLUMNS = 16
# A function may be slow, and Ctrl-C waits for it.
_MAP_BATCH_BYTES = 8 << 20
_MOST_BATCH_ROWS = 1 << 16
_FIRST_SAMPLE_ROWS = 16
_SAMPLE_BYTES = 1 << 20


def schema_of(stored: _core.Dataset, steps: Sequence[Step]) -> pa.Schema:
    """Calls a map on its first batch, if its schema is not yet known."""
    if not steps:
        return as_schema(stored)
    *earlier, last = steps
    if isinstance(last, Where):
        return schema_of(stored, earlier)
    if isinstance(last, Map) and last.schema is None:
        with closing(scan(stored, earlier)) as batches:
            return last.learn_schema(batches, schema_of(stored, earlier))
    return last.schema  # type: ignore[return-value]


def scan(stored: _core.Dataset, steps: Sequence[Step]) -> Generator[pa.RecordBatch, None, None]:
    """No batch is empty."""
    schema_of(stored, steps)
    stored = needed_columns(stored, steps)
    if stored.has_blocks:
        batches = read(stored, _scanned_rows(stored, steps))
    else:
        batches = StretchScan(stored, all_stretches(stored)).batches()
    with closing(batches):
        for batch in batches:
            yield from apply(steps, batch)


def _scanned_rows(stored: _core.Dataset, steps: Sequence[Step]) -> int:
    if any(isinstance(step, Map) for step in steps):
        return batch_rows(sample(stored), steps)
    size = min(_BATCH_BYTES, _COLUMN_BYTES * max(len(stored.columns), _FEW_COLUMNS))
    return _whole_rows(int(size / stored.measure_row_bytes()))


def read(
    stored: _core.Dataset, rows: int, threads: int | None = None
) -> Generator[pa.RecordBatch, None, None]:
    settings = _core.LoaderSettings()
    settings.batch_size = rows
    settings.threads = threads
    with closing(_core.Loader([_core.Stream(stored, None, None, None, None)], settings)) as loader:
        for batch in loader.start():
            yield pa.record_batch(batch)


def apply(steps: Sequence[Step], batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """`schema_of` must have seen the steps."""
    if batch.num_rows == 0:
        return
    if not steps:
        yield batch
        return
    for result in steps[0].apply(batch):
        yield from apply(steps[1:], result)


def needed_columns(stored: _core.Dataset, steps: Sequence[Step]) -> _core.Dataset:
    """Leaves out the columns that a later `select` drops and no filter reads. A map may read any."""
    needed: set[str] = set()
    for step in steps:
        if isinstance(step, Map):
            break
        if isinstance(step, Select):
            needed.update(step.columns)
            return stored.select(arguments.column_names(name for name in stored.columns if name in needed))
        needed.update(filter(step.may_read, stored.columns))
    return stored


def sample(stored: _core.Dataset) -> pa.RecordBatch:
    """The first megabyte or so."""
    if not stored.has_blocks:
        with closing(StretchScan(stored, all_stretches(stored)).batches()) as batches:
            return next(batches, no_rows(schema_of(stored, ())))

    def first(rows: int) -> pa.RecordBatch:
        return pa.record_batch(
            _core.RandomAccess(stored).take(np.arange(min(rows, stored.rows), dtype=np.int64))
        )

    return first(min(rows_in(_SAMPLE_BYTES, first(_FIRST_SAMPLE_ROWS)), _MOST_BATCH_ROWS))


def rows_in(size: int, like: pa.RecordBatch) -> int:
    return max(1, size * like.num_rows // max(like.nbytes, 1))


def batch_rows(like: pa.RecordBatch, steps: Sequence[Step]) -> int:
    """It follows from the data alone, since a map's result may depend on where batches end."""
    size = _MAP_BATCH_BYTES if any(isinstance(step, Map) for step in steps) else _BATCH_BYTES
    return _whole_rows(rows_in(size, like))


def _whole_rows(fitting: int) -> int:
    return min(1 << (max(fitting, 1).bit_length() - 1), _MOST_BATCH_ROWS)
