"""Checks the types and names of arguments. The engine checks their ranges."""

import operator
import re
from collections.abc import Iterable, Mapping
from enum import Enum
from numbers import Real
from typing import Any, TypeVar

from headrace.errors import UsageError

_Choice = TypeVar("_Choice")
_Member = TypeVar("_Member", bound=Enum)

POSITIVE = range(1, 2**63)
THREAD_COUNTS = range(1, 4097)

_INT64 = range(-(2**63), 2**63)
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([KMGT])I?)?B?\s*", re.IGNORECASE)


def integer(name: str, value: object, allowed: range = _INT64) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise UsageError(f"{name} must be an integer, not {value!r}")
    whole = operator.index(value)
    if whole not in allowed:
        raise UsageError(f"{name} is out of range: {whole}")
    return whole


def optional_integer(name: str, value: object, allowed: range = _INT64) -> int | None:
    return None if value is None else integer(name, value, allowed)


def number(name: str, value: object, bounds: tuple[float, float] | None = None) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise UsageError(f"{name} must be a number, not {value!r}")
    if bounds and not bounds[0] <= float(value) <= bounds[1]:
        raise UsageError(f"{name} must be a number from {bounds[0]:g} to {bounds[1]:g}, not {value!r}")
    return float(value)


def byte_size(name: str, value: object) -> int:
    """A number of bytes, or text such as "64MB", whose units are powers of 1024."""
    if not isinstance(value, str):
        return integer(name, value)
    match = _SIZE.fullmatch(value)
    if match is None:
        raise UsageError(f"{name} must be a number of bytes or a size such as '512MB', not {value!r}")
    amount, prefix = match.groups(default=" ")
    return integer(name, int(float(amount) * 1024 ** " KMGT".index(prefix.upper())))


def choice(name: str, value: object, choices: Mapping[Any, _Choice]) -> _Choice:
    try:
        return choices[value]
    except (KeyError, TypeError):
        raise UsageError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}") from None


def one_of(name: str, value: object, choices: Iterable[_Choice]) -> _Choice:
    return choice(name, value, {each: each for each in choices})


def member(name: str, value: object, kind: type[_Member]) -> _Member:
    """Of one of the engine's enums, by its name in lower case."""
    return choice(name, value, {each.name.lower(): each for each in kind})


def encoded_name(name: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise UsageError(f"{name} must be a string, not {value!r}")
    return value.encode(errors="surrogateescape")


def optional_name(name: str, value: object) -> bytes | None:
    return None if value is None else encoded_name(name, value)


def listed_names(columns: object) -> list[str]:
    # A set has no order, and a string would be taken letter by letter.
    if isinstance(columns, str | bytes | set | frozenset) or not isinstance(columns, Iterable):
        raise UsageError(f"columns must be a list of names, not {columns!r}")
    return list(columns)


def column_names(columns: object) -> list[bytes]:
    return [encoded_name("each of columns", column) for column in listed_names(columns)]
