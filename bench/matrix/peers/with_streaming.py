"""MosaicML Streaming, by its reader of one shard. That is several times as fast as a `StreamingDataset`."""

import json
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bench.matrix.job import Job
from bench.matrix.peers.batching import permutation
from tests.python.streaming_peer import import_streaming

_streaming = cache(import_streaming)


def _shards(job: Job) -> list[Any]:
    _streaming()
    read = import_module("streaming.base.format").reader_from_json
    return [
        read(job.source, None, each)
        for each in json.loads(Path(job.source, "index.json").read_bytes())["shards"]
    ]


def _decompress(job: Job, shard: Any) -> None:
    if shard.compression:
        decompress = import_module("streaming.base.compression").decompress
        stored = Path(job.source, shard.zip_data.basename).read_bytes()
        (job.scratch / shard.raw_data.basename).write_bytes(decompress(shard.compression, stored))
        shard.dirname = str(job.scratch)


def load(job: Job, shuffle: bool = False) -> Iterator[Any]:
    for shard in _shards(job):
        _decompress(job, shard)
        order = permutation(len(shard)).tolist() if shuffle else range(len(shard))
        step = min(job.batch_rows, 1024)
        for start in range(0, len(shard), step):
            yield [shard.get_item(row) for row in order[start : start + step]]


def take(job: Job) -> Iterator[Any]:
    shards = _shards(job)
    starts = [0, *accumulate(map(len, shards))]

    def get(row: int) -> Any:
        number = bisect_right(starts, row) - 1
        return shards[number].get_item(row - starts[number])

    return (list(map(get, picks)) for picks in job.picks().tolist())


def count(job: Job) -> int:
    return sum(map(len, _shards(job)))


def _encoding(column: pa.DataType) -> str:
    if isinstance(column, pa.ListType | pa.FixedSizeListType):
        return f"ndarray:{_encoding(column.value_type)}"
    return {"string": "str", "binary": "bytes", "float": "float32"}.get(str(column), str(column))


def write(job: Job) -> None:
    columns = {field.name: _encoding(field.type) for field in job.table.schema}
    arrays = {name: encoding.split(":")[1] for name, encoding in columns.items() if ":" in encoding}
    codec = None if job.written.codec == "none" else job.written.codec
    limit = int(job.table.nbytes / job.cell.size.files * 1.1) + 1024
    with _streaming().MDSWriter(out=job.out, columns=columns, compression=codec, size_limit=limit) as writer:
        for row in job.rows_until_deadline(job.table):
            writer.write(row | {name: np.array(row[name], dtype) for name, dtype in arrays.items()})
