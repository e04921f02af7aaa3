"""The encoder of each format."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from headrace import _core
from headrace.writing.encoder import Encoder
from headrace.writing.mds import mds_encoder
from headrace.writing.parquet import parquet_encoder
from headrace.writing.settings import WriteSettings


def encoder_for(schema: pa.Schema, settings: WriteSettings) -> Encoder:
    return _ENCODERS[settings.format](schema, settings)


def _ipc(schema: pa.Schema, settings: WriteSettings) -> Encoder:
    """pyarrow encodes the schema, and the engine the batches."""
    empty_file = pa.BufferOutputStream()
    new_writer = pa.ipc.new_stream if settings.format == "arrow-stream" else pa.ipc.new_file
    # Without options, variables such as ARROW_PRE_0_15_IPC_FORMAT choose an older framing.
    new_writer(empty_file, schema, options=pa.ipc.IpcWriteOptions()).close()
    frame = _core.IpcFrame(empty_file.getvalue())
    encode = _core.IpcEncoder(schema, settings.codec_name).encode
    return Encoder(encode, frame.start_file, frame.empty_bytes, only_copies=settings.codec_name == "none")


def record_files(settings: WriteSettings) -> _core.RecordFiles:
    return _core.RecordFiles(settings.codec_name, settings.codec_level or 0)


def _records(encode: Callable[[_core.Batch], _core.EncodedBlock], settings: WriteSettings) -> Encoder:
    """For records that lie end to end, plain or compressed as a whole."""
    files = record_files(settings)
    return Encoder(lambda block: files.compress(encode(block)), files.start, files.empty_bytes)


def _jsonl(schema: pa.Schema, settings: WriteSettings) -> Encoder:
    return _records(_core.JsonlEncoder(schema).encode, settings)


def _tfrecord(schema: pa.Schema, settings: WriteSettings) -> Encoder:
    return _records(_core.ExampleEncoder(schema).to_tfrecord, settings)


def _arrayrecord(schema: pa.Schema, settings: WriteSettings) -> Encoder:
    return Encoder(
        partial(_core.ExampleEncoder(schema).to_arrayrecord, zstd_level=settings.codec_level),
        partial(_core.start_arrayrecord, zstd_level=settings.codec_level),
        _core.EMPTY_ARRAYRECORD_BYTES,
    )


def _webdataset(schema: pa.Schema, _: WriteSettings) -> Encoder:
    samples = _core.WebDatasetEncoder(schema)
    return Encoder(samples.encode, samples.start, _core.EMPTY_TAR_BYTES)


def _megatron(schema: pa.Schema, settings: WriteSettings) -> Encoder:
    documents = _core.MegatronEncoder(schema, settings.dtype)
    return Encoder(documents.encode, documents.start, 0, only_copies=True)


_ENCODERS: dict[str, Callable[[pa.Schema, WriteSettings], Encoder]] = {
    "parquet": parquet_encoder,
    "arrow": _ipc,
    "arrow-stream": _ipc,
    "mds": mds_encoder,
    "jsonl": _jsonl,
    "tfrecord": _tfrecord,
    "arrayrecord": _arrayrecord,
    "webdataset": _webdataset,
    "megatron": _megatron,
}
