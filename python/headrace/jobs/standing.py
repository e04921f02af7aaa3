"""How a job stands, by its output's records."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote

from headrace.commands import Progress
from headrace.jobs import slurm
from headrace.jobs.crew import Crew
from headrace.jobs.failure import Failure
from headrace.jobs.records import Records
from headrace.jobs.stage_records import StageRecords
from headrace.jobs.unit import work_under_way

State = Literal["running", "queued", "waiting", "failed", "stopped", "unfinished", "finished", "damaged"]

_MOST_FAILURES = 5
_PROGRESS_STEPS = 10_000


@dataclass(frozen=True)
class StageStatus:
    name: str
    units: int | None
    """Nothing until the stages before it have ended."""
    done_units: int
    done_share: float


@dataclass(frozen=True)
class Standing:
    state: State
    done_share: float
    stages: list[StageStatus]
    workers: int
    slurm_name: str | None
    failures: list[Failure]


def read_standing(records: Records) -> Standing:
    labels = records.labels() or {}
    try:
        crew = Crew.find(records)
    except PermissionError:
        return _standing_to_others(records, labels)
    name = crew.slurm_name() if crew else None
    workers = crew.count_workers() if crew else 0
    # The queue is asked first: what has left it has written all that it will.
    is_queued = slurm.is_queued(name) if name else None
    is_held = records.store.is_held(records.root)
    state: State = "running" if is_held else "stopped"
    if not is_held and records.has_ended():
        state = "finished" if labels and records.is_whole(labels) else "damaged"
    elif crew and crew.halted_by():
        state = "failed"
    elif crew and not is_held and is_queued is not False:
        state = "running" if workers else "queued" if name else "waiting"
    under_way = sum(work_under_way(records, run) for run in records.runs()) if state == "running" else 0
    stages = _read_stages(records, labels, under_way)
    if "stages" in labels:
        weighted = list(zip(stages, records.stage_weights() or [1] * len(stages), strict=False))
        total = sum(weight for _, weight in weighted)
        share = sum(stage.done_share * weight for stage, weight in weighted) / total if total else 1
    else:
        share = _share_of_shards(records, labels, under_way)
    failures = crew.failures(_MOST_FAILURES) if crew else []
    return Standing(state, share, stages, workers if state == "running" else 0, name, failures)


def tell_share(progress: Progress | None, share: float) -> None:
    if progress:
        progress(round(share * _PROGRESS_STEPS), _PROGRESS_STEPS)


def poll_seconds(waited: float) -> float:
    """A wait that has been long can be a tenth longer."""
    return min(max(waited / 10, 0.1), 20)


def _standing_to_others(records: Records, labels: dict[str, str]) -> Standing:
    """work/ is closed to other users, and with it the workers, the stages and the units under way."""
    state: State = "running" if records.store.is_held(records.root) else "unfinished"
    return Standing(state, _share_of_shards(records, labels, 0), [], 0, None, [])


def _share_of_shards(records: Records, labels: dict[str, str], under_way: int) -> float:
    size, done = int(labels.get("size", 0)), sum(unit.size for unit in records.done_units().values())
    return min((done + under_way) / size, 1) if size else float(records.has_ended())


def _read_stages(records: Records, labels: dict[str, str], under_way: int) -> list[StageStatus]:
    """None once they are over."""
    stages = []
    for name in unquote(labels["stages"]).split(",") if "stages" in labels and not records.endings() else ():
        stage = StageRecords(records, name)
        if (outline := stage.outline()) is None:
            stages.append(StageStatus(name, None, 0, 0))
        elif stage.has_ended():
            stages.append(StageStatus(name, outline.units, outline.units, 1))
        else:
            done = stage.done_sizes()
            share = min((sum(done.values()) + under_way) / max(outline.size, 1), 1)
            stages.append(StageStatus(name, outline.units, len(done), share))
    return stages
