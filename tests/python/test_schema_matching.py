"""Files of one dataset may differ in layout, but not in meaning."""

import pyarrow as pa
import pytest
from delivery import load_ids, load_table, raises_naming
from loader_modes import each_shuffle_mode
from numbered_rows import numbered_table, write_table

import headrace


@pytest.fixture
def write_files(tmp_path, suffix):
    def write(*tables):
        for index, table in enumerate(tables):
            write_table(tmp_path / f"file-{index}{suffix}", table)
        return tmp_path

    return write


def one_row(row, value, data_type, nullable=True):
    schema = pa.schema([("id", pa.int64()), pa.field("payload", data_type, nullable)])
    return pa.table({"id": [row], "payload": [value]}, schema)


def test_columns_match_by_name(write_files):
    table = numbered_table(range(20))
    folder = write_files(table[:10], table[10:].select(table.column_names[::-1]))
    assert load_table(folder, 7).equals(table)


@each_shuffle_mode
@pytest.mark.parametrize("step", [1, -1], ids=["forward", "backward"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (one_row(0, 5, pa.int32(), nullable=False), one_row(1, None, pa.int32())),
        (one_row(0, [5], pa.list_(pa.int32()), nullable=False), one_row(1, None, pa.null())),
        (one_row(0, "a", pa.string()), one_row(1, "bc", pa.large_string())),
        (one_row(0, "a", pa.string()), one_row(1, "bc", pa.dictionary(pa.int8(), pa.string()))),
        (one_row(0, ["a"], pa.list_(pa.string())), one_row(1, ["b", "c"], pa.large_list(pa.large_string()))),
        (
            one_row(0, [1], pa.list_(pa.field("item", pa.int8(), nullable=False))),
            one_row(1, [None, 2], pa.list_(pa.int8())),
        ),
    ],
    ids=["nullability", "null_type", "large_string", "dictionary", "large_list", "item_nullability"],
)
def test_layout_differences_are_not_conflicts(write_files, first, second, step, shuffle):
    table = load_table(write_files(*[first, second][::step]), shuffle=shuffle)
    table.validate(full=True)
    assert sorted(table.to_pylist(), key=lambda row: row["id"]) == first.to_pylist() + second.to_pylist()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pa.int64(), pa.string()),
        (pa.int32(), pa.float32()),
        (pa.int32(), pa.uint32()),
        (pa.timestamp("ms"), pa.timestamp("us")),
        (pa.list_(pa.int32()), pa.list_(pa.float32())),
        (pa.list_(pa.int32()), pa.int32()),
        (pa.binary(4), pa.binary(8)),
    ],
    ids=str,
)
def test_conflicting_types_matter_only_when_selected(write_files, first, second):
    folder = write_files(one_row(0, None, first), one_row(1, None, first), one_row(2, None, second))
    with raises_naming(headrace.UsageError, "file-0", "file-2", "payload"):
        load_ids(folder)
    assert load_ids(folder, columns=["id"]) == [0, 1, 2]
    assert load_ids(headrace.open(folder, columns=["id"])) == [0, 1, 2]


def test_column_missing_from_a_later_file_matters_only_when_selected(write_files):
    folder = write_files(numbered_table([0]), numbered_table([1]).drop_columns("price"))
    with raises_naming(headrace.UsageError, "file-1", "price"):
        load_ids(folder)
    assert load_ids(folder, columns=["text", "id"]) == [0, 1]


def test_column_missing_from_the_first_file_is_not_dropped(write_files):
    folder = write_files(numbered_table([0]).drop_columns("price"), numbered_table([1]))
    with raises_naming(headrace.UsageError, "file-0", "file-1", "price"):
        headrace.open(folder)


def test_columns_that_share_a_name_match_in_order(write_files):
    folder = write_files(
        pa.table([[0], ["a"], [1]], ["x", "y", "x"]), pa.table([["b"], [2], [3]], ["y", "x", "x"])
    )
    assert load_table(folder).equals(pa.table([[0, 2], ["a", "b"], [1, 3]], ["x", "y", "x"]))


def test_a_missing_column_suggests_the_nearest_name(write_files):
    folder = write_files(pa.table({name: [0] for name in [*"abcdefgh", "price"]}))
    with pytest.raises(headrace.UsageError) as caught:
        headrace.open(folder, columns=["Prize"])
    assert caught.value.hint.startswith("the nearest names are 'price'")
