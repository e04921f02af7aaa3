"""Random access and lazy views."""

import pickle
from random import Random

import numpy as np
import pytest
from delivery import load_ids, load_table, table_of
from loader_modes import each_shuffle_mode
from numbered_rows import ALL_IDS, BLOCKS, numbered_table

import headrace

TABLE = numbered_table(ALL_IDS)


@pytest.fixture
def dataset(any_folder):
    return headrace.open(any_folder)


def test_length_and_schema(dataset):
    assert len(dataset) == TABLE.num_rows
    assert dataset.schema.equals(TABLE.schema)


def test_rows_at_both_ends_of_every_block(dataset):
    rows = TABLE.to_pylist()
    for index in [end for block in BLOCKS if block for end in (block[0], block[-1])]:
        assert dataset[index] == dataset[index - len(rows)] == rows[index]


def test_a_row_holds_python_values(dataset):
    assert [type(value) for value in dataset[1].values()] == [int, float, str, list]
    assert dataset[3]["price"] is None


@pytest.mark.parametrize("index", [len(ALL_IDS), -len(ALL_IDS) - 1, 2**40])
def test_index_past_the_end(dataset, index):
    with pytest.raises(IndexError):
        dataset[index]
    with pytest.raises(IndexError):
        dataset.take([0, index])


@pytest.mark.parametrize("as_indices", [list, np.array])
def test_take_keeps_order_and_repeats(dataset, as_indices):
    indices = [5, 5, *Random(0).choices(ALL_IDS, k=300), 5]
    assert table_of([dataset.take(as_indices(indices))]).equals(TABLE.take(indices))


def test_take_nothing(dataset):
    assert table_of([dataset.take([])]).equals(TABLE[:0])


def test_select_orders_columns_and_leaves_the_original(dataset):
    view = dataset.select(["text", "id"])
    assert view.schema.names == ["text", "id"]
    assert view[9] == {"text": "row 9", "id": 9}
    assert load_table(view).equals(TABLE.select(["text", "id"]))
    assert dataset.schema.names == TABLE.column_names


@each_shuffle_mode
@pytest.mark.parametrize(
    ("start", "stop"), [(0, 1003), (0, 1), (100, 137), (99, 479), (400, 410), (1002, 1003)]
)
def test_slice_delivers_exactly_its_rows(dataset, start, stop, shuffle):
    view = dataset.slice(start, stop)
    table = load_table(view, 33, shuffle=shuffle)
    assert len(view) == stop - start
    assert (table.sort_by("id") if shuffle else table).equals(TABLE[start:stop])


def test_empty_slice(dataset):
    assert len(dataset.slice(40, 40)) == 0
    assert load_ids(dataset.slice(40, 40), shuffle=True) == []


def test_views_compose_and_index_from_their_own_start(dataset):
    view = dataset.slice(100, 900).select(["id"]).slice(200, 500)
    assert (view[0], view[-1]) == ({"id": 300}, {"id": 599})
    assert view.take([299, 1])["id"].tolist() == [599, 301]
    assert load_ids(view) == ALL_IDS[300:600]
    with pytest.raises(IndexError):
        view[300]


def test_a_view_survives_pickling(dataset):
    view = dataset.select(["tokens", "id"]).slice(90, 400)
    copy = pickle.loads(pickle.dumps(view))
    assert copy.files == view.files
    assert load_table(copy).equals(TABLE[90:400].select(["tokens", "id"]))
