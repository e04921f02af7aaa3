"""Runs a case's readers in turn, and judges ours against the targets."""

import logging
import statistics
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from bench import ours
from bench.cases import Case, Target
from bench.datasets import Datasets
from bench.job import Job, Reader
from bench.timing import Metric, Sample, time_pass
from bench.verify import Source, WrongDataError
from bench.warming import Pages, keep_warm, warm
from bench.workers import Workers
from headrace.benchmark.page_cache import evict_from_page_cache

# A peer this far behind the best one in every metric is timed only once. Such peers are most of a run.
_HOPELESS_SLOWDOWN = 2
_WARM_MISS_SHARE = 0.01

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verdict:
    metric: Metric
    ours: Reader
    best_peer: Reader
    ratio: float
    target: float

    @property
    def met(self) -> bool:
        return self.ratio >= self.target


@dataclass(frozen=True)
class Result:
    case: Case
    credited_bytes: int
    samples: dict[Reader, list[Sample]]

    def seconds(self, reader: Reader, metric: Metric) -> list[float]:
        return [sample.seconds(metric) for sample in self.samples[reader]]

    def median_seconds(self, reader: Reader, metric: Metric) -> float:
        return statistics.median(self.seconds(reader, metric))

    def verdicts(self) -> list[Verdict]:
        verdicts = []
        for target, metric, medians in self._races():
            best = min(medians, key=medians.__getitem__)
            for reader in self.case.ours if metric is Metric.CPU else (ours.READER,):
                ratio = medians[best] / self.median_seconds(reader, metric)
                verdicts.append(Verdict(metric, reader, best, ratio, target.ratio))
        return verdicts

    def contenders(self) -> list[Reader]:
        """Ours, the limits, and the peers that more passes could show to be the best at something."""
        close = {*self.case.ours, *(peer for peer in self.case.peers if peer.is_raw)}
        for _, _, medians in self._races():
            cutoff = _HOPELESS_SLOWDOWN * min(medians.values())
            close.update(peer for peer, seconds in medians.items() if seconds < cutoff)
        return [reader for reader in self.case.readers if reader in close]

    def _races(self) -> Iterator[tuple[Target, Metric, dict[Reader, float]]]:
        for target in self.case.targets:
            peers = [peer for peer in self.case.peers if peer.library in target.libraries]
            for metric in target.metrics:
                yield target, metric, {peer: self.median_seconds(peer, metric) for peer in peers}


def measure(case: Case, datasets: Datasets, workers: Workers, repeats: int, pages: Pages) -> Result:
    job = case.plan(datasets)
    warm(job.files, pages)
    source = Source(job)
    expected = {reader: source.expected_digest(reader, workers) for reader in case.readers}
    if not case.cold:
        for reader in case.readers:
            _rehearse(reader, job, workers)

    def run(reader: Reader) -> Sample:
        keep_warm(job.files, pages)
        sample = _time_cold_pass(reader, job) if case.cold else workers.run(time_pass, reader, job)
        if sample.digest != expected[reader]:
            raise WrongDataError(f"{reader.name} gave digest {sample.digest:x}, not {expected[reader]:x}")
        if case.cold and sample.storage_bytes < source.bytes:
            _log.warning("%s was not cold: storage gave it %d bytes", reader.name, sample.storage_bytes)
        if not case.cold and sample.storage_bytes > _WARM_MISS_SHARE * source.bytes:
            _log.warning("%s was not warm: storage gave it %d bytes", reader.name, sample.storage_bytes)
        return sample

    result = Result(case, source.bytes, {reader: [run(reader)] for reader in case.readers})
    contenders = result.contenders()
    for _ in range(repeats - 1):
        # Interleaved, so that a noisy neighbour slows every reader; reversed, so that none is always first.
        contenders.reverse()
        for reader in contenders:
            result.samples[reader].append(run(reader))
    return result


def _rehearse(reader: Reader, job: Job, workers: Workers) -> None:
    """Keeps lazy imports and the start of thread pools out of the timings."""
    workers.run(time_pass, reader, replace(job, first_batch_only=True))


def _time_cold_pass(reader: Reader, job: Job) -> Sample:
    """In a fresh process: one that has met the files before may read them in another way, as ours does."""
    with closing(Workers()) as fresh:
        # On warm files, so that the reader does not yet learn which blocks are cold.
        _rehearse(reader, job, fresh)
        evict_from_page_cache(job.files)
        return fresh.run(time_pass, reader, job)
