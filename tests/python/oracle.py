"""What pyarrow reads from a file, in a form that compares bit for bit.

`Table.equals` calls NaN unequal to itself and -0.0 equal to 0.0, and `to_pylist` fails on dates and decimals
that Python cannot hold. So a value here is its raw bytes, a nested value is a tuple, and a null is None.
Layout (dictionaries, runs, views, offset widths, whatever lies under a null) leaves no trace.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import types


def read_with_pyarrow(path):
    with Path(path).open("rb") as file:
        magic = file.read(6)
    if magic.startswith(b"PAR1"):
        with pq.ParquetFile(path) as reader:
            return reader.read(use_threads=False)
    open_ipc = pa.ipc.open_file if magic == b"ARROW1" else pa.ipc.open_stream
    with pa.OSFile(str(path)) as file:
        return open_ipc(file).read_all()


def delivered_type(stored):
    """The type in which Headrace delivers a stored type: the same, with every encoding expanded."""
    if types.is_dictionary(stored) or types.is_run_end_encoded(stored):
        return delivered_type(stored.value_type)
    if types.is_string_view(stored):
        return pa.large_string()
    if types.is_binary_view(stored):
        return pa.large_binary()
    if types.is_map(stored):
        key, item = _delivered_field(stored.key_field), _delivered_field(stored.item_field)
        return pa.map_(key, item, stored.keys_sorted)
    children = [_delivered_field(child) for child in child_fields(stored)]
    if types.is_list(stored) or types.is_list_view(stored):
        return pa.list_(children[0])
    if types.is_large_list(stored) or types.is_large_list_view(stored):
        return pa.large_list(children[0])
    if types.is_fixed_size_list(stored):
        return pa.list_(children[0], stored.list_size)
    if types.is_struct(stored):
        return pa.struct(children)
    if types.is_union(stored):
        return pa.union(children, stored.mode, stored.type_codes)
    return stored


def child_fields(data_type):
    return [data_type.field(i) for i in range(data_type.num_fields)]


def _delivered_field(field):
    return field.with_type(delivered_type(field.type))


def rows_of(data):
    """The rows of a table or record batch, as hashable tuples."""
    rows = []
    for batch in data.to_batches() if isinstance(data, pa.Table) else [data]:
        columns = [_values(_column(batch, i)) for i in range(batch.num_columns)]
        rows.extend(zip(*columns, strict=True))
    return rows


def assert_same_rows(actual, expected):
    """Like `==`, but reports the first difference instead of a diff of everything."""
    for row, (actual_row, expected_row) in enumerate(zip(actual, expected, strict=False)):
        if actual_row != expected_row:
            for column, (value, expected_value) in enumerate(zip(actual_row, expected_row, strict=True)):
                assert value == expected_value, f"row {row}, column {column}"
    assert len(actual) == len(expected)


def _column(batch, index):
    data_type = batch.schema.field(index).type
    if not types.is_interval(data_type):
        return batch.column(index)
    # pyarrow has no Python class for two of the interval types, so they are retyped inside a struct.
    as_bytes = pa.struct([("value", pa.binary(data_type.byte_width))])
    return batch.select([index]).to_struct_array().view(as_bytes).field(0)


def _values(array):
    data_type = array.type
    if isinstance(data_type, pa.BaseExtensionType):
        return _values(array.storage)
    if types.is_dictionary(data_type):
        entries = _values(array.dictionary)
        return [None if index is None else entries[index] for index in array.indices.to_pylist()]
    if types.is_run_end_encoded(data_type):
        return _run_values(array)
    if types.is_union(data_type):
        return _union_values(array)
    if types.is_struct(data_type):
        fields = [_values(array.field(i)) for i in range(data_type.num_fields)]
        return _with_nulls(array, zip(*fields, strict=True) if fields else [()] * len(array))
    if types.is_nested(data_type):
        return _with_nulls(array, _list_values(array))
    return _as_bytes(array).to_pylist()


def _as_bytes(array):
    binary_of = {
        pa.string(): pa.binary(),
        pa.large_string(): pa.large_binary(),
        pa.string_view(): pa.binary_view(),
    }
    if array.type in binary_of:
        return array.view(binary_of[array.type])
    if array.type in (pa.null(), pa.bool_(), *binary_of.values()):
        return array
    return array.view(pa.binary(array.type.byte_width))


def _with_nulls(array, values):
    return [
        value if valid else None for value, valid in zip(values, array.is_valid().to_pylist(), strict=True)
    ]


def _list_values(array):
    if len(array) == 0:
        return []
    if types.is_fixed_size_list(array.type):
        size = array.type.list_size
        spans = [((array.offset + row) * size, size) for row in range(len(array))]
    elif types.is_list_view(array.type) or types.is_large_list_view(array.type):
        spans = list(zip(array.offsets.to_pylist(), array.sizes.to_pylist(), strict=True))
    else:
        offsets = array.offsets.to_pylist()
        spans = [(offsets[row], offsets[row + 1] - offsets[row]) for row in range(len(array))]
    # A slice keeps its parent's whole child array; convert only the part that it refers to.
    first = min(start for start, _ in spans)
    last = max(start + size for start, size in spans)
    items = _values(array.values[first:last])
    return [tuple(items[start - first : start - first + size]) for start, size in spans]


def _run_values(array):
    values = []
    for value, end in zip(_values(array.values), array.run_ends.to_pylist(), strict=False):
        values.extend([value] * (end - len(values)))
    return values[array.offset : array.offset + len(array)]


def _union_values(array):
    if len(array) == 0:
        return []
    children = {code: _values(array.field(i)) for i, code in enumerate(array.type.type_codes)}

    def own_buffer(index, data_type):
        buffers = [None, array.buffers()[index]]
        return pa.Array.from_buffers(data_type, len(array), buffers, offset=array.offset).to_pylist()

    codes = own_buffer(1, pa.int8())
    positions = own_buffer(2, pa.int32()) if array.type.mode == "dense" else range(len(array))
    return [(code, children[code][position]) for code, position in zip(codes, positions, strict=True)]
