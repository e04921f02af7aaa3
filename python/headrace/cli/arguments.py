"""Arguments that several subcommands take."""

from argparse import ArgumentParser, Namespace
from typing import TypedDict

from headrace import dataset
from headrace.cli.open_options import add_format_options, open_arguments
from headrace.order import Shuffle

SHUFFLES: dict[str, Shuffle] = {"none": False, "blocks": "blocks", "rows": True}


class SourceOptions(TypedDict):
    source: list[str] | dataset.Dataset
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
    add_format_options(parser)


def source_options(arguments: Namespace) -> SourceOptions:
    """Options that only `headrace.open` takes make the source an open dataset."""
    format = arguments.source_format if "source_format" in arguments else arguments.format
    options = open_arguments(arguments)
    if not options:
        return {"source": arguments.source, "split": arguments.split, "format": format}
    # A view may need other columns than those that it ends with.
    if not (getattr(arguments, "where", None) or getattr(arguments, "map", None)):
        options["columns"] = getattr(arguments, "columns", None)
    opened = dataset.open(arguments.source, split=arguments.split, format=format, **options)
    return {"source": opened, "split": None, "format": None}


def add_columns(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--columns", type=lambda names: names.split(","), metavar="A,B", help="only these columns"
    )
