"""What an output folder says about itself.

    part-00000.parquet ...                 moved here once every unit is done
    part-00000.idx ...                     of Megatron files alone: a companion moves with its shard
    index.json                             of MDS alone, written after the shards are in place
    UNFINISHED.parquet                     named like a shard, so that other readers fail on it
    _headrace/version=1
    _headrace/lock                         held by the run that is writing, in a local folder
    _headrace/plan/NAME=VALUE              one for each label of the plan
    _headrace/units/unit=0,shards=2,...    one for each unit that is done, ending in a CRC of the rest
    _headrace/index/0,0,...                what each unit's shards hold: see shard_index.py
    _headrace/skipped/0,12                 one for each unit that skipped bad rows, with their number
    _headrace/skipped/0tokenizing,3        the same for a later step of that unit
    _headrace/finished=2,parquet           how many shards there are, and their suffix
    _headrace/work/inputs.json             the stamps of the input files
    _headrace/work/staged/0-1              the second shard of unit 0
    _headrace/work/run-TOKEN/              what one run is still writing
    _headrace/work/run-TOKEN/running       gone once that run has been stopped

A job of several stages adds these:

    _headrace/units=2                      how many its last stage has
    _headrace/work/stages/settings=DIGEST  of the plan's scratch settings
    _headrace/work/stages/weights=55,3     their shares of the time
    _headrace/work/stages/NAME/            see stage_records.py

If it has other files than shards, all of the above lies in OUT/data, and there is also:

    OUT/_headrace.data                     tells readers to look only in data/
    _headrace/beside/NAME,SIZE             one for each file that a unit wrote for OUT/NAME
    _headrace/work/beside/NAME             that file, until the end

UNFINISHED and work/ go at the end. What stays is empty files, whose names hold the facts: polars refuses a
folder that has any other kind of file beneath it. No name ends like a shard's, since DuckDB would read it.
The engine reads these names too, in job_output.cc.
"""

import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from headrace.errors import CorruptError, StorageError, UnsupportedError, storage_errors
from headrace.jobs.store import OutputStore
from headrace.writing.settings import COMPANIONS

VERSION = "version=1"
MARKER_STEM = "UNFINISHED"
RUNNING = "running"
DATA_MARK = "_headrace.data"
DATA_FOLDER = "data"
# Stored last and removed first, so that half a plan counts as none.
LAST_LABEL = "command"
COUNT = r"([0-9]{1,18})"
NUMBER = r"([0-9]{1,18}(?:\.[0-9]+)?)"
_DAMAGE_HINT = "delete it if it is a stray file; otherwise name a new or empty folder"


def checked_name(counts: Mapping[str, int]) -> str:
    """For counts which, if they were wrong, would leave work out of the output unseen."""
    facts = ",".join(f"{key}={count}" for key, count in counts.items())
    return f"{facts},check={zlib.crc32(facts.encode())}"


class UnitRecord(NamedTuple):
    unit: int
    size: int
    shards: int
    rows: int
    bytes: int

    @property
    def name(self) -> str:
        return checked_name(self._asdict())


class Shards(NamedTuple):
    """What the units that are done have written."""

    units: dict[int, UnitRecord]
    places: dict[PurePath, PurePath]
    """Where each staged shard belongs. That is known only when every unit is done."""
    file_places: dict[PurePath, PurePath]
    """The same, with the shards' companions."""

    @property
    def bytes(self) -> int:
        return sum(unit.bytes for unit in _published(self.units))


class Records:
    """The paths of an output's records, and what they say. It changes nothing."""

    def __init__(self, store: OutputStore, *, has_data_folder: bool = False) -> None:
        self.store = store
        self.folder = store.folder / DATA_FOLDER if has_data_folder else store.folder
        self.root = self.folder / "_headrace"
        self.plan = self.root / "plan"
        self.units = self.root / "units"
        self.index = self.root / "index"
        self.skipped = self.root / "skipped"
        self.mds_index = self.folder / "index.json"
        self.work = self.root / "work"
        self.inputs = self.work / "inputs.json"
        self.staged = self.work / "staged"
        self.stages = self.work / "stages"
        self.beside = self.root / "beside"
        self.waiting_beside = self.work / "beside"

    @classmethod
    def found_in(cls, store: OutputStore) -> "Records":
        records = cls(store, has_data_folder=store.is_file(store.folder / DATA_MARK))
        records._check_version()
        return records

    def labels(self) -> dict[str, str] | None:
        """Those of the stored plan, if there is one."""
        if self.plan not in self._check_version():
            return None
        labels = dict(path.name.partition("=")[::2] for path in self.find(self.plan))
        if LAST_LABEL not in labels:
            return None
        for name, form in {"suffix": r"%2E[\w%-]+", "units": COUNT, "size": COUNT}.items():
            if name in labels or name == "suffix":
                self.parse(self.label(name, labels), f"{name}={form}")
        return labels

    def label(self, name: str, labels: Mapping[str, str]) -> PurePath:
        return self.plan / f"{name}={labels.get(name, '')}"

    def parse(self, path: PurePath, form: str) -> tuple[str, ...]:
        """The groups of a regular expression that a record's name must match."""
        if (match := re.fullmatch(form, path.name)) is None:
            raise self._damaged(path)
        return match.groups()

    def parse_checked(self, path: PurePath, keys: Sequence[str]) -> list[int]:
        """The counts in a `checked_name`."""
        *counts, _ = map(int, self.parse(path, ",".join(f"{key}={COUNT}" for key in (*keys, "check"))))
        if checked_name(dict(zip(keys, counts, strict=True))) != path.name:
            raise self._damaged(path)
        return counts

    @contextmanager
    def reading(self, path: PurePath) -> Iterator[Any]:
        """Gives a record's JSON. If that lacks the shape which the block takes it to have, it is damaged."""
        with storage_errors(self.store.name_of(path), "read", _DAMAGE_HINT):
            text = self.store.read(path)
        try:
            yield json.loads(text)
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError):
            raise self._damaged(path) from None

    def input_stamps(self) -> dict[str, str] | None:
        with suppress(StorageError, CorruptError), self.reading(self.inputs) as stamps:
            return dict(stamps.items())
        return None

    def done_units(self) -> dict[int, UnitRecord]:
        records = sorted(
            UnitRecord(*self.parse_checked(path, UnitRecord._fields)) for path in self.find(self.units)
        )
        return {record.unit: record for record in records}

    def skipped_rows(self) -> int:
        return sum(int(self.parse(path, f"{COUNT}[a-z]*,{COUNT}")[1]) for path in self.find(self.skipped))

    def markers(self) -> list[PurePath]:
        return self.find(self.folder, f"{MARKER_STEM}.")

    def endings(self) -> list[PurePath]:
        return self.find(self.root, "finished=")

    def runs(self) -> list[PurePath]:
        return self.find(self.work, "run-")

    def is_running(self, run: PurePath) -> bool:
        return self.store.is_file(run / RUNNING)

    def check_running(self, run: PurePath) -> None:
        if not self.is_running(run):
            raise StorageError(
                f"{self.store.name}: another run has taken it over, or it was deleted",
                "let one run at a time write to it",
            )

    def staged_shard(self, unit: int, shard: int) -> PurePath:
        return self.staged / f"{unit}-{shard}"

    def staged_shards(self, unit: UnitRecord) -> list[PurePath]:
        return [self.staged_shard(unit.unit, shard) for shard in range(unit.shards)]

    def staged_beside(self, name: str) -> PurePath:
        return self.waiting_beside / quote(name, safe="")

    def place_beside(self, name: str) -> PurePath:
        return self.within(self.folder.parent, name)

    def within(self, folder: PurePath, name: str) -> PurePath:
        """For a name that a record gives, since whoever can write to the output can make one up."""
        path = PurePath(name)
        if path.is_absolute() or ".." in path.parts or not path.parts or "\0" in name:
            raise CorruptError(
                f"{self.store.name}: a record names {name!r}, which is not within it",
                "name a new or empty folder, or delete this one",
            )
        return folder / path

    def files_beside(self) -> dict[str, int]:
        """The sizes of those that units wrote, once they are being put in place."""
        pairs = (self.parse(path, f"(.+),{COUNT}") for path in self.find(self.beside))
        return {unquote(name): int(size) for name, size in pairs}

    def missing_beside(self, files: Mapping[str, int]) -> set[str]:
        """Those that are not in their place with their size."""
        places = {name: self.place_beside(name) for name in files}
        found = {folder: self.store.sizes(folder) for folder in {place.parent for place in places.values()}}
        return {name for name, place in places.items() if found[place.parent].get(place.name) != files[name]}

    def stage_weights(self) -> list[float]:
        texts = (
            self.parse(path, f"weights=({NUMBER}(,{NUMBER})*)")[0]
            for path in self.find(self.stages, "weights=")
        )
        return [float(weight) for text in texts for weight in text.split(",")]

    def unit_counts(self) -> list[PurePath]:
        return self.find(self.root, "units=")

    def shard_units(self, labels: Mapping[str, str]) -> int | None:
        """How many units write shards, if that is known yet."""
        if "units" in labels:
            return int(labels["units"])
        return next((int(self.parse(path, f"units={COUNT}")[0]) for path in self.unit_counts()), None)

    def shards(self, labels: Mapping[str, str]) -> Shards:
        done = self.done_units()
        if not labels or len(done) != self.shard_units(labels):
            return Shards(done, {}, {})
        staged = [shard for unit in _published(done) for shard in self.staged_shards(unit)]
        digits = max(5, len(str(len(staged) - 1)))
        suffix = unquote(labels["suffix"])
        self.within(self.folder, f"part{suffix}")
        places = {shard: self.folder / f"part-{n:0{digits}}{suffix}" for n, shard in enumerate(staged)}
        files = zip(with_companions(places, labels), with_companions(places.values(), labels), strict=True)
        return Shards(done, places, dict(files))

    def has_ended(self) -> bool:
        return bool(self.endings()) and not self.markers()

    def has_all_bytes(self, shards: Shards) -> bool:
        files = list(shards.file_places.values())
        return bool(files) and total_size(files, self.store.sizes(self.folder)) == shards.bytes

    def is_whole(self, labels: Mapping[str, str]) -> bool:
        return self.has_ended() and self.has_all_files(labels)

    def has_all_files(self, labels: Mapping[str, str]) -> bool:
        has_index = not is_mds(labels) or self.store.is_file(self.mds_index)
        has_beside = "beside" not in labels or not self.missing_beside(self.files_beside())
        return self.has_all_bytes(self.shards(labels)) and has_index and has_beside

    def find(self, folder: PurePath, prefix: str = "") -> list[PurePath]:
        names = sorted(self.store.names(folder))
        return [folder / name for name in names if name.startswith(prefix) and not name.startswith(".")]

    def _check_version(self) -> list[PurePath]:
        """Returns all that lies beside it."""
        entries = self.find(self.root)
        for entry in entries:
            if entry.name.startswith("version=") and entry.name != VERSION:
                raise UnsupportedError(
                    f"{self.store.name}: its records are of another format ({entry.name})", "upgrade Headrace"
                )
        return entries

    def _damaged(self, path: PurePath) -> CorruptError:
        return CorruptError(f"{self.store.name_of(path)}: this record is damaged", _DAMAGE_HINT)


def is_mds(labels: Mapping[str, str]) -> bool:
    return unquote(labels["suffix"]).startswith(".mds")


def with_companions(shards: Iterable[PurePath], labels: Mapping[str, str]) -> list[PurePath]:
    suffixes = COMPANIONS.get(unquote(labels["suffix"]), ())
    return [file for shard in shards for file in (shard, *map(shard.with_suffix, suffixes))]


def total_size(files: Sequence[PurePath], sizes: Mapping[str, int]) -> int | None:
    """Nothing if one is missing from the `sizes` of their folder."""
    return sum(sizes[file.name] for file in files) if all(file.name in sizes for file in files) else None


def _published(done: Mapping[int, UnitRecord]) -> list[UnitRecord]:
    """A shard without rows is kept only to give an empty output its schema."""
    return [unit for unit in done.values() if unit.rows] or list(done.values())[:1]
