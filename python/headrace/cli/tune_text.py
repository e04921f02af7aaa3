"""A tuning run, for the terminal."""

from collections.abc import Iterator

from headrace.cli.tables import TableColumn, labelled, table
from headrace.cli.terminal import Style, styled
from headrace.escaping import escape
from headrace.tuning.comparison import Cache, Comparison, Trial
from headrace.tuning.effect import Effect
from headrace.tuning.figures import CPU, THROUGHPUT
from headrace.tuning.result import Tuning
from headrace.units import describe_rate, describe_ratio, describe_size, describe_time

_STAGE_TITLES = {
    "single": "Each setting alone",
    "combined": "The best of each format",
    "refined": "Refining the winner",
    "confirmed": "The finalists, timed again",
}


def describe_tuning(tuning: Tuning) -> Iterator[str]:
    for stage, title in _STAGE_TITLES.items():
        if comparisons := [comparison for comparison in tuning.comparisons if comparison.stage == stage]:
            yield from _stage_table(title, comparisons, tuning.caches)
            yield ""
    if tuning.comparisons:
        yield "Ratios are to the first row of each group, and in brackets if they are within the noise."
    yield from (escape(f"left out: {omission.what} ({omission.why})") for omission in tuning.left_out)
    yield from (escape(f"note: {note}") for note in tuning.notes)
    yield ""

    recommendation = tuning.recommendation
    trial, baseline = recommendation.trial, recommendation.baseline
    gain = recommendation.describe_gain()
    yield from labelled(
        {
            "baseline": baseline.description,
            "recommended": trial.description if gain else "the baseline: no change was clearly faster",
            "gain": gain or "",
            "report": ", ".join(tuning.reports),
        }
    )
    yield ""
    commands = (recommendation.datagen_command, recommendation.convert_command, recommendation.loader_call)
    yield from (styled(escape(command), Style.BOLD) for command in commands if command)


def _stage_table(title: str, comparisons: list[Comparison], caches: list[Cache]) -> Iterator[str]:
    trials = [trial for comparison in comparisons for trial in comparison.trials]
    names = [
        trial.label if trial is comparison.trials[0] else f"  {trial.label}"
        for comparison in comparisons
        for trial in comparison.trials
    ]
    columns = [TableColumn([title], names)]
    for cache in caches:
        speeds, times = zip(*(_cells(trial, cache) for trial in trials), strict=True)
        columns += [TableColumn([cache], speeds, True), TableColumn([f"{cache} CPU/GB"], times, True)]
    columns.append(TableColumn(["size"], [describe_size(trial.stored_bytes) for trial in trials], True))
    return table(columns)


def _cells(trial: Trial, cache: Cache) -> tuple[str, str]:
    measurement = trial.caches[cache]
    if measurement.throughput and measurement.cpu:
        return _ratio(measurement.throughput), _ratio(measurement.cpu)
    figures = measurement.figures
    return (
        describe_rate(figures[THROUGHPUT].median),
        describe_time(figures[CPU].median),
    )


def _ratio(effect: Effect) -> str:
    return (
        f"({describe_ratio(effect.ratio)})"
        if effect.verdict == "noise"
        else f"{describe_ratio(effect.ratio)} "
    )
