"""What the user says of files that do not describe themselves."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from headrace import _core, arguments
from headrace.errors import UsageError

if TYPE_CHECKING:
    import pyarrow as pa
    from numpy.typing import DTypeLike


class FormatOptions(NamedTuple):
    schema: pa.Schema | None
    settings: dict[str, str]
    """By the name of the argument of `headrace.open`. Each format reads its own, in C++."""

    def native(self) -> _core.FormatOptions:
        return _core.FormatOptions(self.schema, self.settings)

    def settle_format(self, given: str | None) -> str | None:
        """The settings of token files say what the files are."""
        names = self.settings.keys() & {"dtype", "row_length", "eos_id"}
        if names and given not in (None, "tokens", "npy"):
            raise UsageError(f"{min(names)} is a setting of token files, not of {given}", "leave it out")
        return "tokens" if names and given is None else given


def format_options(
    *,
    schema: pa.Schema | None = None,
    delimiter: object = None,
    header: object = None,
    quotes: object = True,
    skip_lines: object = 0,
    decimal: object = None,
    totals: object = None,
    empty_rows: object = None,
    dtype: DTypeLike | None = None,
    row_length: object = None,
    drop_tail: object = False,
    eos_id: object = None,
) -> FormatOptions:
    """Takes the arguments of `headrace.open` that describe files."""
    if schema is not None:
        import pyarrow as pa

        if not isinstance(schema, pa.Schema):
            raise UsageError(f"schema must be a pyarrow schema, not {schema!r}")
    settings = _csv_settings(delimiter, header, quotes) | _spreadsheet_settings(
        skip_lines, decimal, totals=totals, empty_rows=empty_rows
    )
    settings |= _token_settings(dtype, row_length, drop_tail, eos_id)
    return FormatOptions(schema, {name: value for name, value in settings.items() if value is not None})


def _csv_settings(delimiter: object, header: object, quotes: object) -> dict[str, str | None]:
    """As format/csv/format.h takes them."""
    if not isinstance(quotes, bool):
        raise UsageError(f"quotes must be True or False, not {quotes!r}")
    settings: dict[str, str | None] = {"quotes": None if quotes else "false"}
    if delimiter is not None:
        if (
            not (isinstance(delimiter, str) and re.fullmatch(r"[\x01-\x7f]", delimiter))
            or delimiter in '"\r\n'
        ):
            raise UsageError(
                f"delimiter must be one ASCII character, and no quote or line end, not {delimiter!r}"
            )
        settings["delimiter"] = delimiter
    if isinstance(header, bool):
        settings["header"] = str(header).lower()
    elif isinstance(header, list | tuple) and header and all(isinstance(name, str) for name in header):
        settings |= {"header": "false", "names": "\0".join(header)}
    elif header is not None:
        raise UsageError(f"header must be True, False or a list of the columns' names, not {header!r}")
    return settings


def _spreadsheet_settings(skip_lines: object, decimal: object, **odd_rows: object) -> dict[str, str | None]:
    given = {
        "skip_lines": arguments.integer("skip_lines", skip_lines, range(2**31)),
        "decimal": arguments.one_of("decimal", decimal, (".", ",", None)),
        **{name: arguments.one_of(name, value, ("drop", "keep", None)) for name, value in odd_rows.items()},
    }
    return {name: str(value) for name, value in given.items() if value}


def _token_settings(
    dtype: DTypeLike | None, row_length: object, drop_tail: object, eos_id: object
) -> dict[str, str]:
    settings = {}
    if dtype is not None:
        settings["dtype"] = _dtype_name(dtype)
    if row_length is not None:
        settings["row_length"] = str(arguments.integer("row_length", row_length, range(1, 2**31)))
    if drop_tail:
        if row_length is None:
            raise UsageError("drop_tail is for token files that are cut into rows", "give row_length= too")
        settings["drop_tail"] = "true"
    if eos_id is not None:
        settings["eos_id"] = str(arguments.integer("eos_id", eos_id, range(2**63)))
    if row_length is not None and eos_id is not None:
        raise UsageError("row_length and eos_id are two ways to cut rows", "give one of them")
    return settings


def _dtype_name(dtype: DTypeLike) -> str:
    with suppress(TypeError, ValueError):
        if (found := np.dtype(dtype)).kind in "iuf" and found.isnative:
            return found.name
    raise UsageError(f"dtype must be a little-endian type of number, such as 'uint16', not {dtype!r}")
