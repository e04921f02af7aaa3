"""Keeps files in the page cache, in pages of a chosen size. The size changes every reader's speed."""

import mmap
from collections.abc import Sequence
from enum import Enum
from pathlib import Path

from headrace.benchmark.page_cache import evict_from_page_cache


class Pages(Enum):
    # As a plain read leaves them: whatever the file system's read-ahead allocates.
    SMALL = "small"
    # As a mapping with MADV_HUGEPAGE leaves them, which is how Headrace itself fills the cache.
    HUGE = "huge"


def warm(files: Sequence[Path], pages: Pages) -> None:
    """Starts afresh, since pages keep their size for as long as they are cached."""
    evict_from_page_cache(files)
    keep_warm(files, pages)


def keep_warm(files: Sequence[Path], pages: Pages) -> None:
    """Brings back what was reclaimed: some hosts take idle pages within seconds, though memory is free."""
    for path in files:
        (_touch_mapping if pages is Pages.HUGE else _read)(path)


def _touch_mapping(path: Path) -> None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapping:
        mapping.madvise(mmap.MADV_HUGEPAGE)
        mapping[:: mmap.PAGESIZE]


def _read(path: Path) -> None:
    scratch = bytearray(1 << 18)
    with path.open("rb", buffering=0) as file:
        while file.readinto(scratch):
            pass
