"""Says how far a job has come."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from headrace.errors import UsageError, storage_errors
from headrace.jobs.failure import Failure
from headrace.jobs.plan import DERIVED_LABELS
from headrace.jobs.records import Records
from headrace.jobs.standing import StageStatus, State, read_standing
from headrace.jobs.store import OutputStore
from headrace.jobs.store_choice import open_store
from headrace.locations import Filesystem


@dataclass(frozen=True)
class JobStatus:
    folder: Path | str
    state: State
    """A job is queued in Slurm, or waiting for the user's workers. A stopped one is unfinished, with
    nothing running it. A damaged one has changed since it finished. Another user's is just unfinished,
    unless its own command is running it."""
    command: str | None
    """Nothing if the job stopped before it had stored its plan."""
    settings: dict[str, str]
    """Long values are cut short."""
    units: int
    """Those that write shards."""
    done_units: int
    done_share: float
    """Of the work, from 0 to 1. While the job runs, this counts the units under way."""
    files: int
    """These three count the units that are done."""
    rows: int
    stored_bytes: int
    stages: list[StageStatus]
    """Of an unfinished job that has several."""
    workers: int
    """Those of Slurm or of `work` that are alive."""
    slurm_name: str | None
    failures: list[Failure]
    """A few of those workers' failures. If one has halted the job, it comes first."""


def status(out: str | os.PathLike[str], *, filesystem: Filesystem = None) -> JobStatus:
    """Reads only the output's records, so any machine that sees the folder can ask at any time."""
    store = open_store(out, filesystem)
    with storage_errors(store.name, "read"):
        return _read_status(store)


def _read_status(store: OutputStore) -> JobStatus:
    folder, records = store.name, Records.found_in(store)
    if store.kind(records.root) != "folder":
        cause = "it is not the output of a job" if store.kind(store.folder) else "there is no such folder"
        raise UsageError(f"{folder}: {cause}", "name the OUT folder of `headrace convert` or another job")
    standing = read_standing(records)
    labels = records.labels() or {}
    shards = records.shards(labels)
    done = shards.units.values()
    return JobStatus(
        folder=folder,
        state=standing.state,
        command=labels.get("command"),
        settings={
            name: unquote(label)
            for name, label in labels.items()
            if name not in ("command", "input", *DERIVED_LABELS)
        },
        units=records.shard_units(labels) or 0,
        done_units=len(done),
        done_share=standing.done_share,
        files=len(shards.places) or sum(unit.shards for unit in done),
        rows=sum(unit.rows for unit in done),
        stored_bytes=sum(unit.bytes for unit in done),
        stages=standing.stages,
        workers=standing.workers,
        slurm_name=standing.slurm_name,
        failures=standing.failures,
    )
