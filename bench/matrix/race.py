"""Runs one cell's contenders in turn, and judges ours."""

import shutil
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.matrix.cell import Cell
from bench.matrix.inputs import BUCKET, Inputs
from bench.matrix.job import Contender, Job
from bench.matrix.passes import Sample, check_pass, time_pass
from bench.matrix.tasks import TASKS
from bench.workers import Workers
from headrace.benchmark.page_cache import keep_in_page_cache
from tests.python.servers.minio import S3Endpoint

OURS = "headrace"
NEAR_THE_LIMIT = 0.8

# A peer this far behind the best is timed only once, and so is any that takes this long.
_HOPELESS_SLOWDOWN = 1.5
_LONG_SECONDS = 2
# Passes shorter than this vary more, and cost little.
_SHORT_SECONDS = 0.05


@dataclass(frozen=True)
class Result:
    cell: Cell
    ours: Sample
    peers: dict[str, Sample]
    limits: dict[str, Sample]

    @property
    def best_peer(self) -> str | None:
        return min(self.peers, key=lambda name: self.peers[name].wall, default=None)

    @property
    def ratio(self) -> float | None:
        return self.peers[self.best_peer].wall / self.ours.wall if self.best_peer else None

    @property
    def cpu_ratio(self) -> float | None:
        """To the peer that takes the least CPU time, which may be another."""
        return min(peer.cpu for peer in self.peers.values()) / self.ours.cpu if self.peers else None

    @property
    def share_of_limit(self) -> float | None:
        return max((limit.wall / self.ours.wall for limit in self.limits.values()), default=None)

    @property
    def is_behind(self) -> bool:
        return self.ratio is not None and self.ratio < 1

    @property
    def meets_goal(self) -> bool:
        if self.ratio is None or self.ratio >= TASKS[self.cell.task].goal:
            return True
        return not self.is_behind and (self.share_of_limit or 0) >= NEAR_THE_LIMIT


@dataclass(frozen=True)
class Race:
    inputs: Inputs
    workers: Workers
    server: S3Endpoint | None
    repeats: int
    with_peers: bool

    def run(self, cell: Cell) -> Result:
        self.workers.retire_restless()
        task = TASKS[cell.task]
        ours = Contender(OURS, task.ours)
        contenders = [ours, *(task.peers(cell) if self.with_peers else ())]
        if task.has_source and not cell.is_remote:
            keep_in_page_cache(sorted(Path(self.inputs.source(cell, None)).iterdir()))
        # This also keeps imports out of the timings.
        [rows] = {self._pass(check_pass, each, cell) for each in contenders}
        samples = {each: [self._pass(time_pass, each, cell, rows)] for each in contenders}
        best = min((samples[each][0].wall for each in contenders[1:] if not each.is_limit), default=0)
        cutoff = min(_HOPELESS_SLOWDOWN * best, _LONG_SECONDS)
        close = [
            each for each in contenders if each is ours or each.is_limit or samples[each][0].wall < cutoff
        ]
        for _ in range(self.repeats * (2 if samples[ours][0].wall < _SHORT_SECONDS else 1) - 1):
            # Interleaved, so that a noisy neighbour slows all; reversed, so that none is always first.
            close.reverse()
            for each in close:
                samples[each].append(self._pass(time_pass, each, cell, rows))
        medians = {each: _median(runs) for each, runs in samples.items()}
        return Result(
            cell,
            medians.pop(ours),
            {each.name: sample for each, sample in medians.items() if not each.is_limit},
            {each.way: sample for each, sample in medians.items() if each.is_limit},
        )

    def _pass(self, run: Callable[..., Any], contender: Contender, cell: Cell, *arguments: int) -> Any:
        server = self.server if cell.is_remote else None
        source = self.inputs.source(cell, server) if TASKS[cell.task].has_source else ""
        table_file = self.inputs.table_file(cell)
        folder = Path(tempfile.mkdtemp(prefix="pass-", dir=self.inputs.root))
        out = f"{BUCKET}/{folder.name}" if server else str(folder / "out")
        job = Job(cell, table_file, source, out, folder / "scratch", server)
        job.scratch.mkdir()
        try:
            return self.workers.process(contender.library).submit(run, contender, job, *arguments).result()
        finally:
            shutil.rmtree(folder)
            if server:
                job.filesystem.delete_dir_contents(out, missing_dir_ok=True)


def _median(samples: list[Sample]) -> Sample:
    wall, cpu, is_extrapolated = zip(*samples, strict=True)
    return Sample(statistics.median(wall), statistics.median(cpu), any(is_extrapolated))
