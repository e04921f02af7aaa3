"""Runs a job's units on any executor, and takes up where an earlier run stopped."""

from __future__ import annotations

import dataclasses
import functools
import time
from collections import deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from headrace.errors import Error, StorageError, UsageError
from headrace.jobs.course import Course, do_unit
from headrace.jobs.crew import Crew
from headrace.jobs.executors import ExecutorChoice, Workforce
from headrace.jobs.hand_over import HandOver, refuse_or_retire
from headrace.jobs.output import Output, complete_ending
from headrace.jobs.stage import Job, StagedJob
from headrace.jobs.standing import tell_share
from headrace.jobs.store import writing_to
from headrace.jobs.unit import Unit, work_under_way
from headrace.units import describe_size

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from concurrent.futures import Future
    from pathlib import Path, PurePath

    from headrace.commands import Progress
    from headrace.jobs.plan import Plan
    from headrace.jobs.store import OutputStore

_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Pending:
    worker_command: str
    """Starts a worker, on any machine that sees the input and the output."""
    slurm_name: str | None
    """What its Slurm jobs are called."""


@dataclass(frozen=True)
class JobResult:
    folder: Path | str
    """A remote one is its URL."""
    files: int
    rows: int
    stored_bytes: int
    kept_files: int
    """Those that an earlier run of the same job had finished."""
    seconds: float
    pending: Pending | None = field(default=None, kw_only=True)
    """Of a job that was left to other workers. The counts are then those so far."""


def run_job(
    job: Job,
    plan: Plan,
    out: OutputStore,
    *,
    workers: int | None = None,
    executor: ExecutorChoice = None,
    progress: Progress | None = None,
    estimate_bytes: Callable[[], int] | None = None,
    memory: int | None = None,
    is_brief: bool = False,
    start: float | None = None,
) -> JobResult:
    """Fills `out` with `part-00000` and so on, in the order of the units.

    Args:
        job: Does the units.
        plan: Says which there are. An output of another plan is refused.
        out: From `open_store`. A new or empty folder, or one that this plan wrote to before.
        workers: The most units to do at once.
        executor: "local" for threads, "processes", "slurm" or a `Slurm`, "external" for workers that the user
            starts, or the caller's own, which is left open.
        progress: Counts in the plan's unit sizes, and only what this run has to do. Stages count by weight.
        estimate_bytes: Gives the size of the whole output. What is left to write must fit on the disk.
        memory: The most that the tasks under way may hold together. One runs whatever it holds.
        is_brief: Whether all its stages are no more work than one unit, and their scratch fits in memory.
        start: When the command began, by `time.perf_counter`. By default now.
    """
    start = time.perf_counter() if start is None else start
    workforce = Workforce(executor, workers)
    if isinstance(job, StagedJob):
        plan = dataclasses.replace(plan, stages={stage.name: stage.weight for stage in job.stages()})
    output = Output(out, plan)
    course = Course(job, output)
    with writing_to(output.path):
        active_crew, kept, pending = None, {}, None
        if not output.is_new:
            crew = Crew.find(output.records)
            active_crew = crew if crew and refuse_or_retire(crew, workforce) else None
            complete_ending(output.records)
            kept = output.records.done_units()
        if not output.is_new and output.is_whole():
            # The run that finished it may have failed at this last step.
            out.sync(output.records.folder)
        else:
            hand_over = HandOver(job, output, workforce) if workforce.is_elsewhere else None
            if hand_over and active_crew:
                hand_over.join(active_crew)
            else:
                if estimate_bytes:
                    _check_free_space(output, estimate_bytes() - sum(unit.bytes for unit in kept.values()))
                with _claimed(output, course, is_brief=is_brief and workforce.is_own_threads):
                    kept = {} if output.is_new else output.records.done_units()
                    if hand_over:
                        hand_over.start(course)
                    else:
                        _do_stages(_Worker(job, output.run), course, output, workforce, memory, progress)
            if hand_over and workforce.slurm and not workforce.slurm.detach:
                hand_over.follow(progress)
            elif hand_over:
                pending = Pending(hand_over.worker_command, hand_over.slurm_name)
        shards = output.finished or output.records.shards(plan.labels)
        rows = sum(unit.rows for unit in shards.units.values())
        return JobResult(
            folder=output.path,
            files=len(shards.places),
            rows=rows,
            stored_bytes=shards.bytes,
            kept_files=sum(unit.shards for unit in kept.values() if unit.rows or not rows),
            seconds=time.perf_counter() - start,
            pending=pending,
        )


@contextmanager
def _claimed(output: Output, course: Course, *, is_brief: bool) -> Iterator[None]:
    output.claim(is_brief=is_brief)
    if is_brief and output.is_new:
        course.keep_in_memory()
    try:
        with output.naming_itself("; running again resumes"):
            yield
    except UsageError:
        # The call has to change, and its plan would only stand in the way of the corrected one.
        if not course.has_done_anything():
            output.discard()
        raise
    finally:
        output.release()


def _do_stages(
    worker: _Worker,
    course: Course,
    output: Output,
    workforce: Workforce,
    memory: int | None,
    progress: Progress | None,
) -> None:
    for number in range(0 if output.is_new else course.current(), len(course.names)):
        _do_stage(
            worker, course, number, output, workforce, memory, _stage_progress(course, number, progress)
        )
        course.end(number)


def _stage_progress(course: Course, number: int, progress: Progress | None) -> Progress | None:
    if progress is None or len(course.weights) == 1:
        return progress
    before, weight, total = sum(course.weights[:number]), course.weights[number], sum(course.weights)
    return lambda done, size: tell_share(progress, (before + weight * (done / size if size else 1)) / total)


def _do_stage(
    worker: _Worker,
    course: Course,
    number: int,
    output: Output,
    workforce: Workforce,
    memory: int | None,
    progress: Progress | None,
) -> None:
    from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait

    stage = course.split(number) if output.is_new else course.open(number)
    kept = {} if output.is_new else course.done_sizes(number)
    waiting = deque(index for index in range(stage.units) if index not in kept)
    threads = max(1, workforce.own_cores // max(len(waiting), 1))
    running: dict[Future[None], Unit] = {}
    upcoming: Unit | None = None
    done, total = 0, stage.size - sum(kept.values())
    under_way, looked_at = 0, float("-inf")
    with workforce.start(len(waiting)) as executor:
        try:
            while waiting or running:
                while waiting and len(running) < workforce.most_at_once:
                    upcoming = upcoming or course.unit(stage, waiting[0], threads)
                    held = sum(unit.memory for unit in running.values())
                    if memory is not None and running and held + upcoming.memory > memory:
                        break
                    running[executor.submit(worker, upcoming)] = upcoming
                    upcoming = None
                    waiting.popleft()
                for future in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                    future.result()
                    size = running.pop(future).size
                    done, under_way = done + size, max(under_way - size, 0)
                if progress:
                    if time.monotonic() - looked_at >= output.store.report_seconds:
                        under_way, looked_at = work_under_way(output.records, output.run), time.monotonic()
                    progress(min(done + under_way, total), total)
        except BrokenExecutor as error:
            raise Error(
                f"{output.path}: a worker died", "run again to resume, with fewer workers if memory ran out"
            ) from error
        finally:
            if running:
                output.stop_workers()
                wait([future for future in running if not future.cancel()])


class _Worker:
    """Does units of one job. Another process unpickles the job once, since that may open every input file."""

    def __init__(self, job: Job, run: PurePath) -> None:
        self._job = job
        self._run = run

    def __call__(self, unit: Unit) -> None:
        do_unit(self._job, unit)

    def __reduce__(self) -> tuple[object, ...]:
        return functools.partial, (_do_pickled_unit, self._pickled_job, self._run)

    @functools.cached_property
    def _pickled_job(self) -> bytes:
        import pickle

        try:
            return pickle.dumps(self._job)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise UsageError(
                f"the job cannot be sent to another process: {error}",
                "define the function at the top level of a module, or run on threads",
            ) from error


def _do_pickled_unit(pickled_job: bytes, run: PurePath, unit: Unit) -> None:
    do_unit(_unpickle(pickled_job, run), unit)


@functools.lru_cache(maxsize=1)
def _unpickle(pickled_job: bytes, _run: PurePath) -> Job:
    import pickle

    job: Job = pickle.loads(pickled_job)
    return job


def _check_free_space(output: Output, needed: int) -> None:
    free = output.store.free_bytes()
    if free is None:
        return
    # What a killed run was still writing is about to be deleted.
    free += sum(sum(output.store.sizes(run).values()) for run in output.records.runs())
    if needed > free:
        raise StorageError(
            f"{output.path}: the files need about {describe_size(needed)}, but {describe_size(free)} is free",
            "write less, or name a folder on a larger disk",
        )
