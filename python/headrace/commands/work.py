"""Takes part in a job that was prepared for workers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from headrace import arguments
from headrace.errors import UsageError
from headrace.jobs.crew import Crew
from headrace.jobs.output import complete_ending
from headrace.jobs.records import Records
from headrace.jobs.store import writing_to
from headrace.jobs.store_choice import open_store


@dataclass(frozen=True)
class WorkDone:
    folder: Path | str
    units: int
    """That this worker did."""
    is_finished: bool
    """Whether the whole job is."""


def work(
    out: str | os.PathLike[str],
    *,
    maps: Sequence[str] = (),
    stage: str | None = None,
    units: int | None = None,
    threads: int = 1,
    name: str | None = None,
    patience: int = 60,
) -> WorkDone:
    """Does one unit at a time until the job is finished. Any number may do so, started at any time.

    Args:
        out: The output of a job that was started with `executor="external"`, or on Slurm.
        maps: The job's map functions, as "MODULE:FUNCTION". A worker imports nothing that is not named here.
        stage: Leave once this stage has no unit left to take.
        units: Leave after this many.
        threads: How many a unit may use.
        name: One that no other live worker has. A worker that is restarted under its name loses no time.
        patience: The seconds of silence after which others take this worker's unit over.
    """
    from headrace.jobs.worker import Shift, Worker

    shift = Shift(
        name=Shift().name if name is None else name,
        stage=stage,
        most_units=arguments.optional_integer("units", units, arguments.POSITIVE),
        threads=arguments.integer("threads", threads, arguments.THREAD_COUNTS),
        patience=arguments.integer("patience", patience, range(1, 86_401)),
    )
    if name is not None and not 0 < len(os.fsencode(name)) <= 64:
        raise UsageError("name must have 1 to 64 bytes")
    store = open_store(out)
    with writing_to(store.name):
        records, done = Records.found_in(store), 0
        try:
            crew = Crew.find(records)
            worker = crew and Worker(crew, shift, maps)
        except FileNotFoundError:
            worker = None
        if worker:
            worker.work()
            done = worker.units
        elif records.endings():
            complete_ending(records)
        else:
            raise UsageError(
                f"{store.name}: no job there is waiting for workers",
                "first run the job's own command with --executor external",
            )
        return WorkDone(store.name, done, bool(records.endings()))
