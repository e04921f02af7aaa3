"""Times the loader alone, with a consumer that reads every byte it is given."""

from __future__ import annotations

import os
import re
import resource
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from headrace import _core
from headrace.dataset import Dataset, Source, as_dataset
from headrace.errors import UsageError
from headrace.loader import Loader
from headrace.workload import find_workload

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from headrace.commands import Progress

Shuffle = bool | Literal["blocks"]
IoMode = Literal["auto", "mmap", "pread", "direct"]

DEFAULT_BATCH_SIZE = 8192

_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Benchmark:
    """Times run from before the dataset is opened. CPU time and memory are the whole process's."""

    columns: int
    batch_size: int
    cold: bool
    rows: int
    batches: int
    bytes_delivered: int
    bytes_read: int
    """What the loader asked of the files, cached or not."""
    bytes_from_disk: int
    """What the kernel fetched from a block device."""
    seconds: float
    cpu_seconds: float
    first_batch_seconds: float
    rows_per_second: float
    delivered_bytes_per_second: float
    read_bytes_per_second: float
    delivered_bytes_per_cpu_second: float
    peak_memory_bytes: int
    """Sampled, and without mapped file pages, which belong to the page cache."""
    bottleneck: str
    stage_seconds: dict[str, float]
    checksum: str
    """Of the delivered values and their order."""


def bench(
    source: Dataset | Source,
    *,
    workload: str | None = None,
    columns: Sequence[str] | None = None,
    batch_size: int | None = None,
    shuffle: Shuffle = False,
    seed: int = 0,
    epochs: int = 1,
    threads: int | None = None,
    memory: int | str | None = None,
    prefetch: int | None = None,
    io: IoMode = "auto",
    cold: bool = False,
    split: str | None = None,
    format: str | None = None,
    progress: Progress | None = None,
) -> Benchmark:
    """A workload gives the defaults of `columns` and `batch_size`.

    `cold` first evicts the files from the page cache. The other arguments are the `Loader`'s.
    """
    chosen = None if workload is None else find_workload(workload)
    if columns is None and chosen:
        columns = chosen.read_columns
    if batch_size is None:
        batch_size = chosen.batch_size if chosen else DEFAULT_BATCH_SIZE
    if cold:
        evict_from_page_cache(as_dataset(source, split=split, format=format, columns=columns).files)

    digest = _core.Digest()
    disk_start, cpu_start, start = _bytes_from_disk(), time.process_time(), time.perf_counter()
    dataset = as_dataset(source, split=split, format=format, columns=columns)
    if len(dataset) == 0 or epochs < 1:
        raise UsageError(
            "there are no rows to time", hint="give a dataset that has rows, and at least one epoch"
        )
    loader = Loader(
        dataset,
        batch_size,
        shuffle=shuffle,
        seed=seed,
        epochs=epochs,
        threads=threads,
        memory=memory,
        prefetch=prefetch,
        io=io,
    )
    first_batch_seconds, peak_memory, next_sample = 0.0, 0, start
    with loader:
        for batch in loader:
            now = time.perf_counter()
            first_batch_seconds = first_batch_seconds or now - start
            digest.update(batch)
            # A batch that is held cannot be recycled while the next one is made.
            del batch
            if now >= next_sample:
                next_sample = now + _SAMPLE_SECONDS
                peak_memory = max(peak_memory, _anonymous_bytes())
                if progress:
                    progress(digest.rows, epochs * len(dataset))
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        peak_memory = max(peak_memory, _anonymous_bytes())
    stats = loader.stats()
    return Benchmark(
        columns=len(dataset.columns),
        batch_size=batch_size,
        cold=cold,
        rows=digest.rows,
        batches=stats["batches"],
        bytes_delivered=digest.bytes,
        bytes_read=stats["bytes_read"],
        bytes_from_disk=_bytes_from_disk() - disk_start,
        seconds=seconds,
        cpu_seconds=cpu_seconds,
        first_batch_seconds=first_batch_seconds,
        rows_per_second=digest.rows / seconds,
        delivered_bytes_per_second=digest.bytes / seconds,
        read_bytes_per_second=stats["bytes_read"] / seconds,
        delivered_bytes_per_cpu_second=digest.bytes / cpu_seconds,
        peak_memory_bytes=peak_memory,
        bottleneck=stats["bottleneck"],
        stage_seconds=stats["seconds"],
        checksum=f"{digest.value:016x}",
    )


def evict_from_page_cache(files: Iterable[str | Path]) -> None:
    """Pages that a process still maps stay, so check afterwards that storage was really read."""
    for path in files:
        with Path(path).open("rb") as file:
            os.fdatasync(file)  # Pages that are not yet written back cannot be dropped.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _anonymous_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * sum(map(int, re.findall(r"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", status, re.MULTILINE)))


def _bytes_from_disk() -> int:
    return 512 * resource.getrusage(resource.RUSAGE_SELF).ru_inblock
