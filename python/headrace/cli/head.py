"""Show a dataset's first rows.

The table cuts long values short, and on a terminal shows the columns that fit.
--json gives everything.

example:
  headrace head data/clicks -n 5 --columns label,price
"""

from __future__ import annotations

import json
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from headrace.cli.keywords import keywords_of
from headrace.cli.open_options import add_skip_bad
from headrace.cli.outcome import Outcome
from headrace.cli.source_options import (
    add_columns,
    add_source,
    add_view_options,
    with_source,
)
from headrace.cli.tables import GAP, TableColumn, table
from headrace.cli.terminal import Style, output_width, styled
from headrace.cli.values import to_base64, to_plain
from headrace.commands.head import head
from headrace.units import describe_count

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterator

    import pyarrow as pa

_CELL_WIDTH = 32
_PIPED_CELL_WIDTH = 80


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    parser.add_argument("-n", "--rows", type=int, metavar="N", help="how many (default: 10)")
    add_columns(parser)
    add_skip_bad(parser)
    add_view_options(parser)


def run(arguments: Namespace) -> Outcome:
    batch = head(**with_source(keywords_of(arguments)))
    if arguments.json:
        return Outcome([to_plain(row, to_base64) for row in batch.to_struct_array()], [])
    return Outcome(None, _lines(batch))


def _lines(batch: pa.RecordBatch) -> Iterator[str]:
    import pyarrow as pa

    width = output_width()
    cell_width = (
        max(_CELL_WIDTH, width // max(batch.num_columns, 1) - len(GAP)) if width else _PIPED_CELL_WIDTH
    )
    columns = [
        TableColumn(
            heading=[field.name, str(field.type)],
            cells=[_cell(scalar) for scalar in array],
            align_right=pa.types.is_integer(field.type) or pa.types.is_floating(field.type),
            max_width=cell_width,
        )
        for field, array in zip(batch.schema, batch.columns, strict=True)
    ]
    ends = accumulate(column.width + len(GAP) for column in columns)
    shown = max(1, sum(end <= width + len(GAP) for end in ends)) if width else len(columns)
    yield from table(columns[:shown])
    if shown < len(columns):
        hidden = describe_count(len(columns) - shown, "more column")
        yield styled(f"… {hidden}: choose with --columns, or see all with --json", Style.DIM)


def _cell(scalar: pa.Scalar[Any]) -> str:
    value = to_plain(scalar, repr)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
