"""The search: each setting alone, the best combined in every format, the winner refined, and a last check."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from headrace.tuning.comparison import Comparison, Omission, Stage
from headrace.tuning.knobs import KNOBS
from headrace.tuning.sample import Sample
from headrace.tuning.setups import FORMAT_NAMES, Setup
from headrace.tuning.trials import Trials

# `convert` writes files of one size, so the spread is measured but never chosen.
_COMBINED = ("block-rows", "codec", "dictionary", "page-bytes", "files")
# What these do depends on the format: a block of one batch, or a mapping, only helps files that need no copy.
_REFINED = ("io", "block-rows", "threads", "prefetch")
_MOST_TIME_RESERVED = 0.5


@dataclass
class Sweep:
    sample: Sample
    trials: Trials
    settings: Collection[str]
    comparisons: list[Comparison] = field(default_factory=list)

    def run(self) -> Comparison | None:
        """Returns the last word: the latest comparison with the baseline, if there was time for any."""
        baseline = Setup(self.sample.baseline)
        # A change is measured against files from the same writer, or it would get the credit for the writer.
        start = baseline.writing()
        self.trials.expect(self._count(start, KNOBS) + self._count(start, _REFINED) + len(FORMAT_NAMES) + 4)

        later = self.trials.estimate(timed=len(FORMAT_NAMES) + 4 + self._count(start, _REFINED), written=7)
        singles = self._vary(
            "single", start, KNOBS, min(later, _MOST_TIME_RESERVED * self.trials.seconds_left)
        )
        combined = self._compare(
            "combined", "The best of each format", baseline, self._combine(start, singles)
        )
        if combined is None and baseline == start:
            combined = singles.get("format")
        winner = combined.simplest_of_fastest().setup if combined else baseline

        reserve = self.trials.estimate(timed=3, written=1)
        refinements = singles if winner == start else self._vary("refined", winner, _REFINED, reserve)
        refined = _with_winners(winner, refinements, _REFINED)
        finalists = {"combined": winner, "refined": refined}
        return self._compare("confirmed", "The finalists, timed again", baseline, finalists) or combined

    def _vary(
        self, stage: Stage, reference: Setup, names: Collection[str], reserve: float
    ) -> dict[str, Comparison]:
        comparisons = {}
        for name in filter(self.settings.__contains__, names):
            knob = KNOBS[name]
            setups = [reference, *knob.variations(reference, self.sample)]
            subject = knob.title if stage == "single" else f"{knob.title}, on the winner"
            if len(setups) == 1:
                self.trials.left_out.append(Omission(subject, knob.inapplicable))
            elif timed := self.trials.time(
                subject, {setup: knob.label(setup, self.sample) for setup in setups}, reserve
            ):
                comparisons[name] = Comparison(stage, name, knob.title, timed)
        self.comparisons += comparisons.values()
        return comparisons

    def _combine(self, start: Setup, singles: Mapping[str, Comparison]) -> dict[str, Setup]:
        """The baseline's own format comes first, so that it stays unless another is clearly faster."""
        best = _with_winners(start, singles, _COMBINED)
        candidates = {start.files.format: best}
        for format in self.sample.formats if "format" in self.settings else ():
            files = best.files.in_format(format)
            if format != "parquet":
                # These formats need no copy as long as a batch lies in one block.
                rows_per_file = self.sample.whole_batches(files.rows_per_file)
                files = files.changed(block_rows=self.sample.block_rows, rows_per_file=rows_per_file)
            candidates[format] = replace(best, files=files)
        return {FORMAT_NAMES[format]: setup for format, setup in candidates.items()}

    def _compare(
        self, stage: Stage, title: str, baseline: Setup, candidates: Mapping[str, Setup]
    ) -> Comparison | None:
        labels = {baseline: "baseline"}
        for label, setup in candidates.items():
            labels.setdefault(setup, label)
        if len(labels) == 1 or not (timed := self.trials.time(title, labels, reserve=0)):
            return None
        self.comparisons.append(Comparison(stage, None, title, timed))
        return self.comparisons[-1]

    def _count(self, reference: Setup, names: Collection[str]) -> int:
        chosen = filter(self.settings.__contains__, names)
        return sum(1 + len(KNOBS[name].variations(reference, self.sample)) for name in chosen)


def _with_winners(setup: Setup, comparisons: Mapping[str, Comparison], names: Collection[str]) -> Setup:
    for name in filter(comparisons.__contains__, names):
        knob = KNOBS[name]
        value = knob.get(comparisons[name].fastest().setup)
        if value != knob.get(setup):
            setup = knob.set(setup, value)
    return setup
