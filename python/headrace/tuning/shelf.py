"""The layouts of the sample that lie in the scratch folder, kept within the disk budget."""

from __future__ import annotations

import shutil
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.dataset import open as open_dataset
from headrace.tuning import passes
from headrace.tuning.sample import Sample
from headrace.tuning.setups import Files
from headrace.tuning.workshop import Workshop

if TYPE_CHECKING:
    from headrace.locations import Locations
    from headrace.tuning.mirror import Mirror


@dataclass(frozen=True)
class Stored:
    folder: Path
    source: Path | Locations
    """What is timed: the folder, or its remote copy."""
    paths: list[str]
    bytes: int
    write_seconds: float


@dataclass
class Shelf:
    sample: Sample
    workshop: Workshop
    budget: int
    mirror: Mirror | None = None
    stored: dict[Files, Stored] = field(default_factory=dict)
    peak_bytes: int = 0
    write_seconds: list[float] = field(default_factory=list)
    _numbers: count[int] = field(default_factory=count)

    def keep_only(self, wanted: Collection[Files]) -> None:
        """And the baseline, which the others are made from. Idle files would crowd the page cache."""
        for files in set(self.stored) - {self.sample.baseline, *wanted}:
            folder = self.stored.pop(files).folder
            shutil.rmtree(folder)
            if self.mirror:
                self.workshop.run(self.mirror.remove, folder)

    def has_room_for(self, files: Files) -> bool:
        return files in self.stored or self._bytes() + self.sample.most_stored_bytes(files) <= self.budget

    def store(self, files: Files) -> Stored:
        if files not in self.stored:
            folder = self.workshop.folder / f"layout-{next(self._numbers)}"
            start = time.monotonic()
            try:
                self._write(files, folder)
                if self.mirror:
                    self.workshop.run(self.mirror.upload, folder)
            except Exception:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            self.write_seconds.append(time.monotonic() - start)
            paths = open_dataset(folder).files
            size = sum(Path(path).stat().st_size for path in paths)
            source = self.mirror.source_of(folder) if self.mirror else folder
            self.stored[files] = Stored(folder, source, paths, size, self.write_seconds[-1])
            self.peak_bytes = max(self.peak_bytes, self._bytes())
        return self.stored[files]

    def _write(self, files: Files, folder: Path) -> None:
        if files == self.sample.baseline:
            self.workshop.run(self.sample.write_baseline, folder)
        else:
            self.workshop.run(passes.rewrite, self.stored[self.sample.baseline].folder, files, folder)

    def _bytes(self) -> int:
        return sum(each.bytes for each in self.stored.values())
