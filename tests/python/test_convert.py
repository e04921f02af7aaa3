"""What convert writes, and what it refuses."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from child_process import run_in_child
from command_line import run
from job_outputs import InlineExecutor, contents, table_of
from numbered_rows import ALL_IDS, numbered_table, write_table

import headrace

ROWS = numbered_table(ALL_IDS)
FORMATS = ["parquet", "arrow", "arrow-stream"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def first_of_each_batch(batch):
    return batch[:1]


@pytest.mark.parametrize("layout", ["tuned", "general"])
@pytest.mark.parametrize("format", FORMATS)
def test_rows_keep_their_order_in_full_shards(any_folder, out, format, layout):
    result = headrace.convert(any_folder, out, format=format, layout=layout, max_rows=30)
    files = headrace.open(out).files
    assert table_of(out) == ROWS
    assert [len(headrace.open(file)) for file in files] == [30] * 33 + [13]
    assert (result.files, result.rows, result.kept_files) == (34, len(ROWS), 0)
    assert result.stored_bytes == sum(map(os.path.getsize, files))


@pytest.mark.parametrize("codec", ["none", "zstd"])
@pytest.mark.parametrize("format", FORMATS)
def test_shards_stay_under_max_bytes_when_later_rows_are_larger(tmp_path, out, format, codec):
    random = np.random.default_rng(1)
    table = pa.table({"blob": [random.bytes(row) for row in range(1500)]})
    source = write_table(tmp_path / "growing.parquet", table)
    headrace.convert(source, out, format=format, codec=codec, max_bytes="64KB")
    sizes = [file.stat().st_size for file in out.glob("part-*")]
    assert max(sizes) <= 64 << 10
    assert np.median(sizes) > 32 << 10
    assert table_of(out) == table


def test_other_readers_take_the_folder_or_a_glob(folder, out):
    headrace.convert(folder, out, max_rows=100, where="id >= 0  # as in rows.parquet")
    assert ds.dataset(out).to_table() == ROWS
    for source in (str(out), f"{out}/*.parquet", f"{out}/**/*.parquet", f"{out}/*"):
        assert table_of(source) == ROWS
        assert pl.read_parquet(source).to_dicts() == ROWS.to_pylist()
        assert [row for (row,) in duckdb.read_parquet(source).select("id").fetchall()] == ALL_IDS


def test_other_readers_take_an_arrow_folder(folder, out):
    headrace.convert(folder, out, format="arrow", max_rows=100)
    assert ds.dataset(out, format="arrow").to_table() == ROWS
    assert pl.scan_ipc(out).collect().to_dicts() == ROWS.to_pylist()


def test_no_worker_count_or_executor_changes_a_byte(folder, tmp_path):
    view = headrace.open(folder).where("id % 3 > 0").map(first_of_each_batch)
    spawning = multiprocessing.get_context("spawn")
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(1, spawning) as processes:
        choices = [(1, None), (5, "local"), (None, threads), (None, processes), (2, InlineExecutor())]
        for place, source in enumerate([view, folder]):
            results = []
            for number, (workers, executor) in enumerate(choices):
                out = tmp_path / f"out-{place}-{number}"
                headrace.convert(source, out, max_rows=10, workers=workers, executor=executor)
                results.append(contents(out))
            assert all(result == results[0] for result in results)


def test_a_function_that_cannot_be_pickled_is_explained(folder, out):
    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes,
        pytest.raises(headrace.UsageError, match="cannot be sent to another process"),
    ):
        headrace.convert(folder, out, map=lambda batch: batch, executor=processes)
    assert headrace.convert(folder, out, map=first_of_each_batch).rows == 1


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_result_keeps_its_schema(folder, tmp_path, format):
    dataset = headrace.open(folder)
    for number, view in enumerate(
        [dataset.where("id < 0"), dataset[5:5], dataset.map(lambda batch: batch[:0])]
    ):
        out = tmp_path / f"out-{number}"
        assert headrace.convert(view, out, format=format, max_rows=10).files == 1
        assert table_of(out) == ROWS[:0]
        assert headrace.convert(view, out, format=format, max_rows=10).kept_files == 1


def test_units_without_rows_leave_no_shard(folder, out):
    assert headrace.convert(folder, out, where="id >= 1000", max_rows=5).files == 1
    assert table_of(out) == ROWS[1000:]
    assert headrace.status(out).state == "finished"


def test_partition_columns_are_stored(tmp_path, out):
    for day in (1, 2):
        write_table(tmp_path / "days" / f"day={day}" / "rows.parquet", pa.table({"id": [day * 10]}))
    headrace.convert(tmp_path / "days", out, where="day == 2")
    assert table_of(out).to_pylist() == [{"id": 20, "day": 2}]


def test_an_output_that_overlaps_its_input_is_refused(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    (tmp_path / "links").mkdir()
    (tmp_path / "links" / "one.parquet").symlink_to(folder / "part-0000.parquet")
    (tmp_path / "elsewhere").mkdir()
    (folder / "away").symlink_to(tmp_path / "elsewhere")
    before = contents(tmp_path)
    for source, out in [
        (folder, folder),
        (folder, folder / "new" / "out"),
        (folder, tmp_path),
        (folder, tmp_path / "link"),
        (folder, folder / "away"),
        (tmp_path / "link", folder / "out"),
        (tmp_path / "links", folder),
        (folder / "part-0000.parquet", folder),
        (folder / "**" / "*.parquet", folder / "out"),
        (tmp_path / "row*", tmp_path / "rows-converted"),
        (headrace.open(folder).where("id > 1"), folder / ".." / "rows" / "out"),
    ]:
        with pytest.raises(headrace.UsageError, match="the input"):
            headrace.convert(source, out)
    assert contents(tmp_path) == before
    assert headrace.convert(folder / "*.parquet", folder / "out").rows == len(ROWS)


@pytest.mark.parametrize("name", ["notes.txt", "part-00000.parquet", "UNFINISHED.txt", ".hidden"])
def test_a_folder_with_other_things_is_left_alone(folder, out, name):
    out.mkdir()
    (out / name).write_text("mine")
    with pytest.raises(headrace.UsageError, match=f"holds other things, such as '{name}'"):
        headrace.convert(folder, out)
    assert contents(out) == {name: b"mine"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_rows": 0}, "max_rows"),
        ({"max_bytes": "lots"}, "max_bytes"),
        ({"max_bytes": 10}, "max_bytes"),
        ({"workers": 0}, "workers"),
        ({"executor": "cloud"}, "executor"),
        ({"format": "csv"}, "format"),
        ({"where": 3}, "where"),
        ({"where": "id > 0", "columns": ["txet"]}, "no column 'txet'"),
        ({"map": "module:function"}, "map takes a function"),
    ],
)
def test_bad_arguments_leave_nothing(folder, out, options, message):
    with pytest.raises(headrace.UsageError, match=message):
        headrace.convert(folder, out, **options)
    assert contents(out) == {}


@pytest.mark.parametrize("option", ["max_rows", "workers"])
def test_bad_arguments_are_refused_before_the_input_is_read(tmp_path, out, option):
    with pytest.raises(headrace.UsageError, match=option + " (is|must)"):
        headrace.convert(tmp_path / "absent", out, **{option: 0})


def test_a_bad_output_path_is_refused(folder):
    for out, message in [
        ("", "path of a folder"),
        (__file__, "not a folder"),
    ]:
        with pytest.raises(headrace.UsageError, match=message):
            headrace.convert(folder, out)


def growth_while_converting(source, out):
    def peak():
        with open("/proc/self/status") as status:  # noqa: PTH123
            return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))

    headrace.convert(headrace.open(source)[:10], f"{out}-small", where="id >= 0")
    before = peak()
    rows = headrace.convert(source, out, where="id >= 0", format="arrow", codec="lz4", workers=2).rows
    return rows, peak() - before


def test_memory_does_not_grow_with_the_data(tmp_path, out):
    block = pa.table({"id": np.zeros(1 << 20, np.int64)})
    source = write_table(tmp_path / "long.parquet", pa.concat_tables([block] * 64), [1 << 20] * 64)
    rows, growth = run_in_child(growth_while_converting, source, out)
    assert rows == 64 << 20
    assert growth < rows * 8 / 4


def test_the_command(folder, out):
    command = ["convert", folder, out, "--format", "arrow", "--max-rows", 2, "--where", "id < 3"]
    command += ["--columns", "text", "--workers", 2]
    first = run(*command)
    assert (first.code, first.err) == (0, "")
    assert first.out.startswith("wrote 2 files, 3 rows")
    assert "already holds 2 files" in run(*command).out
    assert run(*command, "--json").json()["kept_files"] == 2
    assert table_of(out).to_pydict() == {"text": ["row 0", "row 1", "row 2"]}
