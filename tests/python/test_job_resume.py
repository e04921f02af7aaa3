"""Running a job again, and reading its output before, after and between runs."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
from command_line import run
from job_outputs import Gate, InlineExecutor, contents, convert_partly, table_of
from numbered_rows import ALL_IDS, numbered_table, write_numbered

import headrace

ROWS = numbered_table(ALL_IDS)
# Four units, of 32 shards but for the last.
SMALL = {"max_rows": 10}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "outputs" / "out"


@pytest.fixture(params=[convert_partly, headrace.convert], ids=["unfinished", "finished"])
def first_run(request):
    return request.param


def test_a_second_run_does_only_what_is_left(folder, out):
    convert_partly(folder, out, units=3, **SMALL)
    executor = InlineExecutor()
    reports = []
    result = headrace.convert(
        folder, out, executor=executor, progress=lambda *at: reports.append(at), **SMALL
    )
    assert (executor.units, result.kept_files, result.files) == (1, 96, 101)
    assert reports[-1] == (43, 43)
    assert table_of(out) == ROWS


def test_a_finished_output_is_not_touched(folder, out):
    headrace.convert(folder, out, **SMALL)
    (out / "README.md").write_text("Converted for training.")
    times = {path: path.stat().st_ctime_ns for path in (out, *out.rglob("*"))}
    assert headrace.convert(folder, out, executor=InlineExecutor(0), **SMALL).kept_files == 101
    assert times == {path: path.stat().st_ctime_ns for path in times}


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ({"max_rows": 11}, "max_rows was 10 and is now 11"),
        ({"format": "arrow"}, "format was parquet and is now arrow"),
        ({"codec": "zstd"}, "codec was not set and is now zstd"),
        ({"where": "id / 2 > 5"}, "where was not set and is now id / 2 > 5"),
        ({"columns": ["id"]}, "input_columns was id,price,text,tokens and is now id"),
    ],
)
def test_a_changed_setting_is_named(folder, out, first_run, change, difference):
    first_run(folder, out, **SMALL)
    before = contents(out)
    with pytest.raises(headrace.UsageError, match=re.escape(difference)):
        headrace.convert(folder, out, **SMALL | change)
    assert contents(out) == before


def test_views_that_differ_only_slightly_are_told_apart(folder, tmp_path):
    dataset = headrace.open(folder)
    many = list(range(500))
    other = [*many[:250], 999, *many[251:]]
    pairs = [
        (dataset[:100], dataset[1:101]),
        (dataset.where(f"id in {many}"), dataset.where(f"id in {other}")),
        (dataset.where(pc.field("id").isin(many)), dataset.where(pc.field("id").isin(other))),
        (dataset.map(lambda batch: batch[:1]), dataset.map(lambda batch: batch[:2])),
    ]
    for number, (view, changed) in enumerate(pairs):
        headrace.convert(view, tmp_path / str(number))
        assert headrace.convert(view, tmp_path / str(number)).kept_files == 1
        with pytest.raises(headrace.UsageError, match="other settings"):
            headrace.convert(changed, tmp_path / str(number))


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        (lambda folder: write_numbered(folder / "part-0003.parquet", range(5)), "0003.parquet has changed"),
        (lambda folder: write_numbered(folder / "extra.parquet", [1]), "extra.parquet is new"),
        (lambda folder: (folder / "part-0001.parquet").unlink(), "0001.parquet is no longer part of it"),
    ],
)
def test_a_changed_input_is_named(folder, out, first_run, change, difference):
    first_run(folder, out, **SMALL)
    change(folder)
    with pytest.raises(headrace.UsageError, match="other input") as raised:
        headrace.convert(folder, out, **SMALL)
    assert first_run is headrace.convert or difference in str(raised.value)


def test_no_reader_takes_an_unfinished_output(folder, out):
    convert_partly(folder, out, **SMALL)
    write_numbered(out.parent / "beside.parquet", [1])
    # As if it had been stopped while its shards were being put in place.
    shard = write_numbered(out / "part-00000.parquet", [1])
    globs = [out / "*", out / "part-*.parquet", out.parent / "*" / "part*", out.parent / "**" / "*.parquet"]
    for source in [out, out.parent, [shard], *globs]:
        with pytest.raises(headrace.CorruptError, match="out: this output is not finished") as raised:
            headrace.open(source)
        assert "again" in raised.value.hint
    assert run("verify", out).code == 1
    with pytest.raises(pa.ArrowInvalid):
        ds.dataset(out).to_table()
    with pytest.raises(pl.exceptions.PolarsError):
        pl.read_parquet(f"{out}/*.parquet")
    with pytest.raises(duckdb.Error):
        duckdb.read_parquet(f"{out}/*.parquet").fetchall()


@pytest.mark.parametrize("lost", ["part-00000.parquet", "part-00040.parquet", "part-00100.parquet"])
def test_a_lost_shard_is_noticed_and_restored(folder, out, lost):
    headrace.convert(folder, out, **SMALL)
    whole = contents(out)
    (out / lost).unlink()
    for source in (out, out.parent, out / "*.parquet"):
        with pytest.raises(headrace.CorruptError, match=f"{lost} is missing, of 101 shards"):
            headrace.open(source)
    assert len(headrace.open(out / "part-00001.parquet")) == 10
    assert headrace.status(out).state == "damaged"
    executor = InlineExecutor()
    headrace.convert(folder, out, executor=executor, **SMALL)
    assert executor.units == 1
    assert contents(out) == whole


def test_a_truncated_shard_is_restored(folder, out):
    headrace.convert(folder, out, **SMALL)
    whole = contents(out)
    os.truncate(out / "part-00050.parquet", 100)
    headrace.convert(folder, out, **SMALL)
    assert contents(out) == whole


def test_an_unfinished_output_can_be_copied_and_resumed(folder, out, tmp_path):
    convert_partly(folder, out, **SMALL)
    copy = shutil.copytree(out, tmp_path / "copy [1]")
    assert headrace.convert(folder, copy, **SMALL).kept_files == 64
    assert table_of(copy) == ROWS


def test_records_of_a_later_version_are_refused(folder, out):
    headrace.convert(folder, out)
    (out / "_headrace" / "version=1").rename(out / "_headrace" / "version=2")
    for use in (headrace.open, headrace.status, lambda out: headrace.convert(folder, out)):
        with pytest.raises(headrace.UnsupportedError, match="version=2"):
            use(out)


def test_a_second_run_at_once_is_refused(folder, out):
    gate = Gate()
    with ThreadPoolExecutor(1) as background:
        first = background.submit(headrace.convert, folder, out, map=gate)
        assert gate.reached.wait(30)
        assert headrace.status(out).state == "running"
        with pytest.raises(headrace.UsageError, match="another run is writing"):
            headrace.convert(folder, out, map=gate)
        gate.opened.set()
        assert first.result().rows == len(ROWS)
    assert table_of(out) == ROWS


def test_a_failing_unit_keeps_the_others(folder, out):
    faults = [OSError("the service is down")]

    def flaky(batch):
        if batch["id"][0].as_py() >= 640 and faults:
            raise faults.pop()
        return batch

    with pytest.raises(headrace.UsageError, match="flaky: OSError: the service is down"):
        headrace.convert(folder, out, map=flaky, workers=1, **SMALL)
    assert headrace.convert(folder, out, map=flaky, **SMALL).kept_files == 64
    assert table_of(out) == ROWS


def test_status(folder, out):
    assert run("status", out).code == run("status", folder).code == 2
    convert_partly(folder, out, where="id >= 0", **SMALL)
    stopped = run("status", out, "--json")
    found = stopped.json()
    assert stopped.code == 1
    assert [found[key] for key in ("state", "command", "units", "done_units")] == ["stopped", "convert", 4, 2]
    assert (found["rows"], found["done_share"], found["settings"]["where"]) == (640, 640 / 1003, "id >= 0")
    assert "again to resume" in run("status", out).out
    headrace.convert(folder, out, where="id >= 0", **SMALL)
    finished = run("status", out)
    assert finished.code == 0
    assert "100%, 4 of 4 units" in finished.out
