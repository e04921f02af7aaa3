"""Trials that were timed side by side, and which of them to believe in."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from headrace.tuning.effect import Effect, Summary
from headrace.tuning.figures import CPU, THROUGHPUT
from headrace.tuning.setups import Setup

Cache = Literal["warm", "cold"]
Stage = Literal["single", "combined", "refined", "confirmed"]
Repeat = Mapping[str, float]
"""The figures of one timed pass, by their names in `figures.FIGURES`."""


@dataclass(frozen=True)
class Measurement:
    """One trial in one state of the page cache."""

    figures: dict[str, Summary]
    throughput: Effect | None
    """Against the comparison's reference, which itself has none."""
    cpu: Effect | None
    """Of the CPU time for the same rows, so lower is better."""
    repeats: list[Repeat]

    @staticmethod
    def of(repeats: list[Repeat], reference: list[Repeat] | None) -> "Measurement":
        def effect(name: str) -> Effect | None:
            if reference is None:
                return None
            return Effect.between([each[name] for each in repeats], [each[name] for each in reference])

        figures = {name: Summary.of([each[name] for each in repeats]) for name in repeats[0]}
        return Measurement(figures, effect(THROUGHPUT), effect(CPU), repeats)


@dataclass(frozen=True)
class Trial:
    label: str
    description: str
    setup: Setup
    files: int
    stored_bytes: int
    write_seconds: float
    caches: dict[Cache, Measurement]

    def speed_over(self, other: "Trial") -> Effect:
        """For trials of one comparison. Warm and cold count equally."""
        return Effect.between(self._speeds(self.caches), other._speeds(self.caches))

    def beats(self, other: "Trial") -> bool:
        """Clearly faster over all, or clearly faster in one state of the cache and no slower in the other."""
        effects = [Effect.between(self._speeds([cache]), other._speeds([cache])) for cache in self.caches]
        wins_somewhere = any(effect.verdict == "higher" for effect in effects)
        loses_nowhere = all(effect.ratio >= 1 for effect in effects)
        return (wins_somewhere and loses_nowhere) or self.speed_over(other).verdict == "higher"

    def _speeds(self, caches: Iterable[Cache]) -> list[float]:
        rounds = zip(*(self.caches[cache].repeats for cache in caches), strict=True)
        return [statistics.geometric_mean(repeat[THROUGHPUT] for repeat in each) for each in rounds]


@dataclass(frozen=True)
class Comparison:
    stage: Stage
    setting: str | None
    """The one setting that differs, if only one does."""
    title: str
    trials: list[Trial]
    """The reference comes first."""

    def fastest(self) -> Trial:
        """The reference, unless another trial beats it by more than the noise."""
        reference = self.trials[0]
        return max(self._winners(), key=lambda trial: trial.speed_over(reference).ratio, default=reference)

    def simplest_of_fastest(self) -> Trial:
        """For trials in order of preference: the first winner that the fastest does not clearly beat."""
        fastest = self.fastest()
        equals = (trial for trial in self._winners() if not fastest.beats(trial))
        return next(equals, fastest)

    def _winners(self) -> Sequence[Trial]:
        return [trial for trial in self.trials[1:] if trial.beats(self.trials[0])]


@dataclass(frozen=True)
class Omission:
    what: str
    why: str
