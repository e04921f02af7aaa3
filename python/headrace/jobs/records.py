"""What an output folder says about itself.

    part-00000.parquet ...                 moved here once every unit is done
    index.json                             of MDS alone, written after the shards are in place
    UNFINISHED.parquet                     named like a shard, so that other readers fail on it
    _headrace/version=1
    _headrace/lock                         held by the run that is writing, in a local folder
    _headrace/plan/NAME=VALUE              one for each label of the plan
    _headrace/units/unit=0,shards=2,...    one for each unit that is done
    _headrace/index/0,0,...                what each unit's shards hold: see shard_index.py
    _headrace/finished=2,parquet           how many shards there are, and their suffix
    _headrace/work/inputs.json             the stamps of the input files
    _headrace/work/staged/0-1              the second shard of unit 0
    _headrace/work/run-TOKEN/              what one run is still writing
    _headrace/work/run-TOKEN/running       gone once that run has been stopped

UNFINISHED and work/ go at the end. What stays is empty files, whose names hold the facts: polars refuses a
folder that has any other kind of file beneath it. No name ends like a shard's, since DuckDB would read it.
The engine reads these names too, in job_output.cc.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple
from urllib.parse import unquote

from headrace.errors import CorruptError, StorageError, UnsupportedError
from headrace.jobs.store import OutputStore

VERSION = "version=1"
MARKER_STEM = "UNFINISHED"
RUNNING = "running"
# Stored last and removed first, so that half a plan counts as none.
LAST_LABEL = "command"


class UnitRecord(NamedTuple):
    unit: int
    size: int
    shards: int
    rows: int
    bytes: int

    @property
    def name(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self._asdict().items())


class Records:
    """The paths of an output's records, and what they say. It changes nothing."""

    def __init__(self, store: OutputStore) -> None:
        self.store = store
        self.folder = store.folder
        self.root = self.folder / "_headrace"
        self.plan = self.root / "plan"
        self.units = self.root / "units"
        self.index = self.root / "index"
        self.mds_index = self.folder / "index.json"
        self.work = self.root / "work"
        self.inputs = self.work / "inputs.json"
        self.staged = self.work / "staged"

    def labels(self) -> dict[str, str] | None:
        """Those of the stored plan, if there is one."""
        for version in self._find(self.root, "version="):
            if version.name != VERSION:
                raise UnsupportedError(
                    f"{self.store.name}: its records are of another format ({version.name})",
                    "upgrade Headrace",
                )
        labels = dict(path.name.partition("=")[::2] for path in self._find(self.plan))
        return labels if LAST_LABEL in labels else None

    def input_stamps(self) -> dict[str, str] | None:
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self.store.read(self.inputs)))
        return None

    def done_units(self) -> dict[int, UnitRecord]:
        records = sorted(map(self._parse_unit, self._find(self.units)))
        return {record.unit: record for record in records}

    def markers(self) -> list[PurePath]:
        return self._find(self.folder, f"{MARKER_STEM}.")

    def endings(self) -> list[PurePath]:
        return self._find(self.root, "finished=")

    def runs(self) -> list[PurePath]:
        return self._find(self.work, "run-")

    def is_running(self, run: PurePath) -> bool:
        return self.store.kind(run / RUNNING) is not None

    def check_running(self, run: PurePath) -> None:
        if not self.is_running(run):
            raise StorageError(
                f"{self.store.name}: another run has taken it over, or it was deleted",
                "let one run at a time write to it",
            )

    def staged_shard(self, unit: int, shard: int) -> PurePath:
        return self.staged / f"{unit}-{shard}"

    def shard_places(self, labels: Mapping[str, str]) -> dict[PurePath, PurePath]:
        """Where each staged shard belongs. That is known only when every unit is done."""
        done = self.done_units()
        if str(len(done)) != labels.get("units"):
            return {}
        staged = [self.staged_shard(unit.unit, n) for unit in _published(done) for n in range(unit.shards)]
        digits = max(5, len(str(len(staged) - 1)))
        suffix = unquote(labels["suffix"])
        return {shard: self.folder / f"part-{n:0{digits}}{suffix}" for n, shard in enumerate(staged)}

    def published_bytes(self) -> int:
        return sum(unit.bytes for unit in _published(self.done_units()))

    def has_ended(self) -> bool:
        return bool(self.endings()) and not self.markers()

    def has_all_bytes(self, labels: Mapping[str, str]) -> bool:
        shards = list(self.shard_places(labels).values())
        return bool(shards) and total_size(shards, self.store.sizes(self.folder)) == self.published_bytes()

    def is_whole(self, labels: Mapping[str, str]) -> bool:
        has_index = not is_mds(labels) or self.store.kind(self.mds_index) == "file"
        return self.has_ended() and self.has_all_bytes(labels) and has_index

    def _find(self, folder: PurePath, prefix: str = "") -> list[PurePath]:
        names = sorted(self.store.sizes(folder))
        return [folder / name for name in names if name.startswith(prefix) and not name.startswith(".")]

    def _parse_unit(self, path: PurePath) -> UnitRecord:
        try:
            pairs = (pair.split("=") for pair in path.name.split(","))
            return UnitRecord(**{key: int(value) for key, value in pairs})
        except (TypeError, ValueError):
            name = self.store.name_of(path)
            raise CorruptError(f"{name}: it is not a unit's record", "delete it") from None


def is_mds(labels: Mapping[str, str]) -> bool:
    return unquote(labels["suffix"]).startswith(".mds")


def total_size(files: Sequence[PurePath], sizes: Mapping[str, int]) -> int | None:
    """Nothing if one is missing from the `sizes` of their folder."""
    return sum(sizes[file.name] for file in files) if all(file.name in sizes for file in files) else None


def _published(done: Mapping[int, UnitRecord]) -> list[UnitRecord]:
    """A shard without rows is kept only to give an empty output its schema."""
    return [unit for unit in done.values() if unit.rows] or list(done.values())[:1]
