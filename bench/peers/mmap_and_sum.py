"""The limits of the machine: map the files and read the values, knowing beforehand where they lie."""

import mmap
from functools import partial
from pathlib import Path

import pyarrow as pa

from bench.job import Batches, Job, Reader

LIBRARY = "mmap-and-sum"


def value_ranges(path: Path, columns: list[str] | None) -> list[slice]:
    """Where an uncompressed file keeps these fixed-width columns' values, with touching ranges merged."""
    ranges: list[slice] = []
    with pa.memory_map(str(path)) as mapping:
        contents = mapping.read_buffer()
        for batch in pa.ipc.open_file(contents).read_all().to_batches():
            for column in batch.select(columns or batch.schema.names).columns:
                values = column.buffers()[1]
                assert values is not None
                start = values.address - contents.address
                stop = start + len(column) * column.type.byte_width
                if ranges and ranges[-1].stop == start:
                    start = ranges.pop().start
                ranges.append(slice(start, stop))
    return ranges


def _map_values(job: Job, flags: int) -> Batches:
    for path, ranges in job.value_ranges.items():
        with path.open("rb") as file:
            contents = memoryview(mmap.mmap(file.fileno(), 0, mmap.MAP_SHARED | flags, mmap.PROT_READ))
        for values in ranges:
            yield contents[values]


def _copy_values(job: Job) -> Batches:
    """The limit for Parquet, whose values must be copied at least once, out of files that are larger."""
    batch_bytes = sum(values.stop - values.start for values in job.value_ranges[job.files[0]])
    batch_bytes //= pa.ipc.open_file(str(job.files[0])).num_record_batches
    batch, filled = memoryview(bytearray(2 * batch_bytes)), 0
    for values in _map_values(job, flags=0):
        batch[filled : filled + len(values)] = values
        filled += len(values)
        if filled >= batch_bytes:
            yield batch[:filled]
            filled = 0
    yield batch[:filled]


COPY = Reader("copy-and-sum", "a batch at a time", _copy_values, is_raw=True)
READERS = (
    Reader(LIBRARY, "on demand", partial(_map_values, flags=0), is_raw=True),
    Reader(LIBRARY, "MAP_POPULATE", partial(_map_values, flags=mmap.MAP_POPULATE), is_raw=True),
)
