"""Says how far a job has come."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from headrace.errors import UsageError
from headrace.jobs.output import open_store
from headrace.jobs.plan import DERIVED_LABELS
from headrace.jobs.records import Records
from headrace.jobs.unit import work_under_way
from headrace.locations import Filesystem

State = Literal["running", "stopped", "finished", "damaged"]


@dataclass(frozen=True)
class JobStatus:
    folder: Path | str
    state: State
    """A stopped job is unfinished, with nothing running it. A damaged one has changed since it finished."""
    command: str | None
    """Nothing if the job stopped before it had stored its plan."""
    settings: dict[str, str]
    """Long values are cut short."""
    units: int
    done_units: int
    done_share: float
    """Of the work, from 0 to 1. While the job runs, this counts the units under way."""
    files: int
    """These three count the units that are done."""
    rows: int
    stored_bytes: int


def status(out: str | os.PathLike[str], *, filesystem: Filesystem = None) -> JobStatus:
    """Reads only the output's records, so any machine that sees the folder can ask at any time."""
    store = open_store(out, filesystem)
    folder, records = store.name, Records.found_in(store)
    if store.kind(records.root) != "folder":
        cause = "it is not the output of a job" if store.kind(store.folder) else "there is no such folder"
        raise UsageError(f"{folder}: {cause}", "name the OUT folder of `headrace convert` or another job")
    is_running = store.is_held(records.root)
    labels = records.labels() or {}
    done = records.done_units().values()
    work = sum(unit.size for unit in done)
    state: State = "stopped"
    if is_running:
        state = "running"
        work += sum(work_under_way(records, run) for run in records.runs())
    elif records.has_ended():
        state = "finished" if records.is_whole(labels) else "damaged"
    size = int(labels.get("size", 0))
    return JobStatus(
        folder=folder,
        state=state,
        command=labels.get("command"),
        settings={
            name: unquote(label)
            for name, label in labels.items()
            if name not in ("command", "input", *DERIVED_LABELS)
        },
        units=int(labels.get("units", 0)),
        done_units=len(done),
        done_share=min(work / size, 1) if size else float(records.has_ended()),
        files=len(records.shard_places(labels)) or sum(unit.shards for unit in done),
        rows=sum(unit.rows for unit in done),
        stored_bytes=sum(unit.bytes for unit in done),
    )
