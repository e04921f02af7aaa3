import resource
import shutil
import signal
import time
from collections import Counter

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from command_line import run, started
from sample_files import SAMPLES, needs_samples

import headrace
from headrace.commands.output_folder import OutputFolder
from headrace.workload import DLRM, Column


def generate(out, **options):
    return headrace.datagen("dlrm", out, **({"files": 2, "rows_per_file": 100} | options))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_workload():
    assert Counter(column.dtype for column in DLRM.columns) == {
        "float32": 56,
        "float16": 50,
        "float64": 49,
        "int8": 45,
    }
    assert len(DLRM.read_columns) == 40


@needs_samples("dlrm")
def test_workload_is_that_of_mlperf_storage():
    published = yaml.safe_load((SAMPLES / "dlrm" / "dlrm_b200.yaml").read_text())
    assert list(DLRM.columns) == [Column(**column) for column in published["dataset"]["parquet"]["columns"]]
    assert DLRM.batch_size == published["reader"]["batch_size"]


def test_reference_layout(tmp_path):
    report = run("datagen", "dlrm", tmp_path, "--files", 1, "--rows-per-file", 8195, "--json").json()
    (path,) = tmp_path.glob("*.parquet")
    assert (report["rows"], report["stored_bytes"]) == (8195, path.stat().st_size)
    assert pq.read_schema(path) == pa.schema([(column.name, column.dtype) for column in DLRM.columns])
    footer = pq.read_metadata(path)
    assert [footer.row_group(index).num_rows for index in range(footer.num_row_groups)] == [8192, 3]
    chunk = footer.row_group(0).column(2)
    assert (chunk.compression, chunk.has_dictionary_page) == ("UNCOMPRESSED", True)
    assert len(pq.read_table(path, columns=["feature_002"])[0].unique()) > 8100


def test_other_readers_take_the_folder(tmp_path):
    generate(tmp_path)
    assert pq.read_table(tmp_path).num_rows == pl.read_parquet(tmp_path).height == 200


def test_the_seed_decides_the_bytes(tmp_path):
    first, again, other = (
        contents(generate(tmp_path / "new" / str(index), seed=seed).folder)
        for index, seed in enumerate([1, 1, 2])
    )
    assert first == again
    assert len({folder[f"part-0000{index}.parquet"] for folder in (first, other) for index in (0, 1)}) == 4


def test_running_again_keeps_finished_files(tmp_path):
    generate(tmp_path)
    whole = contents(tmp_path)
    assert generate(tmp_path).kept_files == 2
    # As a kill leaves it.
    (tmp_path / "part-00001.parquet").rename(tmp_path / ".part-00001.parquet.draft")
    (tmp_path / "UNFINISHED.parquet").touch()
    assert generate(tmp_path).kept_files == 1
    assert contents(tmp_path) == whole


@pytest.mark.parametrize("name", ["notes.txt", "part-00000.parquet", ".hidden"])
def test_a_folder_with_other_things_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(headrace.UsageError, match=name):
        generate(tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_dataset_with_other_settings_is_left_alone(tmp_path):
    generate(tmp_path)
    with pytest.raises(headrace.UsageError, match="other settings"):
        generate(tmp_path, seed=1)


def test_one_run_at_a_time(tmp_path):
    first, second = (OutputFolder(tmp_path, ["0.parquet"], {}) for _ in range(2))
    with first.unfinished(), pytest.raises(headrace.UsageError, match="another run"), second.unfinished():
        pass


@pytest.mark.parametrize(
    ("name", "value"),
    [("files", 0), ("rows_per_file", 0), ("seed", -1), ("layout", "odd"), ("format", "csv")],
)
def test_wrong_arguments(tmp_path, name, value):
    with pytest.raises(headrace.UsageError, match=name):
        generate(tmp_path / "out", **{name: value})
    assert not (tmp_path / "out").exists()


def test_free_space_is_checked_first(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(headrace.StorageError, match="1 kB is free"):
        generate(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_failed_write_leaves_no_partial_file(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    arguments = ["datagen", "dlrm", tmp_path, "--files", 2, "--rows-per-file", 100]
    with started(*arguments, preexec_fn=limit_file_size) as child:
        assert "cannot write: File too large" in child.communicate()[1]
        assert child.returncode == 2
    assert not any(tmp_path.glob("*part-*"))
    assert generate(tmp_path).rows == len(headrace.open(tmp_path))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_stopped_run_is_not_a_dataset(tmp_path, stop):
    with started("datagen", "dlrm", tmp_path, "--files", 2000, "--rows-per-file", 10) as child:
        while child.poll() is None and not any(tmp_path.glob("part-*")):
            time.sleep(0.01)
        child.send_signal(stop)
        assert "Traceback" not in child.communicate()[1]
    assert {pq.read_metadata(path).num_rows for path in tmp_path.glob("part-*")} == {10}
    with pytest.raises(headrace.CorruptError, match="UNFINISHED"):
        headrace.open(tmp_path)
