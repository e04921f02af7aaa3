"""Writers and jobs whose output lies in MinIO, or in a filesystem of fsspec's."""

import itertools
import math
import re
import signal
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs
import pytest
from child_process import PATIENCE_SECONDS
from command_line import run, started
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from fsspec.implementations.memory import MemoryFileSystem
from job_outputs import contents, convert_partly, table_of
from numbered_rows import ALL_IDS, numbered_table
from servers import HOST
from servers.gcs import running_gcs_emulator
from servers.minio import ACCESS_KEY, SECRET_KEY

import headrace
from headrace.jobs import conversion, heartbeat, remote_store
from headrace.jobs.output import Output

ROWS = numbered_table(ALL_IDS)
CHANGES = ("PUT", "POST", "DELETE")

KILLING_MAP = """
import os, signal

def die(batch):
    if batch["id"][0].as_py() >= 640 and os.path.exists("deadly"):
        os.kill(os.getpid(), signal.SIGKILL)
    return batch
"""


@pytest.fixture(autouse=True)
def spools(tmp_path, monkeypatch):
    """The temporary folder, which every test leaves empty."""
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setattr(remote_store, "_FIRST_DELAY_SECONDS", 0.001)
    yield folder
    assert not list(folder.iterdir())


def objects(filesystem, folder):
    infos = filesystem.get_file_info(pyarrow.fs.FileSelector(folder, recursive=True, allow_not_found=True))
    paths = [info.path for info in infos if info.is_file]
    return {path.removeprefix(f"{folder}/"): filesystem.open_input_file(path).read() for path in paths}


def stored(s3, key="out"):
    return objects(s3.direct.filesystem(), f"{s3.name}/{key}")


def local_files(folder):
    return {
        name: data
        for name, data in contents(folder).items()
        if data is not False and name != "_headrace/lock"
    }


def test_a_job_writes_what_it_would_write_locally(folder, s3, tmp_path):
    out = f"{s3.url}/out"
    result = headrace.convert(folder, out, max_rows=300)
    headrace.convert(folder, tmp_path / "local", max_rows=300)
    assert stored(s3) == local_files(tmp_path / "local")
    assert (result.folder, result.files, result.rows) == (out, 4, len(ROWS))
    assert table_of(out) == ROWS
    assert ds.dataset(f"{s3.name}/out", filesystem=s3.direct.filesystem()).count_rows() == len(ROWS)

    s3.proxy.forget()
    assert headrace.convert(folder, out, max_rows=300).kept_files == 4
    assert run("status", out, "--json").json()["state"] == "finished"
    assert not [request for request in s3.proxy.requests() if request.method in CHANGES]

    s3.direct.filesystem().delete_file(f"{s3.name}/out/part-00002.parquet")
    assert headrace.status(out).state == "damaged"
    headrace.convert(folder, out, max_rows=300)
    assert stored(s3) == local_files(tmp_path / "local")


def test_processes_convert_from_one_bucket_folder_to_another(folder, s3, monkeypatch):
    monkeypatch.setattr(conversion, "_MOST_UNIT_SHARDS", 1)
    source = s3.upload(folder)
    result = headrace.convert(source, f"{s3.url}/out", format="arrow", max_rows=400, executor="processes")
    assert table_of(result.folder) == ROWS


def test_datagen_fills_a_whole_bucket(s3):
    assert run("datagen", "dlrm", s3.url, "--files", 2, "--rows-per-file", 10).code == 0
    assert len(headrace.open(s3.url)) == 20


def test_a_killed_job_is_never_read_and_resumes(folder, s3, tmp_path, spools, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("killing.py").write_text(KILLING_MAP)
    Path("deadly").touch()
    out, options = f"{s3.url}/out", ["--map", "killing:die", "--max-rows", 20, "--workers", 1]
    with started("convert", folder, out, *options) as child:
        assert child.wait(PATIENCE_SECONDS) == -signal.SIGKILL
    for source in (out, s3.url, f"{out}/*.parquet"):
        with pytest.raises(headrace.CorruptError, match="not finished"):
            headrace.open(source)
    assert (headrace.status(out).state, headrace.status(out).done_units) == ("running", 1)
    monkeypatch.setattr(heartbeat, "_SILENT_SECONDS", 0)
    assert headrace.status(out).state == "stopped"

    Path("deadly").unlink()
    (spools / "headrace-upload-killed").mkdir()
    (spools / "headrace-upload-killed" / "held").touch()
    assert run("convert", folder, out, *options, "--json").json()["kept_files"] == 32
    run("convert", folder, "local", *options)
    assert stored(s3) == local_files(Path("local"))


class Dying(MemoryFileSystem):
    """Like an object store, it moves by copying. It does nothing more once `changes_left` is used up."""

    changes_left = math.inf

    def _change(self):
        Dying.changes_left -= 1
        if Dying.changes_left < 0:
            raise PermissionError("dead")

    def _open(self, path, mode="rb", **options):
        if "w" in mode:
            self._change()
        return super()._open(path, mode, **options)

    def mv(self, source, target, **_):
        self._change()
        self.cp_file(source, target)
        self.rm(source)

    def rm(self, path, **_):
        for file in self.find(path):
            self._change()
            self.rm_file(file)
        with suppress(FileNotFoundError):
            super().rm(path, recursive=True)


def test_a_job_cut_off_at_any_request_loses_nothing(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "_MOST_UNIT_SHARDS", 2)
    filesystem, dataset = Dying(), headrace.open(folder, columns=["id"])
    headrace.convert(dataset, tmp_path / "local", max_rows=300)

    def survives(changes):
        Dying.changes_left = changes
        with suppress(headrace.StorageError):
            headrace.convert(dataset, out, out_filesystem=filesystem, max_rows=300)
        has_survived, Dying.changes_left = Dying.changes_left >= 0, math.inf
        with suppress(headrace.Error):
            assert len(headrace.open(out, filesystem=filesystem, cache=False)) == len(ROWS)
        return has_survived

    for step in itertools.count():
        out = f"{tmp_path}/{step}"
        if survives(step):
            break
        survives(step * 7 % 30)
        assert survives(math.inf)
        found = {name.removeprefix(f"{out}/"): filesystem.cat(name) for name in filesystem.find(out)}
        assert {name: data for name, data in found.items() if "alive-at" not in name} == local_files(
            tmp_path / "local"
        )
    assert step > 30


def test_uploads_are_retried(s3, monkeypatch):
    monkeypatch.setattr(remote_store, "_LARGEST_COPY_IN_S3", 5 << 20)
    table = pa.table({"value": np.arange(2_000_000)})
    s3.proxy.inject("503", "cut", "429", every=5, methods=CHANGES)
    with headrace.Writer(f"{s3.url}/out", max_rows=1_500_000) as writer:
        writer.write(table)
    assert {request.fault for request in s3.proxy.requests()} == {None, "503", "cut", "429"}
    assert writer.files == [f"{s3.url}/out/part-0000{number}.parquet" for number in (0, 1)]
    assert table_of(f"{s3.url}/out") == table


def test_a_writer_that_fails_leaves_nothing(s3):
    writer = headrace.Writer(f"{s3.url}/out", max_rows=100)
    writer.write(ROWS)
    assert headrace.status(f"{s3.url}/out").state == "running"
    with pytest.raises(headrace.UsageError):
        writer.write({"other": [1]})
    assert stored(s3) == {}


@pytest.mark.parametrize("is_second_done", [False, True])
def test_the_later_of_two_writers_wins_and_the_other_says_so(s3, is_second_done):
    out = f"{s3.url}/out"
    first = headrace.Writer(out, max_rows=400)
    first.write(ROWS)
    second = headrace.Writer(out, max_rows=400)
    second.write(ROWS[100:])
    if is_second_done:
        second.close()
    with pytest.raises(headrace.StorageError, match="another run has taken it over"):
        first.close()
    second.close()
    assert table_of(out) == ROWS[100:]
    with pytest.raises(headrace.UsageError, match="already holds a dataset"):
        headrace.Writer(out)


@pytest.mark.parametrize("is_rival_done", [False, True])
def test_a_folder_that_was_found_empty_is_looked_at_again(s3, monkeypatch, is_rival_done):
    out, rivals, begin_run = f"{s3.url}/out", [], Output._begin_run

    def begin_after_a_rival(output):
        monkeypatch.setattr(Output, "_begin_run", begin_run)
        rivals.append(headrace.Writer(out))
        rivals[0].write(ROWS[100:])
        if is_rival_done:
            rivals[0].close()
        begin_run(output)

    monkeypatch.setattr(Output, "_begin_run", begin_after_a_rival)
    if is_rival_done:
        with pytest.raises(headrace.UsageError, match="already holds a dataset"):
            headrace.Writer(out)
    else:
        with headrace.Writer(out) as writer:
            writer.write(ROWS)
        with pytest.raises(headrace.StorageError, match="another run has taken it over"):
            rivals[0].close()
    assert table_of(out) == (ROWS[100:] if is_rival_done else ROWS)


def test_a_new_output_takes_few_requests(s3):
    with headrace.Writer(f"{s3.url}/out") as writer:
        writer.write(ROWS)
    assert len([request for request in s3.proxy.requests() if request.method not in CHANGES]) <= 20


def test_overlap_and_other_things_are_refused(folder, s3):
    source = s3.upload(folder, "data/rows")
    before = stored(s3, "data")
    for given, out, cause in [
        (source, source, "overlaps the input"),
        (source, s3.url, "overlaps the input"),
        (source, f"{source}/out".replace("s3:", "s3a:"), "would become part of the input"),
        (f"{s3.url}/data/*/*.parquet", f"{s3.url}/data/out", "would become part of the input"),
        (folder, source, "holds other things"),
        (folder, f"{source}/part-0000.parquet", "not a folder"),
    ]:
        with pytest.raises(headrace.UsageError, match=cause):
            headrace.convert(given, out)
    assert stored(s3, "data") == before


def test_errors_name_the_cause_and_no_credential(folder, s3):
    for out, cause in [
        (f"s3://{ACCESS_KEY}:wrong-secret@{s3.name}/out", "access was refused"),
        (f"s3://{ACCESS_KEY}:{SECRET_KEY}@no-such-bucket/out", "the bucket does not exist"),
        (f"http://{ACCESS_KEY}:{SECRET_KEY}@127.0.0.1:{s3.proxy.port}/out", "cannot be written to"),
    ]:
        with pytest.raises(headrace.Error, match=cause) as raised:
            headrace.convert(folder, out)
        assert not re.search(f"{ACCESS_KEY}|-secret", "".join(traceback.format_exception(raised.value)))


def test_no_credential_is_stored(folder, s3):
    source, out = (
        url.replace("//", f"//{ACCESS_KEY}:{SECRET_KEY}@") for url in (s3.upload(folder), f"{s3.url}/out")
    )
    convert_partly(source, out, units=0)
    assert s3.url.encode() in stored(s3)["_headrace/work/inputs.json"]
    assert SECRET_KEY not in repr((stored(s3), headrace.status(out), headrace.convert(source, out)))


def test_google_cloud_storage(folder, monkeypatch):
    with running_gcs_emulator() as port:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{HOST}:{port}")
        assert headrace.convert(folder, "gs://bucket/out", max_rows=600).files == 2
        assert table_of("gs://bucket/out") == ROWS


def test_a_given_filesystem(s3, tmp_path):
    for filesystem, out in [
        (s3.direct.filesystem(), f"{s3.name}/out"),
        (DirFileSystem(tmp_path, LocalFileSystem()), "a/out"),
    ]:
        with headrace.Writer(out, filesystem=filesystem, max_rows=600) as writer:
            writer.write(ROWS)
        assert headrace.status(out, filesystem=filesystem).files == 2
        assert table_of(headrace.open(out, filesystem=filesystem)) == ROWS
