"""`headrace.Writer`: what it takes, and what it leaves when things go wrong."""

import atexit
import datetime as dt
import gc
import os
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from random import Random

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from child_process import run_in_child, started_in_child
from written_files import FORMATS

import headrace

TABLE = pa.table({"id": [1, 2, 3], "text": ["a", None, "é水"]})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def write(out, *writes, **options):
    with headrace.Writer(out, **options) as writer:
        for data in writes:
            writer.write(data)
    return writer


def read(out):
    return pa.Table.from_batches(map(pa.record_batch, headrace.Loader(out, 1000)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: TABLE,
        lambda: TABLE.to_batches()[0],
        lambda: TABLE.to_batches(1),
        lambda: TABLE.to_reader(2),
        TABLE.to_pydict,
        TABLE.to_pylist,
        lambda: iter(TABLE.to_pylist()),
        lambda: {"text": TABLE["text"], "id": np.array([1, 2, 3], ">i8")},
        lambda: {"id": range(1, 4), "text": np.array(["a", None, "é水"], object)},
        lambda: pl.DataFrame(TABLE),
        lambda: pl.DataFrame(TABLE).to_dict(),
        lambda: duckdb.from_arrow(TABLE),
        lambda: TABLE.set_column(1, "text", TABLE["text"].dictionary_encode()),
    ],
)
def test_it_takes_every_kind_of_input_first_or_later(out, make):
    writer = write(out, make(), TABLE, make())
    assert writer.rows == 9
    assert read(out).to_pylist() == 3 * TABLE.to_pylist()


@pytest.mark.parametrize("format", FORMATS)
def test_arrays_come_back_as_they_were_given(out, format):
    numbers = np.random.default_rng(0)
    columns = {
        "image": numbers.integers(0, 255, (50, 4, 5, 3), np.uint8),
        "transposed": numbers.random((7, 50), np.float32).T,
        "masked": np.ma.masked_less(numbers.random(50), 0.5),
        "flag": numbers.random(50) < 0.5,
        "when": np.arange(50).astype("M8[us]"),
    }
    write(out, columns, format=format, max_rows=20)
    (batch,) = headrace.Loader(out, 50)
    for name, values in columns.items():
        assert (batch[name].dtype, batch[name].tolist()) == (values.dtype, values.tolist())


@pytest.mark.parametrize("format", FORMATS)
def test_metadata_and_extension_types_are_kept(out, format):
    tensor = pa.fixed_shape_tensor(pa.float32(), (2, 3))
    schema = pa.schema([pa.field("x", tensor, False, {"unit": "m"})], {"origin": "test"})
    values = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
    write(out, {"x": values}, schema=schema, format=format)
    found = headrace.open(out).schema
    assert (found, found.metadata, found.field("x").metadata) == (schema, schema.metadata, {b"unit": b"m"})
    np.testing.assert_array_equal(next(iter(headrace.Loader(out, 4)))["x"], values, strict=True)


def test_a_loaders_batches_are_written_without_their_padding(tmp_path, out):
    write(tmp_path / "source", TABLE)
    write(out, headrace.Loader(tmp_path / "source", 2, last_batch="pad"))
    assert read(out) == TABLE


def test_python_values_take_the_schemas_types(out):
    schema = pa.schema(
        {
            "small": pa.int8(),
            "huge": pa.uint64(),
            "half": pa.float32(),
            "pair": pa.list_(pa.int16(), 2),
            "user": pa.struct({"name": pa.string(), "born": pa.date32()}),
            "counts": pa.map_(pa.string(), pa.int32()),
        }
    )
    user = {"name": "Ada", "born": dt.date(1815, 12, 10)}
    row = {"small": 1, "huge": 2**64 - 1, "half": 2, "pair": [1, 2], "user": user, "counts": [("a", 1)]}
    write(out, row, dict.fromkeys(row), schema=schema, format="arrow")
    assert read(out) == pa.Table.from_pylist([row, dict.fromkeys(row)], schema)


@pytest.mark.parametrize("codec", ["none", "lz4"])
def test_the_callers_arrays_may_be_reused_at_once(tmp_path, codec):
    values = np.zeros(100, np.int64)
    with (
        headrace.Writer(tmp_path / "columns", block_rows=100, codec=codec, workers=2) as columns,
        headrace.Writer(tmp_path / "rows") as rows,
    ):
        for step in range(30):
            values[:] = step
            columns.write({"x": values})
            rows.write_row({"x": values})
    assert read(tmp_path / "columns")["x"].to_pylist() == np.repeat(range(30), 100).tolist()
    assert read(tmp_path / "rows")["x"].to_pylist() == [[step] * 100 for step in range(30)]


@pytest.mark.parametrize("format", ["arrow", "parquet"])
def test_rows_give_the_same_file_as_their_table(tmp_path, format):
    choices = {
        pa.bool_(): [True, False],
        pa.int8(): [-128, 127],
        pa.uint16(): [65535],
        pa.uint64(): [2**63 - 1],
        pa.float32(): [0.1, 1e300, -3],
        pa.float64(): [0.1, 2**24],
        pa.string(): ["", "\N{SNOWMAN}"],
        pa.large_binary(): [b"", b"\xff"],
    }
    choices = {data_type: [*values, None] for data_type, values in choices.items()}
    choices[pa.list_(pa.list_(pa.int32()))] = [None, [], [[], None, [1, None]]]
    schema = pa.schema((str(data_type), data_type) for data_type in choices)
    random = Random(0)
    rows = [{str(key): random.choice(values) for key, values in choices.items()} for _ in range(7000)]
    rows[5] = dict(reversed(rows[5].items()))
    rows[5000]["large_binary"] = bytearray(b"not plain")
    write(tmp_path / "rows", *rows, schema=schema, format=format)
    write(tmp_path / "table", pa.Table.from_pylist(rows, schema), format=format)
    ours, tables = (next((tmp_path / name).glob("part-*")).read_bytes() for name in ("rows", "table"))
    assert ours == tables


@pytest.mark.parametrize("row", [{"id": 128}, {"id": True}, {"id": None}, {"name": 1}, {"id": 1, "name": 1}])
def test_a_row_that_does_not_fit_is_refused_after_others(out, row):
    with pytest.raises(headrace.UsageError, match=r"column '(id|name)'"):
        write(out, {"id": 1}, row, schema=pa.schema([pa.field("id", pa.int8(), nullable=False)]))


@pytest.mark.parametrize("end", [headrace.Writer.close, headrace.Writer.abort])
def test_rows_are_refused_after_the_end(out, end):
    writer = headrace.Writer(out, schema=pa.schema({"id": pa.int8()}))
    writer.write({"id": 1})
    assert writer.rows == 1
    end(writer)
    with pytest.raises(headrace.UsageError, match="the Writer is closed"):
        writer.write({"id": 1})


def test_large_rows_are_not_hoarded(out):
    with headrace.Writer(out, codec="lz4") as writer:
        tracemalloc.start()
        for _ in range(100):
            writer.write({"image": bytes(1 << 20)})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 32 << 20
    assert len(headrace.open(out)) == 100


def test_shards_have_max_rows_and_other_readers_take_the_folder(out):
    writer = write(out, {"id": np.arange(2500)}, max_rows=1000, block_rows=300)
    assert [pq.read_metadata(file).num_rows for file in writer.files] == [1000, 1000, 500]
    ids = list(range(2500))
    assert pq.read_table(out)["id"].to_pylist() == pl.read_parquet(out)["id"].to_list() == ids
    assert writer.close() == writer.files


def test_threads_may_share_a_writer(out):
    with headrace.Writer(out, block_rows=64, codec="lz4", workers=2) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(writer.write, ({"id": ids} for ids in np.arange(5000).reshape(100, 50))))
    assert sorted(read(out)["id"].to_pylist()) == list(range(5000))


@pytest.mark.parametrize("format", FORMATS)
def test_no_rows_make_a_dataset_with_the_schema(out, format):
    write(out, TABLE[:0], format=format)
    assert (len(headrace.open(out)), headrace.open(out).schema) == (0, TABLE.schema)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TABLE.drop_columns("text"), "column 'text' is missing"),
        (TABLE.append_column("more", TABLE["id"]), "column 'more' is not in the output's schema"),
        (
            {"id": np.ones(1, np.int32), "text": ["a"]},
            "column 'id' is int32, but the output's schema has int64",
        ),
        ({"id": 1.5, "text": "a"}, "column 'id': its values are double, but the output's schema has int64"),
        ({"id": 2**63, "text": "a"}, "column 'id': "),
        ({"id": "1", "text": "a"}, "column 'id': "),
        ([{"id": 1, "text": "a"}, {"id": 1, "txet": "a"}], "column 'txet' is not in the output's schema"),
        ({"id": [1, 2], "text": ["a"]}, "column 'text' has 1 rows, but 'id' has 2"),
        (np.ones(3), "cannot write a value of type ndarray"),
        (pa.array([1]), "cannot write this Int64Array as a table"),
        ("text", "cannot write a value of type str"),
    ],
)
def test_drift_and_bad_input_fail_and_remove_the_output(out, data, message):
    with pytest.raises(headrace.UsageError) as caught:
        write(out, TABLE, data, max_rows=1)
    assert str(caught.value).startswith(f"{out}: {message}")
    assert caught.value.hint
    assert list(out.iterdir()) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "csv"}, "format must be one of 'parquet'"),
        ({"format": "arrow", "codec": "snappy"}, "codec for arrow must be one of 'none', 'lz4', 'zstd'"),
        ({"format": "arrow", "page_bytes": 100}, "page_bytes is a setting of Parquet"),
        ({"max_rows": 0}, "max_rows is out of range"),
        ({"max_bytes": "lots"}, "max_bytes must be a number of bytes or a size"),
        ({"max_bytes": 100}, "max_bytes is 100, but a file takes"),
        ({"schema": TABLE.schema.set(1, pa.field("text", pa.string(), False))}, "column 'text' holds nulls"),
        ({"schema": pa.schema([("a", pa.int8())] * 2)}, "2 columns are named 'a'"),
    ],
)
def test_bad_settings_are_refused(out, options, message):
    with pytest.raises(headrace.UsageError, match=message):
        write(out, TABLE, **options)


@pytest.mark.parametrize("data_type", [pa.month_day_nano_interval(), pa.struct([]), pa.list_(pa.int8(), 0)])
def test_a_type_that_parquet_lacks_is_named(out, data_type):
    schema = pa.schema({"id": pa.int8(), "span": data_type})
    with pytest.raises(headrace.UnsupportedError, match="column 'span': Parquet cannot store"):
        headrace.Writer(out, schema=schema)


def test_a_failure_that_is_caught_still_fails_the_writer(out):
    writer = headrace.Writer(out)
    with pytest.raises(ZeroDivisionError):
        writer.write({"id": 1 // divisor} for divisor in (1, 0))
    with pytest.raises(headrace.UsageError, match="the Writer failed"), writer:
        pass
    assert list(out.iterdir()) == []


def test_an_existing_dataset_is_never_overwritten(out):
    write(out, TABLE)
    with pytest.raises(headrace.UsageError, match="already holds a dataset"):
        headrace.Writer(out)
    assert read(out) == TABLE


def assert_unfinished_then_rewritable(out):
    with pytest.raises(headrace.Error, match="finished"):
        headrace.open(out)
    write(out, TABLE)
    assert read(out) == TABLE


def test_an_abandoned_writer_warns_and_is_no_dataset(out):
    writers = [headrace.Writer(out, max_rows=1)]
    writers[0].write(TABLE)
    with pytest.warns(RuntimeWarning, match="never closed"):
        writers.clear(), gc.collect()
    assert_unfinished_then_rewritable(out)


def die_while_writing(out):
    with headrace.Writer(out, max_rows=1, workers=1) as writer:
        writer.write(TABLE)
        os.kill(os.getpid(), signal.SIGKILL)


def test_a_killed_writer_is_no_dataset(out):
    with started_in_child(die_while_writing, out) as child:
        assert child.wait() == -signal.SIGKILL
    assert_unfinished_then_rewritable(out)


def test_string_views_of_many_blocks(out):
    texts = ["a" * 1000] * 200
    write(out, pa.table({"text": pa.array(texts, pa.string_view())}), max_bytes="64KB", workers=2)
    assert read(out)["text"].to_pylist() == texts


def close_at_exit(out):
    writer = headrace.Writer(out, max_rows=2, workers=1)
    writer.write(TABLE)
    atexit.register(writer.close)
    atexit.register(writer.write, TABLE)


def test_shards_are_finished_after_the_main_thread_has_ended(out):
    run_in_child(close_at_exit, out)
    assert read(out) == pa.concat_tables([TABLE, TABLE])
