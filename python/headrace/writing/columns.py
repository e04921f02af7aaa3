"""Turns NumPy arrays, tensors and Python values into Arrow columns, without changing a value unasked."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import types

from headrace.errors import UsageError
from headrace.writing.blocks import check_names

_REFUSALS = (pa.ArrowException, OverflowError, TypeError, ValueError)


def batch_of_columns(columns: Mapping[str, Any], schema: pa.Schema | None) -> pa.RecordBatch:
    """Arrays keep their types. Python values take the schema's, if there is one."""
    names = list(columns)
    for name in names:
        if not isinstance(name, str) or name.encode(errors="replace").decode() != name:
            raise UsageError(f"a column's name must be a string of Unicode text, not {name!r}")
    if schema is not None:
        check_names(names, schema.names)
    arrays = []
    for name, values in columns.items():
        try:
            arrays.append(_column(values, None if schema is None else schema.field(name).type))
        except _REFUSALS as error:
            raise UsageError(
                f"column {name!r}: {error}",
                hint="change the values, or give the Writer a schema that holds them",
            ) from error
        if len(arrays[-1]) != len(arrays[0]):
            raise UsageError(
                f"column {name!r} has {len(arrays[-1]):,} rows, but {names[0]!r} has {len(arrays[0]):,}",
                hint="if this dict is one row, give it to write_row",
            )
    return pa.record_batch(arrays, names=names)


def _column(values: Any, wanted: Any) -> Any:
    if isinstance(values, pa.Array):
        return values
    if hasattr(values, "__arrow_c_stream__"):
        return pa.chunked_array(values).combine_chunks()
    if hasattr(values, "__arrow_c_array__"):
        return pa.array(values)
    if not hasattr(values, "__array__"):
        return _from_python(list(values), wanted)
    array = np.asanyarray(values)
    if array.dtype.kind in "OSU" and array.ndim == 1:
        return _from_python(array.tolist(), wanted)
    return _from_numpy(array, wanted)


def _from_numpy(array: Any, wanted: Any) -> Any:
    """Each dimension after the first becomes a fixed-size list, and masked values become nulls."""
    if isinstance(wanted, pa.FixedShapeTensorType) and list(array.shape[1:]) == list(wanted.shape):
        array = array.reshape(len(array), math.prod(wanted.shape))
    column = pa.array(array.astype(array.dtype.newbyteorder("="), copy=False).reshape(-1))
    for depth in reversed(range(1, array.ndim)):
        lists = math.prod(array.shape[:depth])
        list_type = pa.list_(column.type, array.shape[depth])
        column = pa.Array.from_buffers(list_type, lists, [None], children=[column])
    return column


def _from_python(values: Sequence[Any], wanted: Any) -> Any:
    if values and all(isinstance(value, np.ndarray) and value.ndim > 1 for value in values):
        return _from_numpy(np.stack(values), wanted)
    if isinstance(wanted, pa.BaseExtensionType):
        wanted = wanted.storage_type
    try:
        inferred = pa.array(values)
    except _REFUSALS:
        # Some types cannot be inferred, such as maps and integers from 2**63 on.
        if wanted is None:
            raise
        return pa.array(values, wanted)
    if wanted is None or inferred.type == wanted:
        return inferred
    # pyarrow alone would cut 1.5 down to 1, and drop a struct's unknown keys.
    if not _can_hold(wanted, inferred.type):
        raise TypeError(f"its values are {inferred.type}, but the output's schema has {wanted}")
    return pa.array(values, wanted)


def _can_hold(wanted: Any, found: Any) -> bool:
    """Whether the values are of the right kind. pyarrow checks their range."""
    if types.is_null(found) or types.is_map(wanted):
        return True
    if types.is_struct(found):
        return types.is_struct(wanted) and all(
            wanted.get_field_index(field.name) >= 0 and _can_hold(wanted.field(field.name).type, field.type)
            for field in found
        )
    if types.is_list(found):
        return hasattr(wanted, "value_field") and _can_hold(wanted.value_type, found.value_type)
    if types.is_floating(found):
        return bool(types.is_floating(wanted))
    if types.is_timestamp(found):
        return bool(types.is_timestamp(wanted))
    return not types.is_nested(wanted) and not types.is_null(wanted)
