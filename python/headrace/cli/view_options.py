"""--where and --map."""

import importlib
import sys
from argparse import ArgumentParser, Namespace
from functools import reduce
from pathlib import Path
from typing import TypedDict

from headrace.dataset import MapFunction
from headrace.errors import UsageError

_HINT = "give MODULE:FUNCTION, such as clean:drop_short for a function in clean.py"


class ViewOptions(TypedDict):
    where: str | None
    map: MapFunction | None


def add_view_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--where", action="append", metavar="CONDITION", help="""only rows such that "score >= 3" """)
    add("--map", metavar="MODULE:FUNCTION", help="pass each Arrow batch through this, after --where")


def view_options(arguments: Namespace) -> ViewOptions:
    conditions = arguments.where or [None]
    return {
        "where": conditions[0] if len(conditions) == 1 else " and ".join(f"({each})" for each in conditions),
        "map": None if arguments.map is None else _import_function(arguments.map),
    }


def _import_function(reference: str) -> MapFunction:
    """The module is looked for in the working directory first. It may also be given as a file's path."""
    module, _, name = reference.rpartition(":")
    if not module or not name:
        raise UsageError(f"--map {reference}: it does not name a module and a function", _HINT)
    folder = Path.cwd()
    if module.endswith(".py"):
        file = Path(module).expanduser().absolute()
        folder, module = file.parent, file.stem
    sys.path.insert(0, str(folder))
    try:
        function: MapFunction = reduce(getattr, name.split("."), importlib.import_module(module))  # type: ignore[assignment]
    except Exception as error:
        raise UsageError(f"--map {reference}: {type(error).__name__}: {error}", _HINT) from error
    return function
