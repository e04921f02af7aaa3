"""Parquet. pyarrow encodes the schema, the engine or pyarrow each row group, and the engine joins them."""

from functools import partial
from typing import Any

import pyarrow as pa

from headrace import __version__, _core
from headrace.errors import UnsupportedError, UsageError
from headrace.writing.encoder import Encoder
from headrace.writing.settings import WriteSettings

_ONE_PAGE = 2**63 - 1
_USE_IPC = "write the format 'arrow' instead"


def parquet_encoder(schema: pa.Schema, settings: WriteSettings) -> Encoder:
    options = _pyarrow_options(settings)
    empty_file = _empty_file(schema, options)
    if empty_file is None:
        field = next(field for field in schema if _empty_file(pa.schema([field]), options) is None)
        raise UnsupportedError(f"column {field.name!r}: Parquet cannot store {field.type}", _USE_IPC)
    if settings.layout == "general" or settings.codec == "brotli":
        footer = _core.ParquetFooter(empty_file, "")
        encode = partial(_encode_with_pyarrow, schema, options)
        return Encoder(encode, footer.start_file, empty_file.size, takes_slices=False)
    is_aligned = _allows_alignment(settings) and _core.can_align(schema)
    dictionaries = {
        None: _core.Dictionaries.FOR_SMALL_INTEGERS if is_aligned else _core.Dictionaries.WHERE_THEY_PAY,
        True: _core.Dictionaries.ALWAYS,
        False: _core.Dictionaries.NEVER,
    }[settings.dictionary]
    footer = _core.ParquetFooter(empty_file, f"headrace version {__version__}")
    row_groups = _core.ParquetEncoder(
        schema, footer, settings.codec_name, dictionaries, settings.page_bytes or _ONE_PAGE
    )
    return Encoder(row_groups.encode, footer.start_file, empty_file.size, only_copies=is_aligned)


def _allows_alignment(settings: WriteSettings) -> bool:
    return settings.codec_name == "none" and settings.page_bytes is None and not settings.dictionary


def _pyarrow_options(settings: WriteSettings) -> dict[str, Any]:
    options = {
        "compression": settings.codec,
        "data_page_size": settings.page_bytes,
        "use_dictionary": settings.dictionary,
        # Training reads every row, and statistics would double the footer that it parses first.
        "write_statistics": settings.layout == "general",
        # A page index lies outside its row group, so it could not be moved with it.
        "write_page_index": False,
    }
    return {name: value for name, value in options.items() if value is not None}


def _encode_with_pyarrow(
    schema: pa.Schema, options: dict[str, Any], block: _core.Batch
) -> _core.EncodedBlock:
    try:
        return _core.lift_row_group(_write_file(schema, options, pa.record_batch(block)))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError) as error:
        raise UsageError(f"these rows cannot be stored in Parquet: {error}", _USE_IPC) from error


def _empty_file(schema: pa.Schema, options: dict[str, Any]) -> pa.Buffer | None:
    """None if Parquet lacks one of the types."""
    if any(map(_has_list_of_size_zero, schema.types)):
        return None
    try:
        return _write_file(schema, options)
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return None


def _write_file(schema: pa.Schema, options: dict[str, Any], *row_groups: pa.RecordBatch) -> pa.Buffer:
    # Other formats need not wait for its import.
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, schema, **options) as writer:
        for batch in row_groups:
            writer.write_batch(batch, batch.num_rows)
    return sink.getvalue()


def _has_list_of_size_zero(data_type: Any) -> bool:
    """pyarrow accepts these, and writes a file that nothing reads."""
    children = (data_type.field(index).type for index in range(data_type.num_fields))
    return getattr(data_type, "list_size", None) == 0 or any(map(_has_list_of_size_zero, children))
