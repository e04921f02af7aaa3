"""Between the engine's stages and the runner's scratch files. entries.h describes what they hold."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from headrace import _core
from headrace._core import HOLDER_BYTES
from headrace.jobs.scratch import Bytes, Section

if TYPE_CHECKING:
    from typing_extensions import Self

    from headrace.deduplication.settings import Signing
    from headrace.jobs.stage import Json
    from headrace.jobs.unit import Unit

KEY_BYTES = 8
_NUMBER_BYTES = 4
# Enough for many requests to be in flight.
READ_BYTES = 8 << 20

_Item = TypeVar("_Item")


class Block(NamedTuple):
    """The signatures of a run of rows, laid out as block_signer.h says."""

    file: str
    offset: int
    rows: int
    signatures: int
    first_row: int
    first_id: int

    def keys(self, band: int) -> Section:
        return self._columns(band * KEY_BYTES, KEY_BYTES)

    def sketches_and_holders(self, signing: Signing) -> Section:
        key_bytes = signing.bands * KEY_BYTES
        return self._columns(key_bytes, signing.bytes - key_bytes + HOLDER_BYTES)

    def keys_and_sketches(self, signing: Signing) -> Section:
        return self._columns(0, signing.bytes)

    def holders_and_numbers(self, signing: Signing) -> Section:
        holders = self._columns(signing.bytes, HOLDER_BYTES)
        return holders._replace(size=holders.size + self.rows * _NUMBER_BYTES)

    def _columns(self, before: int, width: int) -> Section:
        return Section(self.file, self.offset + before * self.signatures, width * self.signatures)


class ScratchOutput:
    """A unit's one scratch file, for the engine to write, and a spill on the same disk."""

    def __init__(self, unit: Unit) -> None:
        self._file = file = unit.create_scratch()

        def write(data: memoryview) -> None:
            file.write(data)
            # It lets a run that has stopped end a long call of the engine's.
            unit.advance(0)

        self.sink = _core.CallbackSink(write)
        self.spill = _core.SpillFile(os.fsencode(self._file.folder))

    def append(self, data: Bytes) -> tuple[int, int]:
        """Once the engine has finished. Returns the offset and size."""
        self.sink.flush()
        return self._file.write(data), data.nbytes

    @property
    def name(self) -> str:
        return self._file.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self.sink.flush()
            self._file.close()


def by_part(results: Iterable[Json], parts: int) -> list[list[Section]]:
    """Turns what each unit wrote, as its `file` and `sections`, into what each unit of the next reads."""
    gathered: list[list[Section]] = [[] for _ in range(parts)]
    for result in results:
        for part, offset, size in result["sections"]:
            gathered[part].append(Section(result["file"], offset, size))
    return gathered


def total_size(sections: Iterable[Sequence[Json]]) -> int:
    return sum(size for _, _, size in sections)


def grouped(items: Iterable[_Item], size_of: Callable[[_Item], int], most: int) -> Iterator[list[_Item]]:
    """Runs of neighbours. Only an item that is alone can exceed `most`."""
    group: list[_Item] = []
    total = 0
    for item in items:
        size = size_of(item)
        if group and total + size > most:
            yield group
            group, total = [], 0
        group.append(item)
        total += size
    if group:
        yield group


def read_entries(unit: Unit, sections: Iterable[Sequence[Json]], entry_bytes: int) -> Iterator[Bytes]:
    """A few megabytes at a time, which count as the unit's progress."""
    step = READ_BYTES // entry_bytes * entry_bytes
    pieces = (
        Section(file, offset + start, min(step, size - start))
        for file, offset, size in sections
        for start in range(0, size, step)
    )
    for group in grouped(pieces, lambda piece: piece.size, READ_BYTES):
        entries = unit.scratch.read(group)
        yield entries
        unit.advance(len(entries))


def read_apart(unit: Unit, sections: Sequence[Sequence[Json]]) -> Iterator[Bytes]:
    """Each section by itself, though they are fetched together."""
    for group in grouped(sections, lambda section: section[2], READ_BYTES):
        rest = unit.scratch.read(group)
        for _, _, size in group:
            yield rest[:size]
            rest = rest[size:]
