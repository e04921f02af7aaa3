"""A benchmark's result as text."""

from collections.abc import Callable, Iterator

from headrace.benchmark.results import AcceleratorFigures, Benchmark
from headrace.cli.tables import TableColumn, labelled, table
from headrace.latency import Latency
from headrace.units import describe_count, describe_rate, describe_size, describe_time, three_figures

_PER_ACCELERATOR: dict[str, Callable[[AcceleratorFigures], str]] = {
    "rank": lambda each: str(each.rank),
    "host": lambda each: each.host,
    "AU": lambda each: "-" if each.utilisation is None else f"{each.utilisation:.1%}",
    "delivered": lambda each: describe_rate(each.delivered_bytes_per_second),
    "read": lambda each: describe_rate(each.read_bytes_per_second),
    "rows/s": lambda each: f"{each.rows_per_second:,.0f}",
    "reads/s": lambda each: f"{each.reads_per_second:,.0f}",
    "read p99": lambda each: describe_time(each.read_latency.p99),
    "wait p99": lambda each: describe_time(each.wait_latency.p99),
    "first batch": lambda each: describe_time(each.first_batch_seconds),
    "CPU": lambda each: describe_time(each.cpu_seconds),
    "memory": lambda each: describe_size(each.peak_memory_bytes),
}


def describe_benchmark(result: Benchmark) -> Iterator[str]:
    delivered = describe_size(result.bytes_delivered)
    if result.tokens is None:
        delivered += f" in {describe_count(result.columns, 'column')}"
    read = f"{describe_size(result.bytes_read)}; {describe_size(result.bytes_from_disk)} from disk"
    batches = f"{result.rows:,} in {describe_count(result.batches, 'batch')}"
    stages = ", ".join(f"{stage} {seconds:.2f} s" for stage, seconds in result.stage_seconds.items())
    files = describe_count(result.files, "file")
    if result.dataset_rows is not None:
        files = f"{describe_count(result.dataset_rows, 'row')} in {files}"
    yield from labelled(
        {
            "step": _step(result),
            "utilisation": _utilisation(result),
            **_packing(result),
            "delivered": f"{describe_rate(result.delivered_bytes_per_second)}  ({delivered})",
            "read": f"{describe_rate(result.read_bytes_per_second)}  ({read})",
            "downloaded": _downloads(result),
            "rows": f"{result.rows_per_second:,.0f} rows/s  ({batches})",
            "spread": _spread(result),
            "reads": f"{result.reads_per_second:,.0f} a second, of {describe_size(result.mean_read_bytes)}",
            "read latency": _latency(result.read_latency),
            "batch wait": _latency(result.wait_latency),
            "first batch": describe_time(result.first_batch_seconds),
            "time": f"{result.seconds:.3f} s  ({result.cpu_seconds:.3f} s of CPU)",
            "CPU by thread": _threads(result),
            "per CPU-second": f"{result.delivered_bytes_per_cpu_second / 1e9:.3g} GB delivered",
            "peak memory": describe_size(result.peak_memory_bytes),
            "bottleneck": f"{result.bottleneck}  ({stages})",
            "on disk": f"{describe_size(result.bytes_on_disk)}  ({files})",
            "page cache": _cache(result),
            "MLPerf": _validity(result),
            "checksum": result.checksum,
        }
    )
    if len(result.accelerators) > 1:
        yield ""
        yield from table(
            [
                TableColumn([heading], list(map(cell, result.accelerators)), align_right=heading != "host")
                for heading, cell in _PER_ACCELERATOR.items()
            ]
        )


def _step(result: Benchmark) -> str:
    pace = f"in {result.step_seconds * 1000:.4g} ms, {result.pacing}" if result.step_seconds else "unpaced"
    step = f"{describe_count(result.batch_size, 'row')} {pace}"
    step += f", read by {describe_count(result.step_threads, 'thread')}"
    count = len(result.accelerators)
    if count > 1:
        who = f"{count} {result.accelerator or 'accelerators'} on {describe_count(len(result.hosts), 'host')}"
        return f"{who}: {step}"
    return f"{result.accelerator}: {step}" if result.accelerator else step


def _utilisation(result: Benchmark) -> str:
    if result.utilisation is None:
        return ""
    verdict = "reaches" if result.passed else "MISSES"
    if result.tokens is not None:
        verdict = f"loading {'hides' if result.passed else 'does NOT hide'} behind the step: it {verdict}"
    return f"{result.utilisation:.1%}  ({verdict} the pass mark of {100 * result.pass_mark:g}%)"


def _packing(result: Benchmark) -> dict[str, str]:
    if result.tokens is None:
        return {}
    per_cpu_second = result.batches / result.cpu_seconds
    return {
        "batches": f"{result.batches_per_second:,.1f} a second  ({per_cpu_second:,.1f} per CPU-second)",
        "tokens": f"{result.tokens_per_second:,.0f} a second  ({result.tokens:,} in all)",
        "padding": f"{result.padding:.2%}",
    }


def _downloads(result: Benchmark) -> str:
    if result.cache != "remote":
        return ""
    requests = describe_count(result.remote_requests, "request")
    rate = describe_rate(result.bytes_downloaded / result.seconds)
    return f"{rate}  ({describe_size(result.bytes_downloaded)}; {requests} in all)"


def _spread(result: Benchmark) -> str:
    if len(result.runs) == 1:
        return ""
    rate = result.spread["delivered_bytes_per_second"]
    ranges = f"delivered {three_figures(rate.lowest / 1e9)} to {describe_rate(rate.highest)}"
    if utilisation := result.spread.get("utilisation"):
        ranges = f"utilisation {utilisation.lowest:.1%} to {utilisation.highest:.1%}, {ranges}"
    return f"{ranges}  (the other figures are the median run's, of {len(result.runs)})"


def _threads(result: Benchmark) -> str:
    """Those that took under a hundredth of the CPU time are left to the JSON."""
    groups = sorted(result.thread_cpu_seconds.items(), key=lambda group: -sum(group[1]))
    return ", ".join(
        f"{name.removeprefix('headrace-')} {_each_thread(seconds)} s"
        for name, seconds in groups
        if sum(seconds) >= result.cpu_seconds / 100
    )


def _each_thread(seconds: list[float]) -> str:
    if len(seconds) <= 4:
        return " + ".join(f"{each:.3f}" for each in seconds)
    return f"{len(seconds)} of {min(seconds):.3f} to {max(seconds):.3f}"


def _cache(result: Benchmark) -> str:
    if result.cache == "remote":
        return ""
    shares = [host.cached_share for host in result.hosts if host.cached_share is not None]
    if result.cache == "unknown":
        return "unknown  (the kernel does not say for these files; see the bytes from disk)"
    notes = [f"{sum(shares) / len(shares):.0%} of the files at the start"]
    if result.cold and result.cache != "cold":
        notes.append("they could not be evicted")
    if any(run.cache != result.cache for run in result.runs):
        notes.append("the runs differ, which --warm or --cold prevents")
    return f"{result.cache}  ({'; '.join(notes)})"


def _validity(result: Benchmark) -> str:
    if result.mlperf_rows is None:
        return ""
    if result.large_enough_for_mlperf:
        return "the dataset is large enough for a valid run"
    return f"not a valid run: it takes {result.mlperf_rows:,} rows, for 500 steps and 5 times the memory"


def _latency(latency: Latency) -> str:
    figures = {"p50": latency.p50, "p90": latency.p90, "p99": latency.p99, "max": latency.max}
    return (
        ", ".join(f"{name} {describe_time(value)}" for name, value in figures.items())
        if latency.count
        else ""
    )
