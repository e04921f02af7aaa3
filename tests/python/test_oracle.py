"""The comparison must see what it claims to see, or every other test passes for nothing."""

import numpy as np
import pyarrow as pa
import pytest
from oracle import assert_same_rows, read_with_pyarrow, rows_of
from sample_files import each_sample_file


def rows(array):
    return rows_of(pa.table({"value": array}))


def float_with_bits(bits):
    return pa.array(np.array([bits], np.uint32).view(np.float32))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (pa.array([0.0]), pa.array([-0.0])),
        (float_with_bits(0x7FC00000), float_with_bits(0x7FC00001)),
        (pa.array([0]), pa.array([None], pa.int64())),
        (pa.array([[1], []]), pa.array([[1], None])),
        (pa.array([[1], [2, 3]]), pa.array([[1, 2], [3]])),
        (pa.array([{"a": 1}, {"a": None}]), pa.array([{"a": 1}, None])),
        (pa.array([1]), pa.array([1, 1])),
    ],
)
def test_tells_near_misses_apart(left, right):
    with pytest.raises(AssertionError):
        assert_same_rows(rows(left), rows(right))


def test_ignores_layout():
    words = ["a", "a", None, "longer than an inline view"]
    plain = pa.array(words)
    runs = pa.RunEndEncodedArray.from_arrays([2, 3, 4], words[1:])
    for encoded in (plain.dictionary_encode(), pa.array(words, pa.string_view()), runs):
        assert rows(encoded) == rows(plain)


@each_sample_file
def test_a_slice_has_the_rows_of_its_parent(path):
    table = read_with_pyarrow(path).slice(0, 50)
    assert rows_of(table.slice(min(3, table.num_rows))) == rows_of(table)[3:]
