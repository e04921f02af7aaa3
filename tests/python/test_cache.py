"""`headrace.Cache`. The engine's own tests cover eviction, damage and kills in detail."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import numpy as np
import pytest
from child_process import PATIENCE_SECONDS, result_of, started_in_child
from numbered_rows import numbered_table

import headrace

ROWS = 2_000_000
SUM = sum(range(ROWS))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("s3://bucket/cache",), "local folder"),
        (("",), "local folder"),
        (("cache", 0), "positive"),
        (("cache", "lots"), "such as '512MB'"),
    ],
)
def test_bad_settings_are_refused(arguments, cause):
    with pytest.raises(headrace.UsageError, match=cause):
        headrace.Cache(*arguments)


def test_the_default_takes_at_most_half_of_the_free_space(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "new"))
    usage = shutil.disk_usage(tmp_path)
    for free, limit in ((10**13, 50 << 30), (10**9, 10**9 // 2)):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        cache = headrace.Cache.default()
        assert (cache.path, cache.limit) == (tmp_path / "new" / "headrace", limit)


def test_local_data_makes_no_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "default"))
    with headrace.Writer(tmp_path / "data") as writer:
        writer.write(numbered_table(range(10)))
    for cache in (None, False, headrace.Cache(tmp_path / "named")):
        assert sum(batch.num_rows for batch in headrace.Loader(tmp_path / "data", 4, cache=cache)) == 10
    assert [path.name for path in tmp_path.iterdir()] == ["data"]
    with pytest.raises(headrace.UsageError, match=r"cache must be a headrace\.Cache"):
        headrace.Loader(tmp_path / "data", 4, cache="/some/folder")


@pytest.fixture
def remote(s3, tmp_path):
    """Forty files of 400 kB."""
    with headrace.Writer(tmp_path / "rows", max_rows=ROWS // 40) as writer:
        writer.write({"id": np.arange(ROWS)})
    return s3.upload(tmp_path / "rows")


def sum_of_ids(source, cache, **options):
    cache = headrace.Cache(cache) if isinstance(cache, str) else cache
    with headrace.Loader(source, 10_000, cache=cache, **options) as loader:
        return sum(int(batch["id"].sum()) for batch in loader)


def downloaded_share(s3):
    """Of the dataset, since the last call."""
    share = s3.proxy.downloaded_bytes() / (8 * ROWS)
    s3.proxy.forget()
    return share


def test_remote_data_is_cached_by_default(remote, s3, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "default"))
    assert sum_of_ids(headrace.open(remote, cache=False), None) == SUM
    assert not (tmp_path / "default").exists()
    downloaded_share(s3)
    assert sum_of_ids(remote, None, epochs=2, shuffle="blocks") == 2 * SUM
    assert downloaded_share(s3) < 1.01
    assert sum_of_ids(remote, None) == SUM
    assert headrace.open(remote)[ROWS - 1] == {"id": ROWS - 1}
    # In another order, requests are merged across padding that was not downloaded before.
    assert downloaded_share(s3) < 0.001


def test_processes_download_once_between_them(remote, s3, tmp_path):
    s3.proxy.inject(latency=0.02)
    with ExitStack() as stack:
        ranks = [
            stack.enter_context(started_in_child(sum_of_ids, remote, tmp_path / "cache")) for _ in range(2)
        ]
        assert [result_of(rank) for rank in ranks] == [SUM] * 2
    assert downloaded_share(s3) < 1.01


def test_a_rank_killed_during_a_download_holds_nobody_up(remote, s3, tmp_path):
    cache = str(tmp_path / "cache")
    source = f"{remote}/part-00000.parquet"
    # Only the first download stalls, and not the listings before it.
    headrace.open(source, cache=False)
    gets = [request.is_download for request in s3.proxy.requests() if request.method == "GET"]
    s3.proxy.inject("stall", every=gets.index(True) + 1, methods=["GET"])
    with started_in_child(sum_of_ids, source, cache) as rank, ThreadPoolExecutor(1) as background:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not any(request.fault for request in s3.proxy.requests()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        s3.proxy.inject()
        waiting = background.submit(sum_of_ids, source, cache)
        assert not wait([waiting], timeout=0.3).done
        rank.kill()
        assert waiting.result(PATIENCE_SECONDS) == sum(range(ROWS // 40))


def test_with_half_cached_a_later_epoch_downloads_about_half(remote, s3, tmp_path):
    cache = headrace.Cache(tmp_path / "cache", limit=8 * ROWS // 2)
    with headrace.Loader(remote, 10_000, cache=cache, shuffle="blocks") as loader:
        for most in (1.2, 0.65, 0.65):
            assert sum(int(batch["id"].sum()) for batch in loader) == SUM
            assert downloaded_share(s3) < most
    assert sum(file.stat().st_size for file in cache.path.glob("*/*")) <= cache.limit
