"""What `headrace.bench` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from headrace.latency import Latency

Pacing = Literal["deadline", "blocking"]
CacheState = Literal["warm", "partly warm", "cold", "unknown", "remote"]


@dataclass(frozen=True)
class Epoch:
    """The run's first step is left out."""

    rows_per_second: float
    utilisation: float | None


@dataclass(frozen=True)
class Figures:
    """Of one accelerator, or of all together. Times run from before the dataset is opened."""

    rows: int
    batches: int
    tokens: int | None
    """Without padding. None unless rows are packed, like the other figures of tokens."""
    padding: float | None
    """Its share of the rows, from 0 to 1."""
    bytes_delivered: int
    bytes_read: int
    """What the loader asked of the files, cached or not."""
    bytes_from_disk: int
    """What the kernel fetched from a block device."""
    bytes_downloaded: int
    remote_requests: int
    """Downloads, listings and checks of a file's version, retries and opening included."""
    seconds: float
    first_batch_seconds: float
    utilisation: float | None
    """MLPerf's AU, from 0 to 1. None if the run is unpaced."""
    rows_per_second: float
    batches_per_second: float
    tokens_per_second: float | None
    delivered_bytes_per_second: float
    read_bytes_per_second: float
    reads_per_second: float
    mean_read_bytes: float
    read_latency: Latency
    wait_latency: Latency
    """How long the loop waited for each batch after the first."""
    cpu_seconds: float
    """The whole process's, the step's included."""
    thread_cpu_seconds: dict[str, list[float]]
    """Each thread's, under its name."""
    delivered_bytes_per_cpu_second: float
    peak_memory_bytes: int
    """Sampled, and without mapped file pages, which belong to the page cache."""
    bottleneck: str
    stage_seconds: dict[str, float]
    epochs: list[Epoch]
    checksum: str
    """Of the delivered values and their order."""


@dataclass(frozen=True)
class AcceleratorFigures(Figures):
    rank: int
    host: str


@dataclass(frozen=True)
class Host:
    name: str
    memory_bytes: int
    cached_share: float | None
    """How much of the files was in the page cache at the start. None if the kernel does not say."""


@dataclass(frozen=True)
class Run(Figures):
    """One repeat. Its own figures are those of all its accelerators together."""

    accelerators: list[AcceleratorFigures]
    hosts: list[Host]
    cache: CacheState
    """As measured at the start."""


@dataclass(frozen=True)
class Spread:
    median: float
    lowest: float
    highest: float


@dataclass(frozen=True)
class Benchmark(Run):
    """Its own figures are those of the median run: by utilisation if paced, and otherwise by speed."""

    columns: int
    batch_size: int
    cold: bool
    """Whether eviction was asked for. `cache` says what came of it."""
    accelerator: str | None
    step_seconds: float | None
    """None if the run is unpaced."""
    pacing: Pacing
    step_threads: int
    pass_mark: float
    passed: bool | None
    """Whether `utilisation` reaches `pass_mark`. None if the run is unpaced."""
    files: int
    dataset_rows: int | None
    """None if they are not counted."""
    bytes_on_disk: int
    mlperf_rows: int | None
    """The fewest that MLPerf Storage accepts on these hosts. None without a workload."""
    large_enough_for_mlperf: bool | None
    runs: list[Run]
    spread: dict[str, Spread]
    """Over the runs, under the name of each figure that timing affects."""
