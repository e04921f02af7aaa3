"""Cuts a job's input into units, which depend on the data alone."""

from collections.abc import Generator
from contextlib import closing

import pyarrow as pa

from headrace import _core
from headrace.jobs.unit import Unit
from headrace.portable import Portable
from headrace.views import scan
from headrace.views.stretches import StretchScan, group_stretches

Batches = Generator[pa.RecordBatch, None, None]


class RowUnits(Portable):
    """Runs of rows, of a dataset that has blocks."""

    def __init__(self, rows: int, unit_rows: int, batch_rows: int) -> None:
        self._unit_rows = unit_rows
        self._batch_rows = batch_rows
        self.sizes = [min(unit_rows, rows - start) for start in range(0, max(rows, 1), unit_rows)]

    def read(self, stored: _core.Dataset, unit: Unit, threads: int) -> Batches:
        start = unit.index * self._unit_rows
        with closing(scan.read(stored.slice(start, start + unit.size), self._batch_rows, threads)) as batches:
            for batch in batches:
                yield batch
                unit.advance(batch.num_rows)

    def place_of(self, stored: _core.Dataset, unit: int, row: int | None) -> str:
        """Of one of a unit's rows or, without one, of where they start."""
        place = stored.place_of(unit * self._unit_rows + (row or 0))
        return f"the rows from {place}" if row is None else place


class StretchUnits(Portable):
    """Stretches, or groups of files, of any dataset. Their sizes in rows are estimates."""

    def __init__(self, stored: _core.Dataset, estimated_rows: int, unit_rows: int) -> None:
        total = max(sum(size for _, size, _ in _core.scan_extents(stored)), 1)
        rows = max(estimated_rows, 1)
        groups = group_stretches(stored, -(-total * unit_rows // rows))
        self._stretches = [group.stretches for group in groups]
        self.sizes = [max(1, rows * group.stored_bytes // total) for group in groups]

    def read(self, stored: _core.Dataset, unit: Unit, threads: int) -> Batches:
        stretches, left = StretchScan(stored, self._stretches[unit.index], threads), unit.size
        with closing(stretches.batches()) as batches:
            for batch in batches:
                yield batch
                done = min(batch.num_rows, left)
                left -= done
                unit.advance(done)
        unit.record_skipped(stretches.skipped_rows, limit=stored.skip_bad)

    def place_of(self, stored: _core.Dataset, unit: int, row: int | None) -> str:
        first, *others = self._stretches[unit]
        file = stored.files[first.file]
        if row is not None and not others and first.begin == 0 and not stored.skip_bad:
            return f"{file}: row {row}"
        return f"{file} to {stored.files[others[-1].file]}" if others else file
