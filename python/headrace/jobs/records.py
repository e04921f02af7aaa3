"""What an output folder says about itself.

    part-00000.parquet ...                 moved here once every unit is done
    UNFINISHED.parquet                     named like a shard, so that other readers fail on it
    _headrace/version=1
    _headrace/lock                         held by the run that is writing
    _headrace/plan/NAME=VALUE              one for each label of the plan
    _headrace/units/unit=0,shards=2,...    one for each unit that is done
    _headrace/finished=2,parquet           how many shards there are, and their suffix
    _headrace/work/inputs.json             the stamps of the input files
    _headrace/work/staged/0-1              the second shard of unit 0
    _headrace/work/run-TOKEN/              what one run is still writing

UNFINISHED and work/ go at the end. What stays is empty files, whose names hold the facts: polars refuses a
folder that has any other kind of file beneath it. No name ends like a shard's, since DuckDB would read it.
The engine reads these names too, in job_output.cc.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from headrace.errors import CorruptError, UnsupportedError

VERSION = "version=1"
MARKER_STEM = "UNFINISHED"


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

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.root = folder / "_headrace"
        self.lock = self.root / "lock"
        self.plan = self.root / "plan"
        self.units = self.root / "units"
        self.work = self.root / "work"
        self.inputs = self.work / "inputs.json"
        self.staged = self.work / "staged"

    def labels(self) -> dict[str, str] | None:
        """Those of the stored plan, if there is one."""
        for version in self.root.glob("version=*"):
            if version.name != VERSION:
                raise UnsupportedError(
                    f"{self.folder}: its records are of another format ({version.name})", "upgrade Headrace"
                )
        return dict(name.partition("=")[::2] for name in _visible_names(self.plan)) or None

    def input_stamps(self) -> dict[str, str] | None:
        with suppress(FileNotFoundError, ValueError):
            return dict(json.loads(self.inputs.read_bytes()))
        return None

    def done_units(self) -> dict[int, UnitRecord]:
        records = sorted(map(self._parse_unit, _visible_names(self.units)))
        return {record.unit: record for record in records}

    def markers(self) -> list[Path]:
        return list(self.folder.glob(f"{MARKER_STEM}.*"))

    def endings(self) -> list[Path]:
        return list(self.root.glob("finished=*"))

    def staged_shard(self, unit: int, shard: int) -> Path:
        return self.staged / f"{unit}-{shard}"

    def shard_places(self, labels: Mapping[str, str]) -> dict[Path, Path]:
        """Where each staged shard belongs. That is known only when every unit is done."""
        done = self.done_units()
        if str(len(done)) != labels.get("units"):
            return {}
        staged = [self.staged_shard(unit.unit, n) for unit in _published(done) for n in range(unit.shards)]
        digits = max(5, len(str(len(staged) - 1)))
        suffix = unquote(labels["suffix"])
        return {shard: self.folder / f"part-{n:0{digits}}{suffix}" for n, shard in enumerate(staged)}

    def has_ended(self) -> bool:
        return bool(self.endings()) and not self.markers()

    def is_whole(self, labels: Mapping[str, str]) -> bool:
        """Whether it was finished, and still has all its bytes."""
        if not self.has_ended():
            return False
        shards = self.shard_places(labels).values()
        written = sum(unit.bytes for unit in _published(self.done_units()))
        return bool(shards) and all(map(Path.exists, shards)) and written == sum(map(os.path.getsize, shards))

    def _parse_unit(self, name: str) -> UnitRecord:
        try:
            pairs = (pair.split("=") for pair in name.split(","))
            return UnitRecord(**{key: int(value) for key, value in pairs})
        except (TypeError, ValueError):
            raise CorruptError(f"{self.units / name}: it is not a unit's record", "delete it") from None


def _published(done: Mapping[int, UnitRecord]) -> list[UnitRecord]:
    """A shard without rows is kept only to give an empty output its schema."""
    return [unit for unit in done.values() if unit.rows] or list(done.values())[:1]


def _visible_names(folder: Path) -> list[str]:
    try:
        return sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    except (FileNotFoundError, NotADirectoryError):
        return []
