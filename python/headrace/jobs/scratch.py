"""Files that pass from one stage to a later one. Any range is read in one request, and checked.

checked_blocks.h gives their layout.
"""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol, TypeAlias

import numpy as np

from headrace import _core
from headrace.errors import CorruptError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from headrace.jobs.stage import Cost
    from headrace.jobs.store import Item, OutputStore, RangeReader, Result

Bytes: TypeAlias = "NDArray[np.uint8]"

_BLOCK = _core.CHECKED_BLOCK_BYTES
_STORED_BLOCK = _core.checked_range(0, _BLOCK, _BLOCK)[1]
# Small enough to stay in the processor's cache between its checksum and its copy.
_WRITE_BYTES = 1 << 20


class Section(NamedTuple):
    """A range of a scratch file. As JSON it is a list, which is taken as well."""

    file: str
    offset: int
    size: int


class ScratchDraft(Protocol):
    """A file that is being written."""

    folder: Path

    def write(self, data: bytes) -> None: ...

    def deliver(self) -> int:
        """Puts it in its place, and returns its size."""

    def close(self) -> None:
        """Drops it, unless it was delivered."""


class ScratchPlaces(Protocol):
    """Where a job's files lie. A place is a path below the stages' folder."""

    request_bytes: int

    def open(self, place: str) -> RangeReader: ...

    def do_all(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]: ...

    def reject(self, place: str, cause: str) -> NoReturn:
        """Disowns a damaged file, so that the next run writes it again."""


class ScratchWriter:
    """Once it is closed, `name` stands for the file, to this unit and to those of later stages."""

    def __init__(self, file: ScratchDraft, place: str, cost: Cost) -> None:
        self.size = 0
        self._place = place
        self._cost = cost
        self.folder = file.folder
        """A local one, for the unit's other temporary files."""
        self._file = file
        self._is_closed = False
        self._pending = np.empty(_WRITE_BYTES, np.uint8)

    @property
    def name(self) -> str:
        assert self._is_closed, "a scratch file gets its name when it is closed"
        return f"{self._place}:{self.size}"

    def write(self, data: bytes | memoryview | NDArray[Any]) -> int:
        """Takes any contiguous bytes or array, and returns the offset that it got."""
        offset, rest = self.size, np.frombuffer(data, np.uint8)
        while len(rest):
            filled = self.size % _WRITE_BYTES
            piece, rest = rest[: _WRITE_BYTES - filled], rest[_WRITE_BYTES - filled :]
            self.size += len(piece)
            if len(piece) == _WRITE_BYTES:
                self._store(piece)
                continue
            self._pending[filled : filled + len(piece)] = piece
            if self.size % _WRITE_BYTES == 0:
                self._store(self._pending)
        return offset

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._store(self._pending[: self.size % _WRITE_BYTES])
            self._cost.written_bytes += self._file.deliver()
            self._cost.written_files += 1
            self._file.close()
            self._pending = np.empty(0, np.uint8)

    def discard(self) -> None:
        self._is_closed = True
        self._file.close()

    def __enter__(self) -> ScratchWriter:  # noqa: PYI034
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self.close() if kind is None else self.discard()

    def _store(self, last: Bytes) -> None:
        self._file.write(_core.encode_checked(last, self.size - len(last), self._place.encode()))


class ScratchFile:
    """An open one, for any number of threads."""

    def __init__(self, scratch: Scratch, name: str, reader: RangeReader) -> None:
        self._place, self.size = _parse(name)
        self._scratch = scratch
        self._reader = reader

    def read(self, offset: int, size: int) -> Bytes:
        data = np.empty(size, np.uint8)
        self.read_into(offset, data)
        return data

    def read_into(self, offset: int, into: Bytes) -> None:
        assert 0 <= offset <= self.size - len(into), f"{self._place} has no such range"
        most = self._scratch.places.request_bytes
        for start in range(0, len(into), most):
            piece = into[start : start + most]
            stored_offset, stored_size = _core.checked_range(offset + start, len(piece), self.size)
            stored = np.frombuffer(self._reader.read(stored_offset, stored_size), np.uint8)
            self._scratch.count(reads=1, read_bytes=len(stored))
            if not _core.decode_checked(stored, offset + start, self._place.encode(), piece):
                self._scratch.places.reject(self._place, f"bytes after {stored_offset:,} fail their checksum")


class Scratch:
    """Reads a job's scratch files."""

    def __init__(self, places: ScratchPlaces, cost: Cost) -> None:
        self.places = places
        self._cost = cost
        self._lock = threading.Lock()

    @contextmanager
    def open(self, name: str) -> Iterator[ScratchFile]:
        place = _parse(name)[0]
        with ExitStack() as stack:
            try:
                reader = stack.enter_context(closing(self.places.open(place)))
            except FileNotFoundError:
                self.places.reject(place, "it is missing")
            self.count(opens=1)
            yield ScratchFile(self, name, reader)

    def read(self, sections: Iterable[Sequence[str | int]]) -> Bytes:
        """The sections, one after another. Neighbours in the list that share a file share its opening."""
        wanted = [Section(str(file), int(offset), int(size)) for file, offset, size in sections if size]
        starts = [0, *itertools.accumulate(section.size for section in wanted)]
        data = np.empty(starts[-1], np.uint8)

        def read_file(numbers: list[int]) -> None:
            with self.open(wanted[numbers[0]].file) as file:
                for number in numbers:
                    file.read_into(wanted[number].offset, data[starts[number] : starts[number + 1]])

        runs = itertools.groupby(range(len(wanted)), lambda number: wanted[number].file)
        self.places.do_all(read_file, [list(numbers) for _, numbers in runs])
        return data

    def count(self, *, opens: int = 0, reads: int = 0, read_bytes: int = 0) -> None:
        with self._lock:
            self._cost.opens += opens
            self._cost.reads += reads
            self._cost.read_bytes += read_bytes


def damaged(store: OutputStore, path: PurePath, cause: str) -> CorruptError:
    return CorruptError(
        f"{store.name_of(path)}: this scratch file is damaged: {cause}", "run again, and it is written anew"
    )


def with_checksums(data: bytes, place: str) -> bytes:
    """For a file that is written whole. `place` is its path below the stages' folder."""
    return _core.encode_checked(np.frombuffer(data, np.uint8), 0, place.encode())


def without_checksums(stored: bytes, place: str) -> bytes | None:
    """Nothing if they fail."""
    blocks = -(-len(stored) // _STORED_BLOCK)
    data = np.empty(max(len(stored) - blocks * (_STORED_BLOCK - _BLOCK), 1), np.uint8)
    is_whole = _core.decode_checked(np.frombuffer(stored, np.uint8), 0, place.encode(), data)
    return data.tobytes() if is_whole else None


def _parse(name: str) -> tuple[str, int]:
    place, _, size = name.rpartition(":")
    return place, int(size)
