"""Markdown tables that also read well in a terminal."""

from collections.abc import Sequence


def table(header: Sequence[str], rows: Sequence[Sequence[str]], padded: bool = True) -> str:
    widths = [max(map(len, column)) if padded else 0 for column in zip(header, *rows, strict=True)]
    rule = ["-" * max(width, 3) for width in widths]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (header, rule, *rows))


def met_or_missed(met: bool) -> str:
    return "met" if met else "**missed**"
