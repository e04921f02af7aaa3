"""A worker that takes a run's steps beside any number of others, wherever and whenever they were started."""

from __future__ import annotations

import os
import random
import socket
import time
from collections.abc import Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from headrace.errors import Error, StorageError, UsageError
from headrace.jobs.course import Course, OpenStage, do_unit
from headrace.jobs.crew import Beat, Crew, Presence
from headrace.jobs.failure import Failure, last_lines
from headrace.jobs.output import Output, complete_ending
from headrace.jobs.recipe import read_recipe
from headrace.jobs.standing import poll_seconds
from headrace.jobs.store import writing_to

_SPLIT, _END = "split", "end"
_MOST_ATTEMPTS = 3
# After this many lost claims in a row, a new listing is cheaper than more tries.
_MOST_MISSES = 3
_REPORT_SECONDS = 3.0


@dataclass(frozen=True)
class Shift:
    """Who a worker is, and when it leaves."""

    name: str = field(default_factory=lambda: f"{socket.gethostname()}-{os.getpid()}-{os.urandom(2).hex()}")
    """One that starts again under its name takes up its step at once."""
    stage: str | None = None
    """It leaves once this stage has nothing more to take. By default it stays to the end."""
    most_units: int | None = None
    threads: int = 1
    patience: float = 60
    """Seconds of silence after which others take it for dead."""
    wave: int = 0
    logs: str | None = None
    """Where the workers' logs lie, as NAME.log."""


class _Step(NamedTuple):
    stage: int
    name: str
    """A unit's number, or what is done to the stage."""
    attempt: int = 1

    @property
    def key(self) -> str:
        return f"{self.stage}-{self.name}"


class Worker:
    def __init__(self, crew: Crew, shift: Shift, references: Sequence[str]) -> None:
        """`references` name the job's map functions."""
        self.units = 0
        self._crew = crew
        self._shift = shift
        self._job, plan = read_recipe(crew.recipe(), references)
        self._course = Course(self._job, Output(crew.store, plan, crew.run))
        self.stages = names = self._course.names
        if shift.stage not in (None, *names):
            raise UsageError(f"the job has no stage {shift.stage!r}", f"its stages are {', '.join(names)}")
        self._last_stage = len(names) if shift.stage is None else names.index(shift.stage)
        # A thousand workers would otherwise keep a shared file system busy with their progress.
        crew.store.report_seconds = _REPORT_SECONDS

    def work(self) -> None:
        """Raises the failure that halted the run, whoever met it."""
        crew, shift = self._crew, self._shift
        try:
            with (
                writing_to(crew.store.name),
                closing(Presence(crew, shift.wave, shift.name, shift.patience)) as self._presence,
            ):
                self._take_steps()
        except Error:
            # When another worker finishes the output, this one's files are taken from under it.
            if not crew.records.endings():
                crew.records.check_running(crew.run)
                raise
        if crew.records.endings():
            # Without a lock, another worker may be tidying too.
            with writing_to(crew.store.name), suppress(FileNotFoundError):
                complete_ending(crew.records)
            with suppress(OSError):
                if crew.records.has_ended():
                    crew.store.remove_folder(crew.records.work)

    def halt_if_hopeless(self) -> None:
        """Records the deaths of workers, and takes no step."""
        number = self._course.current()
        self._free_steps(number, self._course.find(number))

    def count_done(self) -> tuple[int, int]:
        """The stages that have ended, and the units of the next."""
        number = self._course.current()
        return number, len(self._course.done_sizes(number))

    def count_left(self) -> int | None:
        """The units of the present stage, if it is split."""
        stage = self._course.find(self._course.current())
        return stage.units - len(self._course.done_sizes(stage.number)) if stage else None

    def _take_steps(self) -> None:
        idle_since = time.monotonic()
        while not self._crew.records.endings():
            self._check_run()
            number = self._course.current()
            stage = self._course.find(number)
            if stage and number > self._last_stage:
                return
            steps = self._free_steps(number, stage)
            if steps and steps[0].name.isdecimal() and self._has_done_enough():
                return
            if steps:
                self._try_steps(steps, stage)
                idle_since = time.monotonic()
                continue
            self._check_run()
            if number > self._last_stage or (stage and number == self._last_stage) or self._has_done_enough():
                return
            self._presence.show("")
            time.sleep(poll_seconds(time.monotonic() - idle_since) * random.uniform(0.5, 1))

    def _has_done_enough(self) -> bool:
        return self.units == self._shift.most_units

    def _check_run(self) -> None:
        self._crew.records.check_running(self._crew.run)
        if failure := self._crew.halted_by():
            raise failure.as_error()

    def _free_steps(self, number: int, stage: OpenStage | None) -> list[_Step]:
        """In an order of this worker's own, so that workers seldom want the same."""
        # In this order, a step that is claimed and has no beat is either done or abandoned.
        attempts, beats = self._crew.attempts(number), self._crew.beats()
        if stage is None:
            names = [] if self._course.find(number) else [_SPLIT]
        else:
            done = self._course.done_sizes(number)
            names = [str(unit) for unit in range(stage.units) if unit not in done]
            names = names or ([_END] if self._course.current() == number else [])
        held = {beat.step for beat in beats if self._is_other_alive(beat)}
        steps = [_Step(number, name, attempts.get(name, 0) + 1) for name in names]
        steps = [step for step in steps if step.key not in held]
        for step in steps:
            if step.attempt > 1:
                self._note_loss(step._replace(attempt=step.attempt - 1), beats)
        random.shuffle(steps)
        return [step for step in steps if step.attempt <= _MOST_ATTEMPTS]

    def _is_other_alive(self, beat: Beat) -> bool:
        has_ended = 0 < beat.wave < self._shift.wave
        return beat.worker != self._shift.name and not has_ended and beat.until > time.time()

    def _note_loss(self, step: _Step, beats: Sequence[Beat]) -> None:
        failure = self._crew.reported(step.key, step.attempt)
        if failure is None:
            holders = [beat for beat in beats if beat.step == step.key]
            worker = max(holders, key=lambda beat: beat.until).worker if holders else "unknown"
            hint = "give the workers more memory, if that is what killed it; running again resumes"
            log = last_lines(Path(self._shift.logs, f"{Path(worker).name}.log")) if self._shift.logs else []
            failure = Failure(self._describe(step), worker, "the worker died", hint, log=log)
            self._crew.report(step.key, step.attempt, failure)
        if step.attempt >= _MOST_ATTEMPTS:
            self._crew.halt(failure)

    def _try_steps(self, steps: Sequence[_Step], stage: OpenStage | None) -> None:
        misses = 0
        for step in steps:
            if self._claim(step):
                misses = 0
                self._take(step, stage)
                if self._has_done_enough() or not step.name.isdecimal():
                    return
                self._check_run()
            elif (misses := misses + 1) == _MOST_MISSES:
                return

    def _claim(self, step: _Step) -> bool:
        self._presence.show(step.key)
        # A claim in an object store may be won twice. Of two that look here, at least one sees the other.
        is_contested = not step.name.isdecimal() and any(
            beat.step == step.key and self._is_other_alive(beat) for beat in self._crew.beats()
        )
        if not is_contested and self._crew.store.create(self._crew.claim_path(*step)):
            return True
        self._presence.show("")
        return False

    def _take(self, step: _Step, stage: OpenStage | None) -> None:
        try:
            with writing_to(self._crew.store.name):
                if stage is None:
                    self._course.open(step.stage)
                elif step.name == _END:
                    self._end(step.stage)
                else:
                    do_unit(self._job, self._course.unit(stage, int(step.name), self._shift.threads))
                    self.units += 1
        except KeyboardInterrupt:
            # Being preempted or timed out is no fault of the step's, and uses up none of its attempts.
            with suppress(OSError, Error):
                self._crew.store.remove([self._crew.claim_path(*step)])
            raise
        except Exception as error:
            self._crew.records.check_running(self._crew.run)
            failure = Failure.of(error, self._describe(step), self._shift.name)
            self._crew.report(step.key, step.attempt, failure)
            # A disk or a network may be at fault on this machine alone, so another gets a turn.
            if not isinstance(error, StorageError | MemoryError) or step.attempt == _MOST_ATTEMPTS:
                self._crew.halt(failure)
            raise failure.as_error() from error

    def _end(self, number: int) -> None:
        # The run's folder goes before the output is whole, and only this shows `status` that all is well.
        hold = self._crew.store.hold(self._crew.records.root) if self._course.is_last(number) else None
        with closing(hold) if hold else nullcontext():
            self._course.end(number)

    def _describe(self, step: _Step) -> str:
        what = f"unit {step.name}" if step.name.isdecimal() else f"the {step.name}"
        return f"{what} of {self._course.names[step.stage]}"
