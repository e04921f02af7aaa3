"""One accelerator's part in a run: a plain loop over a `Loader`."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from headrace import _core
from headrace.benchmark.pace import Pace
from headrace.benchmark.process_usage import CpuMeter, anonymous_bytes, bytes_from_disk
from headrace.benchmark.results import Epoch, Pacing
from headrace.errors import UsageError
from headrace.loader import Loader
from headrace.remote import traffic
from headrace.world import World

if TYPE_CHECKING:
    from headrace.commands import Progress
    from headrace.dataset import Dataset
    from headrace.pack import Pack

_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Task:
    """What every accelerator does, each on its own share of the rows."""

    open_dataset: Callable[[], Dataset]
    make_pack: Callable[[], Pack] | None
    accelerators: int
    share_rows: int | None
    """None if rows are not counted. The accelerators are then the ranks of one world."""
    batch_size: int
    steps: int | None
    """None if only the loader finds where its epochs end."""
    step_seconds: float | None
    pacing: Pacing
    step_threads: int
    loader_options: Mapping[str, Any]


@dataclass(frozen=True)
class Report:
    """What an accelerator measured."""

    host: str
    rows: int
    bytes_delivered: int
    checksum: int
    seconds: float
    first_batch_seconds: float
    utilisation: float | None
    epochs: list[Epoch]
    cpu_seconds: float
    thread_cpu_seconds: dict[str, list[float]]
    bytes_from_disk: int
    remote: traffic.Traffic
    peak_memory_bytes: int
    loader_stats: dict[str, Any]


class _Mark(NamedTuple):
    """The end of a step."""

    nanoseconds: int
    rows: int


def host_name() -> str:
    return os.uname().nodename


def run_rank(task: Task, rank: int, meet: Callable[[], None] | None, progress: Progress | None) -> Report:
    """`meet` waits for the other accelerators. It is called before the start, and at every step."""
    row_seconds = (task.step_seconds or 0) / task.batch_size
    device = _core.EmulatedAccelerator(row_seconds, _core.Pacing[task.pacing.upper()])
    if meet:
        meet()
    earlier_traffic = traffic.total()
    cpu, disk_start, start = CpuMeter(), bytes_from_disk(), time.perf_counter()
    with _open_loader(task, rank) as loader, closing(_core.BatchReader(task.step_threads)) as reader:
        # Not asked for a batch past a known last, so that its threads are still there to be measured.
        batches = iter(loader)
        marks, first_batch_seconds, peak_memory, next_sample, steps = [], 0.0, 0, start, 0
        for stop in _marked_steps(task):
            for batch in islice(batches, stop - steps):
                now = time.perf_counter()
                first_batch_seconds = first_batch_seconds or now - start
                rows = reader.read(batch)
                # A batch that is held cannot be recycled while the next one is made.
                del batch
                if meet:
                    meet()
                device.step(rows)
                steps += 1
                if now >= next_sample:
                    next_sample = now + _SAMPLE_SECONDS
                    peak_memory = max(peak_memory, anonymous_bytes())
                    if progress and task.steps:
                        progress(steps, task.steps)
            marks.append(_Mark(device.end_nanoseconds, reader.digest.rows))
        check_steps(steps, Pace(task.batch_size, task.step_seconds))
        device.finish()
        seconds = time.perf_counter() - start
        cpu_seconds, thread_cpu_seconds = cpu.read()
        return Report(
            host=host_name(),
            rows=reader.digest.rows,
            bytes_delivered=reader.digest.bytes,
            checksum=reader.digest.value,
            seconds=seconds,
            first_batch_seconds=first_batch_seconds,
            utilisation=_between(marks[0], marks[-1], row_seconds).utilisation if row_seconds else None,
            epochs=[_between(*ends, row_seconds) for ends in pairwise(dict.fromkeys(marks))],
            cpu_seconds=cpu_seconds,
            thread_cpu_seconds=thread_cpu_seconds,
            bytes_from_disk=bytes_from_disk() - disk_start,
            remote=traffic.total(since=earlier_traffic),
            peak_memory_bytes=max(peak_memory, anonymous_bytes()),
            loader_stats=loader.stats(),
        )


def _open_loader(task: Task, rank: int) -> Loader:
    dataset, world = task.open_dataset(), World(rank, task.accelerators)
    if task.share_rows is not None:
        dataset, world = dataset.slice(rank * task.share_rows, (rank + 1) * task.share_rows), World()
    pack = task.make_pack() if task.make_pack else None
    return Loader(dataset, task.batch_size, steps=task.steps, world=world, pack=pack, **task.loader_options)


def check_steps(steps: int, pace: Pace) -> None:
    if steps < 1:
        raise UsageError("there are no rows to time", hint="give at least one epoch or step")
    if pace.step_seconds and steps == 1:
        raise UsageError(
            "the run has a single step, and utilisation leaves the first out",
            hint=f"give more epochs, or more than {pace.batch_size:,} rows for each accelerator",
        )


def steps_in_epoch(rows: int, batch_size: int) -> int:
    return -(-rows // batch_size)


def _marked_steps(task: Task) -> Iterator[int]:
    """The first step, which utilisation leaves out, and the last of each known epoch, counted from 1."""
    last = task.steps or sys.maxsize
    epoch = last if task.share_rows is None else steps_in_epoch(task.share_rows, task.batch_size)
    yield 1
    yield from range(max(epoch, 2), last, epoch)
    yield last


def _between(first: _Mark, last: _Mark, row_seconds: float) -> Epoch:
    rows_per_second = (last.rows - first.rows) / (last.nanoseconds - first.nanoseconds) * 1e9
    # Steps are rounded to nanoseconds, which could put a device that never idled a hair over 1.
    return Epoch(rows_per_second, min(rows_per_second * row_seconds, 1.0) if row_seconds else None)
