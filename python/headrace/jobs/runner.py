"""Runs a job's units on any executor, and takes up where an earlier run stopped."""

from __future__ import annotations

import functools
import time
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from headrace.errors import Error, StorageError, UsageError
from headrace.jobs.executors import ExecutorChoice, Workforce
from headrace.jobs.output import Output, writing_to
from headrace.jobs.unit import Unit, work_under_way
from headrace.units import describe_size

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from concurrent.futures import Future
    from pathlib import Path, PurePath

    from headrace.commands import Progress
    from headrace.jobs.plan import Plan
    from headrace.jobs.store import OutputStore

_POLL_SECONDS = 0.1


class Job(Protocol):
    """Shared by threads, and pickled for other processes."""

    def write_unit(self, unit: Unit) -> int:
        """Writes the unit's shards, the same on any worker, and returns how many rows they have.

        A unit without rows needs no shard, except that the first gives an empty output its schema.
        """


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


def run_job(
    job: Job,
    plan: Plan,
    out: OutputStore,
    *,
    workers: int | None = None,
    executor: ExecutorChoice = None,
    progress: Progress | None = None,
    estimate_bytes: Callable[[], int] | None = None,
) -> JobResult:
    """Fills `out` with `part-00000` and so on, in the order of the units.

    Args:
        job: Does the units.
        plan: Says which there are. An output of another plan is refused.
        out: From `open_store`. A new or empty folder, or one that this plan wrote to before.
        workers: The most units to do at once.
        executor: "local" for threads, "processes", or the caller's own, which is left open.
        progress: Counts in the plan's unit sizes, and only what this run has to do.
        estimate_bytes: Gives the size of the whole output. What is left to write must fit on the disk.
    """
    start = time.perf_counter()
    workforce = Workforce(executor, workers)
    output = Output(out, plan)
    with writing_to(output.path):
        kept = output.records.done_units()
        if not output.is_whole():
            if estimate_bytes:
                written = sum(unit.bytes for unit in kept.values())
                _check_free_space(output, estimate_bytes() - written)
            output.claim()
            try:
                kept = output.records.done_units()
                units = [output.unit(index) for index in range(len(plan.unit_sizes)) if index not in kept]
                _do_units(_Worker(job, output.run), units, output, workforce, progress)
                output.finish()
            except StorageError as error:
                # A shard's place in the run's folder means nothing to the user, and is gone by now.
                if not str(error).startswith(str(output.run)):
                    raise
                cause = str(error).removeprefix(str(output.run)).partition(": ")[2]
                hint = f"{error.hint or 'put that right'}; running again resumes"
                raise StorageError(f"{output.path}: {cause}", hint) from error
            except UsageError:
                # The call has to change, and its plan would only stand in the way of the corrected one.
                if not output.records.done_units():
                    output.discard()
                raise
            finally:
                output.release()
        rows = sum(unit.rows for unit in output.records.done_units().values())
        return JobResult(
            folder=output.path,
            files=len(output.shards()),
            rows=rows,
            stored_bytes=output.records.published_bytes(),
            kept_files=sum(unit.shards for unit in kept.values() if unit.rows or not rows),
            seconds=time.perf_counter() - start,
        )


def _do_units(
    worker: _Worker, units: Sequence[Unit], output: Output, workforce: Workforce, progress: Progress | None
) -> None:
    from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait

    waiting = deque(units)
    running: dict[Future[None], Unit] = {}
    done, total = 0, sum(unit.size for unit in units)
    under_way, looked_at = 0, float("-inf")
    with workforce.start(len(units)) as executor:
        try:
            while waiting or running:
                while waiting and len(running) < workforce.most_at_once:
                    unit = waiting.popleft()
                    running[executor.submit(worker, unit)] = unit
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
        _do_unit(self._job, unit)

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


def _do_unit(job: Job, unit: Unit) -> None:
    with closing(unit):
        unit.advance(0)
        unit.commit(job.write_unit(unit))


def _do_pickled_unit(pickled_job: bytes, run: PurePath, unit: Unit) -> None:
    _do_unit(_unpickle(pickled_job, run), unit)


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
