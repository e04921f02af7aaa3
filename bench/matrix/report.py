"""The matrix as Markdown."""

import statistics
from collections.abc import Mapping, Sequence

from bench import markdown
from bench.matrix.cell import Cell, Group
from bench.matrix.race import NEAR_THE_LIMIT, Result


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 2 else f"{value:.2f}"


def _ratios(result: Result) -> str:
    if result.best_peer is None or result.ratio is None or result.cpu_ratio is None:
        return f"{_figure(1000 * result.ours.wall)} ms"
    mark = "**" if result.is_behind else "" if result.meets_goal else "*"
    about = "≈" if result.peers[result.best_peer].is_extrapolated else ""
    limit = "†" if (result.share_of_limit or 0) >= NEAR_THE_LIMIT else ""
    library = result.best_peer.split()[0]
    return f"{about}{mark}{_figure(result.ratio)}{mark}{limit} ({_figure(result.cpu_ratio)}) {library}"


def line(result: Result) -> str:
    limits = (
        f"{limit.wall / result.ours.wall:.0%} of the {name}'s limit" for name, limit in result.limits.items()
    )
    return " | ".join([result.cell.name, f"{_figure(1000 * result.ours.wall)} ms", _ratios(result), *limits])


def _table(group: Group, results: Sequence[Result]) -> str:
    def label(cell: Cell, traits: Sequence[str]) -> str:
        return " ".join(cell.traits[trait] for trait in traits).replace("/", " ")

    texts = {
        (label(each.cell, group.down), label(each.cell, group.across)): _ratios(each) for each in results
    }
    rows, columns = (dict.fromkeys(labels) for labels in zip(*texts, strict=True))
    body = [[row, *(texts.get((row, column), "") for column in columns)] for row in rows]
    return f"#### {group.title}\n\n{markdown.table(['', *columns], body, padded=False)}"


def _summary(title: str, results: Sequence[Result]) -> list[str]:
    raced = [result for result in results if result.peers]
    ratios = sorted(result.ratio or 0 for result in raced)
    counts = [len(raced), sum(each.meets_goal for each in raced), sum(each.is_behind for each in raced)]
    return [title, *map(str, counts), *map(_figure, (ratios[0], statistics.median(ratios), ratios[-1]))]


def report(groups: Sequence[Group], results: Mapping[Cell, Result]) -> str:
    found = [(group, [results[cell] for cell in group.cells if cell in results]) for group in groups]
    header = ["Table", "Cells", "Meet the goal", "Behind", "Least ratio", "Median", "Most"]
    summaries = [_summary(group.title, own) for group, own in found if any(each.peers for each in own)]
    tables = (_table(group, own) for group, own in found if own)
    return "\n\n".join([markdown.table(header, summaries, padded=False), *tables])
