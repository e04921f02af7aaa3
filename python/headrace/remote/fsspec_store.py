"""Any fsspec filesystem."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import pyarrow.fs

from headrace.errors import StorageError
from headrace.remote import traffic
from headrace.remote.store import Entry, PerProcess, Store, TransientError, below, cut_short

# Each implementation has its own names. The first that is there counts.
_VERSION_FIELDS = ("ETag", "etag", "generation", "blob_id", "sha", "CRC")
_TIME_FIELDS = ("mtime", "LastModified", "Last-Modified", "last_modified", "updated", "modified", "created")
# An archive's members share one position in its file, and several stores may share the archive.
_ARCHIVE_LOCK = PerProcess(threading.Lock)


class FsspecStore(Store):
    def __init__(self, connect: Callable[[], tuple[Any, str]], identity: str) -> None:
        self.identity = identity
        self._client = PerProcess(connect)

    def stat(self, path: str) -> Entry | None:
        filesystem, full_path = self._locate(path)
        traffic.count(requests=1)
        try:
            return _entry_of(filesystem.info(full_path))
        except FileNotFoundError:
            return None

    def list(self, folder: str) -> list[Entry]:
        filesystem, full_path = self._locate(folder)
        traffic.count(requests=1)
        # Object stores list the object that stands for the folder too.
        infos = filesystem.ls(full_path, detail=True)
        return [_entry_of(info) for info in infos if info["name"].rstrip("/") != full_path.rstrip("/")]

    def read(self, path: str, file: Entry, offset: int, into: memoryview) -> bool:
        filesystem, full_path = self._locate(path)
        traffic.count(requests=1)
        try:
            with _ARCHIVE_LOCK.get() if _is_archive(filesystem) else nullcontext():
                data = filesystem.cat_file(full_path, start=offset, end=offset + len(into))
        except FileNotFoundError:
            data = b""
        if len(data) != len(into):
            self.confirm(path, file)
            raise cut_short(len(data), len(into))
        into[:] = data
        return False

    def writable(self, path: str) -> tuple[pyarrow.fs.FileSystem, str]:
        filesystem, full_path = self._locate(path)
        if _is_archive(filesystem):
            return super().writable(path)
        handler = pyarrow.fs.FSSpecHandler(filesystem)  # type: ignore[abstract]
        return pyarrow.fs.PyFileSystem(handler), full_path

    def explain(self, error: Exception) -> StorageError:
        # aiohttp's and botocore's errors are not OSErrors.
        status = getattr(error, "status", None)
        is_busy = isinstance(status, int) and (status in (408, 429) or status >= 500)
        if is_busy or any(word in type(error).__name__ for word in ("Timeout", "Payload", "Disconnected")):
            return TransientError(f"{type(error).__name__}: {error}")
        return super().explain(error)

    def _locate(self, path: str) -> tuple[Any, str]:
        filesystem, root = self._client.get()
        full_path = below(root, path)
        filesystem.invalidate_cache(full_path)  # Or it would vouch for a file from an old listing.
        return filesystem, full_path


def _is_archive(filesystem: Any) -> bool:
    """Or wraps one, as the filesystems of a directory and of a cache do."""
    from fsspec.archive import AbstractArchiveFileSystem

    inner = getattr(filesystem, "fs", None)
    return isinstance(filesystem, AbstractArchiveFileSystem) or (inner is not None and _is_archive(inner))


def _entry_of(info: Mapping[str, Any]) -> Entry:
    name = info["name"].rstrip("/").rpartition("/")[2]
    if info["type"] == "directory":
        return Entry(name, is_directory=True)
    size = info.get("size")
    if size is None:
        raise StorageError(f"the filesystem does not give the size of {name}")
    mark = next((info[field] for field in _VERSION_FIELDS + _TIME_FIELDS if info.get(field)), None)
    # A listing and a single file's status may give the same time as a date and as a number.
    text = str(mark.timestamp() if mark is not None and hasattr(mark, "timestamp") else mark).strip('"')
    return Entry(name, False, size, 0, "" if mark is None else f"{size}:{text}")
