"""Distributions of durations, from the engine's histograms."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

Bucket = tuple[float, int]
"""The longest that its durations can be, in seconds, and how many there are."""


@dataclass(frozen=True)
class Latency:
    """In seconds. A percentile is at most a sixteenth too high, and `max` is exact."""

    count: int
    p50: float
    p90: float
    p99: float
    max: float

    @classmethod
    def of(cls, histogram: Iterable[Bucket]) -> Latency:
        """Several histograms merge by being chained."""
        buckets = sorted(histogram)
        if not buckets:
            return cls(0, 0.0, 0.0, 0.0, 0.0)
        counts = list(accumulate(count for _, count in buckets))
        percentiles = (
            buckets[bisect_left(counts, counts[-1] * percent / 100)][0] for percent in (50, 90, 99, 100)
        )
        return cls(counts[-1], *percentiles)
