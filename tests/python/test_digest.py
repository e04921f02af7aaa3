"""The digest sees values and their order, and nothing of how they are laid out."""

from random import Random

import numpy as np
import pyarrow as pa
import pytest
from delivery import raises_naming
from numbered_rows import ALL_IDS, numbered_table
from random_tables import PORTABLE_LEAVES, Vocabulary, random_table

import headrace


def digest_of(*parts):
    digest = headrace.Digest()
    for part in parts:
        digest.update(part)
    return digest


def value_of(array):
    return digest_of(pa.table({"value": array})).value


@pytest.mark.parametrize("seed", range(25))
def test_batch_boundaries_do_not_matter(seed):
    random = Random(seed)
    table = random_table(random, Vocabulary(PORTABLE_LEAVES, ["list", "fixed_size_list", "struct"]))
    whole = digest_of(table)
    pieces = digest_of(table[:0], *table.to_batches(table.num_rows // random.randint(2, 30) + 1))
    assert (pieces.value, pieces.rows) == (whole.value, table.num_rows)


@pytest.mark.parametrize("data_type", [pa.large_string(), pa.string_view()], ids=str)
def test_string_layout_does_not_matter(data_type):
    words = ["", None, "short", "longer than an inline view"]
    assert value_of(pa.array(words, data_type)) == value_of(pa.array(words, pa.string()))


def test_what_lies_under_a_null_does_not_matter():
    nulls = np.array([False, True])
    assert value_of(pa.array(np.array([1, 2]), mask=nulls)) == value_of(
        pa.array(np.array([1, 3]), mask=nulls)
    )


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ([1, 2], [2, 1]),
        ([0], [0, 0]),
        ([0.0], [-0.0]),
        ([0, None], [None, 0]),
        ([True, False], [False, True]),
        (["ab", "c"], ["a", "bc"]),
        (["a", ""], ["a", None]),
        ([[1], [2, 3]], [[1, 2], [3]]),
        ([{"x": 1}], [{"x": 2}]),
    ],
)
def test_near_misses_differ(left, right):
    assert value_of(left) != value_of(right)


def test_values_swapped_between_columns_differ():
    assert digest_of(pa.table({"a": [1], "b": [2]})).value != digest_of(pa.table({"a": [2], "b": [1]})).value


def test_counts_rows_and_bytes():
    table = pa.table({"wide": np.arange(1000), "narrow": np.zeros(1000, np.int8)})
    digest = digest_of(table, table)
    assert (digest.rows, digest.bytes) == (2000, 2000 * 9)


def test_a_loader_has_the_digest_of_its_table(any_folder):
    assert digest_of(*headrace.Loader(any_folder, 77)).value == digest_of(numbered_table(ALL_IDS)).value


def test_names_nullability_and_the_kind_of_container_do_not_matter():
    values = pa.array([3, 1, 2])
    required = pa.table([values], schema=pa.schema([pa.field("other", pa.int64(), nullable=False)]))
    ways = [required, values, pa.chunked_array([values[:1], values[1:]]), values.dictionary_encode()]
    assert {digest_of(way).value for way in ways} == {value_of(values)}


def test_raw_bytes_count_in_order_however_they_are_cut():
    def digest_of_bytes(*buffers):
        digest = headrace.Digest()
        for buffer in buffers:
            digest.update_bytes(buffer)
        return digest.value, digest.rows, digest.bytes

    values = np.arange(1000)
    whole = digest_of_bytes(values)
    assert whole[1:] == (0, 8000)
    assert digest_of_bytes(values.tobytes()[:13], pa.py_buffer(values)[13:]) == whole
    assert digest_of_bytes(values[500:], values[:500]) != whole


def test_what_cannot_be_digested_is_refused():
    digest = digest_of(pa.table({"a": [1]}))
    with raises_naming(headrace.UsageError, "2 columns"):
        digest.update(pa.table({"a": [1], "b": [2]}))
    with raises_naming(headrace.UsageError, "list"):
        digest.update([1])
    with raises_naming(headrace.UsageError, "null"):
        digest.update(pa.array([{"a": 1}, None]))
    with raises_naming(headrace.UsageError, "contiguous"):
        digest.update_bytes(np.arange(4)[::2])
    assert digest.value == value_of([1])
