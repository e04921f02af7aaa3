"""Puts files into the page cache, takes them out, and measures how much of them is there."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from headrace import _core

# Opening a dataset brings in its footers, and the kernel drops the odd page.
CACHE_TOLERANCE = 0.02

_MOST_FILES_SAMPLED = 1024


def evict_from_page_cache(files: Iterable[str | Path]) -> None:
    """Pages that a process still maps stay, so check afterwards that storage was really read."""
    for path in files:
        with Path(path).open("rb") as file:
            os.fdatasync(file)  # Pages that are not yet written back cannot be dropped.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def load_into_page_cache(files: Sequence[str | Path]) -> None:
    """Starts afresh: how pages entered the cache sets their size, and so the cost of mapping them."""
    evict_from_page_cache(files)
    scratch = bytearray(1 << 20)
    for path in files:
        with Path(path).open("rb", buffering=0) as file:
            while file.readinto(scratch):
                pass


def keep_in_page_cache(files: Sequence[str | Path]) -> None:
    """Loads them again if they have lost pages. Some systems reclaim idle ones, however much is free."""
    share = cached_share(files)
    if share is not None and share < 1 - CACHE_TOLERANCE:
        load_into_page_cache(files)


def cached_share(files: Sequence[str | Path]) -> float | None:
    """Of the files' bytes, from an even sample. None if the kernel does not say."""
    cached, total = 0.0, 0
    for path in files[:: 1 + len(files) // _MOST_FILES_SAMPLED]:
        share = _core.cached_share(os.fsencode(path))
        if share is None:
            return None
        size = Path(path).stat().st_size
        cached += share * size
        total += size
    return cached / total
