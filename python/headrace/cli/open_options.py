"""The options for files that do not describe themselves, or that have bad rows."""

from __future__ import annotations

import re
from argparse import ArgumentParser
from typing import TYPE_CHECKING

from headrace.errors import UsageError

if TYPE_CHECKING:
    import pyarrow as pa

OPEN_KEYWORDS = (
    *("schema", "delimiter", "header", "quotes", "skip_lines", "decimal", "totals", "empty_rows"),
    *("dtype", "row_length", "drop_tail", "eos_id", "skip_bad"),
)

_LIST = re.compile(r"list<(.*)>")


def add_format_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("files that do not describe themselves").add_argument
    add(
        "--schema",
        type=_parse_schema,
        metavar="A:TYPE,B:TYPE",
        help="the columns (default: learned from the rows)",
    )
    add(
        "--delimiter",
        type=_parse_delimiter,
        metavar="CHARACTER",
        help=r"what parts the fields of CSV; \t is a tab",
    )
    add(
        "--header",
        type=_parse_header,
        metavar="yes|no|A,B",
        help="whether CSV starts with its columns' names, or those names",
    )
    add(
        "--no-quotes",
        dest="quotes",
        action="store_false",
        default=None,
        help="quotes are ordinary characters in CSV",
    )
    add("--skip-lines", type=int, metavar="N", help="pass over a title of N lines above each CSV table")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark in CSV, a point or a comma")
    add("--totals", choices=("drop", "keep"), help="what to do with CSV rows such as `Total,12`")
    add("--empty-rows", choices=("drop", "keep"), help="what to do with CSV rows of only delimiters")
    add("--dtype", metavar="TYPE", help="that of the ids in token files without a header, such as uint16")
    add("--row-length", type=int, metavar="N", help="cut token files into rows of N ids")
    add("--drop-tail", action="store_true", default=None, help="leave out the ids after the last whole row")
    add("--eos-id", type=int, metavar="ID", help="cut token files into documents that end in this id")


def add_skip_bad(parser: ArgumentParser) -> None:
    parser.add_argument("--skip-bad", type=int, metavar="N", help="pass over up to N bad rows (default: 0)")


def _parse_delimiter(text: str) -> str:
    return text.replace(r"\t", "\t")


def _parse_header(text: str) -> bool | list[str]:
    return {"yes": True, "no": False}.get(text, text.split(","))


def _parse_schema(text: str) -> pa.Schema:
    import pyarrow as pa

    try:
        pairs = [column.rsplit(":", 1) for column in text.split(",")]
        return pa.schema([(name.strip(), _parse_type(kind.strip())) for name, kind in pairs])
    except ValueError as error:
        raise UsageError(
            f"--schema {text}: it is not a list of names with types",
            "write it like id:int64,text:string,scores:list<float32>",
        ) from error


def _parse_type(text: str) -> pa.DataType:
    import pyarrow as pa

    if text == "json" and hasattr(pa, "json_"):
        return pa.json_()
    inner = _LIST.fullmatch(text)
    if inner:
        return pa.list_(_parse_type(inner[1]))
    kind: pa.DataType = pa.type_for_alias(text)  # type: ignore[call-overload]  # The stubs list each name.
    return kind
