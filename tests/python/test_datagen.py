import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from child_process import run_in_child
from command_line import run, started
from sample_files import SAMPLES, needs_samples

import headrace
from headrace.workload import DLRM, Column, Workload, load_workload
from headrace.workload.description import DTYPES
from headrace.workload.rows import VALUES, Rows
from headrace.writing.shard import ShardFile

MIXED = Workload(
    "mixed",
    (*(Column(dtype, dtype) for dtype in DTYPES), Column("dense", size=13), Column("flags", "int8", size=3)),
    files=2,
    rows_per_file=1500,
)
NARROW = "dataset.parquet.columns=[{name: id, dtype: int64}, {name: dense, size: 13}]"


def read_with_pyarrow(path):
    if path.suffix == ".parquet":
        return pq.read_table(path)
    return (pa.ipc.open_file if path.suffix == ".arrow" else pa.ipc.open_stream)(path).read_all()


def shards(folder):
    return sorted(folder.glob("part-*"))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def checksum(parts):
    digest = headrace.Digest()
    for part in parts:
        digest.update(part)
    return digest.rows, digest.value


def block_sizes(path):
    footer = pq.read_metadata(path)
    return [footer.row_group(index).num_rows for index in range(footer.num_row_groups)]


@pytest.mark.parametrize("values", VALUES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"layout": "reference"},
        {"format": "arrow", "block_rows": 77},
        {"format": "arrow-stream", "layout": "reference", "codec": "lz4"},
        {"codec": "zstd", "page_bytes": "1KB", "dictionary": True},
        {"files": 1, "rows_per_file": 3000, "block_rows": 1001},
        {"files": 8, "rows_per_file": 375, "size_spread": 0.9},
    ],
    ids=str,
)
def test_the_rows_are_the_same_however_they_are_stored(tmp_path, values, options):
    headrace.datagen(MIXED, tmp_path, values=values, seed=3, **options)
    expected = checksum(Rows(MIXED.columns, values, seed=3).batches(range(3000), 3000))
    assert checksum(map(read_with_pyarrow, shards(tmp_path))) == expected
    assert checksum(headrace.Loader(tmp_path, 256)) == expected


def test_the_reference_layout(tmp_path):
    arguments = ["dlrm", tmp_path, "--files", 1, "--rows-per-file", 8195, "--layout", "reference", "--json"]
    report = run("datagen", *arguments).json()
    (path,) = shards(tmp_path)
    assert (report["rows"], report["stored_bytes"]) == (8195, path.stat().st_size)
    assert pq.read_schema(path) == pa.schema([(column.name, column.dtype) for column in DLRM.columns])
    by_pyarrow = pa.BufferOutputStream()
    pq.write_table(pq.read_table(path), by_pyarrow, row_group_size=8192, compression="none")
    assert path.read_bytes() == by_pyarrow.getvalue().to_pybytes()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [12288, 7712]),
        ({"overrides": ["reader.batch_size=5000"]}, [10000, 10000]),
        ({"overrides": ["dataset.parquet.row_group_size=9000"]}, [9000, 9000, 2000]),
        ({"layout": "reference"}, [8192, 8192, 3616]),
        ({"layout": "reference", "block_rows": 15000}, [15000, 5000]),
    ],
    ids=str,
)
def test_block_sizes(tmp_path, options, expected):
    headrace.datagen(MIXED, tmp_path, files=1, rows_per_file=20000, **options)
    assert block_sizes(*shards(tmp_path)) == expected


def test_other_readers_take_the_folder(tmp_path):
    headrace.datagen("dlrm", tmp_path, files=2, rows_per_file=400, values="skewed")
    expected = sum(next(Rows(DLRM.columns, "skewed").batches(range(800), 800))["feature_007"].tolist())
    assert sum(pq.read_table(tmp_path)["feature_007"].to_pylist()) == expected
    assert pl.read_parquet(tmp_path)["feature_007"].sum() == expected
    assert duckdb.sql(f"select sum(feature_007) from '{tmp_path}/*.parquet'").fetchall() == [(expected,)]


@needs_samples("dlrm")
@pytest.mark.parametrize("name", ["b200", "b200_three_columns", "datagen", "mi355"])
def test_published_workloads_with_overrides_anywhere(tmp_path, name):
    path = SAMPLES / "dlrm" / f"dlrm_{name}.yaml"
    files, rows = "++workload.dataset.num_files_train=2", "dataset.num_samples_per_file=50"
    assert run("datagen", path, tmp_path, files, "--seed", 1, rows, "dataset.format=arrow").code == 0
    assert [shard.name for shard in shards(tmp_path)] == ["part-00000.arrow", "part-00001.arrow"]
    batch = next(iter(headrace.Loader(tmp_path, 100)))
    for column in load_workload(path).columns:
        shape = (100,) if column.size == 1 else (100, column.size)
        assert (batch[column.name].dtype, batch[column.name].shape) == (column.dtype, shape)


def test_uneven_files(tmp_path):
    headrace.datagen(MIXED, tmp_path, files=3, rows_per_file=100, size_spread=0.5)
    assert sorted(pq.read_metadata(path).num_rows for path in shards(tmp_path)) == [50, 100, 150]


def test_workers_change_no_byte(tmp_path):
    headrace.datagen(MIXED, tmp_path / "thread", workers=1)
    headrace.datagen(MIXED, tmp_path / "processes", workers=2, executor="processes")
    assert contents(tmp_path / "thread") == contents(tmp_path / "processes")


def test_the_valid_size(tmp_path, monkeypatch):
    monkeypatch.setattr("headrace.commands.datagen.host_memory", lambda: 60_000)
    arguments = [NARROW, "reader.batch_size=2", "--rows-per-file", 2000]
    assert "too small" in run("datagen", "dlrm", tmp_path / "2", *arguments, "--files", 2).out
    report = run("datagen", "dlrm", tmp_path / "3", *arguments, "--files", 3, "--json").json()
    assert report["is_valid_size"]
    assert (report["valid_size"]["rows"], report["valid_size"]["files"]) == (5 * 60_000 // 60, 3)


@pytest.mark.parametrize("change", [{"seed": 1}, {"values": "skewed"}, {"layout": "reference"}], ids=str)
def test_only_the_same_call_may_run_again(tmp_path, change):
    headrace.datagen(MIXED, tmp_path)
    assert headrace.datagen(MIXED, tmp_path).kept_files == 2
    with pytest.raises(headrace.UsageError, match=f"other settings: {next(iter(change))} was"):
        headrace.datagen(MIXED, tmp_path, **change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"files": 0}, "files"),
        ({"files": 10**12}, "files"),
        ({"rows_per_file": 1.5}, "rows_per_file"),
        ({"seed": -1}, "seed"),
        ({"size_spread": 1}, "size_spread"),
        ({"size_spread": float("nan")}, "size_spread"),
        ({"values": "zipf"}, "values"),
        ({"layout": "general"}, "layout"),
        ({"format": "csv"}, "format"),
        ({"format": "arrow", "codec": "snappy"}, "codec"),
        ({"block_rows": 0}, "block_rows"),
        ({"block_rows": 2**24, "rows_per_file": 2**24}, "the limit is 1 GB"),
        ({"files": 3, "overrides": ["dataset.num_files_train=4"]}, "an override makes it 4"),
    ],
    ids=str,
)
def test_wrong_arguments(tmp_path, options, message):
    with pytest.raises(headrace.UsageError, match=message):
        headrace.datagen(MIXED, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def set_free_space(monkeypatch, free):
    usage = shutil.disk_usage("/")._replace(free=int(free))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"layout": "reference"},
        {"format": "arrow"},
        {"values": "skewed", "codec": "zstd"},
        {"block_rows": 64},
    ],
    ids=str,
)
def test_free_space_is_checked_first(tmp_path, monkeypatch, options):
    options = {"rows_per_file": 26000, **options}
    size = headrace.datagen(MIXED, tmp_path / "measured", **options).stored_bytes
    set_free_space(monkeypatch, 0.95 * size)
    with pytest.raises(headrace.StorageError, match=r"need about .* is free"):
        headrace.datagen(MIXED, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
    set_free_space(monkeypatch, 1.05 * size)
    assert headrace.datagen(MIXED, tmp_path / "out", **options).stored_bytes == size


def test_only_what_is_left_needs_space(tmp_path, monkeypatch):
    size = headrace.datagen(MIXED, tmp_path, files=4).stored_bytes
    whole = contents(tmp_path)
    shards(tmp_path)[1].unlink()
    set_free_space(monkeypatch, 0.3 * size)
    assert headrace.datagen(MIXED, tmp_path, files=4).kept_files == 3
    assert contents(tmp_path) == whole


def test_a_failed_write_leaves_no_partial_file(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    arguments = ["datagen", "dlrm", tmp_path, NARROW, "--files", 2, "--rows-per-file", 2000]
    with started(*arguments, preexec_fn=limit_file_size) as child:
        assert "cannot write: File too large" in child.communicate()[1]
        assert child.returncode == 2
    assert sum(map(len, contents(tmp_path).values())) < 1000
    assert run(*arguments).code == 0
    assert len(headrace.open(tmp_path)) == 4000


FILL_THE_DISK = """
import sys
from pathlib import Path
import headrace
from headrace.cli import main
disk, arguments = Path(sys.argv[1]), sys.argv[2:]
import headrace.jobs.unit
commit = headrace.jobs.unit.Unit.commit

def commit_and_fill(unit, rows):
    commit(unit, rows)
    (disk / "other").write_bytes(bytes(2_500_000))

headrace.jobs.unit.Unit.commit = commit_and_fill
assert main(arguments) == 2
sizes = [path.stat().st_size for path in (disk / "out").rglob("*") if path.is_file()]
assert len([size for size in sizes if size > 1000]) == 1, sizes
assert main(["head", str(disk / "out")]) != 0
headrace.jobs.unit.Unit.commit = commit
(disk / "other").unlink()
assert main(arguments) == 0
"""


def test_a_disk_that_fills_after_the_check(tmp_path):
    """On a real file system, small and private to the child."""
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=4m none "$0" && exec "$@"', str(tmp_path)]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], check=False).returncode != 0:
        pytest.skip("this user cannot mount a private tmpfs")
    arguments = [
        "datagen",
        "dlrm",
        tmp_path / "out",
        NARROW,
        "--files=3",
        "--rows-per-file=17000",
        "--workers=1",
    ]
    command = [*mount, sys.executable, "-c", FILL_THE_DISK, tmp_path, *arguments]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    assert child.returncode == 0, child.stderr
    assert "cannot write: No space left on device" in child.stderr
    assert "1 kept from an earlier run" in child.stdout


def kill_at_each_step_and_run_again(root):
    """A step is any change that Python makes to the folder, or a block written. Gives the number of kills."""

    def generate(out):
        narrow = Workload("narrow", MIXED.columns[:2], files=2, rows_per_file=200, block_rows=100)
        headrace.datagen(narrow, out, workers=1)
        return contents(out)

    def generate_until(last_step, out):
        steps = itertools.count()

        def step():
            if next(steps) == last_step:
                os.kill(os.getpid(), signal.SIGKILL)

        write = ShardFile.write
        ShardFile.write = lambda *arguments: (write(*arguments), step())
        sys.addaudithook(lambda event, details: changes(event, details) and step())
        generate(out)

    def changes(event, details):
        return event in ("os.mkdir", "os.rename", "os.remove", "os.rmdir") or (
            event == "open" and details[2] & os.O_CREAT
        )

    whole = generate(Path(root, "whole"))
    for last_step in itertools.count():
        out = Path(root, str(last_step))
        child = multiprocessing.get_context("fork").Process(target=generate_until, args=(last_step, out))
        child.start()
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
        with suppress(headrace.Error):
            assert len(headrace.open(out)) == 400
        assert generate(out) == whole
    return last_step


def test_killed_at_any_point_and_run_again(tmp_path):
    assert run_in_child(kill_at_each_step_and_run_again, tmp_path) > 30


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_stopped_inside_a_file(tmp_path, stop):
    with started(
        "datagen", "dlrm", tmp_path, NARROW, "--files", 1, "--rows-per-file", 10**7, "--codec", "gzip"
    ) as child:
        while child.poll() is None and not any(tmp_path.rglob("*.draft")):
            time.sleep(0.01)
        child.send_signal(stop)
        assert "Traceback" not in child.communicate()[1]
    assert not shards(tmp_path)
    with pytest.raises(headrace.Error, match="finished"):
        headrace.open(tmp_path)
