"""pyarrow at its best settings.

Tried and no faster: the dataset scanner, buffered reads, the other memory pools, shuffling with NumPy.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from bench.job import Batches, Job, Reader
from bench.peers.read_ahead import CORES, read_ahead
from bench.windows import Window

# With 200 columns, the cost per batch still shows at the job's batch size.
_LARGE_BATCH_ROWS = 65536


def _iter_batches(job: Job, use_threads: bool, batch_size: int | None = None) -> Batches:
    for path in job.files:
        with pq.ParquetFile(path, memory_map=True, pre_buffer=False) as file:
            yield from file.iter_batches(
                batch_size or job.batch_size, columns=job.columns, use_threads=use_threads
            )


def _read_row_groups(job: Job, threads: int, pre_buffer: bool) -> Batches:
    def row_groups() -> Iterator[tuple[Path, pq.FileMetaData, int]]:
        for path in job.files:
            footer = pq.read_metadata(path)
            yield from ((path, footer, number) for number in range(footer.num_row_groups))

    def read(row_group: tuple[Path, pq.FileMetaData, int]) -> pa.Table:
        path, footer, number = row_group
        # A ParquetFile is not thread-safe, so each task opens its own.
        with pq.ParquetFile(path, metadata=footer, memory_map=not pre_buffer, pre_buffer=pre_buffer) as file:
            return file.read_row_group(number, columns=job.columns, use_threads=False)

    return read_ahead(read, row_groups(), threads)


def _shuffle_windows(job: Job) -> Batches:
    footers = {path: pq.read_metadata(path) for path in job.files}

    def shuffle(window: Window) -> pa.Table:
        parts = []
        for path, footer in footers.items():
            if numbers := [group.number for group in window.row_groups if group.file == path]:
                with pq.ParquetFile(path, metadata=footer, memory_map=True, pre_buffer=False) as file:
                    parts.append(file.read_row_groups(numbers, columns=job.columns, use_threads=False))
        order = pa.array(window.permutation(), pa.uint32())
        return pc.take(pa.concat_tables(parts), order, boundscheck=False)

    return read_ahead(shuffle, job.windows, CORES)


def _read_ipc(job: Job) -> Batches:
    for path in job.files:
        with pa.memory_map(str(path)) as mapping:
            file = pa.ipc.open_file(mapping)
            for number in range(file.num_record_batches):
                batch = file.get_batch(number)
                yield batch.select(job.columns) if job.columns else batch


_reader = partial(Reader, "pyarrow")

BATCHES = _reader("iter_batches, mmap, 1 thread", partial(_iter_batches, use_threads=False))
THREADED_BATCHES = _reader("iter_batches, mmap", partial(_iter_batches, use_threads=True))
LARGE_BATCHES = _reader(
    "large iter_batches, mmap, 1 thread",
    partial(_iter_batches, use_threads=False, batch_size=_LARGE_BATCH_ROWS),
)
THREADED_LARGE_BATCHES = _reader(
    "large iter_batches, mmap", partial(_iter_batches, use_threads=True, batch_size=_LARGE_BATCH_ROWS)
)
ROW_GROUP_POOL = _reader(
    "row groups on a pool, mmap", partial(_read_row_groups, threads=CORES, pre_buffer=False)
)
PRE_BUFFERED_POOL = _reader(
    "row groups on a pool, pre_buffer", partial(_read_row_groups, threads=2 * CORES, pre_buffer=True)
)
SHUFFLE_POOL = _reader("take, windows on a pool", _shuffle_windows)
IPC = _reader("mmap", _read_ipc)
