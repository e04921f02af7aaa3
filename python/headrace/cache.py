"""The node cache: where a node's ranks keep what they have downloaded."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, TypeAlias

from headrace import _core, arguments
from headrace.errors import UsageError, storage_errors
from headrace.local_files import expand_home, user_cache_folder
from headrace.portable import Portable

if TYPE_CHECKING:
    from headrace.dataset import Dataset

DEFAULT_LIMIT = "50GB"


class Cache(Portable):
    """A folder for downloaded bytes, which all of a user's processes on a node may share.

    Nothing is created until a remote file is read.

    Args:
        path: A folder of your own, best on a local disk. Files that are already there are left alone.
        limit: The most disk space to take, in bytes or as text such as `"200GB"`.
    """

    def __init__(self, path: str | os.PathLike[str], limit: int | str = DEFAULT_LIMIT) -> None:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "://" in os.fsdecode(path):
            raise UsageError("a cache's path must be a local folder")
        self.path = expand_home(path).absolute()
        self.limit = arguments.byte_size("limit", limit)
        if self.limit <= 0:
            raise UsageError(f"limit must be positive, not {limit!r}", "pass cache=False to keep nothing")

    @classmethod
    def default(cls) -> Cache:
        """What remote data gets: `headrace` in the user's cache folder, up to half of the space there."""
        import shutil

        cache = cls(user_cache_folder() / "headrace")
        nearest = next(folder for folder in (cache.path, *cache.path.parents) if os.path.exists(folder))  # noqa: PTH110
        with storage_errors(nearest, "find its free space", "name a folder with cache=headrace.Cache(path)"):
            space = shutil.disk_usage(nearest).free
        if space < 2 * cache.limit and nearest == cache.path:
            # Otherwise the limit would fall as the cache filled.
            space += _core.cache_disk_bytes(os.fsencode(cache.path))
        cache.limit = max(1, min(cache.limit, space // 2))
        return cache

    def __repr__(self) -> str:
        return f"headrace.Cache({str(self.path)!r}, limit={self.limit})"


CacheChoice: TypeAlias = Cache | Literal[False] | None


def native_cache(cache: CacheChoice, *, is_remote: bool) -> _core.CacheSettings | None:
    """The engine's settings for a `cache` argument."""
    if not (cache is None or cache is False or isinstance(cache, Cache)):
        raise UsageError(f"cache must be a headrace.Cache(path, limit), False or None, not {cache!r}")
    if cache is False or not is_remote:
        return None
    cache = cache or Cache.default()
    return _core.CacheSettings(os.fsencode(cache.path), cache.limit)


def loader_cache(cache: CacheChoice, datasets: Iterable[Dataset]) -> _core.CacheSettings | None:
    """Unless it is given a cache, a loader uses that of its first remote dataset."""
    remote = next((dataset for dataset in datasets if dataset.is_remote), None)
    if cache is None and remote is not None:
        cache = remote.cache
    return native_cache(cache, is_remote=remote is not None)
