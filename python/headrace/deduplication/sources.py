"""The input and the references, cut into units and read as texts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from headrace import _core, arguments
from headrace.errors import UsageError
from headrace.jobs.stage import Task
from headrace.views import scan
from headrace.views.schemas import require_column
from headrace.views.steps import Map, Where
from headrace.views.stretches import Stretch, group_stretches

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from headrace.dataset import Dataset
    from headrace.jobs.unit import Unit

_WANTED_UNITS = 64
_LEAST_UNIT_BYTES = 32 << 20
MOST_UNIT_BYTES = 256 << 20
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary(), pa.null())


@dataclass(frozen=True)
class Source:
    """Its rows are those that are stored, or with a map those that it gives."""

    dataset: Dataset
    column: str
    names: Sequence[str] | None = None
    """Only an index has these: the files whose rows its own files stand for."""

    @cached_property
    def has_map(self) -> bool:
        return any(isinstance(step, Map) for step in self.dataset.steps)

    @cached_property
    def files(self) -> Sequence[str]:
        return self.names or self.dataset.files

    def is_empty(self) -> bool:
        """Whether it has no row to learn columns from. If all are bad, the first one's error is raised."""
        if self.dataset.stored.columns:
            return False
        with closing(scan.scan(self.dataset.stored, [])) as batches:
            return next(batches, None) is None

    def check_column(self, option: str = "column=") -> None:
        if self.is_empty():
            raise UsageError(f"{self.dataset.sources[0]}: it has no rows")
        schema, hint = self.dataset.schema, f"name the texts with {option}"
        try:
            require_column(self.column, schema)
        except UsageError as error:
            hint = f"{hint} ({error.hint})" if schema.names else hint
            raise UsageError(f"{self.dataset.sources[0]}: {error}", hint) from None
        kind = schema.field(self.column).type
        kind = kind.value_type if isinstance(kind, pa.DictionaryType) else kind
        if kind not in (*_TEXT_TYPES, pa.string_view(), pa.binary_view()):
            raise UsageError(f"column {self.column!r} is {kind}, not text", hint)

    def units(self, unit_bytes: int | None, *, joins_files: bool = True) -> list[Task]:
        """Each has stretches as its details. They follow from the data alone, since each becomes a shard."""
        stored = self.dataset.stored
        sizes = {file: size for file, size, _ in _core.scan_extents(stored)}
        most = unit_bytes or min(
            max(sum(sizes.values()) // _WANTED_UNITS, _LEAST_UNIT_BYTES), MOST_UNIT_BYTES
        )
        groups = group_stretches(stored, most)
        if joins_files or not sizes:
            return [Task(group.stored_bytes, group.stretches) for group in groups]
        stretches = (stretch for group in groups for stretch in group.stretches)
        return [
            Task(sizes[each.file] * (each.end - each.begin) // _core.WHOLE_FILE, [each]) for each in stretches
        ]

    def with_columns(self, wanted: Sequence[str]) -> _core.Dataset:
        """The stored columns that give these, and those that a filter reads."""
        stored, steps = self.dataset.stored, self.dataset.steps
        filters = [step for step in steps if isinstance(step, Where)]
        if len(filters) < len(steps):
            return scan.needed_columns(stored, steps)
        names = [n for n in stored.columns if n in wanted or any(step.may_read(n) for step in filters)]
        return stored.select(arguments.column_names(names))

    def texts_of(self, batch: pa.RecordBatch) -> pa.Array[Any]:
        texts = batch.column(self.column)
        if texts.type in _TEXT_TYPES or self.names:
            return texts
        return texts.cast(pa.large_binary())

    def selection_of(self, batch: pa.RecordBatch) -> NDArray[np.bool_] | None:
        """Which rows pass the filters, unless all do."""
        if self.has_map or not self.dataset.steps:
            return None
        selected = np.ones(batch.num_rows, np.bool_)
        for step in self.dataset.steps:
            if isinstance(step, Where):
                passes: Any = step.passes(batch).fill_null(False)
                selected[selected.copy()] = passes.to_numpy(zero_copy_only=False)
                batch = batch.filter(passes)
            else:
                (batch,) = step.apply(batch)
        return selected


class Rows:
    """One step of a pass. It is valid until the next."""

    def __init__(self, native: _core.RowPass, file: int, count: int, batch: pa.RecordBatch | None) -> None:
        self.native = native
        self.file = file
        self.count = count
        self._batch = batch

    @property
    def batch(self) -> pa.RecordBatch:
        if self._batch is None:
            self._batch = pa.record_batch(self.native.decode())
        return self._batch


class Pass:
    """Reads a unit's stretches, and keeps a digest that is the same whenever they are read."""

    def __init__(self, source: Source, stored: _core.Dataset, unit: Unit) -> None:
        stretches = [Stretch(*stretch) for stretch in unit.details["stretches"]]
        self.digest = 0
        self.file_rows = {stretch.file: 0 for stretch in stretches}
        self._source = source
        self._unit = unit
        self._stretches = stretches
        self._native = _core.RowPass(stored, stretches)

    @property
    def skipped_rows(self) -> int:
        return self._native.skipped_rows

    def rows(self, *, decodes: bool, digests_records: bool) -> Iterator[Rows]:
        native, source = self._native, self._source
        if source.has_map:
            scan.schema_of(source.dataset.stored, source.dataset.steps)
        counted = 0
        while portion := native.next(decodes, self.digest if digests_records else None):
            stretch, count, digest = portion
            rows = Rows(native, self._stretches[stretch].file, count, None)
            if digests_records:
                self.digest = digest
            for each in self._mapped(rows) if source.has_map else [rows] if count else []:
                if not digests_records and not source.names:
                    self.digest = _core.digest_texts(source.texts_of(each.batch), self.digest)
                self.file_rows[each.file] += each.count
                yield each
            read = min(native.read_bytes, self._unit.size)
            self._unit.advance(read - counted)
            counted = read
        self._unit.scratch.count(opens=len(self._stretches), reads=native.reads, read_bytes=native.read_bytes)

    def _mapped(self, rows: Rows) -> Iterator[Rows]:
        for batch in scan.apply(self._source.dataset.steps, rows.batch):
            yield Rows(rows.native, rows.file, batch.num_rows, batch)
