"""TensorFlow and array_record."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import Any

import pyarrow as pa

from bench.matrix.job import Job
from bench.matrix.peers.batching import permutation
from bench.peers.read_ahead import CORES

_SHUFFLE_BUFFER = 10_000
# Parsing costs more for each call than for each row.
_LEAST_PARSED_ROWS = 256


@cache
def _tf() -> Any:
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    return import_module("tensorflow")


def _array_record() -> Any:
    return import_module("array_record.python.array_record_module")


def _kind(column: pa.DataType) -> str:
    item = column.value_type if isinstance(column, pa.ListType) else column
    return "int64" if pa.types.is_integer(item) else "float" if pa.types.is_floating(item) else "bytes"


@cache
def _parser(schema: pa.Schema) -> Any:
    tf = _tf()
    types = {"int64": tf.int64, "float": tf.float32, "bytes": tf.string}
    features = {
        field.name: tf.io.RaggedFeature(types[_kind(field.type)])
        if pa.types.is_list(field.type)
        else tf.io.FixedLenFeature([], types[_kind(field.type)])
        for field in schema
    }
    signature = [tf.TensorSpec([None], tf.string)]
    return tf.function(lambda records: tf.io.parse_example(records, features), input_signature=signature)


def _compression(job: Job) -> str:
    return "GZIP" if job.written.codec == "gzip" else ""


def _records(job: Job) -> Any:
    return _tf().data.TFRecordDataset(job.list_files(), _compression(job), buffer_size=1 << 20)


def load_tfrecord(job: Job, shuffle: bool = False) -> Any:
    records = _records(job).shuffle(_SHUFFLE_BUFFER) if shuffle else _records(job)
    rows = max(job.batch_rows, _LEAST_PARSED_ROWS)
    batches = records.batch(rows).map(_parser(job.table.schema), num_parallel_calls=CORES)
    return iter((batches if rows == job.batch_rows else batches.rebatch(job.batch_rows)).prefetch(2))


def count_tfrecord(job: Job) -> int:
    return sum(len(records) for records in _records(job).batch(4096))


def load_array_record(job: Job, shuffle: bool = False) -> Iterator[Any]:
    """Its own thread pool reads each batch."""
    parse = _parser(job.table.schema)
    for path in job.list_files():
        reader = _array_record().ArrayRecordReader(path, "readahead_buffer_size:0" if shuffle else "")
        rows = reader.num_records()
        order = permutation(rows).tolist() if shuffle else []
        for start in range(0, rows, job.batch_rows):
            stop = min(rows, start + job.batch_rows)
            yield parse(
                _tf().constant(reader.read(order[start:stop]) if shuffle else reader.read(start, stop))
            )


def _source(job: Job) -> Any:
    options = {"index_storage_option": "in_memory"}
    return import_module("array_record.python.array_record_data_source").ArrayRecordDataSource(
        job.list_files(), options
    )


def count_array_record(job: Job) -> int:
    return len(_source(job))


def take_array_record(job: Job) -> Iterator[Any]:
    source, parse = _source(job), _parser(job.table.schema)
    return (parse(_tf().constant(source.__getitems__(picks))) for picks in job.picks().tolist())


def array_record_item(job: Job) -> Iterator[Any]:
    """Of columns with one value."""
    source, kinds = _source(job), {field.name: f"{_kind(field.type)}_list" for field in job.table.schema}
    for [row] in job.picks().tolist():
        features = _tf().train.Example.FromString(source[row]).features.feature
        yield [{name: getattr(features[name], kind).value[0] for name, kind in kinds.items()}]


def _serialiser(schema: pa.Schema) -> Callable[[dict[str, Any]], bytes]:
    """One message is filled again for each row, to spare making one."""
    message = _tf().train.Example()
    lists = [
        getattr(message.features.feature[field.name], f"{_kind(field.type)}_list").value for field in schema
    ]

    def serialise(row: dict[str, Any]) -> bytes:
        for values, value in zip(lists, row.values(), strict=True):
            values[:] = (
                value if isinstance(value, list) else [value.encode() if isinstance(value, str) else value]
            )
        record: bytes = message.SerializeToString()
        return record

    return serialise


def write(job: Job) -> None:
    serialise = _serialiser(job.table.schema)
    for number, part in enumerate(job.parts()):
        if job.written.family == "tfrecord":
            writer = _tf().io.TFRecordWriter(job.out_file(number), _compression(job))
        else:
            writer = _array_record().ArrayRecordWriter(job.out_file(number), "group_size:1,zstd:3")
        for row in job.rows_until_deadline(part):
            writer.write(serialise(row))
        writer.close()
        if job.is_late:
            return
