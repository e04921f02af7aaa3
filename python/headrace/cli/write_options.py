"""The options of every subcommand that writes shards."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from typing import TypedDict

from headrace.writing.settings import CODECS, FORMATS, LAYOUTS


class WriteOptions(TypedDict):
    """The fields of `WriteSettings`."""

    format: str
    layout: str
    block_rows: int | None
    page_bytes: int | None
    codec: str | None
    dictionary: bool | None


def add_write_options(parser: ArgumentParser, layouts: Sequence[str] = LAYOUTS) -> None:
    add = parser.add_argument_group("file layout").add_argument
    add("--format", choices=FORMATS, default="parquet", help="the format to write (default: parquet)")
    add("--layout", choices=layouts, default="tuned", help="tuned, the default, is the fastest to read")
    add("--block-rows", type=int, metavar="N", help="rows in a row group or record batch")
    add("--page-bytes", metavar="SIZE", help="the size of a Parquet page, such as 1MB")
    add(
        "--codec",
        metavar="NAME",
        help=f"one of {', '.join(CODECS)}; Arrow IPC has only lz4 and zstd; "
        "JSONL has gzip and zstd, TFRecord gzip, ArrayRecord zstd, and MDS bz2 in place of lz4; "
        "those four take a level, as in zstd:7",
    )
    add("--dictionary", action=BooleanOptionalAction, help="dictionary-encode all Parquet columns, or none")


def write_options(arguments: Namespace) -> WriteOptions:
    return {
        "format": arguments.format,
        "layout": arguments.layout,
        "block_rows": arguments.block_rows,
        "page_bytes": arguments.page_bytes,
        "codec": arguments.codec,
        "dictionary": arguments.dictionary,
    }
