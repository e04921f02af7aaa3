"""What becomes of each row of a unit, and the files that record it beside the data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from headrace import _core
from headrace.deduplication.scratch import Block

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from headrace.deduplication.settings import Signing
    from headrace.jobs.stage import Json
    from headrace.jobs.unit import Unit

KEPT, FILTERED_OUT = -1, -2
_BATCH_ROWS = 1 << 15

REMOVED = pa.schema(
    [  # type: ignore[arg-type]
        pa.field("file", pa.string()),
        pa.field("row", pa.int64()),
        pa.field("keeper_file", pa.string()),
        pa.field("keeper_row", pa.int64()),
        pa.field("similarity", pa.float32()),
    ]
)
ANNOTATIONS = pa.schema(
    [  # type: ignore[arg-type]
        pa.field("is_duplicate", pa.bool_()),
        pa.field("keeper_file", pa.string()),
        pa.field("keeper_row", pa.int64()),
        pa.field("keeper_similarity", pa.float32()),
    ]
)


def index_schema(signing: Signing) -> pa.Schema:
    return pa.schema({"signature": pa.binary(signing.bytes)})


class Verdicts(NamedTuple):
    """Of a run of rows."""

    first_row: int
    keepers: NDArray[np.int64]
    """The row that each duplicates, or KEPT or FILTERED_OUT."""
    similarities: NDArray[np.float32]

    def are_written(self, *, annotate: bool) -> NDArray[np.bool_]:
        written: NDArray[np.bool_] = self.keepers != FILTERED_OUT if annotate else self.keepers == KEPT
        return written

    def split(self, rows: int) -> tuple[Verdicts, Verdicts]:
        return (
            Verdicts(self.first_row, self.keepers[:rows], self.similarities[:rows]),
            Verdicts(self.first_row + rows, self.keepers[rows:], self.similarities[rows:]),
        )

    def then(self, later: Verdicts) -> Verdicts:
        if len(self.keepers) == 0:
            return later
        keepers = np.concatenate([self.keepers, later.keepers])
        return Verdicts(self.first_row, keepers, np.concatenate([self.similarities, later.similarities]))


class Places(NamedTuple):
    """Names rows by file, and by row in the file."""

    files: pa.Array[Any]
    starts: NDArray[np.int64]

    def of(self, rows: NDArray[np.int64]) -> tuple[pa.Array[Any], NDArray[np.int64]]:
        files = np.searchsorted(self.starts, rows, side="right") - 1
        return self.files.take(files), rows - self.starts[files]

    def removals(self, verdicts: Verdicts) -> Iterator[pa.RecordBatch]:
        removed = np.flatnonzero(verdicts.keepers >= 0)
        for start in range(0, len(removed), _BATCH_ROWS):
            rows = removed[start : start + _BATCH_ROWS]
            own, keepers = self.of(rows + verdicts.first_row), self.of(verdicts.keepers[rows])
            yield pa.record_batch([*own, *keepers, verdicts.similarities[rows]], schema=REMOVED)

    def annotations(self, verdicts: Verdicts) -> pa.RecordBatch:
        """For the rows that pass the filters. One that is no duplicate is its own keeper."""
        rows = np.flatnonzero(verdicts.keepers != FILTERED_OUT)
        is_duplicate = verdicts.keepers[rows] >= 0
        keepers = self.of(np.where(is_duplicate, verdicts.keepers[rows], rows + verdicts.first_row))
        similarities = np.where(is_duplicate, verdicts.similarities[rows], np.float32(1))
        return pa.record_batch([is_duplicate, *keepers, similarities], schema=ANNOTATIONS)


class JudgedBlock:
    def __init__(self, unit: Unit, signing: Signing, block: Block, removals: Sequence[Json]) -> None:
        self._unit, self._signing, self._block = unit, signing, block
        data = unit.scratch.read([block.holders_and_numbers(signing)])
        holders, self._numbers = np.split(data, [block.signatures * _core.HOLDER_BYTES])
        judged = _core.judge_block(block.first_row, holders, self._numbers, unit.scratch.read(removals))
        self.verdicts = Verdicts(block.first_row, *judged)

    def index_rows(self, is_written: NDArray[np.bool_]) -> Iterator[pa.RecordBatch]:
        """One for each row of the data, so that they need not say which."""
        signing = self._signing
        data = self._unit.scratch.read([self._block.keys_and_sketches(signing)])
        written = self._numbers.view(np.uint32)[is_written]
        for start in range(0, len(written), _BATCH_ROWS):
            numbers = written[start : start + _BATCH_ROWS]
            parts = _core.index_rows(signing.native, data, numbers.view(np.uint8))
            buffers: list[Any] = [pa.py_buffer(part.data) for part in parts]
            column = pa.Array.from_buffers(pa.binary(signing.bytes), len(numbers), buffers)
            yield pa.record_batch([column], schema=index_schema(signing))
