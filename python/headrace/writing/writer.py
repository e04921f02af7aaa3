"""`headrace.Writer`."""

from __future__ import annotations

import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sized
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any

from headrace import _core, arguments
from headrace.errors import UsageError
from headrace.escaping import escape
from headrace.jobs.local_store import LocalStore
from headrace.jobs.output import Output
from headrace.jobs.store import writing_to
from headrace.jobs.store_choice import open_store
from headrace.writing.series import ArrowSchema, ShardSeries, checked_caps
from headrace.writing.settings import WriteSettings

if TYPE_CHECKING:
    from collections.abc import Callable

    import pyarrow as pa
    from typing_extensions import Self

    from headrace.locations import Filesystem

# Each holds a block, and more of them would only wait for the disk.
_DEFAULT_WORKERS = 8
_WORKERS = range(1, 1025)


class Writer:
    """Writes rows, in order, to the shards of a new dataset in the folder or URL `out`.

        with headrace.Writer("clicks", max_bytes="512MB") as writer:
            writer.write({"label": labels, "price": prices})

    The folder reads as a dataset only after `close()`, which the end of a `with` block calls. Any failure
    removes all that was written. Without a `schema`, the first rows decide it. Threads may share a writer.

    Args:
        out: A new or empty folder or URL.
        format: This and the settings from `layout` to `dtype` are described in `docs/writing.md`.
        max_rows: The most rows in a shard.
        max_bytes: The largest file, in bytes or as "512MB" (powers of 1024). With neither cap there is one
            shard, except in MDS.
        schema: A `pyarrow.Schema`.
        workers: Threads that encode and compress blocks; by default one a core, up to 8. Aligned Parquet
            and uncompressed IPC need none.
        filesystem: A pyarrow or fsspec filesystem, which `out` is then a path of.
    """

    def __init__(
        self,
        out: str | os.PathLike[str],
        *,
        format: str = "parquet",
        max_rows: int | None = None,
        max_bytes: int | str | None = None,
        schema: ArrowSchema | None = None,
        workers: int | None = None,
        layout: str = "tuned",
        block_rows: int | None = None,
        page_bytes: int | None = None,
        codec: str | None = None,
        dictionary: bool | None = None,
        hashes: Iterable[str] | None = None,
        encodings: Mapping[str, str] | None = None,
        dtype: str | None = None,
        filesystem: Filesystem = None,
    ) -> None:
        from headrace.writing.rows import RowBuffer

        self._settings = WriteSettings(
            format, layout, block_rows, page_bytes, codec, dictionary, hashes, encodings, dtype
        )
        max_rows, max_bytes = checked_caps(max_rows, max_bytes)
        self._caps = max_rows, self._settings.shard_bytes(max_rows, max_bytes)
        if workers is None:
            workers = min(_core.available_cores(), _DEFAULT_WORKERS)
        self._workers = arguments.integer("workers", workers, _WORKERS)
        if schema is not None and not hasattr(schema, "__arrow_c_schema__"):
            raise UsageError(f"schema must be a pyarrow.Schema, not {type(schema).__name__}")
        self._lock = threading.RLock()
        # Rows wait in one of these at a time. The builder is quicker, but needs a schema and plain values.
        self._builder: _core.RowBuilder | None = None
        self._buffer = RowBuffer()
        self._series: ShardSeries | None = None
        self._takes_dicts_as_rows = False
        self._has_failed = False
        self._files: list[Path | str] | None = None
        self._output = Output.for_stream(open_store(out, filesystem), "Writer", self._settings.suffix)
        self._unit = self._output.unit(0)
        self._if_abandoned = weakref.finalize(self, _abandon, self._output, os.getpid())
        if schema is not None:
            self._guarded(self._start, schema)

    @property
    def rows(self) -> int:
        """All that were given so far."""
        return sum(holder.rows for holder in (self._builder, self._buffer, self._series) if holder)

    @property
    def files(self) -> list[Path | str]:
        """The shards, in order. Empty until the writer is closed."""
        return list(self._files or [])

    def write(self, data: object) -> None:
        """Takes Arrow data, a `Batch`, a dict of columns, or an iterable of batches or of dict rows.

        A dict alone is a row too if it, or one before it, holds a single value such as a number or a string.
        The data may be changed as soon as this returns.
        """
        with self._lock:
            if not (self._takes_dicts_as_rows and self._build(data)):
                self._guarded(self._write, data)

    def write_row(self, row: Mapping[str, Any]) -> None:
        """Takes one row, even if all its values are lists or arrays."""
        with self._lock:
            if not self._build(row):
                self._guarded(self._write_row, row)

    def close(self) -> list[Path | str]:
        """Finishes the dataset, and gives its files."""
        with self._lock:
            if self._files is None:
                self._guarded(Writer._finish, self)
            return self.files

    def abort(self) -> None:
        """Removes all that was written. It does nothing after `close()`."""
        with self._lock:
            if self._if_abandoned.detach():
                self._builder = None
                if self._series:
                    self._series.abort()
                self._unit.close()
                self._output.discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if kind is None and (self._if_abandoned.alive or self._has_failed):
            self.close()
        else:
            self.abort()

    def _guarded(self, action: Callable[[Any], object], argument: object) -> None:
        with self._lock:
            if not self._if_abandoned.alive:
                state = "failed, and its files were removed" if self._has_failed else "is closed"
                raise UsageError(f"{self._output.path}: the Writer {state}")
            try:
                with self._output.naming_itself():
                    action(argument)
            except BaseException as error:
                self._has_failed = True
                self.abort()
                if isinstance(error, UsageError):
                    raise UsageError(f"{self._output.path}: {error}", error.hint) from error.__cause__
                raise

    def _start(self, schema: ArrowSchema) -> ShardSeries:
        unit = self._unit
        max_rows, max_bytes = self._caps
        self._series = ShardSeries(
            lambda _: unit.next_shard(),
            schema,
            self._settings,
            max_rows=max_rows,
            max_bytes=max_bytes,
            threads=self._workers,
            keep_empty=True,
            # A shard is uploaded as soon as the next is named.
            overlap_shards=isinstance(self._output.store, LocalStore),
        )
        self._builder = _core.RowBuilder(self._series.given_schema)
        return self._series

    def _write(self, data: Any) -> None:
        if _is_dict(data):
            if self._takes_dicts_as_rows or not all(map(_is_column, data.values())):
                self._takes_dicts_as_rows = True
                self._write_row(data)
            else:
                self._flush_rows()
                self._write_columns(data)
        elif hasattr(data, "__arrow_c_array__") or hasattr(data, "__arrow_c_stream__"):
            self._flush_rows()
            for batch in _record_batches(data):
                self._write_batch(batch)
        elif isinstance(data, Iterable) and not isinstance(data, str | bytes) and not hasattr(data, "shape"):
            for item in data:
                (self._write_row if _is_dict(item) else self._write)(item)
        else:
            raise UsageError(
                f"cannot write a value of type {type(data).__name__}",
                hint="give Arrow data, a Batch, a dict of named arrays, or dict rows",
            )

    def _build(self, row: object) -> bool:
        """It needs no guard, which would take far longer: a closed writer has no builder."""
        return self._builder is not None and self._buffer.rows == 0 and self._builder.add(row)

    def _write_row(self, row: Mapping[str, Any]) -> None:
        if self._build(row):
            return
        if not isinstance(row, Mapping):
            raise UsageError(f"a row must be a dict, not {type(row).__name__}")
        if self._builder and self._builder.rows > 0:
            self._flush_rows()
            self._write_row(row)
            return
        self._buffer.add(row)
        if self._buffer.is_full():
            self._flush_rows()

    def _flush_rows(self) -> None:
        if self._series and self._builder and self._builder.rows > 0:
            self._series.write(self._builder.take())
        if self._buffer.rows > 0:
            self._write_columns(self._buffer.take())

    def _write_columns(self, columns: Mapping[str, Any]) -> None:
        from headrace.writing.columns import batch_of_columns

        self._write_batch(batch_of_columns(columns, self._series.given_schema if self._series else None))

    def _write_batch(self, batch: pa.RecordBatch) -> None:
        (self._series or self._start(batch.schema)).write(batch)

    def _finish(self) -> None:
        self._flush_rows()
        self._builder = None
        if self._series is None:
            raise UsageError("nothing was written", hint="give a schema to write a dataset without rows")
        self._unit.describe(self._series.commit())
        with writing_to(self._output.path):
            self._unit.commit(self._series.rows)
        self._unit.close()
        self._files = self._output.finish()
        self._if_abandoned.detach()


def _is_dict(data: object) -> bool:
    return isinstance(data, Mapping) and not isinstance(data, _core.Batch)


def _is_column(value: object) -> bool:
    return (
        isinstance(value, Sized)
        and not isinstance(value, str | bytes | bytearray | memoryview | Mapping | set | frozenset)
        and getattr(value, "ndim", 1) > 0
    )


def _record_batches(data: Any) -> Iterator[pa.RecordBatch]:
    """At least one, so that data without rows still gives its schema."""
    import pyarrow as pa

    try:
        if isinstance(data, _core.Batch):
            batches: Any = [pa.record_batch(data)[: int(data.is_real.sum())]]
        elif hasattr(data, "__arrow_c_array__"):
            batches = [pa.record_batch(data)]
        else:
            batches = (
                data if isinstance(data, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(data)
            )
            empty = [pa.nulls(0, field.type) for field in batches.schema]
            yield pa.record_batch(empty, schema=batches.schema)
    except pa.ArrowInvalid as error:
        raise UsageError(
            f"cannot write this {type(data).__name__} as a table: {error}",
            hint="name a single column, as in {'name': array}",
        ) from error
    yield from batches


def _abandon(output: Output, process: int) -> None:
    # A forked child's copy of the writer is not abandoned.
    if os.getpid() == process:
        output.release()
        message = (
            f"{output.path}: its Writer was never closed, so the dataset is unfinished and cannot be read"
        )
        warnings.warn(escape(message), RuntimeWarning, stacklevel=1)
