"""What the user says of files that do not describe themselves."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from headrace import _core
from headrace.errors import UsageError

if TYPE_CHECKING:
    import pyarrow as pa


class FormatOptions(NamedTuple):
    schema: pa.Schema | None
    settings: dict[str, str]
    """By the name of the argument of `headrace.open`. Each format reads its own, in C++."""

    def native(self) -> _core.FormatOptions:
        return _core.FormatOptions(self.schema, self.settings)


def format_options(
    *, schema: pa.Schema | None = None, delimiter: object = None, header: object = None, quotes: object = True
) -> FormatOptions:
    """Takes the arguments of `headrace.open` that describe files."""
    if schema is not None:
        import pyarrow as pa

        if not isinstance(schema, pa.Schema):
            raise UsageError(f"schema must be a pyarrow schema, not {schema!r}")
    settings = _csv_settings(delimiter, header, quotes)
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
