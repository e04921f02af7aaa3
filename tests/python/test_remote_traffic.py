"""What a remote read costs, as counted at the server, and how it meets faults, forks, signals and exits."""

import os
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from child_process import result_of, run_in_child, started_in_child
from delivery import load_ids, load_table, raises_naming
from numbered_rows import ALL_IDS, write_table
from servers.minio import S3Endpoint

import headrace

GROUP_ROWS = 125_000  # A chunk of 1 MB.


def random_table(rows, columns, seed=0):
    values = np.random.default_rng(seed).integers(2**62, size=(columns, rows))
    return pa.table({f"c{index}": column for index, column in enumerate(values)})


def write_plain(path, table, block_sizes):
    options = {"use_dictionary": False, "compression": "none", "data_page_size": 1 << 16}
    return write_table(path, table, block_sizes, **options if path.suffix == ".parquet" else {})


def downloads(s3):
    return [request for request in s3.proxy.requests() if request.is_download]


@pytest.mark.parametrize("shuffle", [False, True])
def test_no_byte_is_downloaded_twice(s3, tmp_path, suffix, shuffle):
    table = random_table(3 * GROUP_ROWS, 3)
    path = write_plain(tmp_path / f"a{suffix}", table, [GROUP_ROWS] * 3)
    assert load_table(s3.upload(path), 4096, shuffle=shuffle, cache=False) == load_table(
        path, 4096, shuffle=shuffle
    )
    assert s3.proxy.downloaded_bytes() <= path.stat().st_size
    assert len(downloads(s3)) <= 24


@pytest.mark.parametrize("groups", [1, 3])
@pytest.mark.parametrize("columns", [["c1"], ["c0", "c2", "c3"]])
def test_a_projection_downloads_its_columns(s3, tmp_path, columns, groups):
    table = random_table(groups * GROUP_ROWS, 5)
    path = write_plain(tmp_path / "a.parquet", table, [GROUP_ROWS] * groups)
    assert load_table(s3.upload(path), 4096, columns=columns, cache=False) == table.select(columns)
    assert (
        s3.proxy.downloaded_bytes()
        <= 1.1 * table.select(columns).nbytes + pq.read_metadata(path).serialized_size
    )


@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
def test_a_block_larger_than_the_memory_is_streamed(s3, tmp_path, suffix):
    table = random_table(2_000_000, 3)
    path = write_plain(tmp_path / f"a{suffix}", table, None)
    with headrace.Loader(s3.upload(path), 4096, memory="24MB", threads=1, cache=False) as loader:
        sums = sum(batch["c2"].sum(keepdims=True) for batch in loader)
        assert sums == table["c2"].to_numpy().sum()
        assert 0.99 * table.nbytes < loader.stats()["bytes_downloaded"] <= s3.proxy.downloaded_bytes()
        assert loader.stats()["peak_buffer_bytes"] < 0.8 * table.nbytes
    assert s3.proxy.downloaded_bytes() <= 1.01 * path.stat().st_size
    assert len(downloads(s3)) <= 120


def test_a_small_file_is_one_download(s3, folder):
    assert load_ids(s3.upload(folder), cache=False, epochs=2) == 2 * ALL_IDS
    assert set(Counter(request.target for request in downloads(s3)).values()) == {1}


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_indexed_file_that_is_read_in_full_is_one_download(s3, tmp_path, suffix, shuffle):
    for index in range(6):
        write_plain(tmp_path / f"rows/{index}{suffix}", random_table(40_000, 2, index), [10_000] * 4)
    url = s3.upload(tmp_path / "rows")
    headrace.index(url)
    loader = headrace.Loader(url, 4096, shuffle=shuffle, cache=False)
    s3.proxy.forget()
    local = headrace.Loader(tmp_path / "rows", 4096, shuffle=shuffle)
    assert [batch["c1"].tolist() for batch in loader] == [batch["c1"].tolist() for batch in local]
    # What measuring a file brought is not downloaded again, so the rest of it takes several requests.
    measured = tuple(f"{index}{suffix}" for index in ([0, 3, 5] if shuffle else [0]))
    later = [request.target for request in downloads(s3) if not request.target.endswith(measured)]
    assert len(later) == len(set(later)) == 6 - len(measured)


def test_a_small_file_needs_no_check_after_its_download(s3, tmp_path):
    path = write_plain(tmp_path / "a.parquet", random_table(100, 1), None)
    with s3.direct.filesystem().open_output_stream(f"{s3.name}/in-parts.parquet") as file:
        file.write(path.read_bytes())
    for url in (s3.upload(path), f"{s3.url}/in-parts.parquet"):
        s3.proxy.forget()
        assert len(headrace.open(url, cache=False)) == 100
        assert [request.method for request in s3.proxy.requests()] == ["HEAD", "GET"]


def test_a_long_footer_takes_few_requests(s3, tmp_path):
    path = write_plain(tmp_path / "a.parquet", random_table(200, 150), [1] * 200)
    assert pq.read_metadata(path).serialized_size > 2 << 20
    assert headrace.inspect(s3.upload(path)).blocks == 200
    assert len(downloads(s3)) <= 10


def test_with_room_in_the_cache_nothing_is_downloaded_again(s3, tmp_path):
    table = random_table(2 * GROUP_ROWS, 2)
    url = s3.upload(write_plain(tmp_path / "rows/a.parquet", table, [GROUP_ROWS] * 2).parent)
    cache = headrace.Cache(tmp_path / "cache")
    assert load_table(url, 4096, cache=cache) == table
    s3.proxy.forget()
    assert load_table(url, 4096, cache=cache) == table
    assert len(s3.proxy.requests()) <= 2
    assert downloads(s3) == []


def test_faults_change_no_row(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADRACE_REMOTE_TIMEOUT", "1")
    for index in range(4):
        write_plain(tmp_path / f"rows/{index}.parquet", random_table(40_000, 2, index), [10_000] * 4)
    url = s3.upload(tmp_path / "rows")
    s3.proxy.inject(*["503", "cut", "429"] * 2, "stall", *["cut"] * 30, every=5, latency=0.05)
    assert load_table(url, shuffle=True) == load_table(tmp_path / "rows", shuffle=True)
    assert {request.fault for request in s3.proxy.requests()} == {None, "503", "429", "cut", "stall"}


@pytest.fixture
def large(s3, tmp_path):
    ids = pa.table({"id": np.arange(400_000)})
    return s3.upload(write_plain(tmp_path / "a.parquet", ids, [10_000] * 40))


def test_a_store_that_keeps_failing_is_an_error(s3, large, monkeypatch):
    monkeypatch.setenv("HEADRACE_REMOTE_ATTEMPTS", "3")
    dataset = headrace.open(large)
    s3.proxy.inject("503")
    with raises_naming(headrace.StorageError, large, "3 attempts"):
        load_ids(dataset)


def read_on_both_sides_of_forks(url, port):
    """A connection that is shared across a fork hands one process the other's bytes."""
    dataset = headrace.open(url, cache=False, filesystem=port and S3Endpoint(port).filesystem())

    def reads_rightly(first):
        rows = range(first, len(dataset), 30_000)
        return dataset.take(rows)["id"].tolist() == list(rows)

    iterator = iter(headrace.Loader(dataset, 1000))
    results = [reads_rightly(0), next(iterator).num_rows == 1000]
    children = []
    for index in range(3):
        children.append(os.fork())
        if children[-1] == 0:
            os._exit(not (reads_rightly(10_000 * index) and load_ids(dataset, 4096) == list(range(400_000))))
    results += [reads_rightly(5), sum(batch.num_rows for batch in iterator) == 399_000]
    return results + [os.waitpid(child, 0)[1] == 0 for child in children]


@pytest.mark.parametrize("gives_filesystem", [False, True])
def test_a_fork_shares_no_connection(s3, large, gives_filesystem):
    assert (
        run_in_child(read_on_both_sides_of_forks, large, s3.proxy.port if gives_filesystem else None)
        == [True] * 7
    )


def exit_while_downloading(url):
    global iterator  # noqa: PLW0603
    iterator = iter(headrace.Loader(url, 1000, epochs=None, cache=False))
    return next(iterator).num_rows


def test_the_interpreter_exits_while_downloads_run(s3, large):
    s3.proxy.inject(latency=0.05)
    assert run_in_child(exit_while_downloading, large) == 1000


def wait_until_interrupted(url, stalled_marker):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
    dataset = headrace.open(url, cache=False)
    loader = headrace.Loader(dataset, 1000)
    print("ready", flush=True)
    while not Path(stalled_marker).exists():
        time.sleep(0.01)
    for action in (
        lambda: headrace.open(url),
        lambda: headrace.open([url, f"{url}2"]),
        lambda: dataset.take([100_000]),
        lambda: headrace.verify(dataset),
        lambda: list(loader),
    ):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            action()
    loader.close()
    return True


def test_neither_ctrl_c_nor_the_exit_waits_for_a_stalled_store(s3, large, tmp_path):
    patient = {"HEADRACE_REMOTE_TIMEOUT": "600"}
    with started_in_child(wait_until_interrupted, large, tmp_path / "stalled", environment=patient) as child:
        assert child.stdout.readline() == "ready\n"
        s3.proxy.inject("stall")
        (tmp_path / "stalled").touch()
        assert result_of(child)
