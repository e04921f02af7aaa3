"""Counts this process's requests to remote stores, retries included."""

import threading
from typing import NamedTuple


class Traffic(NamedTuple):
    requests: int = 0
    """Of every kind. A listing counts once, however many pages it has."""
    downloaded_bytes: int = 0


# Each thread changes only its own, so there is no lock for a fork to find held.
_by_thread: dict[int, Traffic] = {}


def count(*, requests: int = 0, downloaded_bytes: int = 0) -> None:
    thread = threading.get_ident()
    before = _by_thread.get(thread, Traffic())
    _by_thread[thread] = Traffic(before.requests + requests, before.downloaded_bytes + downloaded_bytes)


def total(since: Traffic = Traffic()) -> Traffic:  # noqa: B008 (it is immutable)
    parts = list(_by_thread.values())
    return Traffic(
        sum(part.requests for part in parts) - since.requests,
        sum(part.downloaded_bytes for part in parts) - since.downloaded_bytes,
    )
