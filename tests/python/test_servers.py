"""The proxy, whose counts other tests and the benchmarks rely on."""

import pyarrow.fs
import pytest
from servers.minio import S3Endpoint


def test_the_proxy_counts_what_is_downloaded_and_passes_uploads(s3, tmp_path):
    (tmp_path / "file").write_bytes(bytes(range(256)) * 4000)
    proxied = S3Endpoint(s3.proxy.port)
    proxied.upload(tmp_path / "file", f"{s3.name}/file")
    s3.proxy.forget()
    filesystem = proxied.filesystem()
    assert len(filesystem.get_file_info(pyarrow.fs.FileSelector(s3.name))) == 1
    with filesystem.open_input_file(f"{s3.name}/file") as file:
        assert file.read_at(512_000, 256) == bytes(range(256)) * 2000
    assert [request.method for request in s3.proxy.requests()] == ["GET", "HEAD", "GET"]
    assert s3.proxy.downloaded_bytes() == 512_000


@pytest.mark.parametrize("fault", ["503", "429", "cut"])
def test_the_proxy_breaks_every_nth_request(s3, tmp_path, fault):
    (tmp_path / "file").write_bytes(bytes(1000))
    s3.upload(tmp_path / "file")
    s3.proxy.inject(fault, every=2)
    with S3Endpoint(s3.proxy.port).filesystem().open_input_file(f"{s3.name}/file") as file:
        assert file.read() == bytes(1000)
    sent = [(request.fault, request.body_bytes) for request in s3.proxy.requests()]
    assert sent == [(None, 0), (fault, 500 if fault == "cut" else 0), (None, 1000)]
