"""The matrix as Markdown."""

import statistics
from collections.abc import Mapping, Sequence

from bench import markdown
from bench.matrix.race import Result

HEADER = ["Cell", "ms", "Best peer", "Ratio", "CPU ratio", "Of the limit"]


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def row(result: Result) -> list[str]:
    cells = [result.cell.name, _figure(1000 * result.ours.wall)]
    if result.best_peer is None or result.ratio is None or result.cpu_ratio is None:
        return [*cells, "", "", "", ""]
    mark = "**" if result.is_behind else "" if result.meets_goal else "*"
    about = "~" if result.peers[result.best_peer].is_extrapolated else ""
    limit = f"{result.share_of_limit:.0%} {next(iter(result.limits))}" if result.limits else ""
    return [
        *cells,
        result.best_peer,
        f"{about}{mark}{_figure(result.ratio)}{mark}",
        _figure(result.cpu_ratio),
        limit,
    ]


def _summary(group: str, results: Sequence[Result]) -> list[str]:
    ratios = sorted(result.ratio for result in results if result.ratio is not None)
    counts = [
        len(ratios),
        sum(each.meets_goal for each in results if each.peers),
        sum(each.is_behind for each in results),
    ]
    return [group, *map(str, counts), *map(_figure, (ratios[0], statistics.median(ratios), ratios[-1]))]


def report(groups: Mapping[str, Sequence[Result]]) -> str:
    header = ["Group", "Cells", "Meet the goal", "Behind", "Least ratio", "Median", "Most"]
    summaries = [
        _summary(name, results) for name, results in groups.items() if any(each.peers for each in results)
    ]
    tables = (
        f"### {name}\n\n{markdown.table(HEADER, list(map(row, results)))}" for name, results in groups.items()
    )
    return "\n\n".join([markdown.table(header, summaries), *tables])
