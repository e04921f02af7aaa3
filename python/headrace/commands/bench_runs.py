"""Runs a benchmark whose settings are settled, as often as was asked, and sums it up."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from headrace.benchmark.dlio_summary import write_summary
from headrace.benchmark.merge import median_run, merge_run, spread_of
from headrace.benchmark.page_cache import (
    cached_share,
    evict_from_page_cache,
    keep_in_page_cache,
    load_into_page_cache,
)
from headrace.benchmark.rank import Task, host_name
from headrace.benchmark.results import Benchmark, Host, Run
from headrace.errors import UsageError
from headrace.units import describe_size
from headrace.workload import Workload, host_memory, valid_rows

if TYPE_CHECKING:
    from pathlib import Path

    from headrace.benchmark.cluster import Cluster
    from headrace.commands import Progress
    from headrace.dataset import Dataset


@dataclass(frozen=True)
class BenchPlan:
    task: Task
    dataset: Dataset
    workload: Workload | None
    accelerator: str | None
    repeats: int
    cold: bool
    warm: bool
    pass_mark: float
    summary: Path | None

    @cached_property
    def bytes_on_disk(self) -> int:
        return sum(size for size, _, _ in self.dataset.stored.stamps)


def run_plan(plan: BenchPlan, cluster: Cluster, progress: Progress | None) -> Benchmark:
    runs = []
    for repeat in range(plan.repeats):
        hosts = cluster.on_each_host(partial(_prepare_host, plan, repeat))
        told = progress and partial(_tell_progress, progress, repeat, plan.repeats)
        runs.append(merge_run(cluster.run(plan.task, told), hosts, is_remote=plan.dataset.is_remote))
    result = _conclude(plan, runs)
    if plan.summary:
        write_summary(result, plan.workload, plan.summary)
    return result


def _prepare_host(plan: BenchPlan, repeat: int) -> Host:
    files, memory = plan.dataset.files, host_memory()
    if plan.warm and plan.bytes_on_disk > memory:
        raise UsageError(
            f"{describe_size(plan.bytes_on_disk)} cannot be warm in {describe_size(memory)} of memory",
            hint="give fewer files",
        )
    if plan.warm:
        (keep_in_page_cache if repeat else load_into_page_cache)(files)
    if plan.cold:
        evict_from_page_cache(files)
    return Host(host_name(), memory, None if plan.dataset.is_remote else cached_share(files))


def _tell_progress(progress: Progress, repeat: int, repeats: int, done: int, total: int) -> None:
    progress(repeat * total + done, repeats * total)


def _conclude(plan: BenchPlan, runs: list[Run]) -> Benchmark:
    median = median_run(runs)
    rows = len(plan.dataset) if plan.dataset.is_counted and not plan.dataset.steps else None
    mlperf_rows = None
    if plan.workload and rows is not None:
        mlperf_rows = valid_rows(
            replace(plan.workload, batch_size=plan.task.batch_size),
            memory=sum(host.memory_bytes for host in median.hosts),
            accelerators=len(median.accelerators),
        )
    return Benchmark(
        **vars(median),
        columns=len(plan.dataset.columns),
        batch_size=plan.task.batch_size,
        cold=plan.cold,
        accelerator=plan.accelerator,
        step_seconds=plan.task.step_seconds,
        pacing=plan.task.pacing,
        step_threads=plan.task.step_threads,
        pass_mark=plan.pass_mark,
        passed=None if median.utilisation is None else median.utilisation >= plan.pass_mark,
        files=len(plan.dataset.files),
        dataset_rows=rows,
        bytes_on_disk=plan.bytes_on_disk,
        mlperf_rows=mlperf_rows,
        large_enough_for_mlperf=None if mlperf_rows is None or rows is None else rows >= mlperf_rows,
        runs=runs,
        spread=spread_of(runs),
    )
