"""A shard's files while they are written."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headrace import _core
from headrace.local_files import create_file
from headrace.writing.encoder import Encoder
from headrace.writing.settings import COMPANIONS


@dataclass(frozen=True)
class WrittenShard:
    path: Path
    rows: int
    bytes: int
    fingerprint: int
    mds_entry: dict[str, Any] | None


class ShardDraft:
    def __init__(self, path: Path, suffix: str, encoder: Encoder) -> None:
        self._path = path
        self._outputs = [create_file(path, bypass_cache=True)]
        for companion in COMPANIONS.get(suffix, ()):
            self._outputs.append(create_file(path.with_suffix(companion)))
        self.writer = encoder.start(*self._outputs)
        self.rows = 0
        self.bytes_in_memory = 0
        """What its rows took before they were encoded."""

    def finish(self) -> WrittenShard:
        """Syncs and names the files. Their folder is left to be synced."""
        entry = self.writer.finish()
        for output in reversed(self._outputs):
            output.place()
        fingerprint = _core.fingerprint_file(os.fsencode(self._path), self.rows)
        return WrittenShard(self._path, self.rows, self._outputs[0].size, fingerprint, entry)

    def discard(self) -> None:
        for output in self._outputs:
            output.discard()
