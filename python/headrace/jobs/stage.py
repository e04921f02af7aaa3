"""What a job is to the runner: one stage of units, or several."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

if TYPE_CHECKING:
    from headrace.jobs.unit import Unit

Json: TypeAlias = Any
"""It is stored, so a tuple comes back as a list, and a key as text."""


class Task(NamedTuple):
    """All that one unit is told."""

    size: int
    """Its work, in any measure that the stage's units share."""
    details: Json = None
    memory: int = 0
    """The most bytes that it holds."""


@dataclass
class Cost:
    """Of one unit. The runner counts scratch files and shards, and a job adds what it reads of its input."""

    seconds: float = 0
    opens: int = 0
    reads: int = 0
    read_bytes: int = 0
    written_files: int = 0
    written_bytes: int = 0


@dataclass(frozen=True)
class StageResult:
    """Each list has an item for each unit, in order."""

    results: list[Json] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)
    files: list[dict[str, int]] = field(default_factory=list)
    """The sizes of those that go beside the data, by name."""

    @classmethod
    def of(cls, units: Iterable[tuple[Json, Cost, dict[str, int]]]) -> StageResult:
        return cls(*map(list, zip(*units, strict=True)))


Results: TypeAlias = Mapping[str, StageResult]
"""By the stages' names."""


class Stage(NamedTuple):
    name: str
    split: Callable[[Results], Sequence[Task]]
    """Given the earlier stages' results. It may give no task, except in the last stage."""
    work: Callable[[Unit], Json]
    """Does a unit, the same on any worker, and returns a small result."""
    weight: float = 1
    """Its rough share of the time, for the progress bar."""
    most_units: int | None = None
    """A bound that follows from the plan, if there is one. Slurm is asked for no more tasks."""


class OneStageJob(Protocol):
    """Shared by threads, and pickled for other processes. Its units are those of its plan."""

    def write_unit(self, unit: Unit) -> int:
        """Writes the unit's shards, the same on any worker, and returns how many rows they have.

        A unit without rows needs no shard, except that the first gives an empty output its schema.
        """


@runtime_checkable
class StagedJob(Protocol):
    """Shared by threads, and pickled for other processes."""

    def stages(self) -> Sequence[Stage]:
        """The last writes the shards, and sets `unit.rows`."""

    def conclude(self, results: Results) -> Mapping[str, bytes]:
        """Small files to put beside the data, by name."""


Job: TypeAlias = OneStageJob | StagedJob
