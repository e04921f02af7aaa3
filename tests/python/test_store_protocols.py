"""What the stores' own protocols and clients allow, beyond what they usually do."""

import errno
import gzip
import os
import shutil
import ssl
import subprocess
from functools import partial

import pyarrow as pa
import pyarrow.fs
import pytest
from delivery import load_ids, raises_naming
from job_outputs import table_of
from numbered_rows import ALL_IDS, write_numbered
from servers import HOST
from servers.azure import SIGNATURE, running_blob_server
from servers.gcs import running_gcs_emulator
from servers.web import REPOSITORY, running_web_server

import headrace
from headrace.jobs import remote_store
from headrace.jobs.store_choice import open_store
from headrace.locations import locate
from headrace.remote import hub_store
from headrace.remote.arrow_store import ArrowStore
from headrace.remote.store import TransientError

IDS = list(range(20_000))
LINES = b"".join(b'{"id": %d}\n' % number for number in IDS)


@pytest.fixture(autouse=True)
def _on_loopback(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("no_proxy", f"{HOST},localhost")


def test_a_server_may_send_less_of_a_range(web, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(LINES)
    web.server.longest_part = 30_001
    assert load_ids(f"{web.url}/a.jsonl") == IDS


def test_a_content_encoding_that_leaves_the_bytes_as_they_lie(web, tmp_path):
    for name in ("a.jsonl", "a.jsonl.gz"):
        (tmp_path / name).write_bytes(gzip.compress(LINES))
    web.server.file_headers = {"Content-Encoding": "gzip"}
    assert load_ids(f"{web.url}/a.jsonl.gz") == IDS
    with raises_naming(headrace.UnsupportedError, "a.jsonl", "compresses"):
        headrace.open(f"{web.url}/a.jsonl")
    web.server.file_headers = {"Content-Encoding": "aws-chunked"}
    assert load_ids(f"{web.url}/a.jsonl") == IDS


def test_which_statuses_are_tried_again(web, tmp_path):
    url = f"{web.url}/{write_numbered(tmp_path / 'a.parquet', [1]).name}"
    web.server.statuses = [520, 425]
    assert load_ids(url) == [1]
    web.server.statuses = [501]
    with raises_naming(headrace.StorageError, "501"):
        headrace.open(url)


@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes the certificate")
def test_tls_checks_the_authority_and_the_name(folder, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test -addext"
    outputs = ["-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), f"subjectAltName=IP:{HOST}", *outputs], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with running_web_server(folder, tls) as server:
        urls = [f"https://{HOST}:{server.server_port}/files/{file.name}" for file in sorted(folder.iterdir())]
        with raises_naming(headrace.StorageError, urls[0], "certificate verify failed") as caught:
            headrace.open(urls[0])
        assert "SSL_CERT_FILE" in caught.value.hint
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert load_ids(urls) == ALL_IDS
        with raises_naming(headrace.StorageError, "certificate verify failed", "mismatch"):
            headrace.open(urls[0].replace(HOST, "localhost"))


def test_a_hub_token_that_is_renewed_during_a_run(web, tmp_path, monkeypatch):
    (tmp_path / "c1").mkdir()
    (tmp_path / "c1/a.jsonl").write_bytes(LINES * 5)
    web.server.commits = {"refs/convert/v1.2": "c1"}
    monkeypatch.setattr(hub_store, "_TOKEN_SECONDS", 0)

    def log_in(token):
        web.server.authorization = f"Bearer {token}"
        monkeypatch.setenv("HF_TOKEN", token)

    log_in("first")
    dataset = headrace.open(f"hf://{REPOSITORY}@refs/convert/v1.2", cache=False)
    log_in("second")
    web.server.signature = "renewed"
    assert load_ids(dataset) == IDS * 5


@pytest.fixture(scope="module")
def gcs_port():
    with running_gcs_emulator() as port:
        yield port


@pytest.fixture
def put_in_gcs(gcs_port, monkeypatch):
    """As Google's own tools do, it makes no object for a folder."""
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://{HOST}:{gcs_port}")
    gcs = pyarrow.fs.GcsFileSystem(anonymous=True, scheme="http", endpoint_override=f"{HOST}:{gcs_port}")

    def put(name, data, **metadata):
        with gcs.open_output_stream(f"bucket/{name}", compression=None, metadata=metadata) as file:
            file.write(data)

    return put


def test_subfolders_in_google_cloud_storage(put_in_gcs):
    for number, name in enumerate(["a", "sub/b", "sub/deep/er/c", "sub2/d"]):
        put_in_gcs(f"tree/{name}.jsonl", b'{"id": %d}\n' % number)
    assert load_ids("gs://bucket/tree") == [0, 1, 2, 3]
    assert load_ids("gs://bucket/t*/*/*.jsonl") == [1, 3]
    store = open_store("gs://bucket/tree/sub/deep")
    assert store.names(store.folder) == ["er"]
    with raises_naming(headrace.UsageError, "holds other things"):
        headrace.convert("gs://bucket/tree/a.jsonl", "gs://bucket/tree/sub/deep")


@pytest.mark.usefixtures("put_in_gcs")
def test_dedup_into_google_cloud_storage(tmp_path):
    (tmp_path / "a.txt").write_text("one two three four five six\n" * 3)
    assert headrace.dedup(tmp_path / "a.txt", "gs://bucket/clean", workers=1).duplicates == 2
    assert table_of("gs://bucket/clean").num_rows == 1


def test_an_object_that_google_would_decompress_is_refused(put_in_gcs):
    put_in_gcs("zipped.txt", gzip.compress(LINES), **{"Content-Encoding": "gzip"})
    with raises_naming(headrace.UnsupportedError, "zipped.txt", "Content-Encoding"):
        headrace.open("gs://bucket/zipped.txt")


@pytest.mark.parametrize(
    ("error", "may_pass"),
    [
        (pa.ArrowCapacityError("google::cloud::Status(RESOURCE_EXHAUSTED: slow down)"), True),
        (pa.ArrowException("Unknown error: google::cloud::Status(UNKNOWN: CURL error [92])"), True),
        (pa.ArrowInvalid("google::cloud::Status(OUT_OF_RANGE: no such range)"), False),
        (OSError("Azure Error: [ServerBusy] 503 The server is busy."), True),
        (OSError("Azure Error: [BlobArchived] 409 This operation is not permitted."), False),
    ],
)
def test_which_of_pyarrows_errors_are_tried_again(error, may_pass):
    store = locate("gs://anonymous@bucket").stores.route("gs://bucket")[1]
    assert isinstance(store.explain(error), TransientError) == may_pass


def test_azure(folder, tmp_path, monkeypatch):
    shutil.copytree(folder, tmp_path / "box/data/year=2024")
    (tmp_path / "box/a.jsonl").write_bytes(LINES * 5)
    with running_blob_server(tmp_path) as port:
        place = {f"{api}_storage_authority": f"{HOST}:{port}" for api in ("blob", "dfs")}
        place |= {f"{api}_storage_scheme": "http" for api in ("blob", "dfs")}
        monkeypatch.setattr(pyarrow.fs, "AzureFileSystem", partial(pyarrow.fs.AzureFileSystem, **place))
        monkeypatch.setenv("AZURE_STORAGE_ACCOUNT_NAME", "me")
        monkeypatch.setenv("AZURE_STORAGE_SAS_TOKEN", f"sig={SIGNATURE}")
        assert load_ids("az://box/data") == ALL_IDS
        assert load_ids(f"abfs://me@{HOST}:{port}/box/data?enable_tls=false&sig={SIGNATURE}") == ALL_IDS
        with raises_naming(headrace.StorageError, "az://box/absent", "no such file"):
            headrace.open("az://box/absent")
        with raises_naming(headrace.StorageError, "az://box/data", "refused") as caught:
            headrace.open("az://box/data?sig=wr0ng")
        assert "wr0ng" not in str(caught.value)

        dataset = headrace.open("az://box/a.jsonl", cache=False)
        os.utime(tmp_path / "box/a.jsonl", (1e9, 1e9))
        with raises_naming(headrace.StorageError, "changed"):
            load_ids(dataset)


@pytest.mark.parametrize("api", ["dfs", "blob"])
def test_an_azure_url_keeps_its_container(api):
    """It makes a client, and no request."""
    names, stores = locate(f"abfss://box@me.{api}.core.windows.net/data/a?sig=x")
    _, store, path = stores.route(names[0].decode())
    assert store.writable(path)[1] == "box/data/a"


def test_a_root_that_is_a_slash_is_not_doubled():
    """As HDFS's is, which would take what follows two slashes for a host."""
    store = ArrowStore(lambda: (pyarrow.fs.LocalFileSystem(), "/"), "")
    assert [store.writable(path)[1] for path in ("", "a/b")] == ["/", "/a/b"]


def test_an_upload_whose_source_fails_leaves_no_object(s3):
    def pieces():
        yield b"the first half"
        raise KeyboardInterrupt

    filesystem, name = s3.direct.filesystem(), f"{s3.name}/shard"
    with pytest.raises(KeyboardInterrupt):
        remote_store._send(pieces(), filesystem, name)
    assert filesystem.get_file_info(name).type == pyarrow.fs.FileType.NotFound


def test_a_folder_is_removed_as_far_as_nfs_lets_it(tmp_path, monkeypatch):
    unlink, kept = os.unlink, {"lock": ".nfs0001", ".nfs0001": ".nfs0001"}

    def unlink_as_nfs(name, *, dir_fd):
        if name not in kept:
            unlink(name, dir_fd=dir_fd)
        elif name == kept[name]:
            raise OSError(errno.EBUSY, "busy")
        else:
            os.rename(name, kept[name], src_dir_fd=dir_fd, dst_dir_fd=dir_fd)

    store = open_store(tmp_path / "out")
    store.make_folder(store.folder / "work")
    store.touch([store.folder / "lock", store.folder / "work/unit"])
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", unlink_as_nfs)
        store.remove_folder(store.folder)
        assert store.names(store.folder) == [".nfs0001"]
        kept["busy"] = "busy"
        store.touch([store.folder / "busy"])
        with pytest.raises(OSError, match="busy"):
            store.remove_folder(store.folder)
