"""What a reader is asked to do, and what a reader is."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.datasets import files_in
from bench.windows import Window

SEED = 0

# Each batch is anything that `headrace.Digest.update` takes, in the size that suits the reader.
Batches = Generator[Any, None, None]


@dataclass(frozen=True)
class Job:
    """One pass over a dataset. The plans in it are made before the clock starts, which favours the peers."""

    folder: Path
    batch_size: int
    columns: list[str] | None = None
    first_batch_only: bool = False
    # Empty unless rows are shuffled.
    windows: tuple[Window, ...] = ()
    # For Arrow IPC: where each file keeps the columns' values.
    value_ranges: dict[Path, list[slice]] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        return files_in(self.folder)

    @property
    def is_ipc(self) -> bool:
        return self.files[0].suffix == ".arrow"


@dataclass(frozen=True)
class Reader:
    """A library at one choice of settings."""

    library: str
    settings: str
    read: Callable[[Job], Batches]
    # Settings that the library reads once, when it is imported.
    environment: tuple[tuple[str, str], ...] = ()
    # True if its process is pinned to one core, so that its threads share that core's caches.
    pinned: bool = False
    # False if it delivers equal values in other bits: wider floats, other NaN payloads.
    keeps_bits: bool = True
    # True if it delivers bare buffers in place of batches.
    is_raw: bool = False

    @property
    def name(self) -> str:
        return f"{self.library} ({self.settings})"
