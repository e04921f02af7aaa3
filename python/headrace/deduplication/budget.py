"""How memory is shared out, and how large it lets a unit be."""

from __future__ import annotations

from dataclasses import dataclass

from headrace import _core, arguments
from headrace.errors import UsageError

_LEAST_MEMORY = 384 << 20
# Without a budget, units are sized for this one, so that the plan is the same on every machine.
USUAL_MEMORY = 2 << 30
# The interpreter, its libraries and the plan.
_RESERVE = 128 << 20
# What a unit of the shuffle holds besides its entries: reads, writes and hash tables.
_BUFFERS = 32 << 20
# A block of signatures, or the rows on their way from a reader to a writer.
ROW_UNIT_MEMORY = 128 << 20
# The same where they are written from columns.
ENCODING_UNIT_MEMORY = 224 << 20
# The most of a job that keeps its scratch, which is a few times this, in memory.
BRIEF_SIGNATURE_BYTES = 32 << 20
_UNITS_IN_MEMORY = 4
# Small data is cut finer than memory requires, to keep every core busy.
_WANTED_UNITS = 32
_LEAST_LOAD = 8 << 20


@dataclass(frozen=True)
class Budget:
    unit_bytes: int
    """The most entries that a unit of the shuffle holds. It spills the rest."""
    lone_bytes: int
    """The same for a unit that runs alone."""

    @classmethod
    def of(cls, memory: int | None, shuffle_bytes: int | str | None) -> Budget:
        usable = (memory or USUAL_MEMORY) - _RESERVE
        if shuffle_bytes is None:
            return cls(usable // _UNITS_IN_MEMORY - _BUFFERS, usable - 2 * _BUFFERS)
        size = arguments.byte_size("shuffle_bytes", shuffle_bytes)
        size = arguments.integer("shuffle_bytes", size, range(256, 1 << 40))
        if memory is not None and size > usable - 2 * _BUFFERS:
            raise UsageError("shuffle_bytes does not fit in memory", "lower it, or leave it out")
        return cls(size, size)

    @property
    def most_load(self) -> int:
        """The most entries to plan for a unit. Some room is left, since parts are uneven."""
        return self.unit_bytes * 7 // 8

    def load(self, total_bytes: int) -> int:
        """How much of a stage's entries to give each unit."""
        return min(max(total_bytes // _WANTED_UNITS, _LEAST_LOAD), self.most_load)

    def held(self, entry_bytes: int) -> int:
        return min(entry_bytes, self.unit_bytes) + _BUFFERS

    def at_most(self, entry_bytes: int) -> int:
        """For a unit that cannot be cut, such as a giant component. It may have to run alone."""
        return min(max(entry_bytes, _LEAST_LOAD), self.lone_bytes)

    def held_at_most(self, entry_bytes: int) -> int:
        return self.at_most(entry_bytes) + _BUFFERS


def checked_memory(memory: int | str | None) -> int | None:
    size = None if memory is None else arguments.byte_size("memory", memory)
    if size is not None and size < _LEAST_MEMORY:
        raise UsageError(f"memory is {memory}, but dedup needs {_LEAST_MEMORY >> 20}MB", "give at least that")
    return size


def memory_for_units(memory: int | None) -> int:
    """What the units at work may hold together."""
    return (memory or _core.available_memory() // 2) - _RESERVE
