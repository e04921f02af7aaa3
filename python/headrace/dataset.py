"""Datasets: files opened as one table, and lazy views of it."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeAlias, overload

import numpy as np

from headrace import _core, arguments
from headrace.errors import StorageError, UsageError

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import ArrayLike

    from headrace.batch import Batch

Location: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = Location | Sequence[Location]


class _Origin(NamedTuple):
    """The arguments that open a dataset's files, here or in another process."""

    sources: list[bytes]
    split: bytes | None
    format: bytes | None
    columns: list[bytes] | None


class Dataset:
    """Some columns of a run of rows of some files, as made by `headrace.open`.

    It holds no open file and never changes, so it can be shared by threads, used after a fork and pickled.
    """

    def __init__(self, native: _core.Dataset, origin: _Origin, first_row: int = 0) -> None:
        self.native = native
        self._origin = origin
        self._first_row = first_row

    @property
    def columns(self) -> list[str]:
        """The names of the columns, in order."""
        return self.native.columns

    @property
    def schema(self) -> pa.Schema:
        """The columns as they are delivered, with dictionaries and other encodings expanded."""
        import pyarrow as pa

        return pa.schema(self.native)  # type: ignore[arg-type]  # The stubs omit __arrow_c_schema__.

    @property
    def files(self) -> list[str]:
        """The absolute path of every file that was found, in reading order."""
        return self.native.files

    def __len__(self) -> int:
        return self.native.rows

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

        import pyarrow as pa

        row = pa.record_batch(self.take([arguments.integer("index", index)]))
        return {name: _python_value(row.column(place)[0]) for place, name in enumerate(self.columns)}

    def take(self, indices: ArrayLike) -> Batch:
        """The rows at `indices`, in that order. Indices may repeat, and negative ones count from the end."""
        positions = np.asarray(indices)
        if positions.ndim != 1 or (positions.size > 0 and positions.dtype.kind not in "iu"):
            raise UsageError("indices must be a flat sequence of integers")
        for index in (int(positions.min()), int(positions.max())) if positions.size > 0 else ():
            if not -len(self) <= index < len(self):
                raise IndexError(f"index {index} is out of range for a dataset of {len(self)} rows")
        positions = positions.astype(np.int64)
        positions[positions < 0] += len(self)
        return self.native.take(positions)

    def select(self, columns: Iterable[str]) -> Dataset:
        """A view of these columns, in this order."""
        return Dataset(self.native.select(arguments.column_names(columns)), self._origin, self._first_row)

    def slice(self, start: int, stop: int | None = None) -> Dataset:
        """A view of the rows from `start` up to `stop`, which are read as in a list's slice."""
        rows = range(len(self))[arguments.integer("start", start) : arguments.optional_integer("stop", stop)]
        view = self.native.slice(rows.start, rows.start + len(rows))
        return Dataset(view, self._origin, self._first_row + rows.start)

    def __repr__(self) -> str:
        return f"<headrace.Dataset rows={len(self)} columns={len(self.columns)} files={len(self.files)}>"

    def __reduce__(self) -> tuple[object, ...]:
        rows = range(self._first_row, self._first_row + len(self))
        return _reopen, (self._origin, self.columns, rows, self.native.fingerprint)


def open(
    source: Source,
    *,
    split: str | None = None,
    format: str | None = None,
    columns: Iterable[str] | None = None,
) -> Dataset:
    """Opens a file, folder or glob, or a list of them, as one dataset. Only metadata is read.

    Args:
        source: Where the files lie.
        split: Which split to read, of a folder that has several.
        format: The files' format, when it cannot be recognised.
        columns: Read only these. The files then need to agree on no other column.
    """
    locations = source if isinstance(source, list | tuple) else [source]
    origin = _Origin(
        sources=[_absolute_path(location) for location in locations],
        split=None if split is None else arguments.encoded_name("split", split),
        format=None if format is None else arguments.encoded_name("format", format),
        columns=None if columns is None else arguments.column_names(columns),
    )
    return Dataset(_core.open_dataset(*origin), origin)


def as_dataset(
    source: Source | Dataset,
    *,
    split: str | None = None,
    format: str | None = None,
    columns: Iterable[str] | None = None,
) -> Dataset:
    """Lets whatever takes a dataset take a source as well."""
    if not isinstance(source, Dataset):
        return open(source, split=split, format=format, columns=columns)
    for name, value in (("split", split), ("format", format)):
        if value is not None:
            raise UsageError(f"{name} cannot be given with an open dataset", "give it to headrace.open")
    return source if columns is None else source.select(columns)


def _absolute_path(location: object) -> bytes:
    """A pickled dataset may be opened again in another working directory."""
    if not isinstance(location, str | bytes | os.PathLike):
        raise UsageError(f"source must be a path, folder or glob, or a list of them, not {location!r}")
    # Unlike Path.expanduser, this accepts a file whose name merely starts with a tilde.
    path = os.path.expanduser(os.fsdecode(location))  # noqa: PTH111
    return os.fsencode(Path(path).absolute() if path and "://" not in path else path)


def _python_value(scalar: pa.Scalar[Any]) -> object:
    """The scalar itself if Python cannot hold it, as with nanoseconds or a date past the year 9999."""
    try:
        return scalar.as_py()
    except (ValueError, OverflowError):
        return scalar


def _reopen(origin: _Origin, columns: list[str], rows: range, fingerprint: int) -> Dataset:
    dataset = Dataset(_core.open_dataset(*origin), origin).slice(rows.start, rows.stop)
    if dataset.native.fingerprint != fingerprint:
        raise StorageError(
            f"{os.fsdecode(origin.sources[0])}: the files changed after the dataset was pickled"
        )
    return dataset if dataset.columns == columns else dataset.select(columns)
