"""`bench` and `tune` against MinIO, with requests counted at the server."""

import os
from pathlib import Path

import pytest
from command_line import run
from pyarrow.fs import FileSelector
from servers.minio import ACCESS_KEY, SECRET_KEY, S3Endpoint

import headrace


def test_bench_counts_what_the_server_sees_and_keeps_nothing(folder, s3):
    source = s3.upload(folder)
    headrace.open(source, cache=False)
    opening = len(s3.proxy.requests()), s3.proxy.downloaded_bytes()
    s3.proxy.forget()
    result = headrace.bench(source, batch_size=100)
    # It opens the dataset once more before the timing starts.
    assert result.remote_requests == pytest.approx(len(s3.proxy.requests()) - opening[0], abs=2)
    assert result.bytes_downloaded == s3.proxy.downloaded_bytes() - opening[1]
    local = headrace.bench(folder, batch_size=100)
    assert (result.checksum, result.bytes_on_disk) == (local.checksum, local.bytes_on_disk)
    assert (result.cache, local.remote_requests) == ("remote", 0)
    assert not list(Path(os.environ["XDG_CACHE_HOME"]).iterdir())


def test_bench_takes_a_cache(folder, s3, tmp_path):
    source = s3.upload(folder)
    assert "requests in all" in run("bench", source, "--cache", tmp_path / "cache").out
    assert run("bench", source, "--cache", tmp_path / "cache", "--json").json()["bytes_downloaded"] == 0
    assert "remote files are not in" in run("bench", source, "--cold").err


def test_tune_times_the_store_and_leaves_nothing_in_it(folder, s3, tmp_path):
    source = s3.upload(folder)
    with pytest.raises(headrace.UsageError, match="nothing is written to a store unasked"):
        headrace.tune(source, out=None)
    signed = [url.replace("//", f"//{ACCESS_KEY}:{SECRET_KEY}@") for url in (source, f"{s3.url}/scratch")]
    options = {"settings": ["io"], "repeats": 2, "batch_size": 100}
    tuning = headrace.tune(signed[0], scratch=signed[1], out=tmp_path / "report", **options)
    assert tuning.subject.checksum == headrace.bench(folder).checksum
    assert tuning.recommendation.baseline.caches["cold"].figures["remote_requests"].median > 0
    assert any(request.is_download and "/scratch/" in request.target for request in s3.proxy.requests())
    assert not s3.direct.filesystem().get_file_info(FileSelector(f"{s3.name}/scratch", allow_not_found=True))
    for report in tuning.reports:
        assert SECRET_KEY not in Path(report).read_text()


def test_bench_and_tune_take_a_filesystem(folder, s3):
    source = s3.upload(folder).removeprefix("s3://")
    options = {"filesystem": S3Endpoint(s3.proxy.port).filesystem(), "batch_size": 100}
    tuning = headrace.tune(
        source, scratch=f"{s3.name}/scratch", out=None, settings=["io"], repeats=2, **options
    )
    assert tuning.subject.checksum == headrace.bench(source, **options).checksum
    assert any(request.is_download and "/scratch/" in request.target for request in s3.proxy.requests())
