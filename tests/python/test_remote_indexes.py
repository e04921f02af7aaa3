"""What MDS and indexes cost on an object store, counted at the server."""

import pyarrow as pa
import pytest
from mds_files import write_mds

import headrace

COLUMNS = {"id": "int", "text": "str"}


def shards_of(files, rows, width):
    return [
        [{"id": file * rows + row, "text": "x" * (width + row % 7)} for row in range(rows)]
        for file in range(files)
    ]


def downloads(s3, suffix):
    return [
        request for request in s3.proxy.requests() if request.is_download and request.target.endswith(suffix)
    ]


def ids(source, **options):
    return sorted(n for batch in headrace.Loader(source, 16, **options) for n in batch["id"].tolist())


@pytest.mark.parametrize(("compression", "suffix"), [(None, ".mds"), ("zstd", ".zstd")])
def test_a_small_mds_shard_takes_one_request(s3, tmp_path, compression, suffix):
    dataset = headrace.open(
        s3.upload(write_mds(tmp_path, COLUMNS, shards_of(20, 9, 20_000), compression)), cache=False
    )
    assert len(downloads(s3, "")) == len(downloads(s3, "index.json")) == 1
    s3.proxy.forget()
    assert ids(dataset, shuffle=True) == list(range(180))
    assert len(downloads(s3, "")) == len(downloads(s3, suffix)) == 20


@pytest.mark.parametrize("compression", [None, "snappy"])
@pytest.mark.parametrize("window", [None, 2000])
def test_a_large_mds_shard_is_downloaded_once(s3, tmp_path, compression, window):
    keep = ["zip_data" if compression else "raw_data"]
    url = s3.upload(write_mds(tmp_path, COLUMNS, shards_of(2, 10_000, 1300), compression, keep=keep))
    assert ids(url, shuffle=True, shuffle_window=window) == list(range(20_000))
    assert s3.proxy.downloaded_bytes() <= 1.01 * sum(path.stat().st_size for path in tmp_path.iterdir())


@pytest.mark.parametrize("format", ["parquet", "mds"])
def test_a_remote_output_opens_without_a_request_for_each_shard(s3, format):
    with headrace.Writer(f"{s3.url}/out", format=format, max_rows=5) as writer:
        writer.write(pa.table({"id": range(100)}))
    s3.proxy.forget()
    dataset = headrace.open(f"{s3.url}/out", cache=False)
    assert len(s3.proxy.requests()) < 15
    assert ids(dataset) == list(range(100))


def test_an_index_is_copied_to_a_store_or_made_there(s3, folder):
    rows = headrace.index(folder).rows
    url = s3.upload(folder)
    for path in folder.glob("*.parquet"):
        s3.upload(path, f"bare/{path.name}")
    assert headrace.index(f"{s3.url}/bare").index == f"{s3.url}/bare/_headrace.index"
    apart = headrace.index(f"{s3.url}/bare", out=f"{s3.url}/apart.index").index
    s3.proxy.forget()
    assert len(headrace.open(f"{s3.url}/bare")) == len(headrace.open(f"{s3.url}/bare", index=apart)) == rows
    assert not downloads(s3, ".parquet")
    assert ids(url) == ids(folder)
