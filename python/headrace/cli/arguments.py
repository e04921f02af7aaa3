"""Arguments that several subcommands take."""

from argparse import ArgumentParser, Namespace
from typing import TypedDict


class SourceOptions(TypedDict):
    source: list[str]
    split: str | None
    format: str | None


def add_source(parser: ArgumentParser, format_option: str = "--format") -> None:
    parser.add_argument("source", nargs="+", metavar="SRC", help="files, folders or globs")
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
