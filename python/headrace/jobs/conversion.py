"""The job behind `convert` and `tokenize`. A unit is a part of the input, and becomes a few shards."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from headrace import _core
from headrace.dataset import Dataset
from headrace.errors import CorruptError, UsageError
from headrace.jobs.dataset_input import describe_view, stamp_files
from headrace.jobs.input_units import RowUnits, StretchUnits
from headrace.jobs.plan import Plan
from headrace.jobs.unit import Unit
from headrace.portable import Portable
from headrace.views import scan
from headrace.writing.series import ShardSeries
from headrace.writing.settings import WriteSettings

if TYPE_CHECKING:
    from headrace.jobs.tokenizing import Tokenizing

# Small shards are grouped, so that a unit is worth opening the input for.
_LEAST_UNIT_BYTES = 16 << 20
_MOST_UNIT_SHARDS = 32
_MOST_SHARDS = 1_000_000
# A unit aims below the cap, since one that overran would end in a sliver of a shard.
_FILL = 0.9
# A sample that compresses better than this says little about the rest.
_BEST_COMPRESSION = 8


class Conversion(Portable):
    def __init__(
        self,
        dataset: Dataset,
        settings: WriteSettings,
        max_rows: int | None,
        max_bytes: int | None,
        cores: int,
        rewrite: Tokenizing | None = None,
        earlier: Mapping[str, str] | None = None,
    ) -> None:
        """Where there are fewer units than `cores`, each uses several threads. `earlier` is a stored plan."""
        self._dataset = dataset
        self._rewrite = rewrite
        self._schema = rewrite.schema(dataset.schema) if rewrite else dataset.schema
        self._settings = settings
        self._max_rows = max_rows
        self._max_bytes = max_bytes
        # Making a series checks the schema against the settings, and writes nothing.
        with self._series(lambda _: Path()) as series:
            block_rows = series.block_rows
        sample = scan.sample(scan.needed_columns(dataset.stored, dataset.steps))
        self._unit_rows = self._choose_unit_rows(max(dataset.stored.estimate_rows(), 1), sample, block_rows)
        self._units = self._cut_units(sample, block_rows)
        # That choice rests on pyarrow's sizes and codecs, so it yields to the one that the job began with.
        began_with = (earlier or {}).get("unit_rows", "")
        if earlier and began_with.isdecimal() and int(began_with) and self.plan().is_same_job(earlier):
            self._unit_rows = int(began_with)
            self._units = self._cut_units(sample, block_rows)
        self._threads = max(1, cores // len(self._units.sizes))

    def plan(self) -> Plan:
        caps = {"max_rows": self._max_rows, "max_bytes": self._max_bytes, "unit_rows": self._unit_rows}
        rewriting = self._rewrite.settings() if self._rewrite else {}
        return Plan(
            command="tokenize" if self._rewrite else "convert",
            suffix=self._settings.suffix,
            settings=asdict(self._settings) | caps | rewriting | describe_view(self._dataset),
            unit_sizes=self._units.sizes,
            inputs=stamp_files(self._dataset),
        )

    def write_unit(self, unit: Unit) -> int:
        steps = self._dataset.steps
        stored = scan.needed_columns(self._dataset.stored, steps)
        with (
            self._series(lambda _: unit.next_shard(), self._threads, keep_empty=unit.index == 0) as series,
            closing(self._units.read(stored, unit, self._threads)) as batches,
        ):
            results: Iterator[pa.RecordBatch] = (one for batch in batches for one in scan.apply(steps, batch))
            if self._rewrite:
                results = self._rewritten(self._rewrite, results, stored, unit)
            for result in results:
                series.write(result)
            unit.describe(series.commit())
        return series.rows

    def _rewritten(
        self, rewrite: Tokenizing, batches: Iterator[pa.RecordBatch], stored: _core.Dataset, unit: Unit
    ) -> Iterator[pa.RecordBatch]:
        skipped = 0

        def on_bad(row: int, cause: str) -> None:
            nonlocal skipped
            skipped += 1
            if skipped > stored.skip_bad:
                place = self._units.place_of(stored, unit.index, None if self._dataset.steps else row)
                raise CorruptError(
                    f"{place}: column {rewrite.column!r}: {cause}", "skip_bad passes over such rows"
                )

        yield from rewrite.apply(batches, self._threads, on_bad)
        unit.record_skipped(skipped, limit=stored.skip_bad, label="tokenizing")

    def _series(
        self, path_of: Callable[[int], Path], threads: int = 1, *, keep_empty: bool = False
    ) -> ShardSeries:
        return ShardSeries(
            path_of,
            self._schema,
            self._settings,
            max_rows=self._max_rows,
            max_bytes=self._max_bytes,
            threads=threads,
            keep_empty=keep_empty,
        )

    def _cut_units(self, sample: pa.RecordBatch, block_rows: int) -> RowUnits | StretchUnits:
        stored, steps = self._dataset.stored, self._dataset.steps
        rows, unit_rows = stored.estimate_rows(), self._unit_rows
        if not stored.has_blocks:
            is_at_cap = unit_rows == self._max_rows and unit_rows < rows
            return StretchUnits(stored, rows, math.ceil(unit_rows * _FILL) if is_at_cap else unit_rows)
        batch_rows = scan.batch_rows(sample, steps)
        # A batch that is exactly a block is written without a copy.
        is_block = not steps and block_rows < 2 * batch_rows
        return RowUnits(rows, unit_rows, block_rows if is_block else batch_rows)

    def _choose_unit_rows(self, rows: int, sample: pa.RecordBatch, block_rows: int) -> int:
        shard_rows = self._max_rows or rows
        # To try the codec is worth it only if the rows do not fit without it.
        if self._max_bytes is not None and scan.rows_in(self._max_bytes // 2, sample) < shard_rows:
            fitting = scan.rows_in(int(self._max_bytes * _FILL * self._compression(sample)), sample)
            if fitting < shard_rows:
                # Equal shards of whole blocks, so that the workers finish together.
                step = block_rows if block_rows <= fitting else 1
                shards = _ceil_div(rows, fitting // step * step)
                shard_rows = _ceil_div(rows, shards * step) * step
        if rows > shard_rows * _MOST_SHARDS:
            raise UsageError(f"that would make over {_MOST_SHARDS:,} shards", "raise max_rows or max_bytes")
        unit_shards = scan.rows_in(_LEAST_UNIT_BYTES, sample) // shard_rows
        return shard_rows * min(max(unit_shards, 1), _MOST_UNIT_SHARDS)

    def _compression(self, sample: pa.RecordBatch) -> float:
        codec = self._settings.codec
        # MDS caps a shard's size before compression.
        if codec in (None, "none") or self._settings.format == "mds":
            return 1
        plain = sample.serialize()
        return min(plain.size / len(pa.compress(plain, codec.partition(":")[0])), _BEST_COMPRESSION)  # type: ignore[call-overload]


def _ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
