"""The statistics and the search, against a model of storage whose answers are known."""

import math
import random
from dataclasses import replace

import pytest

from headrace.tuning.comparison import Measurement, Trial
from headrace.tuning.effect import Effect
from headrace.tuning.figures import CPU, THROUGHPUT
from headrace.tuning.knobs import KNOBS
from headrace.tuning.sample import Limits, sample_workload
from headrace.tuning.setups import Reading, Setup
from headrace.tuning.sweep import Sweep
from headrace.workload import DLRM

SAMPLE = sample_workload(DLRM, DLRM.batch_size, Limits(768 << 20, 16 << 30), "random")
BASELINE = Setup(SAMPLE.baseline)


class ModelTrials:
    """Its machine's speed drifts by a factor of four from round to round, and each pass jitters by 1%."""

    seconds_left = 600

    def __init__(self, speed, caches):
        self.speed, self.caches, self.random, self.left_out = speed, caches, random.Random(1), []

    def expect(self, trials):
        pass

    def estimate(self, timed, written):
        return timed + written

    def time(self, _subject, labels, reserve):
        assert reserve < self.seconds_left
        drifts = [2 ** self.random.uniform(-1, 1) for _ in range(5)]

        def repeats(setup, cache):
            speeds = [self.speed(setup, cache) * drift * self.random.gauss(1, 0.01) for drift in drifts]
            return [{THROUGHPUT: speed, CPU: 1 / speed} for speed in speeds]

        timed = {setup: {cache: repeats(setup, cache) for cache in self.caches} for setup in labels}
        first = next(iter(labels))

        def measure(setup, cache):
            return Measurement.of(timed[setup][cache], None if setup == first else timed[first][cache])

        return [
            Trial(label, "", setup, 1, 1, 1, {cache: measure(setup, cache) for cache in self.caches})
            for setup, label in labels.items()
        ]


def choose(speed, caches=("warm", "cold")):
    last_word = Sweep(SAMPLE, ModelTrials(speed, caches), KNOBS).run()
    return last_word.simplest_of_fastest().setup


def test_drift_alone_changes_nothing():
    assert choose(lambda *_: 1) == BASELINE


def test_a_gain_under_three_percent_is_not_recommended():
    assert choose(lambda setup, _: 1 if setup.files.dictionary else 1.015) == BASELINE


def test_winners_are_combined():
    def speed(setup, _):
        files = setup.files
        if files.format != "parquet":
            return 0.5
        return (1 if files.dictionary else 1.3) * (1.2 if files.codec == "lz4" else 1)

    assert choose(speed) == BASELINE.writing(dictionary=False, codec="lz4")


def test_a_format_that_pays_only_with_batch_sized_blocks_is_found_and_refined():
    def speed(setup, _):
        maps = setup.files.format == "arrow" and setup.files.block_rows % DLRM.batch_size == 0
        return (3 if maps else 1) * (1.2 if maps and setup.reading.io == "mmap" else 1)

    chosen = choose(speed)
    assert (chosen.files.format, chosen.files.block_rows) == ("arrow", DLRM.batch_size)
    assert chosen.reading == Reading(io="mmap")


def test_parquet_stays_parquet_when_ipc_is_no_faster():
    assert (
        choose(lambda setup, _: 1 if setup.files.format == "parquet" else 2).files.format == "aligned-parquet"
    )


def test_a_loader_setting_can_win_without_a_rewrite():
    assert choose(lambda setup, _: 1.5 if setup.reading.prefetch == 4 else 1) == replace(
        BASELINE, reading=Reading(prefetch=4)
    )


@pytest.mark.parametrize(
    ("caches", "codec"), [(["cold"], "zstd"), (["warm"], "none"), (["warm", "cold"], "none")]
)
def test_a_trade_between_warm_and_cold_follows_the_caches_asked_for(caches, codec):
    def speed(setup, cache):
        return {"warm": 0.5, "cold": 1.4}[cache] if setup.files.codec == "zstd" else 1

    assert choose(speed, caches).files.codec == codec


@pytest.mark.parametrize("repeats", [2, 3, 5, 7, 20])
def test_the_interval_holds_the_true_ratio_19_times_in_20(repeats):
    generator = random.Random(repeats)
    effects = [
        Effect.between([1.5 * math.exp(generator.gauss(0, 0.2)) for _ in range(repeats)], [1] * repeats)
        for _ in range(2000)
    ]
    assert 0.935 < sum(effect.low < 1.5 < effect.high for effect in effects) / len(effects) < 0.965
