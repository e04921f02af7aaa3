"""The stages of a job so brief that to store them would take longer than to do them again.

They lie in memory, for the threads of one run. If that is stopped, the next starts from the first stage.
"""

from __future__ import annotations

import json
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, NoReturn

from headrace.errors import CorruptError
from headrace.jobs.scratch import Scratch, ScratchWriter
from headrace.jobs.stage import Cost, Json, StageResult, Task
from headrace.jobs.uploads import in_temporary_folder

if TYPE_CHECKING:
    from headrace.jobs.store import Item, RangeReader, Result

# A job is judged brief from a sample of its input, which can mislead.
MOST_HELD_BYTES = 256 << 20


class BriefStage:
    """It stands in for `StageRecords`."""

    is_stored = False

    def __init__(self, name: str, files: ScratchInMemory) -> None:
        self.name = name
        self._files = files
        self._done: dict[int, tuple[int, Json, Cost, dict[str, int]]] = {}
        self._has_ended = False

    def has_ended(self) -> bool:
        return self._has_ended

    def done_sizes(self) -> dict[int, int]:
        return {unit: size for unit, (size, *_) in self._done.items()}

    def store_tasks(self, tasks: Sequence[Task]) -> None:
        """The course that split it has them."""

    def commit(self, unit: int, size: int, result: Json, cost: Cost, files: dict[str, int]) -> None:
        self._done[unit] = size, json.loads(json.dumps(result)), cost, files

    def end(self) -> StageResult:
        self._has_ended = True
        return self.results()

    def results(self) -> StageResult:
        return StageResult.of(self._done[unit][1:] for unit in sorted(self._done))

    def create_scratch(self, name: str, run: PurePath, draft: str, cost: Cost) -> ScratchWriter:  # noqa: ARG002
        place = f"{self.name}/scratch/{name}"
        return ScratchWriter(self._files.create(place), place, cost)

    def scratch_reader(self, cost: Cost) -> Scratch:
        return Scratch(self._files, cost)

    def forget(self, unit: int) -> None:
        del self._done[unit]


class ScratchInMemory:
    """The files of all the stages. What does not fit goes to nameless temporary files."""

    request_bytes = 1 << 20

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}
        self._room = _Room()

    def create(self, place: str) -> _File:
        file = self._files[place] = _File(self._room)
        return file

    def open(self, place: str) -> RangeReader:
        return self._files[place]

    def do_all(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(map(action, items))

    def reject(self, place: str, cause: str) -> NoReturn:
        raise CorruptError(f"{place}: this scratch file is damaged in memory: {cause}", "run again")


class _Room:
    def __init__(self) -> None:
        self._left = MOST_HELD_BYTES
        self._lock = threading.Lock()

    def take(self, size: int) -> bool:
        with self._lock:
            self._left -= size
            return self._left >= 0


class _File:
    def __init__(self, room: _Room) -> None:
        self.folder = Path(tempfile.gettempdir())
        self._room = room
        self._start = bytearray()
        self._rest: IO[bytes] | None = None

    def write(self, data: bytes) -> None:
        if self._room.take(len(data)):
            self._start += data
            return
        with in_temporary_folder():
            if self._rest is None:
                self._rest = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._rest.close)
            self._rest.write(data)
            self._rest.flush()

    def deliver(self) -> int:
        return len(self._start) + (self._rest.tell() if self._rest else 0)

    def read(self, offset: int, size: int) -> bytes:
        held = bytes(memoryview(self._start)[offset : offset + size])
        if self._rest is None or len(held) == size:
            return held
        return held + os.pread(self._rest.fileno(), size - len(held), max(offset - len(self._start), 0))

    def close(self) -> None:
        """It lasts as long as the run."""
