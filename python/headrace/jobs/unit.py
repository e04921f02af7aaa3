"""One unit of a job, as the worker that does it sees it."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from headrace.errors import CorruptError
from headrace.jobs.records import Records, UnitRecord
from headrace.jobs.scratch import Scratch, ScratchWriter
from headrace.jobs.shard_index import record_shards
from headrace.jobs.stage import Cost, Json, Task
from headrace.jobs.store import Carrier
from headrace.writing.settings import COMPANIONS

if TYPE_CHECKING:
    from headrace.jobs.brief_stages import BriefStage
    from headrace.jobs.stage_records import StageRecords
    from headrace.writing.shard_draft import WrittenShard


class Unit:
    """Names a unit's files and commits them together. It can be pickled until it is started.

    A run stops its workers, wherever they are, by taking its own folder away, and the next run does the same
    to any worker that a killed run left behind.
    """

    def __init__(
        self,
        records: Records,
        run: PurePath,
        index: int,
        task: Task,
        suffix: str | None,
        stage: StageRecords | BriefStage | None = None,
    ) -> None:
        """It has a `suffix` if it writes shards, and a `stage` if its job has several."""
        self.index = index
        self.size, self.details, self.memory = task
        self.stage = stage.name if stage else None
        self.threads = 1
        """More where the stage has fewer units than there are cores. It must not change what is written."""
        self.rows = 0
        """In its shards."""
        self.cost = Cost()
        self._records = records
        self._store = records.store
        self._run = run
        self._suffix = suffix
        self._stage = stage
        self._is_stored = suffix is not None or stage is None or stage.is_stored
        # A unit whose worker was taken for dead may be done by two at once.
        self._draft_prefix = f"unit-{index}-{os.urandom(4).hex()}"
        self._shards = 0
        self._written: Sequence[WrittenShard] = ()
        self._beside: dict[str, Carrier] = {}
        self._done = 0
        self._tallies: list[PurePath] = []
        self._reported_at = float("-inf")
        self._started_at = 0.0

    def start(self) -> None:
        self._started_at = time.perf_counter()
        if self._is_stored:
            self.advance(0)
        else:
            self._reported_at = time.monotonic()

    def next_shard(self) -> Path:
        """A local path for the next shard, which must be whole by the next call of this or of `commit`."""
        assert self._suffix is not None, "only the last stage writes shards"
        self._carry_companions()
        self._shards += 1
        return self._draft_of_last_shard(self._suffix, "")

    def file_beside(self, name: str) -> Path:
        """A local path for `OUT/name`, which is or lies in one of the plan's `beside`."""
        carrier = self._beside[name] = self._new_carrier()
        draft = f"{self._draft_prefix}-beside-{len(self._beside)}"
        return carrier.draft(draft, self._records.staged_beside(name))

    def create_scratch(self, label: str = "") -> ScratchWriter:
        """The label, of letters and digits, tells the unit's files apart."""
        assert self._stage is not None
        draft = f"{self._draft_prefix}-scratch-{label}"
        writer = self._stage.create_scratch(f"{self.index}-{label}", self._run, draft, self.cost)
        self._cleanup.callback(writer.discard)
        return writer

    @cached_property
    def scratch(self) -> Scratch:
        """Reads the earlier stages' files, and the unit's own once they are closed."""
        assert self._stage is not None
        return self._stage.scratch_reader(self.cost)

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

    def record_skipped(self, rows: int, limit: int, label: str = "") -> None:
        """Counts the bad rows of its input. It is an error if all units together pass the limit."""
        if not rows:
            return
        self._store.make_folder(self._records.skipped)
        self._store.touch([self._records.skipped / f"{self.index}{label},{rows}"])
        self._store.sync(self._records.skipped)
        if (total := self._records.skipped_rows()) > limit:
            raise CorruptError(
                f"the input has {total:,} bad rows or more, which is more than skip_bad={limit} allows",
                "run again with a higher skip_bad, which resumes, or find them with `headrace verify`",
            )

    def commit(self, rows: int, result: Json = None) -> None:
        """Its record comes last, once all else would survive a power cut."""
        self._carry_companions()
        record = UnitRecord(self.index, self.size, self._shards, rows, self._carrier.deliver())
        beside = {name: carrier.deliver() for name, carrier in self._beside.items()}
        if self._is_stored or beside:
            self._records.check_running(self._run)
        record_shards(self._records, self.index, self._written)
        self._store.remove(self._tallies)
        if self._stage:
            self.cost.written_files += self._shards + len(beside)
            self.cost.written_bytes += record.bytes + sum(beside.values())
            self.cost.seconds = time.perf_counter() - self._started_at
            self._stage.commit(self.index, self.size, result, self.cost, beside)
        if self._suffix is not None:
            self._store.touch([self._records.units / record.name])

    def close(self) -> None:
        """Drops what is not committed."""
        self._cleanup.close()

    def _draft_of_last_shard(self, suffix: str, staged_suffix: str) -> Path:
        number = self._shards - 1
        staged = self._records.staged_shard(self.index, number).with_suffix(staged_suffix)
        return self._carrier.draft(f"{self._draft_prefix}-shard-{number}{suffix}", staged)

    def _carry_companions(self) -> None:
        """They were written beside the last shard's draft."""
        for suffix in COMPANIONS.get(self._suffix or "", ()) if self._shards else ():
            self._draft_of_last_shard(suffix, suffix)

    @cached_property
    def _cleanup(self) -> ExitStack:
        return ExitStack()

    @cached_property
    def _carrier(self) -> Carrier:
        return self._new_carrier()

    def _new_carrier(self) -> Carrier:
        carrier = self._store.carrier(self._run)
        self._cleanup.callback(carrier.close)
        return carrier


def work_under_way(records: Records, run: PurePath) -> int:
    """What the run's units have done, but not yet committed."""
    total = 0
    for name in records.store.names(run):
        if name.endswith(".tally"):
            with suppress(FileNotFoundError, ValueError):
                total += int(records.store.read(run / name))
    return total
