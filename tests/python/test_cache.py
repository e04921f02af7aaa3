"""`headrace.Cache`. The engine's own tests cover eviction, damage and kills in detail."""

import shutil

import pytest
from numbered_rows import numbered_table

import headrace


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
