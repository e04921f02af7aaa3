"""The options that choose the files to read, and their rows and columns."""

from argparse import ArgumentParser

from headrace import dataset
from headrace.cli.keywords import Keywords, part
from headrace.cli.open_options import OPEN_KEYWORDS, add_format_options
from headrace.order import Shuffle

SHUFFLES: dict[str, Shuffle] = {"none": False, "blocks": "blocks", "rows": True}


def add_source(parser: ArgumentParser, format_option: str = "--format", *, is_required: bool = True) -> None:
    add = parser.add_argument
    add("source", nargs="+" if is_required else "*", metavar="SRC", help="files, folders or globs")
    add("--split", metavar="NAME", help="which split to read, where a folder has several")
    add(format_option, metavar="NAME", help="the files' format, if it is not to be recognised")
    add_format_options(parser)


def add_columns(parser: ArgumentParser) -> None:
    parser.add_argument("--columns", type=comma_separated, metavar="A,B", help="only these columns")


def add_view_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--where", action="append", metavar="CONDITION", help='only rows such that "score >= 3"')
    add("--map", metavar="MODULE:FUNCTION", help="pass each Arrow batch through this, after --where")


def comma_separated(text: str) -> list[str]:
    return text.split(",")


def with_source(keywords: Keywords, format: str = "format", columns: list[str] | None = None) -> Keywords:
    """Options that only `headrace.open` takes make the source an open dataset.

    Args:
        keywords: All of the command's.
        format: The keyword of the source's format.
        columns: Those that are read, if no keyword names them.
    """
    for_open, keywords = part(_with_view(keywords), OPEN_KEYWORDS)
    if not for_open:
        return keywords
    # A view may need other columns than those that it ends with.
    if "where" not in keywords and "map" not in keywords:
        for_open["columns"] = keywords.get("columns", columns)
    for_open |= {"split": keywords.pop("split", None), "format": keywords.pop(format, None)}
    return keywords | {"source": dataset.open(keywords["source"], **for_open)}


def _with_view(keywords: Keywords) -> Keywords:
    view: Keywords = {}
    if where := keywords.get("where"):
        view["where"] = where[0] if len(where) == 1 else " and ".join(f"({each})" for each in where)
    if "map" in keywords:
        from headrace.views.reference import import_function

        view["map"] = import_function(keywords["map"])
    return keywords | view
