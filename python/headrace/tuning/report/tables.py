"""The page's tables. Every figure is the median of the repeats."""

from collections.abc import Iterator, Sequence

from headrace.pages.markup import Markup, tag
from headrace.pages.page import table
from headrace.tuning.comparison import Cache, Comparison, Trial
from headrace.tuning.figures import FIGURES, THROUGHPUT
from headrace.units import describe_size, describe_time

_STAGE_SUFFIXES = {"refined": ", on the winner"}


def side_by_side(trials: Sequence[Trial], cache: Cache) -> Markup:
    """A column for each of a few trials."""
    columns = [list(_cells(trial, cache)) for trial in trials]
    rows = [
        tag("tr", tag("th", title, scope="row"), (tag("td", cell) for cell in cells))
        for title, *cells in zip(_titles(), *columns, strict=True)
    ]
    return table(f"{cache.capitalize()} cache", [trial.label for trial in trials], tag("tbody", rows))


def every_trial(comparisons: Sequence[Comparison], cache: Cache) -> Markup:
    """A row for each trial."""
    titles = _titles()

    def group(comparison: Comparison) -> Iterator[Markup]:
        title = comparison.title + _STAGE_SUFFIXES.get(comparison.stage, "")
        yield tag("tr.group", tag("th", title, scope="rowgroup"), tag("td", colspan=len(titles)))
        for trial in comparison.trials:
            name = tag("th", trial.label, scope="row", title=trial.description)
            yield tag("tr", name, (tag("td", cell) for cell in _cells(trial, cache)))

    return table(f"{cache.capitalize()} cache", titles, [tag("tbody", group(each)) for each in comparisons])


def _titles() -> list[str]:
    throughput, *others = (figure.title for figure in FIGURES.values())
    return [throughput, "Spread of repeats", *others, "Size on disk", "Time to write"]


def _cells(trial: Trial, cache: Cache) -> Iterator[str]:
    figures = trial.caches[cache].figures
    for name, figure in FIGURES.items():
        summary = figures.get(name)
        yield figure.describe(summary.median) if summary else "\N{EN DASH}"
        if summary and name == THROUGHPUT:
            yield f"±{(summary.largest - summary.smallest) / 2 / summary.median:.0%}"
    yield describe_size(trial.stored_bytes)
    yield describe_time(trial.write_seconds)
