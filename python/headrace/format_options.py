"""What the user says of files that do not describe themselves."""

from __future__ import annotations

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


def format_options(schema: pa.Schema | None = None, **settings: str | None) -> FormatOptions:
    """Settings that are None are left out."""
    if schema is not None:
        import pyarrow as pa

        if not isinstance(schema, pa.Schema):
            raise UsageError(f"schema must be a pyarrow schema, not {schema!r}")
    return FormatOptions(schema, {name: value for name, value in settings.items() if value is not None})
