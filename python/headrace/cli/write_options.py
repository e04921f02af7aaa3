"""The options of every subcommand that writes shards."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Sequence

from headrace.writing.settings import CODECS, FORMATS, LAYOUTS


def add_caps(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-rows", type=int, metavar="N", help="the most rows in a shard")
    add("--max-bytes", metavar="SIZE", help="the largest shard (default: 256MB, unless --max-rows is given)")


def add_write_options(
    parser: ArgumentParser, layouts: Sequence[str] = LAYOUTS, default_format: str = "parquet"
) -> None:
    add = parser.add_argument_group("file layout").add_argument
    add("--format", choices=FORMATS, help=f"the format to write (default: {default_format})")
    add("--layout", choices=layouts, help="tuned, the default, is the fastest to read")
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
