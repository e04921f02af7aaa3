"""The engine's schemas and batches as pyarrow's, and through those as Python values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import pyarrow as pa

from headrace import _core
from headrace.errors import UnsupportedError

_Imported = TypeVar("_Imported")


def as_schema(stored: _core.Dataset) -> pa.Schema:
    return _imported(pa.schema, stored)


def as_record_batch(batch: object) -> pa.RecordBatch:
    return _imported(pa.record_batch, batch)


def _imported(load: Callable[[Any], _Imported], exporter: object) -> _Imported:
    """The engine reads types that pyarrow may not know, such as 32-bit decimals in version 17."""
    try:
        return load(exporter)
    except pa.ArrowInvalid as error:
        raise UnsupportedError(
            f"pyarrow {pa.__version__} cannot hold a column's type: {error}",
            "upgrade pyarrow, or leave that column out",
        ) from error


def python_values(column: pa.Array[Any]) -> list[Any]:
    try:
        return column.to_pylist()
    except (ValueError, OverflowError):
        return [_python_value(scalar) for scalar in column]


def _python_value(scalar: pa.Scalar[Any]) -> object:
    """The scalar itself if Python cannot hold it, as with nanoseconds or a date past the year 9999."""
    try:
        return scalar.as_py()
    except (ValueError, OverflowError):
        return scalar
