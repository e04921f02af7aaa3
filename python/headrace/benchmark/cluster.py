"""Where the accelerators of a benchmark run."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from headrace.benchmark.rank import Report, Task
    from headrace.commands import Progress

Outcome = TypeVar("Outcome")


class Cluster(Protocol):
    """Every process that called `bench` makes the same calls. If one fails in a call, all raise."""

    accelerators: int
    sharing_cores: int
    """How many accelerators run on the cores of this process."""
    is_leader: bool
    """Whether this is the process that writes files."""

    def in_each_process(self, action: Callable[[], Outcome]) -> Outcome:
        """Returns this process's outcome."""

    def on_each_host(self, action: Callable[[], Outcome]) -> list[Outcome]: ...

    def run(self, task: Task, progress: Progress | None) -> list[Report]:
        """In order of rank."""
