"""The figures that are kept of each pass, and how people read them."""

from collections.abc import Callable
from dataclasses import dataclass

from headrace.benchmark.results import Benchmark
from headrace.units import describe_rate, describe_size, describe_time, three_figures


@dataclass(frozen=True)
class Figure:
    title: str
    describe: Callable[[float], str]


THROUGHPUT = "delivered_bytes_per_second"
CPU = "cpu_seconds_per_gb"
_PERCENTILES = ("p50", "p90", "p99", "max")

FIGURES = {
    THROUGHPUT: Figure("Delivered", describe_rate),
    "rows_per_second": Figure("Rows a second", lambda rows: f"{three_figures(rows / 1e6)} M"),
    CPU: Figure("CPU per GB", describe_time),
    "cores_busy": Figure("Cores busy", "{:.2f}".format),
    "read_bytes_per_second": Figure("Read", describe_rate),
    "bytes_read": Figure("Read in an epoch", describe_size),
    "bytes_from_disk": Figure("From disk in an epoch", describe_size),
    "remote_requests": Figure("Remote requests in an epoch", "{:,.0f}".format),
    "reads_per_second": Figure("Read IOPS", "{:,.0f}".format),
    "mean_read_bytes": Figure("Mean request", describe_size),
    **{f"read_{name}_seconds": Figure(f"Read {name}", describe_time) for name in _PERCENTILES},
    **{f"wait_{name}_seconds": Figure(f"Batch wait {name}", describe_time) for name in _PERCENTILES},
    "first_batch_seconds": Figure("First batch", describe_time),
    "peak_memory_bytes": Figure("Peak memory", describe_size),
    "cached_share": Figure("Cached at the start", "{:.0%}".format),
}


def figures_of(result: Benchmark, epochs: int) -> dict[str, float]:
    latencies = {"read": result.read_latency, "wait": result.wait_latency}
    figures = vars(result) | {
        CPU: 1e9 / result.delivered_bytes_per_cpu_second,
        "cores_busy": result.cpu_seconds / result.seconds,
        "bytes_read": result.bytes_read / epochs,
        "bytes_from_disk": result.bytes_from_disk / epochs,
        "remote_requests": result.remote_requests / epochs,
        "cached_share": result.hosts[0].cached_share,
        **{
            f"{kind}_{name}_seconds": getattr(latency, name)
            for kind, latency in latencies.items()
            for name in _PERCENTILES
        },
    }
    return {name: value for name in FIGURES if (value := figures[name]) is not None}
