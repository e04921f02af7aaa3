"""The cases: a dataset, the peers' settings worth running on it, and the target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench import ours
from bench.datasets import DLRM_BATCH_SIZE, READ_COLUMNS, WRITERS, Datasets
from bench.job import SEED, Job, Reader
from bench.peers import duckdb_readers as duckdb
from bench.peers import mmap_and_sum
from bench.peers import polars_readers as polars
from bench.peers import pyarrow_readers as pyarrow
from bench.timing import Metric
from bench.windows import plan_windows
from headrace.workload import DLRM


@dataclass(frozen=True)
class Target:
    """Our speed over that of the best reader from these libraries."""

    ratio: float
    libraries: tuple[str, ...] = ("polars", "pyarrow", "duckdb")
    metrics: tuple[Metric, ...] = tuple(Metric)


@dataclass(frozen=True)
class Case:
    name: str
    dataset: Callable[[Datasets], Path]
    peers: tuple[Reader, ...]
    targets: tuple[Target, ...]
    batch_size: int = DLRM_BATCH_SIZE
    columns: list[str] | None = None
    shuffle: bool = False
    cold: bool = False
    first_batch_only: bool = False

    @property
    def readers(self) -> tuple[Reader, ...]:
        return (*self.ours, *self.peers)

    @property
    def ours(self) -> tuple[Reader, ...]:
        counts_cpu = any(Metric.CPU in target.metrics for target in self.targets)
        return ours.READERS if counts_cpu else (ours.READER,)

    def plan(self, datasets: Datasets) -> Job:
        job = Job(self.dataset(datasets), self.batch_size, self.columns, self.first_batch_only)
        if self.shuffle:
            window_rows = ours.open_loader(job, shuffle=True).shuffle_window
            assert window_rows is not None
            job = replace(job, windows=plan_windows(job.files, window_rows, SEED))
        if job.is_ipc:
            ranges = {path: mmap_and_sum.value_ranges(path, self.columns) for path in job.files}
            job = replace(job, value_ranges=ranges)
        return job


def _both_widths(case: Case) -> tuple[Case, Case]:
    return (
        replace(case, name=f"{case.name}-{len(DLRM.columns)}"),
        replace(case, name=f"{case.name}-{len(READ_COLUMNS)}", columns=READ_COLUMNS),
    )


_POLARS = (polars.BATCHES, polars.THREADED_BATCHES)
_SCALAR_PEERS = (*_POLARS, pyarrow.LARGE_BATCHES, pyarrow.THREADED_LARGE_BATCHES, duckdb.THREADED_SELECT)
_RAGGED_PEERS = (*_POLARS, pyarrow.BATCHES, pyarrow.ROW_GROUP_POOL, duckdb.BUFFERED_SELECT)
_SHUFFLE_PEERS = (polars.SHUFFLE, polars.SHUFFLE_POOL, pyarrow.SHUFFLE_POOL, duckdb.SHUFFLE)
_IPC_PEERS = (*mmap_and_sum.READERS, mmap_and_sum.COPY, pyarrow.IPC, polars.THREADED_BATCHES)
_COLD_PEERS = (
    polars.THREADED_BATCHES,
    polars.PREFETCHED_BATCHES,
    pyarrow.PRE_BUFFERED_POOL,
    duckdb.THREADED_SELECT,
)
_FIRST_BATCH_PEERS = (
    polars.THREADED_BATCHES,
    polars.HEAD,
    polars.THREADED_HEAD,
    pyarrow.THREADED_BATCHES,
    duckdb.SELECT,
)

_IPC_TARGETS = (Target(0.85, (mmap_and_sum.LIBRARY,)), Target(1, ("pyarrow",)))
_COLD_TARGETS = (Target(1.5, metrics=(Metric.WALL,)),)
_EVERYDAY_PEERS = (*_POLARS, pyarrow.BATCHES, pyarrow.THREADED_BATCHES, pyarrow.ROW_GROUP_POOL)
_EVERYDAY_SHUFFLE_PEERS = (polars.SHUFFLE, polars.SHUFFLE_POOL, pyarrow.SHUFFLE_POOL)
_everyday = partial(Case, peers=_EVERYDAY_PEERS, targets=(Target(2),))

CASES = (
    *_both_widths(Case("reference", Datasets.reference, _SCALAR_PEERS, (Target(3),))),
    *_both_widths(Case("plain", Datasets.plain, _SCALAR_PEERS, (Target(3),))),
    *_both_widths(Case("snappy", Datasets.snappy, _SCALAR_PEERS, (Target(3),))),
    *_both_widths(Case("shuffled", Datasets.reference, _SHUFFLE_PEERS, (Target(3),), shuffle=True)),
    *_both_widths(Case("zstd", Datasets.zstd, _SCALAR_PEERS, (Target(1.5),))),
    Case("text", Datasets.text, (*_RAGGED_PEERS, duckdb.SELECT), (Target(1.5),), batch_size=1024),
    Case("ids", Datasets.ids, _RAGGED_PEERS, (Target(1.5),), batch_size=8192),
    *_both_widths(Case("ipc", Datasets.ipc, _IPC_PEERS, _IPC_TARGETS)),
    Case("cold-40", Datasets.reference, _COLD_PEERS, _COLD_TARGETS, columns=READ_COLUMNS, cold=True),
    *_both_widths(
        Case("first-batch", Datasets.full_size_file, _FIRST_BATCH_PEERS, (Target(5),), first_batch_only=True)
    ),
    *(_everyday(f"clicks-{writer}", partial(Datasets.clicks, writer=writer)) for writer in WRITERS),
    _everyday(
        "clicks_shuffled",
        partial(Datasets.clicks, writer="polars"),
        peers=_EVERYDAY_SHUFFLE_PEERS,
        shuffle=True,
    ),
    _everyday("large_groups", Datasets.large_groups),
    _everyday("large_groups_shuffled", Datasets.large_groups, peers=_EVERYDAY_SHUFFLE_PEERS, shuffle=True),
    _everyday("embeddings", Datasets.embeddings, batch_size=1024),
    _everyday("tokens", Datasets.tokens, batch_size=256),
    _everyday("images", Datasets.images, batch_size=64),
    _everyday("tiny_files", Datasets.tiny_files),
    _everyday("one_column", Datasets.reference, columns=READ_COLUMNS[:1]),
)
