"""From the accelerators' reports to figures, and from repeats to their spread."""

from __future__ import annotations

import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import fmean, median

from headrace import _core
from headrace.benchmark.page_cache import CACHE_TOLERANCE
from headrace.benchmark.rank import Report
from headrace.benchmark.results import AcceleratorFigures, CacheState, Epoch, Figures, Host, Run, Spread
from headrace.latency import Latency

_VARYING_FIGURES = (
    "utilisation",
    "rows_per_second",
    "delivered_bytes_per_second",
    "read_bytes_per_second",
    "delivered_bytes_per_cpu_second",
    "reads_per_second",
    "seconds",
    "cpu_seconds",
    "first_batch_seconds",
    "peak_memory_bytes",
)


def merge_run(reports: Sequence[Report], hosts: list[Host], *, is_remote: bool) -> Run:
    accelerators = [
        AcceleratorFigures(**vars(_figures([report])), rank=rank, host=report.host)
        for rank, report in enumerate(reports)
    ]
    cache = "remote" if is_remote else _cache_state(hosts)
    return Run(**vars(_figures(reports)), accelerators=accelerators, hosts=hosts, cache=cache)


def median_run(runs: Sequence[Run]) -> Run:
    """Of an even number, the slower of the middle two."""
    return sorted(runs, key=lambda run: run.utilisation or run.rows_per_second)[(len(runs) - 1) // 2]


def spread_of(runs: Sequence[Run]) -> dict[str, Spread]:
    series = {name: [getattr(run, name) for run in runs] for name in _VARYING_FIGURES}
    return {name: spread(values) for name, values in series.items() if None not in values}


def spread(values: Sequence[float]) -> Spread:
    return Spread(median(values), min(values), max(values))


def _figures(reports: Sequence[Report]) -> Figures:
    stats = [report.loader_stats for report in reports]
    seconds = max(report.seconds for report in reports)
    cpu_seconds = sum(report.cpu_seconds for report in reports)
    rows = sum(report.rows for report in reports)
    batches = sum(each["batches"] for each in stats)
    tokens = sum(each["tokens"] for each in stats) if "padding" in stats[0] else None
    delivered = sum(report.bytes_delivered for report in reports)
    read = sum(each["bytes_read"] for each in stats)
    reads = sum(each["read_requests"] for each in stats)
    threads: defaultdict[str, list[float]] = defaultdict(list)
    for report in reports:
        for name, each_thread in report.thread_cpu_seconds.items():
            threads[name] += each_thread
    return Figures(
        rows=rows,
        batches=batches,
        tokens=tokens,
        padding=None if tokens is None else fmean(each["padding"] for each in stats),
        bytes_delivered=delivered,
        bytes_read=read,
        bytes_from_disk=sum(report.bytes_from_disk for report in reports),
        bytes_downloaded=sum(report.remote.downloaded_bytes for report in reports),
        remote_requests=sum(report.remote.requests for report in reports),
        seconds=seconds,
        first_batch_seconds=max(report.first_batch_seconds for report in reports),
        utilisation=_mean_utilisation(reports),
        rows_per_second=rows / seconds,
        batches_per_second=batches / seconds,
        tokens_per_second=None if tokens is None else tokens / seconds,
        delivered_bytes_per_second=delivered / seconds,
        read_bytes_per_second=read / seconds,
        reads_per_second=reads / seconds,
        mean_read_bytes=read / reads if reads else 0.0,
        read_latency=Latency.of(chain.from_iterable(each["read_latency"]["histogram"] for each in stats)),
        wait_latency=Latency.of(chain.from_iterable(each["wait_latency"]["histogram"] for each in stats)),
        cpu_seconds=cpu_seconds,
        thread_cpu_seconds=dict(threads),
        delivered_bytes_per_cpu_second=delivered / cpu_seconds,
        peak_memory_bytes=sum(report.peak_memory_bytes for report in reports),
        bottleneck=_bottleneck(each["bottleneck"] for each in stats),
        stage_seconds={stage: sum(each["seconds"][stage] for each in stats) for stage in stats[0]["seconds"]},
        epochs=[
            Epoch(sum(epoch.rows_per_second for epoch in epochs), _mean_utilisation(epochs))
            for epochs in zip(*(report.epochs for report in reports), strict=True)
        ],
        checksum=f"{_checksum([report.checksum for report in reports]):016x}",
    )


def _mean_utilisation(parts: Iterable[Report | Epoch]) -> float | None:
    shares = [part.utilisation for part in parts if part.utilisation is not None]
    return fmean(shares) if shares else None


def _bottleneck(each_accelerator: Iterable[str]) -> str:
    """One slow loader holds up all the accelerators, and leaves the other loaders blaming their consumers."""
    stages = Counter(stage for stage in each_accelerator if stage != "consumer")
    return max(stages, key=stages.__getitem__, default="consumer")


def _checksum(checksums: list[int]) -> int:
    if len(checksums) == 1:
        return checksums[0]
    digest = _core.Digest()
    digest.update_bytes(struct.pack(f"<{len(checksums)}Q", *checksums))
    return digest.value


def _cache_state(hosts: list[Host]) -> CacheState:
    shares = [host.cached_share for host in hosts if host.cached_share is not None]
    if len(shares) < len(hosts):
        return "unknown"
    if min(shares) >= 1 - CACHE_TOLERANCE:
        return "warm"
    return "cold" if max(shares) <= CACHE_TOLERANCE else "partly warm"
