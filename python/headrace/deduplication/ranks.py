"""Orders rows by a column, for `keep="max:COLUMN"` and `keep="min:COLUMN"`."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from headrace.errors import UsageError
from headrace.views.schemas import require_column

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SIGN = np.uint64(1 << 63)
_WORST = np.iinfo(np.uint64).max
_HINT = "keep by a column of numbers, booleans or times, which --map can make"
# Drops nanoseconds, and takes a day or a time without an offset as UTC.
_TIME_REPAIRS = ((r"(\.\d{6})\d+", r"\1"), (r"^(\d+-\d+-\d+)$", r"\1T00"), (r"([T ][\d:.]+)$", r"\1Z"))


def check_rank_column(schema: pa.Schema, column: str) -> None:
    require_column(column, schema)
    kind, types = schema.field(column).type, pa.types
    is_ordered = types.is_primitive(kind) and not types.is_interval(kind)
    if not (is_ordered or types.is_decimal(kind) or _is_text(kind)):
        raise UsageError(f"column {column!r} is {kind}, which has no order", _HINT)


def ranks_of(batch: pa.RecordBatch, keep: str) -> NDArray[np.uint64]:
    """The lowest is the best. Nulls and NaN come last."""
    rule, _, column = keep.partition(":")
    values = batch.column(column)
    if _is_text(values.type):
        values = _as_times(values, column)
    is_missing = values.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    ascending = _ascending(values)
    return np.where(is_missing, _WORST, ascending if rule == "min" else ~ascending)


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string())


def _as_times(texts: pa.Array[Any], column: str) -> pa.Array[Any]:
    """JSON has no type for times."""
    in_utc = pa.timestamp("us", "UTC")
    with suppress(pa.ArrowInvalid):
        return texts.cast(in_utc)
    with suppress(pa.ArrowInvalid):
        return texts.cast(pa.timestamp("us"))
    for pattern, replacement in _TIME_REPAIRS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    try:
        return texts.cast(in_utc)
    except pa.ArrowInvalid as error:
        raise UsageError(f"column {column!r} has text that is not an ISO 8601 time: {error}", _HINT) from None


def _ascending(values: pa.Array[Any]) -> NDArray[np.uint64]:
    kind, types = values.type, pa.types
    if types.is_temporal(kind):
        values = values.view(pa.int64() if kind.bit_width == 64 else pa.int32())
    elif types.is_uint64(kind):
        return _filled(values, pa.uint64())
    elif types.is_floating(kind) or types.is_decimal(kind):
        # Adding zero turns -0.0 into 0.0.
        bits: NDArray[np.uint64] = (_filled(values, pa.float64()) + 0.0).view(np.uint64)
        return np.where(bits & _SIGN, ~bits, bits | _SIGN)
    return _filled(values, pa.int64()).view(np.uint64) ^ _SIGN


def _filled(values: pa.Array[Any], kind: pa.DataType) -> NDArray[Any]:
    cast: Any = values.cast(kind)
    return np.asarray(cast.fill_null(0))
