"""What a job of several stages keeps of one, below `_headrace/work/stages/NAME`.

    tasks                       where each unit's task starts, as 64-bit offsets, and then the tasks as JSON
    units=N,size=S,bytes=B,...  there once the tasks are
    scratch/UNIT-LABEL          the units' scratch files
    done/UNIT,SIZE              a unit's result and cost, which commit it
    results                     all of those together, which end the stage

A unit reads its own task and the sections that this names, so its file operations do not depend on the number
of workers. The `done` records are read once, by whoever ends the stage. Every file has checksums.
"""

from __future__ import annotations

import itertools
import json
import struct
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from headrace.jobs.records import COUNT, Records, checked_name
from headrace.jobs.scratch import Scratch, ScratchWriter, damaged, with_checksums, without_checksums
from headrace.jobs.stage import Cost, Json, StageResult, Task
from headrace.local_files import create_file

if TYPE_CHECKING:
    from headrace.jobs.store import Carrier, Item, RangeReader, Result

_OFFSET = struct.Struct("<Q")


class Outline(NamedTuple):
    units: int
    size: int
    bytes: int
    """Of the tasks."""


class StageRecords:
    is_stored = True

    def __init__(self, records: Records, name: str) -> None:
        self.name = name
        self._scratch = records.stages / name / "scratch"
        self._records = records
        self._store = records.store
        self._folder = records.stages / name
        self._done = self._folder / "done"
        self._results = self._folder / "results"
        self._tasks = self._folder / "tasks"

    def outline(self) -> Outline | None:
        """Nothing until the stage is split into units."""
        for path in self._outlines():
            return Outline(*self._records.parse_checked(path, Outline._fields))
        return None

    def has_ended(self) -> bool:
        return self._store.is_file(self._results)

    def done_sizes(self) -> dict[int, int]:
        """By unit."""
        pairs = (self._records.parse(path, f"{COUNT},{COUNT}") for path in self._records.find(self._done))
        return {int(unit): int(size) for unit, size in pairs}

    def store_tasks(self, tasks: Sequence[Task]) -> None:
        texts = [_encode(task) for task in tasks]
        offsets = itertools.accumulate(map(len, texts), initial=_OFFSET.size * (len(texts) + 1))
        data = b"".join([*map(_OFFSET.pack, offsets), *texts])
        outline = Outline(len(tasks), sum(task.size for task in tasks), len(data))
        self._store.make_folder(self._folder)
        if tasks:
            # They are synced with the tasks.
            self._store.add_folders([self._done, self._scratch])
        self._write(self._tasks, data)
        self._store.touch([self._folder / checked_name(outline._asdict())])

    def task(self, outline: Outline, unit: int) -> Task:
        with self.scratch_reader(Cost()).open(f"{self._place(self._tasks)}:{outline.bytes}") as file:
            start, stop = file.read(unit * _OFFSET.size, 2 * _OFFSET.size).view("<u8").tolist()
            return Task(*json.loads(file.read(start, stop - start).tobytes()))

    def commit(self, unit: int, size: int, result: Json, cost: Cost, files: dict[str, int]) -> None:
        self._write(self._done / f"{unit},{size}", _encode([result, asdict(cost), files]))

    def end(self) -> StageResult:
        """Every unit is done."""
        paths = [self._done / f"{unit},{size}" for unit, size in sorted(self.done_sizes().items())]
        data = b"[" + b",".join(self._store.do_all(self._read, paths)) + b"]"
        self._write(self._results, data)
        return _decode_results(data)

    def results(self) -> StageResult:
        return _decode_results(self._read(self._results))

    def create_scratch(self, name: str, run: PurePath, draft: str, cost: Cost) -> ScratchWriter:
        path = self._scratch / name
        return ScratchWriter(_CarriedDraft(self._store.carrier(run), draft, path), self._place(path), cost)

    def scratch_reader(self, cost: Cost) -> Scratch:
        """For the files of any stage."""
        return Scratch(_StoredScratch(self._records, self._disown), cost)

    def forget(self, unit: int) -> None:
        """The later stages keep their work, since the unit will give the same again."""
        self._store.remove([self._results])
        if (size := self.done_sizes().get(unit)) is not None:
            self._store.remove([self._done / f"{unit},{size}"])

    def _disown(self, path: PurePath) -> None:
        stage = StageRecords(self._records, path.relative_to(self._records.stages).parts[0])
        if path == stage._tasks:
            self._store.remove(stage._outlines())
        else:
            stage.forget(int(path.name.partition("-")[0]))

    def _outlines(self) -> list[PurePath]:
        return self._records.find(self._folder, "units=")

    def _place(self, path: PurePath) -> str:
        return str(path.relative_to(self._records.stages))

    def _write(self, path: PurePath, data: bytes) -> None:
        self._store.replace(path, with_checksums(data, self._place(path)))

    def _read(self, path: PurePath) -> bytes:
        data = without_checksums(self._store.read(path), self._place(path))
        if data is None:
            self._store.remove([path])
            raise damaged(self._store, path, "it fails its checksum")
        return data


class _CarriedDraft:
    def __init__(self, carrier: Carrier, draft: str, path: PurePath) -> None:
        local = carrier.draft(draft, path)
        self.folder = local.parent
        self._carrier = carrier
        self._file = create_file(local)

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def deliver(self) -> int:
        self._file.commit()
        return self._carrier.deliver()

    def close(self) -> None:
        self._file.discard()
        self._carrier.close()


class _StoredScratch:
    def __init__(self, records: Records, disown: Callable[[PurePath], None]) -> None:
        self.request_bytes = records.store.request_bytes
        self._records = records
        self._disown = disown

    def open(self, place: str) -> RangeReader:
        return self._records.store.open(self._path_of(place))

    def do_all(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return self._records.store.do_all(action, items)

    def reject(self, place: str, cause: str) -> NoReturn:
        self._disown(self._path_of(place))
        raise damaged(self._records.store, self._path_of(place), cause)

    def _path_of(self, place: str) -> PurePath:
        return self._records.within(self._records.stages, place)


def _decode_results(data: bytes) -> StageResult:
    return StageResult.of((result, Cost(**cost), files) for result, cost, files in json.loads(data))


def _encode(value: Json) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()
