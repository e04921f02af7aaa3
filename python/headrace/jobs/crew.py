"""How workers share a run with no leader: by files in the run's folder.

    job.json                         the recipe
    slurm=NAME                       what its Slurm jobs are called, if it has any
    workers/WAVE,NAME,STEP,UNTIL     a worker is at this step, and counts as alive until this time
    claims/STAGE/STEP,ATTEMPT        made by the one worker that gets the step
    failures/STEP,ATTEMPT            what went wrong, as JSON
    halted                           the failure after which no worker takes another step

A step is a unit, or the splitting or ending of a stage. Claims only save work. If a live worker is taken for
dead, or two win a claim in an object store, a unit is done twice and gives the same bytes.
"""

from __future__ import annotations

import re
import time
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import quote, unquote

from headrace.jobs.failure import Failure
from headrace.jobs.heartbeat import Heartbeat
from headrace.jobs.records import COUNT, NUMBER, Records

_BEATS_IN_PATIENCE = 6


class Beat(NamedTuple):
    wave: int
    """Slurm starts a wave of workers only when those before it have ended."""
    worker: str
    step: str
    until: float

    @property
    def name(self) -> str:
        return f"{self.wave},{quote(self.worker, safe='')},{self.step},{self.until:.3f}"


class Crew:
    """The records of a run that was handed over to workers."""

    def __init__(self, records: Records, run: PurePath) -> None:
        self.records = records
        self.run = run
        self.store = records.store
        self.workers = run / "workers"
        self._recipe = run / "job.json"
        self._failures = run / "failures"
        self._halted = run / "halted"

    @classmethod
    def find(cls, records: Records) -> Crew | None:
        crews = (cls(records, run) for run in records.runs() if not run.suffix)
        return next((crew for crew in crews if crew.is_there()), None)

    def is_there(self) -> bool:
        return self.store.kind(self._recipe) is not None and self.records.is_running(self.run)

    def prepare(self, recipe: bytes, stages: int, slurm_name: str | None) -> None:
        for folder in (self.workers, self._failures, *map(self._claims, range(stages))):
            self.store.make_folder(folder)
        if slurm_name:
            self.store.touch([self.run / f"slurm={slurm_name}"])
        self.store.publish(self._recipe, recipe)

    def recipe(self) -> bytes:
        return self.store.read(self._recipe)

    def slurm_name(self) -> str | None:
        """Only a name of ours, since its jobs may be cancelled."""
        found = (re.fullmatch(r"slurm=(headrace-[\w-]+)", name) for name in self.store.names(self.run))
        return next((match[1] for match in found if match), None)

    def beats(self) -> list[Beat]:
        """Those of dead workers too."""
        parts = (
            self.records.parse(path, f"{COUNT},([^,]*),([^,]*),{NUMBER}")
            for path in self.records.find(self.workers)
        )
        return [Beat(int(wave), unquote(name), step, float(until)) for wave, name, step, until in parts]

    def count_workers(self) -> int:
        return len({beat.worker for beat in self.beats() if beat.until > time.time()})

    def attempts(self, stage: int) -> dict[str, int]:
        """How many each step has had that was ever claimed."""
        attempts: dict[str, int] = {}
        for path in self.records.find(self._claims(stage)):
            step, attempt = self.records.parse(path, f"([^,]+),{COUNT}")
            attempts[step] = max(attempts.get(step, 0), int(attempt))
        return attempts

    def claim_path(self, stage: int, step: str, attempt: int) -> PurePath:
        return self._claims(stage) / f"{step},{attempt}"

    def report(self, step: str, attempt: int, failure: Failure) -> None:
        self.store.replace(self._failures / f"{step},{attempt}", failure.encode())

    def reported(self, step: str, attempt: int) -> Failure | None:
        return self._read_failure(self._failures / f"{step},{attempt}")

    def failures(self, most: int) -> list[Failure]:
        """The one that halted the run comes first."""
        halt, *others = map(self._read_failure, [self._halted, *self.records.find(self._failures)[:most]])
        return [failure for failure in (halt, *(each for each in others if each != halt)) if failure][:most]

    def halt(self, failure: Failure) -> None:
        if self.store.kind(self._halted) is None:
            self.store.replace(self._halted, failure.encode())

    def halted_by(self) -> Failure | None:
        return self._read_failure(self._halted) if self.store.kind(self._halted) else None

    def _claims(self, stage: int) -> PurePath:
        return self.run / "claims" / str(stage)

    def _read_failure(self, path: PurePath) -> Failure | None:
        try:
            return Failure.decode(self.store.read(path))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, RecursionError):
            return Failure("", "", f"{self.store.name_of(path)}: a failure's record is damaged")


class Presence(Heartbeat):
    """One worker's beat."""

    def __init__(self, crew: Crew, wave: int, worker: str, patience: float) -> None:
        self._step = ""
        super().__init__(
            crew.store,
            lambda: crew.workers / Beat(wave, worker, self._step, time.time() + patience).name,
            patience / _BEATS_IN_PATIENCE,
        )

    def show(self, step: str) -> None:
        self._step = step
        self.beat()
