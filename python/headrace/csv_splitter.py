"""Cuts CSV records into fields of text, for the engine's threads. The engine frames and converts them."""

from functools import lru_cache
from typing import Any, Literal

import pyarrow as pa
from pyarrow import csv

from headrace.errors import CorruptError


def split(
    text: bytes, delimiter: str, has_quotes: bool, fields: int, wanted: list[int]
) -> tuple[pa.RecordBatch, list[tuple[int, int]]]:
    """Gives the rows, and the place and number of fields of each record that has another number."""
    misfits = []

    def note(row: Any) -> Literal["skip"]:
        misfits.append((row.number - 1, row.actual_columns))
        return "skip"

    names, conversion = _columns(fields, tuple(wanted))
    reading = csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names)
    parsing = csv.ParseOptions(
        delimiter=delimiter,
        quote_char='"' if has_quotes else False,
        newlines_in_values=True,
        invalid_row_handler=note,
    )
    source: Any = pa.BufferReader(text)
    try:
        table: Any = csv.read_csv(source, reading, parsing, conversion)
    except pa.ArrowException as error:
        raise CorruptError(str(error)) from error
    columns = [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ]
    return pa.RecordBatch.from_arrays(columns, schema=table.schema), misfits


@lru_cache(maxsize=16)
def _columns(fields: int, wanted: tuple[int, ...]) -> tuple[list[str], csv.ConvertOptions]:
    names = list(map(str, range(fields)))
    return names, csv.ConvertOptions(
        check_utf8=False,
        column_types=dict.fromkeys(map(str, wanted), pa.string()),
        null_values=[""],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
        include_columns=list(map(str, wanted)),
    )
