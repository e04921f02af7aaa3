"""Stores other than S3: the web, the Hugging Face Hub, Google Cloud Storage and any filesystem."""

import io
import pickle
import shutil
import time
import zipfile
from itertools import pairwise

import fsspec
import pyarrow.fs
import pytest
from delivery import load_ids, raises_naming
from numbered_rows import ALL_IDS, numbered_table, write_numbered, write_table
from servers import HOST
from servers.gcs import running_gcs_emulator
from servers.web import REPOSITORY

import headrace
from headrace.locations import locate

HUB = f"hf://{REPOSITORY}"
MANY = list(range(40_000))


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


def write_large(path, first=0):
    """Too large to be downloaded when it is opened."""
    return write_table(path, numbered_table([first + row for row in MANY]).select(["id"]), [20_000] * 2)


def test_web_files(web, folder):
    assert load_ids([f"{web.url}/rows/{file.name}" for file in sorted(folder.iterdir())]) == ALL_IDS
    assert {request.method for request in web.proxy.requests()} == {"GET"}


def test_a_login_and_a_signature_are_used_and_never_shown(web, tmp_path):
    write_large(tmp_path / "a.arrow")
    web.server.authorization = "Basic dXNlcjpwQHNz"
    web.server.signature = "s3cret"
    plain = f"{web.url}/a.arrow"
    for source in (plain.replace("://", "://user:p%40ss@"), f"{plain}?sig=s3cret"):
        dataset = pickle.loads(pickle.dumps(headrace.open(source, cache=False)))
        assert dataset.files == dataset.sources == [plain]
        assert load_ids(dataset) == MANY
    web.server.signature = "renewed"
    with raises_naming(headrace.StorageError, plain, "refused", "403") as caught:
        load_ids(dataset)
    assert "s3cret" not in str(caught.value)


def test_the_cache_ignores_a_signature_but_no_other_part_of_a_query(web, tmp_path):
    write_large(tmp_path / "a.arrow")
    write_large(tmp_path / "b.arrow", 40_000)
    # Every row, since each opening reads a little ahead, and may end before that has come.
    both = load_ids([f"{web.url}/get?name=a.arrow&sig=first", f"{web.url}/get?name=b.arrow"])
    assert both == list(range(80_000))
    web.server.signature = "second"
    web.proxy.forget()
    assert headrace.open(f"{web.url}/get?name=a.arrow&sig=second")[5] == {"id": 5}
    assert web.proxy.downloaded_bytes() == 1


def test_what_a_web_server_cannot_do(web, tmp_path):
    write_large(tmp_path / "a.arrow")
    (tmp_path / "empty.arrow").touch()
    with raises_naming(headrace.StorageError, "absent", "no such file"):
        headrace.open(f"{web.url}/absent")
    with raises_naming(headrace.CorruptError, "empty.arrow", "is empty"):
        headrace.open(f"{web.url}/empty.arrow")
    with raises_naming(headrace.UnsupportedError, "web page"):
        headrace.open(f"{web.url}/")
    with raises_naming(headrace.UnsupportedError, "list a folder"):
        headrace.open(f"{web.url}/*.arrow")
    web.server.sends_ranges = False
    with raises_naming(headrace.UnsupportedError, "a.arrow", "parts of files"):
        headrace.open(f"{web.url}/a.arrow")


def test_a_web_file_that_changes_is_an_error(web, tmp_path):
    dataset = headrace.open(f"{web.url}/{write_large(tmp_path / 'a.arrow').name}")
    write_large(tmp_path / "a.arrow", 1)
    with raises_naming(headrace.StorageError, "a.arrow", "changed"):
        load_ids(dataset)


def test_faults_on_the_web(web, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_REMOTE_TIMEOUT", "0.3")
    write_large(tmp_path / "a.arrow")
    web.proxy.inject("cut", "503", "stall", "429", every=2)
    assert load_ids(f"{web.url}/a.arrow") == MANY
    assert {request.fault for request in web.proxy.requests()} == {None, "cut", "503", "stall", "429"}


def test_retry_after_is_honoured(web, tmp_path):
    write_numbered(tmp_path / "a.parquet", [1])
    web.proxy.inject("429", every=2, retry_after=1)
    assert len(headrace.open(f"{web.url}/a.parquet")) == 1
    pauses = [
        after.started - before.started for before, after in pairwise(web.proxy.requests()) if before.fault
    ]
    assert len(pauses) == 1
    assert pauses[0] >= 1


def test_a_hub_repository(web, folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "c1/data/train")
    write_numbered(tmp_path / "c1/data/test/a b.parquet", [-1])
    (tmp_path / "c1/README.md").write_text("About")
    web.server.commits = {"main": "c1", "refs/convert/parquet": "c1"}
    web.server.authorization = "Bearer t0ken"
    with raises_naming(headrace.StorageError, HUB, "refused"):
        headrace.open(HUB)
    monkeypatch.setenv("HF_TOKEN", "t0ken")
    assert load_ids(HUB, split="train") == ALL_IDS
    assert load_ids(f"{HUB}@refs/convert/parquet/data/train/*.parquet") == ALL_IDS
    assert load_ids(f"{HUB}/data/test/a b.parquet") == [-1]
    with raises_naming(headrace.StorageError, "no such revision"):
        headrace.open(f"{HUB}@absent")
    with raises_naming(headrace.StorageError, "no such file"):
        headrace.open(f"{HUB}/absent/a.parquet")
    with raises_naming(headrace.StorageError, "repository does not exist"):
        headrace.open("hf://datasets/owner/absent")


def test_a_hub_commit_is_pinned(web, tmp_path):
    for commit in ("c1", "c2"):
        write_large(tmp_path / commit / "a.arrow")
    web.server.commits = {"main": "c1"}
    dataset = headrace.open(HUB, cache=False)
    loader = headrace.Loader(dataset, 1000)
    assert dataset.sources == [f"{HUB}@c1"]

    web.server.commits = {"main": "c2"}
    web.server.signature = "renewed"
    assert load_ids(dataset) == load_ids(pickle.loads(pickle.dumps(dataset))) == MANY
    assert not any("c2" in request.target for request in web.proxy.requests())
    with pytest.raises(headrace.UsageError, match="data"):
        headrace.Loader(HUB, 1000).load_state_dict(loader.state_dict())
    headrace.Loader(dataset.sources, 1000).load_state_dict(loader.state_dict())


def test_google_cloud_storage(folder, tmp_path, monkeypatch):
    with running_gcs_emulator() as port:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{HOST}:{port}")
        gcs = pyarrow.fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=f"{HOST}:{port}")
        for file in [*folder.iterdir(), write_large(tmp_path / "a.arrow")]:
            pyarrow.fs.copy_files(
                str(file), f"bucket/{file.relative_to(tmp_path)}", destination_filesystem=gcs
            )
        assert load_ids("gs://bucket/rows") == ALL_IDS
        assert load_ids("bucket/a.arrow", filesystem=gcs) == MANY
        with raises_naming(headrace.StorageError, "gs://bucket/absent", "no such file"):
            headrace.open("gs://bucket/absent")

        dataset = headrace.open("gs://bucket/a.arrow", cache=False)
        pyarrow.fs.copy_files(
            str(write_large(tmp_path / "a.arrow", 1)), "bucket/a.arrow", destination_filesystem=gcs
        )
        with raises_naming(headrace.StorageError, "changed"):
            load_ids(dataset)


def test_fsspec_filesystems(folder, tmp_path):
    memory = fsspec.filesystem("memory")
    memory.put(str(folder), f"/{tmp_path.name}/rows", recursive=True)
    assert load_ids(f"memory://{tmp_path.name}/rows") == ALL_IDS
    assert load_ids(f"/{tmp_path.name}/*/*.parquet", filesystem=memory) == ALL_IDS
    wrapped = pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(memory))
    assert headrace.verify(tmp_path.name, filesystem=wrapped).rows == len(ALL_IDS)

    with zipfile.ZipFile(tmp_path / "rows.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, file.name)
    assert (
        load_ids("*.parquet", filesystem=fsspec.filesystem("zip", fo=str(tmp_path / "rows.zip"))) == ALL_IDS
    )


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_the_members_of_a_tar_archive_are_read_one_at_a_time(folder, tmp_path, is_wrapped):
    class Yielding(io.FileIO):
        def seek(self, *place):
            position = super().seek(*place)
            time.sleep(0.001)  # So that another thread would move the position before it is read.
            return position

    with Yielding(shutil.make_archive(tmp_path / "packed", "tar", folder.parent, folder.name)) as file:
        archive = fsspec.filesystem("tar", fo=file)
        filesystem = fsspec.filesystem("dir", path=folder.name, fs=archive) if is_wrapped else archive
        pattern = "*.parquet" if is_wrapped else f"{folder.name}/*.parquet"
        assert load_ids(pattern, filesystem=filesystem) == ALL_IDS


def test_an_fsspec_file_that_changes_is_an_error(tmp_path):
    filesystem = fsspec.filesystem("dir", path=str(tmp_path), fs=fsspec.filesystem("file"))
    dataset = headrace.open(write_large(tmp_path / "a.arrow").name, filesystem=filesystem, cache=False)
    assert load_ids(dataset) == MANY
    write_large(tmp_path / "a.arrow", 1)
    with raises_naming(headrace.StorageError, "a.arrow", "changed"):
        load_ids(dataset)


def test_local_filesystems_are_read_directly(folder):
    for dataset in (
        headrace.open(folder.as_uri()),
        headrace.open(folder, filesystem=fsspec.filesystem("file")),
        headrace.open(
            "rows", filesystem=pyarrow.fs.SubTreeFileSystem(str(folder.parent), pyarrow.fs.LocalFileSystem())
        ),
    ):
        assert (dataset.is_remote, dataset.sources) == (False, [str(folder)])
    with raises_naming(headrace.UsageError, "filesystem"):
        headrace.open(folder, filesystem="s3")


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("s3://id:se/cr+et@bucket//a/./b?.parquet", "s3://bucket/a/b?.parquet"),
        ("s3://id:se@cret@bucket/a@b/?region=eu-west-1", "s3://bucket/a@b"),
        ("gs://anonymous@bucket/a", "gs://bucket/a"),
        ("abfss://box:key@me.dfs.core.windows.net/a?sv=1&sig=x", "abfss://box@me.dfs.core.windows.net/a"),
        ("az://box/a?sig=x", "az://box/a"),
        ("HTTPS://user:word@host.invalid:8/a@b%20c?token#part", "https://host.invalid:8/a@b%20c"),
        ("https://host.invalid:8/a@b", "https://host.invalid:8/a@b"),
    ],
)
def test_names_hold_no_credentials(source, name, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "me")
    assert locate(source).describe() == [name]
