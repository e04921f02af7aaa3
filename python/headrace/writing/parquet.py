"""Parquet. Our aligned encoder or pyarrow makes each row group, and the engine joins them into files."""

import inspect
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from headrace import __version__, _core
from headrace.errors import UnsupportedError, UsageError
from headrace.writing.encoder import NativeFile
from headrace.writing.settings import WriteSettings

# More than a tuned block holds, so that a column chunk is one page.
_TUNED_PAGE_BYTES = 64 << 20
_SAMPLE_VALUES = 2048
_USE_IPC = "write the format 'arrow' instead"
# Newer releases also end a page at 20,000 rows.
_LIMITS_PAGE_ROWS = "max_rows_per_page" in inspect.signature(pq.ParquetWriter).parameters


class ParquetEncoder:
    def __init__(self, schema: pa.Schema, settings: WriteSettings) -> None:
        self._schema = schema
        self._options = _pyarrow_options(settings)
        self._chooses_dictionaries = settings.layout == "tuned" and settings.dictionary is None
        empty_file = self._write_empty_file()
        self._stored_schema = pq.read_metadata(pa.BufferReader(empty_file)).schema
        self.empty_bytes = empty_file.size
        is_aligned = _allows_alignment(settings) and _core.can_align(schema)
        self.only_copies = self.takes_slices = is_aligned
        self._footer = _core.ParquetFooter(
            empty_file, f"headrace version {__version__}" if is_aligned else ""
        )
        self._aligned = (
            _core.AlignedEncoder(schema, self._footer, settings.dictionary is None) if is_aligned else None
        )

    def encode(self, block: _core.Batch) -> _core.EncodedBlock:
        if self._aligned:
            return self._aligned.encode(block)
        batch = pa.record_batch(block)
        options = self._options
        if self._chooses_dictionaries:
            options = {**options, "use_dictionary": self._paths_for_dictionaries(batch)}
        sink = pa.BufferOutputStream()
        try:
            with pq.ParquetWriter(sink, self._schema, **options) as writer:
                writer.write_batch(batch, batch.num_rows)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
            raise UsageError(f"these rows cannot be stored in Parquet: {error}", _USE_IPC) from error
        return _core.lift_row_group(sink.getvalue())

    def start(self, output: _core.OutputFile) -> NativeFile:
        return NativeFile(self._footer.start_file(output))

    def _write_empty_file(self) -> pa.Buffer:
        empty_file = _empty_file(self._schema, self._options)
        if empty_file is None:
            field = next(f for f in self._schema if _empty_file(pa.schema([f]), self._options) is None)
            raise UnsupportedError(f"column {field.name!r}: Parquet cannot store {field.type}", _USE_IPC)
        return empty_file

    def _paths_for_dictionaries(self, batch: pa.RecordBatch) -> list[str]:
        leaves = (leaf for column in batch.columns for leaf in _leaves(column))
        return [self._stored_schema.column(i).path for i, leaf in enumerate(leaves) if _dictionary_pays(leaf)]


def _allows_alignment(settings: WriteSettings) -> bool:
    return (
        settings.layout == "tuned"
        and settings.codec in (None, "none")
        and settings.page_bytes is None
        and not settings.dictionary
    )


def _pyarrow_options(settings: WriteSettings) -> dict[str, Any]:
    # A page index lies outside its row group, so it could not be moved with it.
    options: dict[str, Any] = {"write_page_index": False}
    if settings.layout == "tuned":
        # Training reads every row, and statistics would double the footer that it parses first.
        options.update(compression="none", data_page_size=_TUNED_PAGE_BYTES, write_statistics=False)
        if _LIMITS_PAGE_ROWS:
            options["max_rows_per_page"] = 2**31 - 1
    given = {
        "compression": settings.codec,
        "data_page_size": settings.page_bytes,
        "use_dictionary": settings.dictionary,
    }
    return options | {name: value for name, value in given.items() if value is not None}


def _empty_file(schema: pa.Schema, options: dict[str, Any]) -> pa.Buffer | None:
    """None if Parquet lacks one of the types."""
    if any(map(_has_list_of_size_zero, schema.types)):
        return None
    sink = pa.BufferOutputStream()
    try:
        pq.ParquetWriter(sink, schema, **options).close()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return None
    return sink.getvalue()


def _has_list_of_size_zero(data_type: Any) -> bool:
    """pyarrow accepts these, and writes a file that nothing reads."""
    children = (data_type.field(index).type for index in range(data_type.num_fields))
    return getattr(data_type, "list_size", None) == 0 or any(map(_has_list_of_size_zero, children))


def _leaves(array: Any) -> Iterator[Any]:
    """In the order of Parquet's columns. A block is no slice, so a list's values are all its own."""
    if isinstance(array, pa.ExtensionArray):
        yield from _leaves(array.storage)
    elif isinstance(array, pa.StructArray):
        for index in range(array.type.num_fields):
            yield from _leaves(array.field(index))
    elif pa.types.is_nested(array.type):
        yield from _leaves(array.values)
    else:
        yield array


def _dictionary_pays(leaf: Any) -> bool:
    """Whether it would halve a sample of the values. Less does not repay the cost of looking them up."""
    if pa.types.is_boolean(leaf.type) or pa.types.is_null(leaf.type) or len(leaf) == 0:
        return False
    if pa.types.is_integer(leaf.type) and leaf.type.bit_width == 8:
        return True
    sample = leaf[:_SAMPLE_VALUES]
    if pa.types.is_float16(leaf.type) or pa.types.is_decimal(leaf.type):
        # pyarrow cannot hash all of these.
        sample = sample.view(pa.binary(leaf.type.bit_width // 8))
    entries = sample.unique()
    plain_bytes = max(sample.nbytes, 4 * len(sample) if pa.types.is_integer(leaf.type) else 0)
    dictionary_bytes = plain_bytes * len(entries) / len(sample) + len(sample) * len(entries).bit_length() / 8
    return bool(2 * dictionary_bytes <= plain_bytes)
