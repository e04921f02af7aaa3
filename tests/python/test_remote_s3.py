"""Sources on a real MinIO: finding them, using them everywhere, and their errors."""

import json
import pickle

import pyarrow as pa
import pyarrow.fs
import pytest
from delivery import ids_of, load_ids, load_table, raises_naming
from numbered_rows import ALL_IDS, numbered_table, write_numbered, write_table
from servers import HOST, free_port
from servers.minio import ACCESS_KEY, SECRET_KEY, S3Endpoint

import headrace


@pytest.fixture
def url(s3, folder):
    return s3.upload(folder)


def test_a_remote_folder_gives_what_the_local_one_does(s3, any_folder):
    url = s3.upload(any_folder)
    for options in ({}, {"shuffle": True, "cache": False}, {"shuffle": "blocks", "columns": ["text", "id"]}):
        assert load_table(url, **options) == load_table(any_folder, **options)


def test_globs_files_and_local_paths_mix(url, folder):
    sources = [f"{url}/part-000[01].parquet", folder / "part-0003.parquet", f"{url}/part-0004.parquet"]
    assert load_ids(sources) == ALL_IDS
    assert load_ids(f"{url.rpartition('/')[0]}/**/part-000?.parquet") == ALL_IDS
    assert headrace.open(f"{url}/").files == [f"{url}/{file.name}" for file in sorted(folder.iterdir())]
    with raises_naming(headrace.UsageError, "twice"):
        headrace.open([url, f"{url}/part-0000.parquet"])


def test_splits_and_partitions_in_a_whole_bucket(s3, tmp_path):
    for index, name in enumerate(["train/day=1", "train/day=2", "test/day=1"]):
        s3.upload(write_numbered(tmp_path / "a b.parquet", [index]), f"{name}/a b.parquet")
    with raises_naming(headrace.UsageError, "train", "test"):
        headrace.open(s3.url)
    table = load_table(s3.url, split="train", columns=["id", "day"])
    assert table.to_pydict() == {"id": [0, 1], "day": [1, 2]}


def test_commands_and_views(url, folder):
    assert headrace.head(url, 3)["id"].to_pylist() == [0, 1, 2]
    assert headrace.inspect(url) == headrace.inspect(folder)
    assert headrace.verify(url).rows == len(ALL_IDS)
    dataset = headrace.open(url)
    assert dataset.take([900, 3, 400])["id"].tolist() == [900, 3, 400]
    assert load_ids(pickle.loads(pickle.dumps(dataset[100:500]))) == ALL_IDS[100:500]


def test_verify_finds_a_damaged_file(s3, folder):
    (folder / "part-0001.parquet").write_bytes(b"PAR1 and no more")
    url = s3.upload(folder)
    result = headrace.verify(url)
    assert [finding.file for finding in result.findings] == [f"{url}/part-0001.parquet"]
    assert result.rows == len(ALL_IDS) - 128


def test_a_state_moves_between_a_local_and_a_remote_copy(url, folder):
    local = headrace.Loader(folder, 100, shuffle=True)
    batches = iter(local)
    next(batches)
    remote = headrace.Loader(url, 100, shuffle=True)
    remote.load_state_dict(local.state_dict())
    assert ids_of(remote) == ids_of(batches)


@pytest.mark.parametrize("wrap", [False, True])
def test_a_pyarrow_filesystem(s3, url, wrap):
    filesystem, path = S3Endpoint(s3.proxy.port).filesystem(), url
    if wrap:
        filesystem, path = pyarrow.fs.SubTreeFileSystem(s3.name, filesystem), "rows/*.parquet"
    assert load_ids(path, filesystem=filesystem) == ALL_IDS
    copy = pickle.loads(pickle.dumps(headrace.open(path, filesystem=filesystem)))
    assert copy.files[0] == f"{url}/part-0000.parquet"


def test_credentials_in_a_url_are_used_and_never_shown(url, monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    source = url.replace("://", f"://{ACCESS_KEY}:{SECRET_KEY}@")
    loader = headrace.Loader(source, 64, cache=headrace.Cache(tmp_path / "cache"))
    assert ids_of(loader) == ALL_IDS
    loader.close()
    headrace.convert(source, tmp_path / "out", max_rows=400, workers=2)
    assert load_ids(tmp_path / "out") == ALL_IDS
    with pytest.raises(headrace.StorageError) as caught:
        headrace.open(f"{source}/missing.parquet")

    dataset = headrace.open(source)
    shown = [
        repr(loader),
        json.dumps(loader.state_dict()),
        *dataset.files,
        *dataset.sources,
        str(caught.value),
    ]
    shown += [str(path) for path in tmp_path.rglob("*")]
    shown += [path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
    assert [text for text in shown if ACCESS_KEY in text or SECRET_KEY in text] == []


@pytest.mark.parametrize("path", ["", "/part-0000.parquet", "/*.parquet"])
@pytest.mark.parametrize(
    ("variable", "cause"), [("AWS_ACCESS_KEY_ID", "Access Key Id"), ("AWS_SECRET_ACCESS_KEY", "signature")]
)
def test_a_wrong_key(url, monkeypatch, path, variable, cause):
    monkeypatch.setenv(variable, "wrong/key")
    with raises_naming(headrace.StorageError, url, "access was refused", cause) as caught:
        headrace.open(url + path)
    assert "wrong/key" not in str(caught.value)


@pytest.mark.usefixtures("s3")
@pytest.mark.parametrize("path", ["", "/rows", "/rows/a.parquet", "/*.parquet"])
def test_a_missing_bucket(path):
    with raises_naming(headrace.StorageError, "s3://absent", "bucket does not exist"):
        headrace.open(f"s3://absent{path}")


def test_a_missing_file(url):
    with raises_naming(headrace.StorageError, f"{url}/absent.parquet", "no such file"):
        headrace.open(f"{url}/absent.parquet")
    with raises_naming(headrace.UsageError, "matches nothing"):
        headrace.open(f"{url}/*.arrow")


def test_an_endpoint_that_does_not_answer(url, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://{HOST}:{free_port()}")
    monkeypatch.setenv("HEADRACE_REMOTE_ATTEMPTS", "2")
    with raises_naming(headrace.StorageError, url, "connect", "2 attempts"):
        headrace.open(url)


@pytest.mark.parametrize("cache", [False, None])
@pytest.mark.parametrize("named", ["folder", "file"])
def test_a_file_that_changes_at_the_same_size_is_an_error(s3, tmp_path, named, cache):
    def upload(first):
        table = numbered_table(range(first, first + 50_000)).select(["id"])
        return s3.upload(write_table(tmp_path / "a.arrow", table, [25_000] * 2), "rows/a.arrow")

    url = upload(0)
    source = url if named == "file" else f"{s3.url}/rows"
    dataset = headrace.open(source, cache=cache)
    upload(7)
    with raises_naming(headrace.StorageError, url, "changed"):
        load_ids(dataset, 1000)
    assert load_ids(source, 1000, cache=cache) == list(range(7, 50_007))

    dataset = headrace.open(source, cache=False)
    s3.direct.filesystem().delete_file(url.removeprefix("s3://"))
    with raises_naming(headrace.StorageError, url, "deleted"):
        load_ids(dataset, 1000)


def test_a_rewrite_that_only_a_listing_shows_is_an_error(s3, tmp_path):
    """It follows the first write at once, and keeps the size and the fingerprint."""
    ids = list(range(50_000))
    write_table(tmp_path / "rows/a.arrow", pa.table({"id": ids}), None)
    headrace.index(tmp_path / "rows")
    ids[10_000] = -1
    rewritten = write_table(tmp_path / "a.arrow", pa.table({"id": ids}), None)
    dataset = headrace.open(s3.upload(tmp_path / "rows"), cache=False)
    url = s3.upload(rewritten, "rows/a.arrow")
    with raises_naming(headrace.StorageError, url, "changed"):
        load_ids(dataset, 1000)
