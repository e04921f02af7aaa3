"""What each kind of column looks like in a batch."""

import pickle
import subprocess
import sys
from collections.abc import Mapping
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from loader_modes import each_shuffle_mode
from numbered_rows import numbered_table, write_table

import headrace

NUMBER_DTYPES = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBER_DTYPES += ["float16", "float32", "float64"]
TIME_DTYPES = ["datetime64[D]", "datetime64[ms]", "datetime64[us]", "datetime64[ns]", "timedelta64[us]"]

each_dtype = pytest.mark.parametrize("dtype", ["bool", *NUMBER_DTYPES, *TIME_DTYPES])


@pytest.fixture
def load_column(tmp_path, suffix):
    def load(array):
        (batch,) = headrace.Loader(write_table(tmp_path / f"column{suffix}", pa.table({"value": array})), 100)
        return batch["value"]

    return load


def test_a_batch_is_a_mapping_in_column_order(folder):
    batch = next(iter(headrace.Loader(folder, 10, columns=["text", "id"])))
    assert isinstance(batch, Mapping)
    assert list(batch) == list(dict(batch)) == ["text", "id"]
    assert (len(batch), batch.num_rows) == (2, 10)
    assert "price" not in batch
    with pytest.raises(KeyError):
        batch["price"]
    np.testing.assert_array_equal(batch.is_real, np.ones(10, bool), strict=True)


def test_a_batch_has_the_methods_of_a_mapping(folder):
    batch = next(iter(headrace.Loader(folder, 3, columns=["text", "id"])))
    assert batch.keys() == {"text", "id"}
    assert [(name, len(column)) for name, column in batch.items()] == [("text", 3), ("id", 3)]
    assert batch.get("id") is batch["id"] is list(batch.values())[1] is dict(**batch)["id"]
    assert (batch.get("price"), batch.get(None, 7)) == (None, 7)
    assert repr(batch) == "<headrace.Batch rows=3 columns=['text', 'id']>"


def test_a_batch_exports_its_own_rows_to_arrow(any_folder):
    _, batch, *_ = headrace.Loader(any_folder, 7)
    expected = numbered_table(range(7, 14))
    assert pa.field(batch).type == pa.struct(expected.schema)
    assert pa.table(batch).equals(expected)
    assert pa.RecordBatchReader.from_stream(batch).read_all().equals(expected)


def test_a_pickled_batch_keeps_its_rows_and_padding_and_can_be_written(folder):
    *_, batch = headrace.Loader(folder, 10, last_batch="pad")
    copy = pickle.loads(pickle.dumps(batch))
    assert pa.record_batch(copy).equals(pa.record_batch(batch))
    assert copy.is_real.tolist() == [True] * 3 + [False] * 7
    copy["id"][:] = -1
    assert batch["id"][0] == 1000


def is_pyarrow_imported_by_loading(path):
    program = "import headrace, sys; [dict(batch) for batch in headrace.Loader(sys.argv[1], 2)]; "
    program += "print('pyarrow' in sys.modules)"
    return subprocess.check_output([sys.executable, "-c", program, path], text=True).strip() == "True"


@pytest.mark.parametrize(("values", "is_needed"), [([1, None, 3], False), (["a", "b", "c"], True)])
def test_pyarrow_is_imported_only_for_columns_that_need_it(tmp_path, suffix, values, is_needed):
    path = write_table(tmp_path / f"column{suffix}", pa.table({"value": values}))
    assert is_pyarrow_imported_by_loading(path) == is_needed


@each_dtype
def test_scalars_without_nulls_are_plain_numpy(load_column, dtype):
    values = (np.arange(20) % 3).astype(dtype)
    column = load_column(pa.array(values))
    assert type(column) is np.ndarray
    np.testing.assert_array_equal(column, values, strict=True)


@each_dtype
def test_scalars_with_nulls_are_masked(load_column, dtype):
    values = (np.arange(20) % 3).astype(dtype)
    nulls = np.arange(20) % 7 == 1
    column = load_column(pa.array(values, mask=nulls))
    assert isinstance(column, np.ma.MaskedArray)
    np.testing.assert_array_equal(column.mask, nulls)
    np.testing.assert_array_equal(column.compressed(), values[~nulls], strict=True)


def test_a_row_keeps_what_python_cannot_hold_as_a_pyarrow_scalar(tmp_path):
    days = pa.array([0, 2**31 - 1], pa.date32())
    dataset = headrace.open(write_table(tmp_path / "days.arrow", pa.table({"day": days})))
    assert [row["day"] for row in dataset] == [date(1970, 1, 1), days[1]]


def test_zoned_timestamps_are_utc(load_column):
    column = load_column(pa.array([0, 1000], pa.timestamp("ms", "Asia/Tokyo")))
    np.testing.assert_array_equal(column, np.array([0, 1000], "datetime64[ms]"), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "float16", "int64"])
@pytest.mark.parametrize("shape", [(5, 1), (5, 4), (5, 2, 3)])
def test_fixed_shape_lists_are_numpy_with_more_dimensions(load_column, shape, dtype):
    values = (np.arange(np.prod(shape)) % 7).astype(dtype)
    array = pa.array(values)
    for size in reversed(shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, size)
    np.testing.assert_array_equal(load_column(array), values.reshape(shape), strict=True)


@pytest.mark.parametrize(("permutation", "shape"), [(None, (4, 2, 3)), ([1, 0], (4, 6))])
def test_tensors_have_their_shape_unless_permuted(load_column, permutation, shape):
    tensor_type = pa.fixed_shape_tensor(pa.int64(), [2, 3], permutation=permutation)
    storage = pa.FixedSizeListArray.from_arrays(pa.array(np.arange(24)), 6)
    column = load_column(pa.ExtensionArray.from_storage(tensor_type, storage))
    np.testing.assert_array_equal(column, np.arange(24).reshape(shape), strict=True)


@pytest.mark.parametrize("item_type", [pa.bool_(), pa.int16(), pa.date32()], ids=str)
def test_small_batches_hold_their_own_values_and_nulls(tmp_path, item_type):
    storage_type = pa.int32() if item_type == pa.date32() else item_type
    items = pa.array(np.arange(600) % 5, mask=np.arange(600) % 31 == 9).cast(storage_type).cast(item_type)
    pairs = pa.FixedSizeListArray.from_arrays(items, 2)
    path = write_table(tmp_path / "rows.arrow", pa.table({"item": items[:300], "pair": pairs}))
    batches = list(headrace.Loader(path, 7))
    assert [item for batch in batches for item in batch["item"].tolist()] == items[:300].to_pylist()
    assert [pair for batch in batches for pair in batch["pair"].tolist()] == pairs.to_pylist()


def test_null_rows_and_null_items_of_a_fixed_size_list_are_masked(load_column):
    try:
        column = load_column(pa.array([[1, 2], None, [None, 4]], pa.list_(pa.int32(), 2)))
    except pa.ArrowNotImplementedError:
        pytest.skip("this pyarrow cannot write a null fixed-size list to Parquet")
    assert column.tolist() == [[1, 2], [None, None], [None, 4]]


@pytest.mark.parametrize(
    "array",
    [
        pa.array(["a", None, "水"]),
        pa.array([b"\x00", None, b""]),
        pa.array([[1], None, [2, 3]]),
        pa.array([{"x": 1}, None, {"x": None}]),
        pa.array([["a", "b"], ["c", None]], pa.list_(pa.string(), 2)),
    ],
    ids=lambda array: str(array.type),
)
def test_everything_else_is_a_pyarrow_array(load_column, array):
    column = load_column(array)
    assert isinstance(column, pa.Array)
    assert column.equals(array)


@each_shuffle_mode
def test_arrays_are_aligned_and_contiguous(tmp_path, suffix, io, shuffle):
    table = pa.table({dtype: np.arange(101).astype(dtype) for dtype in NUMBER_DTYPES})
    options = {"compression": "none", "use_dictionary": False} if suffix == ".parquet" else {}
    path = write_table(tmp_path / f"numbers{suffix}", table, [39, 62], **options)
    arrays = [
        array for batch in headrace.Loader(path, 13, io=io, shuffle=shuffle) for array in batch.values()
    ]
    assert len(arrays) == 8 * len(NUMBER_DTYPES)
    assert all(array.ctypes.data % array.itemsize == 0 and array.flags.c_contiguous for array in arrays)


@pytest.mark.parametrize(
    "use",
    [
        lambda path: headrace.open(path).schema,
        lambda path: headrace.open(path)[0],
        lambda path: headrace.open(path).take([0])["odd"],
        lambda path: pickle.dumps(headrace.open(path).take([0])),
        headrace.head,
        headrace.inspect,
    ],
)
def test_a_type_that_pyarrow_cannot_hold_is_unsupported(tmp_path, use):
    field = pa.field("odd", pa.string(), metadata={"ARROW:extension:name": "arrow.fixed_shape_tensor"})
    with pa.ipc.new_file(path := tmp_path / "odd.arrow", schema := pa.schema([field])) as file:
        file.write(pa.record_batch([["text"]], schema=schema))
    with pytest.raises(headrace.UnsupportedError, match="cannot hold"):
        use(path)


def test_a_masked_array_is_as_numpy_makes_it(tmp_path):
    pq.write_table(pa.table({"count": [1, None, 3]}), tmp_path / "a.parquet")
    [batch] = headrace.Loader(tmp_path, 3)
    given = batch["count"]
    made = np.ma.MaskedArray(given.data, np.array([False, True, False]))
    assert type(given) is np.ma.MaskedArray
    assert repr(vars(given)) == repr(vars(made))
    assert (given + 1).filled(0).tolist() == [2, 0, 4]
