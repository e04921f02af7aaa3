"""Takes a job through its stages. All that it knows is in the records, so any process can go on."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from headrace.errors import CorruptError
from headrace.jobs.brief_stages import BriefStage, ScratchInMemory
from headrace.jobs.stage import Job, Results, StagedJob, StageResult, Task
from headrace.jobs.stage_records import StageRecords

if TYPE_CHECKING:
    from headrace.jobs.output import Output
    from headrace.jobs.unit import Unit


@dataclass(frozen=True)
class OpenStage:
    """One that is split into units."""

    number: int
    units: int
    size: int
    task: Callable[[int], Task]


class Course:
    def __init__(self, job: Job, output: Output) -> None:
        self._job = job
        self._output = output
        self._stages = job.stages() if isinstance(job, StagedJob) else ()
        self._records: Sequence[StageRecords | BriefStage] = [
            StageRecords(output.records, stage.name) for stage in self._stages
        ]
        self._results: dict[str, StageResult] = {}
        self.names = [stage.name for stage in self._stages] or [output.plan.command]
        self.weights = [stage.weight for stage in self._stages] or [1]

    def keep_in_memory(self) -> None:
        """For a run that starts afresh, and does all its units on its own threads."""
        files = ScratchInMemory()
        self._records = [BriefStage(stage.name, files) for stage in self._stages]

    def current(self) -> int:
        """The first stage that has not ended, or else the last."""
        ended = (records.has_ended() for records in self._records[:-1])
        return next((number for number, has in enumerate(ended) if not has), len(self.names) - 1)

    def find(self, number: int) -> OpenStage | None:
        """Nothing if it is not split yet."""
        if not self._stages:
            sizes = self._output.plan.unit_sizes
            return OpenStage(0, len(sizes), sum(sizes), lambda unit: Task(sizes[unit]))
        records = self._records[number]
        if isinstance(records, StageRecords) and (outline := records.outline()):
            return OpenStage(number, outline.units, outline.size, functools.partial(records.task, outline))
        return None

    def open(self, number: int) -> OpenStage:
        """Splits it if need be. The stages before it have ended."""
        return self.find(number) or self.split(number)

    def split(self, number: int) -> OpenStage:
        """It is not split yet, or has no tasks but its plan's."""
        if not self._stages:
            return self.open(number)
        tasks = self._stages[number].split(_KnownResults(self._records[:number], self._results))
        if self.is_last(number):
            self._output.expect_units(len(tasks))
        self._records[number].store_tasks(tasks)

        def as_stored(unit: int) -> Task:
            return Task(*json.loads(json.dumps(tasks[unit])))

        return OpenStage(number, len(tasks), sum(task.size for task in tasks), as_stored)

    def done_sizes(self, number: int) -> dict[int, int]:
        """By unit."""
        if not self.is_last(number):
            return self._records[number].done_sizes()
        sizes = {unit.unit: unit.size for unit in self._output.records.done_units().values()}
        with_result = self._records[number].done_sizes() if self._stages else sizes
        return {unit: size for unit, size in sizes.items() if unit in with_result}

    def has_done_anything(self) -> bool:
        return any(map(self.done_sizes, range(len(self.names))))

    def unit(self, stage: OpenStage, index: int, threads: int = 1) -> Unit:
        records = self._records[stage.number] if self._stages else None
        unit = self._output.unit(index, stage.task(index), records, writes_shards=self.is_last(stage.number))
        unit.threads = threads
        return unit

    def is_last(self, number: int) -> bool:
        return number == len(self.names) - 1

    def end(self, number: int) -> None:
        """Its units are all done. After the last, the output is finished."""
        if self._stages:
            self._results[self.names[number]] = self._records[number].end()
        if self.is_last(number):
            if isinstance(self._job, StagedJob):
                results = _KnownResults(self._records, self._results)
                self._output.place_beside(self._checked_files(results), self._job.conclude(results))
            self._output.finish()

    def _checked_files(self, results: Results) -> dict[str, int]:
        written = [
            (records, unit, files)
            for records in self._records
            for unit, files in enumerate(results[records.name].files)
        ]
        sizes = {name: size for _, _, files in written for name, size in files.items()}
        if lost := self._output.lost_beside(sizes):
            for records, unit, files in written:
                if lost & files.keys():
                    records.forget(unit)
            raise CorruptError(
                f"{self._output.path}: {min(lost)} is missing or has changed size",
                "run again, and it is written anew",
            )
        return sizes


def do_unit(job: Job, unit: Unit) -> None:
    with closing(unit):
        unit.start()
        if isinstance(job, StagedJob):
            result = next(stage for stage in job.stages() if stage.name == unit.stage).work(unit)
            unit.commit(unit.rows, result)
        else:
            unit.commit(job.write_unit(unit))


class _KnownResults(Mapping[str, StageResult]):
    """Reads only those that are asked for, and are not among the `known` yet."""

    def __init__(self, stages: Sequence[StageRecords | BriefStage], known: dict[str, StageResult]) -> None:
        self._readers = {stage.name: stage.results for stage in stages}
        self._known = known

    def __getitem__(self, name: str) -> StageResult:
        read = self._readers[name]
        if name not in self._known:
            self._known[name] = read()
        return self._known[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)
