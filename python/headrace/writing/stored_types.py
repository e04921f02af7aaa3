"""The types that are stored. They are the same in every format, so that a format can replace another."""

from typing import Any

import pyarrow as pa
from pyarrow import types


def stored_field(field: "pa.Field[Any]") -> "pa.Field[Any]":
    """Parquet counts neither time in seconds nor dates in milliseconds. `field` has no encodings."""
    return field.with_type(_stored_type(field.type))


def _stored_type(data_type: Any) -> Any:
    if types.is_timestamp(data_type) and data_type.unit == "s":
        return pa.timestamp("ms", data_type.tz)
    if types.is_struct(data_type):
        return pa.struct([stored_field(field) for field in data_type])
    if types.is_map(data_type):
        return pa.map_(
            stored_field(data_type.key_field), stored_field(data_type.item_field), data_type.keys_sorted
        )
    if types.is_fixed_size_list(data_type):
        return pa.list_(stored_field(data_type.value_field), data_type.list_size)
    if types.is_list(data_type) or types.is_large_list(data_type):
        return (pa.list_ if types.is_list(data_type) else pa.large_list)(stored_field(data_type.value_field))
    if types.is_time32(data_type):
        return pa.time32("ms")
    return pa.date32() if types.is_date64(data_type) else data_type
