"""The rows that every trial holds, and how they are stored today."""

from __future__ import annotations

import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import headrace
from headrace import _core
from headrace.errors import UsageError
from headrace.tuning.setups import CODECS, FORMAT_NAMES, Files, Format
from headrace.units import describe_size

if TYPE_CHECKING:
    from headrace.commands.layout import Layout
    from headrace.dataset import Dataset
    from headrace.workload import Workload

_BLOCK_BYTES = 8 << 20
_WORKLOAD_FILES = 4
_MOST_COPIED_FILES = 2000
_ROWS_TO_WEIGH = 1024
# The baseline, its rewritten twin, and the values of one setting.
_LAYOUTS_AT_ONCE = 6


@dataclass(frozen=True)
class Limits:
    sample_bytes: int
    """Of all the columns, in memory."""
    disk_bytes: int


@dataclass(frozen=True)
class Shape:
    """What a row costs."""

    column_bytes: Sequence[float]

    @property
    def row_bytes(self) -> float:
        return max(sum(self.column_bytes), 1)

    @property
    def most_stored_row_bytes(self) -> float:
        # Parquet widens small integers to four bytes, and a useless dictionary adds an index to each value.
        return sum(max(size, 4) + 2.5 for size in self.column_bytes)

    def rows_within(self, limits: Limits) -> int:
        return int(min(limits.sample_bytes / self.row_bytes, self._rows_on_disk(limits)))

    def is_limited_by_disk(self, limits: Limits) -> bool:
        return self._rows_on_disk(limits) < limits.sample_bytes / self.row_bytes

    def _rows_on_disk(self, limits: Limits) -> float:
        return limits.disk_bytes / _LAYOUTS_AT_ONCE / self.most_stored_row_bytes

    def block_rows(self, batch_size: int) -> int:
        return batch_size * max(1, round(_BLOCK_BYTES / self.row_bytes / batch_size))


@dataclass(frozen=True)
class Sample:
    rows: int
    shape: Shape
    batch_size: int
    baseline: Files
    write_baseline: Callable[[Path], object]
    """Can be pickled."""
    formats: list[Format]
    """Those that can hold these columns."""
    source_rows: int
    source_rows_per_file: int

    @property
    def block_rows(self) -> int:
        """Whole batches, enough of them to be worth a read."""
        return min(self.shape.block_rows(self.batch_size), self.whole_batches(self.rows / 4))

    def whole_batches(self, rows: float) -> int:
        return self.batch_size * max(1, round(rows / self.batch_size))

    def file_count(self, rows_per_file: int) -> int:
        return -(-self.rows // rows_per_file)

    def most_stored_bytes(self, files: Files) -> int:
        blocks = self.rows // files.block_rows + 2 * self.file_count(files.rows_per_file)
        metadata = 256 * blocks * (len(self.shape.column_bytes) + 16)
        return int(self.rows * self.shape.most_stored_row_bytes) + metadata


def sample_workload(workload: Workload, batch_size: int, limits: Limits, values: str) -> Sample:
    shape = Shape([column.row_bytes for column in workload.columns])
    rows = _whole_units(shape, limits, _WORKLOAD_FILES * batch_size)
    rows_per_file = rows // _WORKLOAD_FILES
    block_rows = min(workload.reference_block_rows, rows_per_file)
    return Sample(
        rows=rows,
        shape=shape,
        batch_size=batch_size,
        baseline=Files("parquet", block_rows, rows_per_file, workload.codec, dictionary=True),
        write_baseline=partial(
            headrace.datagen,
            workload,
            files=_WORKLOAD_FILES,
            rows_per_file=rows_per_file,
            format="parquet",
            layout="reference",
            block_rows=block_rows,
            values=values,
        ),
        formats=list(FORMAT_NAMES),
        source_rows=workload.files * workload.rows_per_file,
        source_rows_per_file=workload.rows_per_file,
    )


def sample_dataset(dataset: Dataset, batch_size: int, limits: Limits, *, can_copy: bool) -> Sample:
    """The first rows. Whole files are copied. Part of one is rewritten in the same layout."""
    if len(dataset) == 0:
        raise UsageError("there are no rows to time", hint="give a dataset that has rows")
    first_rows = headrace.head(dataset, rows=_ROWS_TO_WEIGH)
    shape = Shape([column.nbytes / first_rows.num_rows for column in first_rows.columns])
    fits = shape.rows_within(limits) >= len(dataset)
    rows = len(dataset) if fits else _whole_units(shape, limits, batch_size)

    copies, copied_rows = _leading_files(dataset, rows) if can_copy else ([], 0)
    layout = headrace.inspect(copies or dataset)
    source_rows_per_file = -(-layout.rows // layout.files)
    rows = copied_rows or rows
    baseline = _describe_files(layout, _format_of(layout), min(source_rows_per_file, rows))
    rewrite = partial(
        headrace.convert, dataset.slice(0, rows), max_rows=baseline.rows_per_file, **baseline.write_options()
    )
    can_align = _core.can_align(first_rows.schema)
    return Sample(
        rows=rows,
        shape=shape,
        batch_size=batch_size,
        baseline=replace(baseline, copied=bool(copies)),
        write_baseline=partial(_copy_files, copies) if copies else rewrite,
        formats=[format for format in FORMAT_NAMES if can_align or format != "aligned-parquet"],
        source_rows=len(dataset),
        source_rows_per_file=source_rows_per_file,
    )


def _whole_units(shape: Shape, limits: Limits, unit: int) -> int:
    rows = shape.rows_within(limits) // unit * unit
    if rows == 0:
        name, needed, given = "sample", unit * shape.row_bytes, limits.sample_bytes
        if shape.is_limited_by_disk(limits):
            name, needed, given = (
                "disk",
                unit * shape.most_stored_row_bytes * _LAYOUTS_AT_ONCE,
                limits.disk_bytes,
            )
        raise UsageError(
            f"the smallest sample, of {unit:,} rows, needs a {name} budget of {describe_size(needed)}, "
            f"not {describe_size(given)}",
            hint=f"raise the {name} budget, or use a smaller batch size",
        )
    return rows


def _leading_files(dataset: Dataset, most_rows: int) -> tuple[list[str], int]:
    paths: list[str] = []
    rows = 0
    for path in dataset.files[:_MOST_COPIED_FILES]:
        file = headrace.open(path)
        # A column that comes from a folder's name would not be in the copy.
        if set(file.columns) != set(dataset.columns):
            return [], 0
        if rows + len(file) > most_rows:
            # A sample far smaller than was asked for says less than a rewritten one.
            return (paths, rows) if 2 * rows >= most_rows else ([], 0)
        paths.append(path)
        rows += len(file)
    return paths, rows


def _copy_files(paths: Sequence[str], folder: Path) -> None:
    folder.mkdir()
    for index, path in enumerate(paths):
        shutil.copyfile(path, folder / f"part-{index:05}{Path(path).suffix}")


def _format_of(layout: Layout) -> Format:
    if "parquet" in layout.formats:
        is_ours = all(writer.startswith("headrace") for writer in layout.writers)
        return "aligned-parquet" if layout.writers and is_ours else "parquet"
    return "arrow" if "arrow file" in layout.formats else "arrow-stream"


def _describe_files(layout: Layout, format: Format, rows_per_file: int) -> Files:
    """Where the columns differ, the setting that covers the most bytes."""
    codecs: Counter[str] = Counter()
    encoded_bytes = 0
    for column in layout.columns:
        codecs.update(dict.fromkeys(set(column.codecs) & set(CODECS[format]), column.uncompressed_bytes))
        if any("DICTIONARY" in encoding for encoding in column.encodings):
            encoded_bytes += column.uncompressed_bytes
    all_bytes = sum(column.uncompressed_bytes for column in layout.columns)
    return Files(
        format,
        block_rows=min(layout.block_rows.largest, rows_per_file),
        rows_per_file=rows_per_file,
        codec=max(sorted(codecs), key=codecs.__getitem__, default="none"),
        dictionary=2 * encoded_bytes > all_bytes if format == "parquet" else None,
    )
