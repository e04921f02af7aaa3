"""Which store an output folder lies in."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.errors import UsageError
from headrace.jobs.local_store import LocalStore
from headrace.jobs.store import OutputStore
from headrace.local_files import expand_home
from headrace.locations import Filesystem, locate

if TYPE_CHECKING:
    from headrace.remote.stores import Stores


def open_store(out: object, filesystem: Filesystem = None) -> OutputStore:
    """For a folder's path or URL. It makes no request."""
    if not isinstance(out, str | os.PathLike) or not os.fspath(out):
        raise UsageError(f"out must be the path of a folder, not {out!r}")
    (name,), stores = locate(out, filesystem)
    # Messages and results keep the user's own spelling of a plain path.
    if filesystem is None and "://" not in os.fsdecode(out):
        return LocalStore(expand_home(os.fsdecode(out)))
    return store_at(os.fsdecode(name), stores)


def store_at(name: str, stores: Stores | None) -> OutputStore:
    """For what `locate` gave."""
    if stores is None:
        return LocalStore(Path(name))

    from headrace.jobs.remote_store import RemoteStore

    return RemoteStore(stores, name)
