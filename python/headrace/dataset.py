"""Datasets: files opened as one table, and lazy views of it."""

from __future__ import annotations

import builtins
import logging
import os
import platform
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, SupportsIndex, TypeAlias, overload

import numpy as np

from headrace import _core, arguments
from headrace.cache import CacheChoice, native_cache
from headrace.errors import StorageError, UsageError
from headrace.format_options import FormatOptions, format_options
from headrace.indexes import IndexChoice, LocatedIndex, locate_with_index, native_index
from headrace.locations import Filesystem, Locations
from headrace.units import describe_size

if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.compute as pc
    from numpy.typing import ArrayLike, DTypeLike, NDArray

    from headrace.batch import Batch
    from headrace.views.steps import Step

Location: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Location | Sequence[Location] | Locations
Condition: TypeAlias = "str | pc.Expression"
MapFunction: TypeAlias = Callable[["pa.RecordBatch"], object]

_log = logging.getLogger("headrace")
# Counting more than this takes long enough to say why.
_QUIETLY_COUNTED_BYTES = 1 << 30


class _Origin(NamedTuple):
    """The arguments that open a dataset's files, here or in another process."""

    locations: Locations
    split: bytes | None
    format: bytes | None
    columns: list[bytes] | None
    cache: CacheChoice
    index_choice: LocatedIndex
    format_options: FormatOptions = FormatOptions(None, {})
    skip_bad: int = 0

    @property
    def is_remote(self) -> bool:
        return self.locations.stores is not None

    def open(self, snapshot: bytes = b"") -> _core.Dataset:
        cache = native_cache(self.cache, is_remote=self.is_remote)
        index = native_index(self.index_choice)
        options = self.format_options.native()
        return _core.open_dataset(
            *self.locations,
            self.split,
            self.format,
            self.columns,
            cache,
            index,
            options,
            self.skip_bad,
            snapshot,
        )


class Dataset:
    """Some columns of a run of rows of some files, as made by `headrace.open`.

    It holds no descriptor and never changes, so it can be shared by threads, used after a fork and pickled.
    """

    def __init__(
        self, stored: _core.Dataset, origin: _Origin, first_row: int = 0, steps: tuple[Step, ...] = ()
    ) -> None:
        self.stored = stored
        """The rows that are read, before any step. Counting them leaves this as it is."""
        self.steps = steps
        """The first `where` or `map`, and all that came after it."""
        self.origin = origin
        self._first_row = first_row

    def require_no_steps(self) -> None:
        if self.steps:
            raise UsageError(
                "this needs a dataset of known length, and one with where or map has none",
                "write it out with headrace.convert and open the result, or loop over its batches()",
            )

    @cached_property
    def _counted(self) -> _core.Dataset:
        size = sum(size for size, _, _ in self.stored.stamps) if not self.is_counted else 0
        if size > _QUIETLY_COUNTED_BYTES:
            _log.warning("reading %s to count its rows; `headrace index` does that once", describe_size(size))
        return self.stored.counted()

    @property
    def _numbered(self) -> _core.Dataset:
        """For rows by their number, to which steps would not apply. A manifest's counts spare counting."""
        self.require_no_steps()
        return self.stored if self.is_counted and not self.stored.has_sampled_schema else self._counted

    @cached_property
    def _random_access(self) -> _core.RandomAccess:
        return _core.RandomAccess(self._numbered)

    @property
    def is_counted(self) -> bool:
        """Whether its files' rows were known when it was opened. If not, `len` first reads them all."""
        return self.stored.is_counted

    def counted(self) -> Dataset:
        """The same rows as if they were indexed: counted, and with a schema that is learned from them all."""
        view = Dataset(self._counted, self.origin, self._first_row)
        if self.steps:
            from headrace.views.steps import Select

            # A selection knows its columns' types, which may have widened.
            for step in self.steps:
                view = view.select(step.columns) if isinstance(step, Select) else view._then(step)
        return view

    def with_full_schema(self) -> Dataset:
        """Counts it if its schema comes from a sample, so that a job meets no row that does not fit."""
        return self.counted() if self.stored.has_sampled_schema else self

    @property
    def columns(self) -> list[str]:
        """The names of the columns, in order."""
        return self.schema.names if self.steps else self.stored.columns

    @property
    def schema(self) -> pa.Schema:
        """The columns as they are delivered, with dictionaries and other encodings expanded."""
        from headrace.views.scan import schema_of

        return schema_of(self.stored, self.steps)

    @property
    def files(self) -> list[str]:
        """The absolute path or URL of every file that was found, in reading order."""
        return self.stored.files

    @property
    def sources(self) -> list[str]:
        """What it was opened from: absolute paths and globs, and URLs with commits and no credentials."""
        return self.origin.locations.describe()

    @property
    def is_remote(self) -> bool:
        """Whether reading it means downloading."""
        return self.origin.is_remote

    @property
    def cache(self) -> CacheChoice:
        """What it was opened with."""
        return self.origin.cache

    @property
    def stored_rows(self) -> range:
        """Which of the files' rows are read, if they are counted."""
        return range(self._first_row, self._first_row + self.stored.rows)

    def __len__(self) -> int:
        self.require_no_steps()
        return (self.stored if self.is_counted else self._counted).rows

    @overload
    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]: ...

    @overload
    def __getitem__(self, index: builtins.slice) -> Dataset: ...

    def __getitem__(self, index: SupportsIndex | builtins.slice) -> dict[str, Any] | Dataset:
        """One row as Python values, or a view of a run of rows."""
        if isinstance(index, builtins.slice):
            if index.step not in (None, 1):
                raise UsageError("a slice of a dataset cannot have a step", "use take(indices)")
            return self.slice(index.start or 0, index.stop)

        row, rows = arguments.integer("index", index), len(self)
        _check_index(row, rows)
        return self._random_access.row(row % rows)

    def __getitems__(self, indices: ArrayLike) -> list[dict[str, Any]]:
        """Rows as Python values, read together. A torch `DataLoader` fetches a batch with this."""
        return self._random_access.rows(self._positions(indices))

    _getitems = __getitems__  # Grain's name for it.

    def take(self, indices: ArrayLike) -> Batch:
        """The rows at `indices`, in that order. Indices may repeat, and negative ones count from the end."""
        return self._random_access.take(self._positions(indices))

    def _positions(self, indices: ArrayLike) -> NDArray[np.int64]:
        positions, rows = np.asarray(indices), len(self)
        if positions.ndim != 1 or (positions.size > 0 and positions.dtype.kind not in "iu"):
            raise UsageError("indices must be a flat sequence of integers")
        for index in (positions.min(), positions.max()) if positions.size > 0 else ():
            _check_index(int(index), rows)
        return positions.astype(np.int64) % max(rows, 1)

    def select(self, columns: Iterable[str]) -> Dataset:
        """A view of these columns, in this order."""
        names = arguments.column_names(columns)
        if not self.steps:
            return Dataset(self.stored.select(names), self.origin, self._first_row)

        from headrace.views.steps import Select

        return self._then(Select([name.decode(errors="surrogateescape") for name in names], self.schema))

    def where(self, condition: Condition) -> Dataset:
        """A view of the rows for which a pyarrow expression, or text such as "score >= 3", is true."""
        from headrace.views.steps import Where

        return self._then(Where(condition, self.schema))

    def map(self, function: MapFunction, schema: pa.Schema | None = None) -> Dataset:
        """A view of what `function` makes of each `pyarrow.RecordBatch`.

        Args:
            function: Returns any number of rows, as a pyarrow batch or table, a dict of columns or a data
                frame. It may be called from several threads, and more than once for the same rows.
            schema: What its results are cast to. By default, the schema of the first that has rows.
        """
        from headrace.views.steps import Map

        return self._then(Map(function, schema))

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        """Every row in order, in batches of up to 32 MB or so. Rows that are skipped are logged."""
        from headrace.views.scan import scan

        return scan(self.stored, self.steps)

    def slice(self, start: int, stop: int | None = None) -> Dataset:
        """A view of the rows from `start` up to `stop`, which are read as in a list's slice."""
        rows = range(len(self))[arguments.integer("start", start) : arguments.optional_integer("stop", stop)]
        view = self._numbered.slice(rows.start, rows.start + len(rows))
        return Dataset(view, self.origin, self._first_row + rows.start)

    def __repr__(self) -> str:
        rows = self.stored.rows if self.is_counted else "uncounted"
        if self.steps:
            steps = ", ".join(type(step).__name__.lower() for step in self.steps)
            return f"<headrace.Dataset {steps} of rows={rows} files={len(self.files)}>"
        return f"<headrace.Dataset rows={rows} columns={len(self.columns)} files={len(self.files)}>"

    def __reduce__(self) -> tuple[object, ...]:
        return _reopen, (*self.arguments_to_reopen(), None if self.is_remote else platform.node())

    def arguments_to_reopen(self, snapshot: bytes = b"") -> tuple[object, ...]:
        stored = self.stored
        columns = stored.columns if stored.has_chosen_columns else None
        rows = None if stored.is_whole else self.stored_rows
        stamp = _stamp_of(stored)
        return self.origin, stored.counts, columns, rows, stored.fingerprint, self.steps, snapshot, stamp

    def _then(self, step: Step) -> Dataset:
        return Dataset(self.stored, self.origin, self._first_row, (*self.steps, step))


def open(
    source: Source,
    *,
    split: str | None = None,
    format: str | None = None,
    columns: Iterable[str] | None = None,
    filesystem: Filesystem = None,
    cache: CacheChoice = None,
    index: IndexChoice = None,
    schema: pa.Schema | None = None,
    skip_bad: int = 0,
    delimiter: str | None = None,
    header: bool | Sequence[str] | None = None,
    quotes: bool = True,
    skip_lines: int = 0,
    decimal: Literal[".", ","] | None = None,
    totals: Literal["drop", "keep"] | None = None,
    empty_rows: Literal["drop", "keep"] | None = None,
    dtype: DTypeLike | None = None,
    row_length: int | None = None,
    drop_tail: bool = False,
    eos_id: int | None = None,
) -> Dataset:
    """Opens a file, folder, glob or URL, or a list of them, as one dataset, from metadata or a sample.

    Args:
        source: Where the files lie.
        split: Which split to read, of a folder that has several.
        format: The files' format, when it cannot be recognised.
        columns: Read only these. The files then need to agree on no other column.
        filesystem: A pyarrow or fsspec filesystem, which every source is then a path of.
        cache: Where downloads are kept, or `False`. By default `Cache.default()`.
        index: A file that `headrace.index` wrote, or `False` to use none. By default one is looked for.
        schema: The columns of files that have no schema, such as JSONL. By default they are learned.
        skip_bad: How many bad rows a pass over the data may skip.
        delimiter: What parts the fields of CSV. By default each file's first line shows it.
        header: Whether CSV files start with their columns' names, or the names of files that do not.
        quotes: `False` if quotes are ordinary characters in CSV files. Each line is then a row.
        skip_lines: How many lines of each CSV file, such as a title, come before its table.
        decimal: The decimal mark of numbers in CSV. The other of the two may then part thousands.
        totals: What to do with CSV rows such as `Total,12`. By default a file that ends in one is refused.
        empty_rows: What to do with CSV rows of only delimiters. By default they are refused.
        dtype: That of the ids in token files that have no header.
        row_length: Cuts token files into rows of this many ids.
        drop_tail: Leave out the ids after each file's last whole row. By default they are an error.
        eos_id: Cuts token files into documents, each of which ends in this id.
    """
    options = format_options(
        schema=schema,
        delimiter=delimiter,
        header=header,
        quotes=quotes,
        skip_lines=skip_lines,
        decimal=decimal,
        totals=totals,
        empty_rows=empty_rows,
        dtype=dtype,
        row_length=row_length,
        drop_tail=drop_tail,
        eos_id=eos_id,
    )
    origin = origin_of(
        source,
        split=split,
        format=options.settle_format(format),
        columns=columns,
        filesystem=filesystem,
        cache=cache,
        index=index,
    )._replace(
        format_options=options,
        skip_bad=arguments.integer("skip_bad", skip_bad, range(2**63)),
    )
    return Dataset(origin.open(), origin)


def origin_of(
    source: Source,
    *,
    split: str | None = None,
    format: str | None = None,
    columns: Iterable[str] | None = None,
    filesystem: Filesystem = None,
    cache: CacheChoice = None,
    index: IndexChoice = None,
) -> _Origin:
    locations, located_index = locate_with_index(source, index, filesystem)
    return _Origin(
        locations=locations,
        split=arguments.optional_name("split", split),
        format=arguments.optional_name("format", format),
        columns=None if columns is None else arguments.column_names(columns),
        cache=cache,
        index_choice=located_index,
    )


def as_dataset(
    source: Source | Dataset,
    *,
    split: str | None = None,
    format: str | None = None,
    columns: Iterable[str] | None = None,
    where: Condition | None = None,
    map: MapFunction | None = None,
    filesystem: Filesystem = None,
    cache: CacheChoice = None,
    full_schema: bool = False,
) -> Dataset:
    """Lets whatever takes a dataset take a source as well. The order is `where`, `map`, `columns`.

    Jobs ask for the `full_schema`: see `Dataset.with_full_schema`.
    """
    if isinstance(source, Dataset):
        for name, value in (("split", split), ("format", format), ("filesystem", filesystem)):
            if value is not None:
                raise UsageError(f"{name} cannot be given with an open dataset", "give it to headrace.open")
        view = source
    else:
        # A step may read any column.
        read, columns = (columns, None) if where is None and map is None else (None, columns)
        view = open(source, split=split, format=format, columns=read, filesystem=filesystem, cache=cache)
    view = view.with_full_schema() if full_schema else view
    view = view if where is None else view.where(where)
    view = view if map is None else view.map(map)
    return view if columns is None else view.select(columns)


def _check_index(index: int, rows: int) -> None:
    if not -rows <= index < rows:
        raise IndexError(f"index {index} is out of range for a dataset of {rows} rows")


def _stamp_of(stored: _core.Dataset) -> str:
    """Of the files' sizes and versions, since the fingerprint only samples their bytes."""
    import hashlib

    return hashlib.blake2b(ascii(stored.stamps).encode(), digest_size=8).hexdigest()


def _reopen(
    origin: _Origin,
    counts: bytes,
    columns: list[str] | None,
    rows: range | None,
    fingerprint: int,
    steps: tuple[Step, ...],
    snapshot: bytes,
    stamp: str,
    host: str | None = None,
) -> Dataset:
    """Away from their `host`, local files may be a copy, with other times. The fingerprint then decides."""
    dataset = Dataset(origin.open(snapshot).with_counts(counts), origin)
    if rows is not None:
        dataset = dataset.slice(rows.start, rows.stop)
    is_touched = host in (None, platform.node()) and _stamp_of(dataset.stored) != stamp
    if is_touched or dataset.stored.fingerprint != fingerprint:
        raise StorageError(
            f"{dataset.sources[0]}: the files changed after the dataset was pickled", "open them again"
        )
    if columns is not None:
        dataset = dataset.select(dict.fromkeys(columns))
    return Dataset(dataset.stored, origin, rows.start if rows is not None else 0, steps)
