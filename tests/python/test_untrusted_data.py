"""What a dataset, a server or a job's folder says neither leads outside it nor runs. No secret is kept."""

import errno
import json
import logging
import os
import pickle
import stat
import tarfile
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import quote

import fsspec
import numpy as np
import pyarrow as pa
import pytest
from command_line import run
from duplicates import crawl, write_jsonl
from job_outputs import fail_to_publish
from mds_files import write_mds
from numbered_rows import write_numbered
from servers import HOST
from servers.web import running_web_server

import headrace
from headrace.jobs.records import Records
from headrace.jobs.stage import Cost
from headrace.jobs.stage_records import StageRecords
from headrace.jobs.store_choice import open_store
from headrace.remote.credentials import redacted
from headrace.remote.http_client import _redirected

MANIFESTS = {
    "state.json": lambda name: {"_data_files": [{"filename": name}]},
    "dataset_dict.json": lambda name: {"splits": [name]},
    "dataset_info.json": lambda name: {"splits": [{"shardLengths": ["3"], "filepathTemplate": name}]},
}


@pytest.mark.parametrize("manifest", MANIFESTS)
@pytest.mark.parametrize("name", ["../outside.arrows", "..", "{}/outside.arrows", "sub/../../outside.arrows"])
def test_a_manifest_names_only_what_is_in_its_folder(tmp_path, manifest, name):
    write_numbered(tmp_path / "outside.arrows", range(3))
    (tmp_path / "data" / "sub").mkdir(parents=True)
    (tmp_path / "data" / manifest).write_text(json.dumps(MANIFESTS[manifest](name.format(tmp_path))))
    with pytest.raises(headrace.Error, match=r"not in its folder|holds no data files"):
        headrace.open(tmp_path / "data")


def test_a_listing_cannot_lead_upwards(tmp_path):
    class Resolving(fsspec.get_filesystem_class("dir")):
        """Lists a key such as "data/../a" as a store does, and resolves it as a web server does."""

        def ls(self, path, detail=True, **options):
            upwards = [{"name": "data/..", "type": "directory", "size": 0}] if path == "data" else []
            return [*upwards, *super().ls(path, detail, **options)]

    write_numbered(tmp_path / "outside.arrows", range(3))
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "dataset_dict.json").write_text('{"splits": [".."]}')
    with pytest.raises(headrace.StorageError, match="not in its folder"):
        headrace.open("data", filesystem=Resolving(str(tmp_path), fsspec.filesystem("file")), cache=False)


def test_a_tar_members_name_is_only_a_value(tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../../escaped.txt"))
    headrace.convert(tmp_path / "a.tar", tmp_path / "x" / "y" / "out")
    assert headrace.open(tmp_path / "x" / "y" / "out")[0]["__key__"] == "../../escaped"
    assert not list(tmp_path.rglob("escaped*"))


def redirecting_to(target):
    class Redirecting(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(302)
            self.send_header("Location", target)
            self.end_headers()

        def log_message(self, *_):
            pass

    return Redirecting


def test_a_redirect_takes_no_login_and_stays_on_the_web(web, tmp_path):
    file = write_numbered(tmp_path / "a.parquet", range(3))
    with running_web_server(tmp_path) as first:
        url = f"http://me:secret@{HOST}:{first.server_port}/a.parquet"
        # The second server refuses any request that has a login.
        first.RequestHandlerClass = redirecting_to(f"{web.url}/a.parquet")
        assert len(headrace.open(url)) == 3
        first.RequestHandlerClass = redirecting_to(file.as_uri())
        with pytest.raises(headrace.StorageError, match="redirects from http to file"):
            headrace.open(url)
    with pytest.raises(headrace.StorageError, match="from https to http"):
        _redirected(web.url.replace("http", "https"), web.url)


@pytest.fixture
def waiting(tmp_path):
    """The records of a dedup that waits for workers, and a call that runs it here."""
    source = write_jsonl(tmp_path / "in", crawl(0, 20))
    headrace.dedup(source, tmp_path / "out", executor="external")
    return Records.found_in(open_store(tmp_path / "out")), lambda: headrace.dedup(source, tmp_path / "out")


@pytest.mark.parametrize("name", ["removed/../../victim", "{}/victim"])
def test_a_jobs_records_name_nothing_outside_it(waiting, tmp_path, name):
    records, resume = waiting
    name = name.format(tmp_path)
    (tmp_path / "victim").write_text("mine")
    scratch = StageRecords(records, "sign").scratch_reader(Cost())
    with pytest.raises(headrace.CorruptError, match="not within it"):
        scratch.read([(f"{name}:4", 0, 4)])

    Path(records.beside).mkdir(exist_ok=True)
    Path(records.beside, f"{quote(name, safe='')},4").touch()
    next(Path(records.stages).glob("settings=*")).unlink()
    with pytest.raises(headrace.CorruptError, match="not within it"):
        resume()
    assert (tmp_path / "victim").read_text() == "mine"


def test_a_job_does_not_write_through_a_link(waiting, tmp_path):
    records, resume = waiting
    (tmp_path / "victim").write_text("mine")
    (marker,) = map(Path, records.markers())
    marker.unlink()
    marker.symlink_to(tmp_path / "victim")
    with pytest.raises(headrace.StorageError):
        resume()
    assert (tmp_path / "victim").read_text() == "mine"


def test_nothing_that_is_stored_is_unpickled(tmp_path, monkeypatch):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    trap = pickle.dumps(Trap())
    np.save(tmp_path / "objects.npy", np.array([Trap()]))
    with pytest.raises(headrace.UnsupportedError):
        headrace.open(tmp_path / "objects.npy")
    extension = {"ARROW:extension:name": "arrow.py_extension_type", "ARROW:extension:metadata": trap}
    with pa.ipc.new_file(
        tmp_path / "a.arrow", schema := pa.schema([pa.field("a", "int8", True, extension)])
    ) as w:
        w.write_table(pa.table([pa.array([1], "int8")], schema=schema))
    run("head", tmp_path / "a.arrow")

    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    source = write_mds(
        tmp_path / "mds", {"text": "str", "thing": "pkl"}, [[{"text": "a", "thing": trap}] * 4]
    )
    loader = headrace.Loader(source, 2)
    loader.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert next(iter(loader))["thing"].to_pylist() == [trap] * 2
    headrace.dedup(source, tmp_path / "out", executor="external", save_index=True)
    assert headrace.work(tmp_path / "out").is_finished
    assert headrace.dedup(source, tmp_path / "again", against=tmp_path / "out").duplicates == 4
    assert not (tmp_path / "sprung").exists()


def test_no_secret_is_shown_or_stored(s3, tmp_path, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    s3.upload(write_jsonl(tmp_path / "in", crawl(0, 20)))
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd()))
    secret = os.environ.pop("AWS_SECRET_ACCESS_KEY")
    bucket = f"s3://{os.environ.pop('AWS_ACCESS_KEY_ID')}:{secret}@{s3.name}"
    source = f"{bucket}/in?scheme=http"

    loader = headrace.Loader(source, 4)
    next(iter(loader))
    shown = [loader, loader.state_dict(), loader.stats(), headrace.open(source), headrace.Stream(source)]
    good = [
        *([command, source] for command in ("inspect", "verify", "plan", "bench", "index")),
        ["convert", source, "converted"],
        ["dedup", source, f"{bucket}/distinct", "--save-index"],
        ["dedup", source, "new", "--against", f"{bucket}/distinct?scheme=http"],
        ["status", f"{bucket}/distinct"],
    ]
    bad = [
        ["head", f"{bucket}/missing"],
        ["datagen", f"{bucket}/workload.yaml", "generated"],
        ["status", "converted", source],
        ["convert", source, "handed-over", "--executor", "external"],
        ["convert", source, f"{bucket}/in/out"],
        ["tokenize", source, "tokens", "--tokenizer", f"{bucket}/tokenizer.json"],
    ]
    shown += (results := [run(*arguments, "--json") for arguments in (*good, *bad)])
    assert [result.code for result in results] == [0] * len(good) + [2] * len(bad)
    assert [text for text in map(repr, [*shown, caplog.text]) if secret in text] == []
    stored = s3.direct.filesystem()
    assert secret.encode() not in stored.open_input_file(f"{s3.name}/distinct/report.json").read()
    for path in Path().rglob("*"):
        assert secret not in path.name
        assert path.is_dir() or secret.encode() not in path.read_bytes()


def test_a_password_with_a_slash_is_redacted():
    assert redacted("at s3://KEY:ab/cd@bucket/a, not s3://host:9000/a@b") == (
        "at s3://bucket/a, not s3://host:9000/a@b"
    )


def test_what_is_not_the_output_is_private(waiting, tmp_path):
    records, resume = waiting
    assert stat.S_IMODE(Path(records.work).stat().st_mode) & 0o077 == 0
    resume()
    (shard,), (source,) = Path(records.folder).glob("part-*"), (tmp_path / "in").iterdir()
    assert shard.stat().st_mode == source.stat().st_mode


def test_an_index_that_others_could_have_planted_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_jsonl(tmp_path / "data", crawl(0, 20))
    fail_to_publish(monkeypatch, tmp_path / "data", errno.EROFS)
    folder = Path(headrace.index(tmp_path / "data").index).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert headrace.open(tmp_path / "data").is_counted
    folder.chmod(0o777)
    assert not headrace.open(tmp_path / "data").is_counted
