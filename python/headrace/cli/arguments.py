"""Arguments that several subcommands take."""

from argparse import ArgumentParser, Namespace
from typing import TypedDict

from headrace.order import Shuffle

SHUFFLES: dict[str, Shuffle] = {"none": False, "blocks": "blocks", "rows": True}


class SourceOptions(TypedDict):
    source: list[str]
    split: str | None
    format: str | None


def add_source(parser: ArgumentParser, format_option: str = "--format", *, is_required: bool = True) -> None:
    parser.add_argument(
        "source", nargs="+" if is_required else "*", metavar="SRC", help="files, folders or globs"
    )
    parser.add_argument("--split", metavar="NAME", help="which split to read, where a folder has several")
    parser.add_argument(
        format_option, metavar="NAME", help="the files' format, if it is not to be recognised"
    )


def source_options(arguments: Namespace) -> SourceOptions:
    return {"source": arguments.source, "split": arguments.split, "format": arguments.format}


def add_columns(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--columns", type=lambda names: names.split(","), metavar="A,B", help="only these columns"
    )
