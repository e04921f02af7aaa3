"""Writes, checks and times the setups of one comparison, as far as the budgets allow."""

import random
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from headrace.benchmark.page_cache import load_into_page_cache
from headrace.benchmark.results import Benchmark
from headrace.errors import CorruptError, Error, UnsupportedError, UsageError
from headrace.tuning import passes
from headrace.tuning.comparison import Cache, Measurement, Omission, Repeat, Trial
from headrace.tuning.figures import figures_of
from headrace.tuning.knobs import describe_setup
from headrace.tuning.setups import Setup
from headrace.tuning.shelf import Shelf
from headrace.tuning.workshop import OutOfTimeError

# A repeat reads the sample several times if once would take less than this.
_REPEAT_SECONDS = 0.2
_MOST_WARM_EPOCHS = 100
_MOST_COLD_PASSES = 3

_NO_TIME = "too little of the time budget was left"
_NO_ROOM = "it would not fit in the disk budget"


@dataclass
class Trials:
    shelf: Shelf
    bench_options: Mapping[str, Any]
    """The columns, the batch size and whatever else no trial changes."""
    caches: Sequence[Cache]
    repeats: int
    left_out: list[Omission] = field(default_factory=list)
    checksum: str = ""
    done: int = 0
    expected: int = 1000
    _trial_seconds: list[float] = field(default_factory=list)
    _rounds: random.Random = field(default_factory=lambda: random.Random(0))

    @property
    def seconds_left(self) -> float:
        return self.shelf.workshop.deadline - time.monotonic()

    @property
    def _passes(self) -> int:
        return self.repeats * len(self.caches)

    def expect(self, trials: int) -> None:
        """How many are still to come, for the progress bar."""
        self.expected = self.done + trials * self._passes

    def estimate(self, *, timed: int, written: int) -> float:
        seconds = self._trial_seconds[1:] or self._trial_seconds
        return timed * statistics.fmean(seconds) + written * statistics.fmean(self.shelf.write_seconds)

    def time_baseline(self) -> Trial:
        """Comes first. It sets the checksum, and shows how long a trial takes."""
        baseline = Setup(self.shelf.sample.baseline)
        self.shelf.store(baseline.files)
        return self._time({baseline: "baseline"})[0]

    def time(self, subject: str, labels: Mapping[Setup, str], reserve: float) -> list[Trial]:
        """The first setup is the reference. Gives nothing unless at least one other was timed beside it.

        `reserve` is the time to leave for later comparisons.
        """
        reference, *others = labels
        self.shelf.keep_only([setup.files for setup in labels])
        chosen, refused = [reference], {}
        try:
            for setup in others:
                if reason := self._admit(setup, chosen, reserve):
                    refused[setup] = reason
                else:
                    chosen.append(setup)
            trials = self._time({setup: labels[setup] for setup in chosen}) if chosen[1:] else []
        except OutOfTimeError:
            trials, refused = [], dict.fromkeys(others, _NO_TIME) | refused
        for reason in dict.fromkeys(refused.values()):
            names = ", ".join(labels[setup] for setup in refused if refused[setup] == reason)
            self.left_out.append(Omission(f"{subject}: {names}", reason))
        self.expected -= (len(labels) - len(trials)) * self._passes
        return trials

    def _admit(self, setup: Setup, chosen: list[Setup], reserve: float) -> str | None:
        """Writes its files and the reference's, or says why not."""
        needed = dict.fromkeys((chosen[0].files, setup.files))
        written = len(needed.keys() - self.shelf.stored)
        if self.estimate(timed=len(chosen) + 1, written=written) > self.seconds_left - reserve:
            return _NO_TIME
        for files in needed:
            if not self.shelf.has_room_for(files):
                return _NO_ROOM
            try:
                self.shelf.store(files)
            except (UnsupportedError, UsageError) as error:
                return f"it cannot be written: {error}"
        return None

    def _time(self, labels: Mapping[Setup, str]) -> list[Trial]:
        start = time.monotonic()
        for files in dict.fromkeys(setup.files for setup in labels if "warm" in self.caches):
            self.shelf.workshop.run(load_into_page_cache, self.shelf.stored[files].paths)
        for setup in labels:
            self._check(setup)
        repeats = {cache: self._run_rounds(cache, list(labels)) for cache in self.caches}
        self._trial_seconds += [(time.monotonic() - start) / len(labels)] * len(labels)

        reference = next(iter(labels))
        trials = []
        for setup, label in labels.items():
            stored = self.shelf.stored[setup.files]
            caches = {
                cache: Measurement.of(timed[setup], None if setup == reference else timed[reference])
                for cache, timed in repeats.items()
            }
            description = describe_setup(setup, self.shelf.sample)
            trials.append(
                Trial(
                    label, description, setup, len(stored.paths), stored.bytes, stored.write_seconds, caches
                )
            )
        return trials

    def _check(self, setup: Setup) -> None:
        """Reads the sample once in order, since a shuffled order depends on the layout."""
        result = self._bench(setup, shuffle=False, cold="warm" not in self.caches)
        self.checksum = self.checksum or result.checksum
        self._require(setup, result.checksum, self.checksum)

    def _run_rounds(self, cache: Cache, setups: list[Setup]) -> dict[Setup, list[Repeat]]:
        """Every round times every setup, in a new order, so that none gains from its place."""
        results: dict[Setup, list[Benchmark]] = {setup: [] for setup in setups}
        epochs = {setup: self._warm_epochs(setup) if cache == "warm" else 1 for setup in setups}
        for _ in range(self.repeats):
            for setup in self._rounds.sample(setups, len(setups)):
                passed = results[setup]
                passed.append(
                    self._cold_repeat(setup) if cache == "cold" else self._bench(setup, epochs=epochs[setup])
                )
                is_as_checked = epochs[setup] == 1 and not self.bench_options["shuffle"]
                self._require(
                    setup, passed[-1].checksum, self.checksum if is_as_checked else passed[0].checksum
                )
                self.done += 1
        return {setup: [figures_of(each, epochs[setup]) for each in results[setup]] for setup in setups}

    def _warm_epochs(self, setup: Setup) -> int:
        """Makes all setups run equally long, so that starting up takes the same share of each."""
        steady = self._bench(setup, epochs=2).epochs[-1].rows_per_second
        return min(max(round(_REPEAT_SECONDS * steady / self.shelf.sample.rows), 1), _MOST_WARM_EPOCHS)

    def _cold_repeat(self, setup: Setup) -> Benchmark:
        """A second epoch would be warm, so short passes are repeated whole, and the middle one is taken."""
        results = [self._bench(setup, cold=True)]
        if 2 * results[0].seconds < _REPEAT_SECONDS:
            results += [self._bench(setup, cold=True) for _ in range(_MOST_COLD_PASSES - 1)]
        return sorted(results, key=lambda result: result.seconds)[len(results) // 2]

    def _bench(self, setup: Setup, **options: Any) -> Benchmark:
        options = {**self.bench_options, **setup.reading.loader_options(), **options}
        try:
            return self.shelf.workshop.run(passes.read, self.shelf.stored[setup.files].source, **options)
        except CorruptError as error:
            raise CorruptError(
                f"{describe_setup(setup, self.shelf.sample)}: {error}",
                hint="`headrace verify` checks the source; if that passes, the scratch storage is at fault",
            ) from None

    def _require(self, setup: Setup, checksum: str, expected: str) -> None:
        if checksum != expected:
            raise Error(
                f"{describe_setup(setup, self.shelf.sample)}: the rows read have checksum {checksum}, "
                f"not {expected}",
                hint="either the scratch storage changed the data, or this is a bug in Headrace",
            )
