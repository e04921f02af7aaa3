"""Hands a run over to workers on other machines, and follows them."""

from __future__ import annotations

import shutil
import time
from typing import TYPE_CHECKING

from headrace.errors import Error, UsageError
from headrace.escaping import shell_command
from headrace.jobs import slurm
from headrace.jobs.course import Course
from headrace.jobs.crew import Crew
from headrace.jobs.output import Output, complete_ending
from headrace.jobs.stage import Job, StagedJob
from headrace.jobs.standing import poll_seconds, read_standing, tell_share

if TYPE_CHECKING:
    from headrace.commands import Progress
    from headrace.jobs.executors import Workforce


class HandOver:
    def __init__(self, job: Job, output: Output, workforce: Workforce) -> None:
        """Refuses a job that cannot be sent, and changes nothing."""
        from headrace.jobs.recipe import write_recipe

        self._job = job
        self._output = output
        self._workforce = workforce
        self._slurm = workforce.slurm
        self._out = output.store.shareable_name()
        self._recipe, self._references = write_recipe([job, output.plan])
        self._array_size = self._slurm and (self._slurm.max_array_size or slurm.array_size_limit())
        self.slurm_name = f"headrace-{output.plan.command}-{output.run.name[-8:]}" if self._slurm else None

    @property
    def worker_command(self) -> str:
        maps = [f"--map={reference}" for reference in self._references]
        return shell_command(["headrace", "work", self._out, *maps])

    def start(self, course: Course) -> None:
        """The output is claimed, and is then let go."""
        course.open(course.current())
        Crew(self._output.records, self._output.run).prepare(self._recipe, len(course.names), self.slurm_name)
        if self._slurm and self.slurm_name and self._array_size:
            current = course.current()
            slurm.Chain(
                name=self.slurm_name,
                out=self._out,
                references=self._references,
                waves=self._waves(course),
                options=self._slurm.sbatch_options(),
                threads=self._slurm.cpus_per_task,
                array_size=self._array_size,
                logs=str(self._slurm.log_folder(self.slurm_name)),
                keeps_logs=self._slurm.logs is not None,
                done_before=(current, len(course.done_sizes(current))),
            ).submit()
        self._output.hand_over()

    def join(self, crew: Crew) -> None:
        """Follows workers that an earlier call started."""
        self._output.run, self.slurm_name = crew.run, crew.slurm_name()

    def follow(self, progress: Progress | None) -> None:
        """Until the output is finished. Ctrl-C cancels the tasks, and the death of this process does not."""
        assert self._slurm
        assert self.slurm_name
        start = time.monotonic()
        try:
            while (standing := read_standing(self._output.records)).state in ("running", "queued"):
                tell_share(progress, standing.done_share)
                time.sleep(2 * poll_seconds(time.monotonic() - start))
        except KeyboardInterrupt:
            slurm.cancel(self.slurm_name)
            self._output.stop_workers()
            raise
        slurm.cancel(self.slurm_name)
        logs = self._slurm.log_folder(self.slurm_name)
        if standing.state == "failed":
            raise standing.failures[0].as_error()
        complete_ending(self._output.records)
        if not self._output.is_whole():
            raise Error(
                f"{self._output.path}: its Slurm jobs were cancelled, or could not start",
                f"run again to resume; any logs are in {logs}, which every node must be able to write",
            )
        if self._slurm.logs is None:
            shutil.rmtree(logs, ignore_errors=True)

    def _waves(self, course: Course) -> list[tuple[str, int]]:
        """A stage that is known to have no unit is passed through by the next one's workers."""
        current, most = course.current(), self._workforce.most_at_once
        bounds = (
            [stage.most_units for stage in self._job.stages()] if isinstance(self._job, StagedJob) else [0]
        )
        bounds[current] = max(course.open(current).units - len(course.done_sizes(current)), 1)
        waves = list(zip(course.names, bounds, strict=True))[current:]
        return [(name, min(bound or most, most)) for name, bound in waves if bound != 0]


def refuse_or_retire(crew: Crew, workforce: Workforce) -> bool:
    """Whether an earlier call's workers are still at it, and are of the kind that this call asks for."""
    name, state = crew.slurm_name(), read_standing(crew.records).state
    is_active = state in ("running", "queued")
    if is_active and workforce.is_elsewhere and bool(name) == bool(workforce.slurm):
        return True
    if is_active:
        remedy = f"stop them with `scancel --name={name}`" if name else "stop them"
        raise UsageError(f"{crew.store.name}: workers are writing to it", f"wait for them, or {remedy}")
    if name:
        slurm.cancel(name)
    return False
