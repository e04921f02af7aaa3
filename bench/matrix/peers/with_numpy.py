"""Token files through NumPy's maps, as Megatron and nanoGPT read them, and JSONL by its lines' offsets."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bench.matrix.job import Job
from bench.matrix.peers.batching import from_files, permutation

_MEGATRON_HEADER = struct.Struct("<9sQBQQ")
_MEGATRON_UINT16 = 8


def _map(job: Job, path: str) -> pa.Table:
    if job.cell.format.family == "npy":
        rows = np.load(path, mmap_mode="r")
        return pa.table({"tokens": pa.FixedSizeListArray.from_arrays(pa.array(rows.ravel()), rows.shape[1])})
    index = Path(path).with_suffix(".idx").read_bytes()
    sizes = np.frombuffer(index, np.int32, _MEGATRON_HEADER.unpack_from(index)[3], _MEGATRON_HEADER.size)
    offsets: Any = pa.array(np.concatenate([[0], np.cumsum(sizes)]))
    return pa.table(
        {"tokens": pa.LargeListArray.from_arrays(offsets, pa.array(np.memmap(path, np.uint16, "r")))}
    )


def by_file(job: Job) -> Iterator[pa.Table]:
    return (_map(job, path) for path in job.list_files())


def _take(table: Any, rows: Any) -> pa.Table:
    """NumPy copies whole rows, which pyarrow does not."""
    tokens = table["tokens"].chunk(0)
    values = tokens.values.to_numpy()
    if pa.types.is_fixed_size_list(tokens.type):
        size = tokens.type.list_size
        return pa.table(
            {"tokens": pa.FixedSizeListArray.from_arrays(values.reshape(-1, size)[rows].ravel(), size)}
        )
    offsets = tokens.offsets.to_numpy()
    starts, stops = offsets[rows], offsets[rows + 1]
    joined = np.concatenate(
        [values[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
    )
    bounds: Any = pa.array(np.concatenate([[0], np.cumsum(stops - starts)]))
    return pa.table({"tokens": pa.LargeListArray.from_arrays(bounds, pa.array(joined))})


def shuffled_by_file(job: Job) -> Iterator[pa.Table]:
    for table in by_file(job):
        order = permutation(len(table))
        for start in range(0, len(order), job.batch_rows):
            yield _take(table, order[start : start + job.batch_rows])


def take(job: Job) -> Iterator[pa.Table]:
    tables = list(by_file(job))
    starts = np.cumsum([0, *map(len, tables)])
    return (from_files(picks, starts, lambda file, rows: _take(tables[file], rows)) for picks in job.picks())


def write_megatron(job: Job) -> None:
    for number, part in enumerate(job.parts()):
        tokens: Any = part["tokens"].chunk(0)
        offsets = tokens.offsets.to_numpy().astype(np.int64)
        path = Path(job.out_file(number))
        tokens.flatten().to_numpy().tofile(path)
        header = _MEGATRON_HEADER.pack(b"MMIDIDX", 1, _MEGATRON_UINT16, len(part), len(part) + 1)
        tables = (
            np.diff(offsets).astype(np.int32),
            2 * (offsets[:-1] - offsets[0]),
            np.arange(len(part) + 1),
        )
        path.with_suffix(".idx").write_bytes(header + b"".join(each.tobytes() for each in tables))


def take_lines(job: Job) -> Iterator[Any]:
    files = [np.memmap(path, np.uint8, "r").view(np.ndarray) for path in job.list_files()]
    bounds = [np.concatenate([[0], np.flatnonzero(file == ord("\n")) + 1]) for file in files]
    starts = np.cumsum([0, *(len(each) - 1 for each in bounds)])

    def parse(row: int) -> Any:
        file = np.searchsorted(starts, row, side="right") - 1
        line = row - starts[file]
        return json.loads(files[file][bounds[file][line] : bounds[file][line + 1]].tobytes())

    return (list(map(parse, picks)) for picks in job.picks().tolist())
