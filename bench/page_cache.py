"""Puts files into the page cache, or takes them out."""

import os
from pathlib import Path


def warm(files: list[Path]) -> None:
    """Starts afresh: how pages entered the cache sets their size, and so the cost of mapping them."""
    evict(files)
    scratch = bytearray(1 << 20)
    for path in files:
        with path.open("rb", buffering=0) as file:
            while file.readinto(scratch):
                pass


def evict(files: list[Path]) -> None:
    """Pages that a process still maps stay, so check afterwards that storage was really read."""
    for path in files:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
