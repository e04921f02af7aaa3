"""What a scan of uncounted rows downloads, as counted at the server."""

import json
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from delivery import ids_of, load_ids
from numbered_rows import write_table

import headrace

SCHEMA = pa.schema({"id": pa.int64(), "text": pa.string()})


def write_lines(path, ids, text_bytes):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps({"id": row, "text": "x" * text_bytes}) + "\n" for row in ids))
    return path


def opened(s3, source):
    dataset = headrace.open(s3.upload(source), schema=SCHEMA, cache=False)
    s3.proxy.forget()
    return dataset


def downloads_by_name(s3):
    return Counter(
        request.target.rpartition("/")[2] for request in s3.proxy.requests() if request.is_download
    )


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_file_of_a_few_megabytes_is_one_download(s3, tmp_path, shuffle):
    for index in range(9):
        write_lines(tmp_path / f"rows/{index}.jsonl", range(240 * index, 240 * (index + 1)), 10_000)
    dataset = opened(s3, tmp_path / "rows")
    local = headrace.open(tmp_path / "rows", schema=SCHEMA)
    assert load_ids(dataset, shuffle=shuffle) == load_ids(local, shuffle=shuffle)
    assert downloads_by_name(s3) == {f"{index}.jsonl": 1 for index in range(9)}


def test_long_lines_cross_the_borders_of_downloads(s3, tmp_path):
    path = write_lines(tmp_path / "a.jsonl", range(500), 70_001)
    dataset = opened(s3, path)
    assert load_ids(dataset, 16) == list(range(500))
    assert s3.proxy.downloaded_bytes() <= path.stat().st_size
    assert downloads_by_name(s3)["a.jsonl"] <= 4

    s3.proxy.forget()
    batches = list(dataset.batches())
    assert ids_of(batches) == list(range(500))
    assert {len(text.as_py()) for batch in batches for text in batch["text"]} == {70_001}
    assert s3.proxy.downloaded_bytes() <= path.stat().st_size


def test_downloading_ahead_keeps_to_the_memory(s3, tmp_path):
    dataset = opened(s3, write_lines(tmp_path / "a.jsonl", range(8000), 10_000))
    with headrace.Loader(dataset, 16, memory="64MB") as loader:
        assert ids_of(loader) == list(range(8000))
        assert loader.stats()["peak_buffer_bytes"] <= 64 << 20


def test_a_rank_downloads_only_its_share(s3, tmp_path):
    path = write_lines(tmp_path / "a.jsonl", range(12_000), 1000)
    dataset = opened(s3, path)
    options = {"world": headrace.World(1, 3, 1), "steps": 30}
    assert load_ids(dataset, 100, **options) == load_ids(headrace.open(path, schema=SCHEMA), 100, **options)
    ranges = [request.range[6:].split("-") for request in s3.proxy.requests() if request.is_download]
    third = path.stat().st_size // 3
    assert ranges
    assert all(third - 2 <= int(start) and int(end) < 2 * third + 20_000 for start, end in ranges)


def test_a_view_of_parquet_downloads_each_small_file_at_once(s3, tmp_path):
    for index in range(4):
        ids = range(40_000 * index, 40_000 * (index + 1))
        table = pa.table({"id": ids, "text": [f"row {row}" for row in ids]})
        write_table(tmp_path / f"rows/{index}.parquet", table, [10_000] * 4)
    view = headrace.open(s3.upload(tmp_path / "rows"), cache=False).where(pc.field("id") >= 5)
    with headrace.Loader(view, 4096) as loader:
        s3.proxy.forget()
        assert ids_of(loader) == list(range(5, 160_000))
    # On either side of the sample that opening took from its middle.
    assert [downloads_by_name(s3)[f"{index}.parquet"] for index in (1, 2, 3)] == [2, 2, 2]
