"""Reads the Parquet column types that the engine leaves to pyarrow.

The engine's threads call these functions. `metadata` is a Parquet file with no data, whose footer lists at
most one row group.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import pyarrow as pa
import pyarrow.parquet as pq

from headrace import _core
from headrace.errors import CorruptError, UnsupportedError

# Without a buffer size, pyarrow holds a whole column chunk, however large.
_BUFFER_BYTES = 1 << 20
_LACKS = ("Not yet implemented", "Library only supports")


class _SourceFile(io.RawIOBase):
    """The engine's storage as a file, so that pyarrow's reads are fetched and counted like any others."""

    def __init__(self, source: _core.ByteSource) -> None:
        self._source = source
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._source.size}
        self._position = origins[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        remaining = max(0, self._source.size - self._position)
        data = self._source.read(self._position, remaining if size < 0 else min(size, remaining))
        self._position += len(data)
        return data


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        message = " ".join(str(error).split())
        # The Parquet library reports what it lacks as an I/O error, like what is damaged.
        if isinstance(error, NotImplementedError) or any(words in message for words in _LACKS):
            raise UnsupportedError(message, f"a later pyarrow than {pa.__version__} may read it") from error
        raise CorruptError(message) from error


# Every delegated column of a row group comes with the same metadata.
@lru_cache(maxsize=16)
def _parse(metadata: bytes) -> pq.FileMetaData:
    return pq.ParquetFile(pa.BufferReader(metadata)).metadata


def read_schema(metadata: bytes) -> pa.Schema:
    with _translated_errors():
        return pq.ParquetFile(pa.BufferReader(metadata)).schema_arrow


def read_column(
    metadata: bytes, leaves: list[int], batch_rows: int, source: _core.ByteSource
) -> Iterator[pa.RecordBatch]:
    """Yields batches of one column, since pyarrow has no array class for some types."""

    def read(int96_unit: str) -> Iterator[pa.RecordBatch]:
        file = pq.ParquetFile(
            pa.PythonFile(_SourceFile(source), mode="r"),
            metadata=_parse(metadata),
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
            coerce_int96_timestamp_unit=int96_unit,
        )
        return file.reader.iter_batches(batch_rows, row_groups=[0], column_indices=leaves, use_threads=False)

    with _translated_errors():
        schema = _parse(metadata).schema
        has_int96 = any(schema.column(leaf).physical_type == "INT96" for leaf in leaves)
        in_milliseconds = read("ms") if has_int96 else None
        for batch in read("ns"):
            batch.validate()
            if in_milliseconds:
                _check_int96(next(in_milliseconds), batch.schema)
            yield batch


def _check_int96(in_milliseconds: pa.RecordBatch, in_nanoseconds: pa.Schema) -> None:
    """pyarrow's reader wraps a far date round, but its cast does not."""
    try:
        in_milliseconds.cast(in_nanoseconds)
    except pa.ArrowInvalid:
        raise UnsupportedError("an INT96 timestamp lies outside the years 1677 to 2262") from None
