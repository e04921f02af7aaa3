"""Tells a difference from noise.

Trials are timed in rounds, and a trial is only ever compared with its reference in the same round. Whatever
drifts more slowly than a round (clock speed, a neighbour's load) then cancels out of the ratio.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["higher", "lower", "noise"]

SMALLEST_EFFECT = 1.03
"""However steady, less than this may come from where a file happened to land on the disk or in memory."""

_STUDENT_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}


@dataclass(frozen=True)
class Summary:
    """One figure over the repeats."""

    median: float
    smallest: float
    largest: float

    @staticmethod
    def of(values: Sequence[float]) -> "Summary":
        return Summary(statistics.median(values), min(values), max(values))


@dataclass(frozen=True)
class Effect:
    """A ratio to the reference, with its 95% confidence interval."""

    ratio: float
    low: float
    high: float
    verdict: Verdict

    @staticmethod
    def between(values: Sequence[float], references: Sequence[float]) -> "Effect":
        """Takes two or more positive values of each, one from every round."""
        logs = [math.log(value / reference) for value, reference in zip(values, references, strict=True)]
        mean = statistics.fmean(logs)
        margin = _student_t(len(logs) - 1) * statistics.stdev(logs) / math.sqrt(len(logs))
        verdict: Verdict = "noise"
        if abs(mean) > max(margin, math.log(SMALLEST_EFFECT)):
            verdict = "higher" if mean > 0 else "lower"
        return Effect(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin), verdict)


def _student_t(degrees_of_freedom: int) -> float:
    """The two-sided 95% point. Past the table, its asymptotic series is within 0.2%."""
    series = 1.96 + 2.372 / degrees_of_freedom + 2.823 / degrees_of_freedom**2 + 2.556 / degrees_of_freedom**3
    return _STUDENT_T.get(degrees_of_freedom, series)
