"""Describe a dataset's files, blocks and columns, with advice on their layout.

Reads only metadata, or a sample of files that have none.

example:
  headrace inspect data/clicks --columns label,price
"""

import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator

from headrace.cli.keywords import keywords_of
from headrace.cli.outcome import Outcome
from headrace.cli.source_options import (
    add_columns,
    add_source,
    with_source,
)
from headrace.cli.tables import TableColumn, abridge, labelled, table
from headrace.cli.terminal import Style, output_width, progress_bar, styled
from headrace.commands.inspect import Inspection, inspect
from headrace.commands.layout import ColumnLayout, Spread
from headrace.commands.layout_advice import Advice
from headrace.escaping import escape
from headrace.units import describe_count, describe_size

_PROSE_WIDTH = 100
_TYPE_WIDTH = 48


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    add_columns(parser)


def run(arguments: Namespace) -> Outcome:
    with progress_bar("inspecting") as progress:
        result = inspect(**with_source(keywords_of(arguments)), progress=progress)
    return Outcome(result, _lines(result))


def _lines(result: Inspection) -> Iterator[str]:
    # The columns come first, so that the rest stays on the screen when there are hundreds.
    yield from _column_table(result.columns)
    yield ""
    yield from _summary(result)
    for advice in result.advice:
        yield ""
        yield from _advice_lines(advice)


def _column_table(columns: list[ColumnLayout]) -> Iterator[str]:
    types = [f"{column.type}{'' if column.nullable else ' not null'}" for column in columns]
    stored = [describe_size(column.stored_bytes) for column in columns]
    uncompressed = [describe_size(column.uncompressed_bytes) for column in columns]
    named = [
        TableColumn(["column"], [column.name for column in columns]),
        TableColumn(["type"], types, max_width=_TYPE_WIDTH if output_width() else None),
    ]
    # Records do not store their columns apart.
    if not any(column.stored_bytes or column.codecs for column in columns):
        return table(named)
    return table(
        [
            *named,
            TableColumn(["stored"], stored, align_right=True),
            TableColumn(["uncompressed"], uncompressed, align_right=True),
            TableColumn(["codecs"], [", ".join(column.codecs) or "-" for column in columns]),
            TableColumn(["encodings"], [", ".join(column.encodings) or "-" for column in columns]),
        ]
    )


def _summary(result: Inspection) -> Iterator[str]:
    blocks = {
        "blocks": describe_count(result.blocks, result.block_noun),
        "block rows": _spread(result.block_rows, "{:,}".format),
        "block size": _spread(result.block_bytes, describe_size) + ", uncompressed",
    }
    return labelled(
        {
            "format": ", ".join(result.formats),
            "writer": abridge(result.writers, shown=3),
            "rows": f"about {result.rows:,}" if result.uncounted_files else f"{result.rows:,}",
            "columns": f"{len(result.columns):,}",
            "delegated": abridge([column.name for column in result.columns if column.delegated]),
            "files": f"{result.files:,}, {describe_size(result.stored_bytes)} in all",
            "file size": _spread(result.file_bytes, describe_size),
        }
        | (blocks if result.blocks else {})
    )


def _spread(spread: Spread, describe: Callable[[int], str]) -> str:
    smallest, largest = describe(spread.smallest), describe(spread.largest)
    return smallest if smallest == largest else f"{smallest} to {largest}, mean {describe(spread.mean)}"


def _advice_lines(advice: Advice) -> Iterator[str]:
    label = "advice: "
    paragraphs = [advice.problem, advice.remedy]
    if advice.columns:
        paragraphs.append(f"Columns: {escape(abridge(advice.columns))}")
    width = max(20, min(output_width() or _PROSE_WIDTH, _PROSE_WIDTH) - len(label))
    first, *rest = (line for paragraph in paragraphs for line in textwrap.wrap(paragraph, width))
    yield styled(label, Style.YELLOW) + first
    yield from (" " * len(label) + line for line in rest)
