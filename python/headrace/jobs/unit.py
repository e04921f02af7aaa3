"""One unit of a job, as the worker that does it sees it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from headrace.jobs.records import Records, UnitRecord
from headrace.jobs.shard_index import record_shards
from headrace.jobs.store import Carrier

if TYPE_CHECKING:
    from headrace.writing.series import WrittenShard


class Unit:
    """Names a unit's shards and commits them together. It can be pickled until it is started.

    A run stops its workers, wherever they are, by taking its own folder away, and the next run does the same
    to any worker that a killed run left behind.
    """

    def __init__(self, records: Records, run: PurePath, index: int, size: int, suffix: str) -> None:
        self.index = index
        self.size = size
        self._records = records
        self._store = records.store
        self._run = run
        self._suffix = suffix
        self._shards = 0
        self._written: Sequence[WrittenShard] = ()
        self._done = 0
        self._tallies: list[PurePath] = []
        self._reported_at = float("-inf")

    def next_shard(self) -> Path:
        """A local path for the next shard, which must be whole by the next call of this or of `commit`."""
        number = self._shards
        self._shards += 1
        staged = self._records.staged_shard(self.index, number)
        return self._carrier.draft(f"unit-{self.index}-shard-{number}{self._suffix}", staged)

    def advance(self, work: int) -> None:
        """Counts part of `size` as done. Call it after every batch: it raises if the run has stopped."""
        self._done += work
        if time.monotonic() - self._reported_at >= self._store.report_seconds:
            self._records.check_running(self._run)
            if self._done:
                self._tallies = [self._run / f"{self.index}.tally"]
                self._store.write(self._tallies[0], str(self._done).encode())
            self._reported_at = time.monotonic()

    def describe(self, shards: Sequence[WrittenShard]) -> None:
        """Says what its shards hold, for the output's index. Without this there is none."""
        self._written = shards

    def commit(self, rows: int) -> None:
        record = UnitRecord(self.index, self.size, self._shards, rows, self._carrier.deliver())
        self._records.check_running(self._run)
        record_shards(self._records, self.index, self._written)
        self._store.remove(self._tallies)
        self._store.touch([self._records.units / record.name])

    def close(self) -> None:
        """Drops what is not committed."""
        self._carrier.close()

    @cached_property
    def _carrier(self) -> Carrier:
        return self._store.carrier(self._run)


def work_under_way(records: Records, run: PurePath) -> int:
    """What the run's units have done, but not yet committed."""
    total = 0
    for name in records.store.sizes(run):
        if name.endswith(".tally"):
            with suppress(FileNotFoundError, ValueError):
                total += int(records.store.read(run / name))
    return total
