"""polars at its best settings.

Tried and no faster: `sink_batches`, a fixed `chunk_size`, `low_memory`, `parallel`, one scan for each file,
morsel sizes, huge pages, keeping freed memory, more threads than cores, and shuffling by `sample` or without
a rechunk.
"""

from functools import partial
from pathlib import Path

import polars as pl

from bench.job import Batches, Job, Reader
from bench.peers.read_ahead import CORES, read_ahead
from bench.windows import Window

# A shallow prefetch saves CPU time when the files are cached.
_ONE_THREAD = (("POLARS_MAX_THREADS", "1"), ("POLARS_ROW_GROUP_PREFETCH_SIZE", "2"))
_DEEP_PREFETCH = (("POLARS_ROW_GROUP_PREFETCH_SIZE", "32"),)


def _scan(files: list[Path], job: Job) -> pl.LazyFrame:
    if job.is_ipc:
        frame = pl.scan_ipc(files)
    else:
        frame = pl.scan_parquet(files, use_statistics=False, hive_partitioning=False, glob=False)
    return frame.select(job.columns) if job.columns else frame


def _collect_batches(job: Job) -> Batches:
    yield from _scan(job.files, job).collect_batches(maintain_order=True)


def _head(job: Job) -> Batches:
    """The first batch and no more, which spares polars the start of a stream."""
    yield _scan(job.files, job).head(job.batch_size).collect()


def _shuffle_windows(job: Job, threads: int) -> Batches:
    scans = {path: _scan([path], job) for path in job.files}
    # Each slice should reach its own scan, and not share a cached one.
    separate_scans = pl.QueryOptFlags(comm_subplan_elim=False)

    def shuffle(window: Window) -> pl.DataFrame:
        slices = [scans[group.file].slice(group.first_row, group.rows) for group in window.row_groups]
        return pl.concat(slices).collect(optimizations=separate_scans).rechunk()[window.permutation()]

    return read_ahead(shuffle, job.windows, threads)


_reader = partial(Reader, "polars")
# Even at one thread polars decodes beside the consumer, and pinning both saves up to a third of its CPU time.
_one_core_reader = partial(_reader, environment=_ONE_THREAD, pinned=True)

BATCHES = _one_core_reader("collect_batches, 1 core", _collect_batches)
THREADED_BATCHES = _reader("collect_batches", _collect_batches)
PREFETCHED_BATCHES = _reader("collect_batches, deep prefetch", _collect_batches, _DEEP_PREFETCH)
HEAD = _one_core_reader("head, 1 core", _head)
THREADED_HEAD = _reader("head", _head)
SHUFFLE = _one_core_reader("gather, 1 core", partial(_shuffle_windows, threads=1))
SHUFFLE_POOL = _reader("gather, windows on a pool", partial(_shuffle_windows, threads=CORES))
