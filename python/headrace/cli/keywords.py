"""The options of a command line, as the keyword arguments of the command's function."""

from argparse import Namespace
from collections.abc import Iterable
from typing import Any, TypeAlias

Keywords: TypeAlias = dict[str, Any]


def keywords_of(arguments: Namespace) -> Keywords:
    """Those that were given. One that the function lacks fails the call, so none is ever ignored."""
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    return part(given, ("command", "run", "json"))[1]


def part(keywords: Keywords, names: Iterable[str]) -> tuple[Keywords, Keywords]:
    """Those that are named, and the rest."""
    rest = dict(keywords)
    return {name: rest.pop(name) for name in names if name in rest}, rest
