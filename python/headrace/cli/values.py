"""Turns Arrow values into ones that JSON can hold.

`as_py` will not do: it fails on nanoseconds, distant years and unknown zones, and JSON has no NaN or bytes.
"""

from __future__ import annotations

import base64
import math
from collections.abc import Callable
from decimal import Decimal
from typing import TYPE_CHECKING, Any, cast
from uuid import UUID

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def to_plain(scalar: pa.Scalar[Any], show_bytes: Callable[[bytes], str]) -> object:
    import pyarrow as pa

    if not scalar.is_valid:
        return None
    if isinstance(scalar, pa.StructScalar):
        # By place, since names may repeat.
        children = [scalar[index] for index in range(len(scalar))]  # type: ignore[index]
        return {name: to_plain(child, show_bytes) for name, child in zip(scalar, children, strict=True)}
    if isinstance(scalar, pa.ListScalar):
        return [to_plain(item, show_bytes) for item in cast("pa.Array[Any]", scalar.values)]
    if isinstance(scalar, pa.UnionScalar | pa.ExtensionScalar):
        is_uuid = getattr(scalar.type, "extension_name", None) == "arrow.uuid"
        return to_plain(
            cast("pa.Scalar[Any]", scalar.value),
            (lambda data: str(UUID(bytes=data))) if is_uuid else show_bytes,
        )
    if isinstance(scalar, pa.StringScalar):
        return bytes(scalar.as_buffer()).decode(errors="backslashreplace")
    if isinstance(scalar, pa.BinaryScalar):
        return show_bytes(bytes(scalar.as_buffer()))
    return _plain_number(scalar)


def _plain_number(scalar: pa.Scalar[Any]) -> object:
    import pyarrow as pa

    if pa.types.is_floating(scalar.type):
        # NumPy prints the fewest digits that give the value back at its own precision.
        number = float(str(np.dtype(f"float{scalar.type.bit_width}").type(scalar.as_py())))
        return number if math.isfinite(number) else str(Decimal(number))
    if isinstance(scalar, pa.TimestampScalar):
        instant = np.datetime64(scalar.value, scalar.type.unit)
        return str(np.datetime_as_string(instant, timezone="UTC" if scalar.type.tz else "naive"))
    if isinstance(scalar, pa.DurationScalar):
        return f"{scalar.value}{scalar.type.unit}"
    if pa.types.is_date(scalar.type) or pa.types.is_time(scalar.type) or pa.types.is_decimal(scalar.type):
        return scalar.cast(pa.string()).as_py()
    return scalar.as_py()
