"""One unit of a job, as the worker that does it sees it."""

import time
from contextlib import suppress
from pathlib import Path

from headrace.jobs.records import Records, UnitRecord

_REPORT_SECONDS = 0.1


class Unit:
    """Names a unit's shards and commits them together. It can be pickled.

    All that it writes lies in its run's own folder. A run stops its workers, wherever they are, by taking
    that folder away, and the next run does the same to any worker that a killed run left behind.
    """

    def __init__(self, records: Records, run: Path, index: int, size: int, suffix: str) -> None:
        self.index = index
        self.size = size
        self._records = records
        self._run = run
        self._suffix = suffix
        self._shards: list[Path] = []
        self._done = 0
        self._reported_at = float("-inf")

    def next_shard(self) -> Path:
        """Where to write the next shard. It must be whole and on storage by the time of `commit`."""
        self._shards.append(self._run / f"unit-{self.index}-shard-{len(self._shards)}{self._suffix}")
        return self._shards[-1]

    def advance(self, work: int) -> None:
        """Counts part of `size` as done. Call it after every batch: it raises if the run has stopped."""
        self._done += work
        if time.monotonic() - self._reported_at >= _REPORT_SECONDS:
            self._reported_at = time.monotonic()
            # The count is overwritten in place, so that a reader never finds the file empty.
            self._tally.touch()
            with self._tally.open("r+") as tally:
                tally.write(str(self._done))

    def commit(self, rows: int) -> None:
        stored_bytes = sum(shard.stat().st_size for shard in self._shards)
        for number, shard in enumerate(self._shards):
            shard.replace(self._records.staged_shard(self.index, number))
        record = UnitRecord(self.index, self.size, len(self._shards), rows, stored_bytes)
        self._tally.write_bytes(b"")
        self._tally.replace(self._records.units / record.name)

    @property
    def _tally(self) -> Path:
        return self._run / f"{self.index}.tally"


def work_under_way(run: Path) -> int:
    """What the run's units have done, but not yet committed."""
    total = 0
    with suppress(FileNotFoundError):
        for tally in run.glob("*.tally"):
            with suppress(FileNotFoundError, ValueError):
                total += int(tally.read_bytes())
    return total
