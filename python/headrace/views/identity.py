"""Tells one map function from another, so that no job or loader resumes with a different one."""

import inspect
from functools import partial
from types import CellType, CodeType

from headrace.digests import digest
from headrace.views.syntax import syntax_of

_PLAIN_TYPES = (type(None), bool, int, float, str, bytes)


def name_of(function: object) -> str:
    if isinstance(function, partial):
        return name_of(function.func)
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{getattr(named, '__module__', '')}:{getattr(named, '__qualname__', '')}"


def identify(function: object) -> str:
    """Its name, and a digest of its own code and of the constants bound to it.

    Those are its defaults, its closure, the attributes of its object, and the upper-case globals that it
    names. Lists and other values that a run may change are left out, as are the functions that it calls.
    Only a function without a source file goes by its bytecode, which each release of Python changes.
    """
    return f"{name_of(function)}@{digest(_essence(function))[:8]}"


def _essence(function: object) -> list[object]:
    if isinstance(function, partial):
        return [_essence(function.func), repr(_plain(function.args)), _plain_items(function.keywords)]
    if inspect.ismethod(function):
        return [_essence(function.__func__), _plain_items(getattr(function.__self__, "__dict__", {}))]
    if not inspect.isfunction(function):
        call = getattr(function, "__call__", None)  # noqa: B004
        return _essence(call) if inspect.ismethod(call) else []
    code = function.__code__
    return [
        syntax_of(function, _spell_code) or _spell_code(code),
        repr(_plain(function.__defaults__)),
        _plain_items(function.__kwdefaults__ or {}),
        repr([_plain(_contents(cell)) for cell in function.__closure__ or ()]),
        _plain_items({name: function.__globals__.get(name) for name in _names(code) if name.isupper()}),
    ]


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The enclosing function has not set this variable.
        return None


def _spell_code(code: CodeType) -> str:
    return repr(_plain(code))


def _names(code: CodeType) -> list[str]:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names(each))]


def _plain_items(values: dict[str, object]) -> dict[str, str]:
    return {name: repr(plain) for name, value in values.items() if (plain := _plain(value)) is not None}


def _plain(value: object) -> object:
    """Something whose repr is the same in every process, or None."""
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, _plain(value.co_consts)]
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if isinstance(value, frozenset):
        return sorted(repr(_plain(item)) for item in value)
    return value if isinstance(value, _PLAIN_TYPES) else None
