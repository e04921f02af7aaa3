"""pyarrow's filesystems: Google Cloud Storage, Azure, HDFS and any other."""

from __future__ import annotations

import atexit
import os
import pickle
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.fs

from headrace.errors import StorageError, UnsupportedError
from headrace.remote import traffic
from headrace.remote.store import Entry, PerProcess, RefusedError, Store, TransientError, below, cut_short

Connect = Callable[[], tuple[pyarrow.fs.FileSystem, str]]
"""Makes a client, and says which of its paths the store's root is."""

SECOND = 10**9

# pyarrow reports nearly everything as an OSError, with the vendor's own words.
_REFUSED = re.compile(
    r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT|PERMISSION_DENIED|UNAUTHENTICATED|[Cc]redentials"
    r"|(HTTP status|Azure Error: \[\w*\]) 40[13]"
)
_LASTING = re.compile(
    r"NO_SUCH_|NOT_FOUND|INVALID_ARGUMENT|(HTTP status|Azure Error: \[\w*\]) (3|4(?!08|29))"
)
# These of Google's may pass too, though pyarrow does not make them OSErrors.
_PASSING = re.compile(r"google::cloud::Status\((UNKNOWN|CANCELLED|RESOURCE_EXHAUSTED)")
_PREAMBLE = re.compile(r"^When [^:]*: ")


# pyarrow's exit waits for every request, however long it stalls. Ours runs it unless one has.
close_clients = getattr(pyarrow.fs, "ensure_s3_finalized", tuple)
atexit.unregister(close_clients)


class _Handle:
    """A file that its first reader opens for all, since opening costs a request."""

    def __init__(self, _path: str) -> None:
        self.lock = threading.Lock()
        self.file: pa.NativeFile | None = None


def _handles(count: int) -> Callable[[str], _Handle]:
    return lru_cache(count)(_Handle)


class ArrowStore(Store):
    open_handles = 128

    def __init__(self, connect: Connect, identity: str) -> None:
        self.identity = identity
        self._client = PerProcess(connect)
        self._handle_of = PerProcess(partial(_handles, self.open_handles))
        self._listed_ahead = PerProcess[dict[str, list[pyarrow.fs.FileInfo]]](dict)

    def stat(self, path: str) -> Entry | None:
        filesystem, full_path = self._locate(path)
        traffic.count(requests=1)
        info = filesystem.get_file_info(full_path)
        return None if info.type == pyarrow.fs.FileType.NotFound else _entry_of(info)

    def list(self, folder: str) -> list[Entry]:
        filesystem, full_path = self._locate(folder)
        infos = self._listed_ahead.get().pop(full_path, None)
        if infos is None:
            traffic.count(requests=1)
            infos, subfolders = list_folder(filesystem, full_path)
            self._listed_ahead.get().update(subfolders)
        entries = [_entry_of(info) for info in infos]
        _outwait_coarse_times(entries)
        return entries

    def read(self, path: str, file: Entry, offset: int, into: memoryview) -> bool:
        try:
            handle = self._handle_of.get()(path)
            with handle.lock:
                if handle.file is None:
                    handle.file = self._open(path, file)
            traffic.count(requests=1)
            # Unlike the file itself, a stream on it has a position of its own.
            received = handle.file.get_stream(offset, len(into)).readinto(into)
            if received != len(into):
                raise cut_short(received, len(into))
        except (OSError, pa.ArrowException, TransientError) as error:
            if isinstance(error, TransientError) or not isinstance(self.explain(error), TransientError):
                self.confirm(path, file)  # A file that has shrunk or gone is the likeliest cause.
            raise
        return False

    def writable(self, path: str) -> tuple[pyarrow.fs.FileSystem, str]:
        return self._locate(path)

    def explain(self, error: Exception) -> StorageError:
        message = _PREAMBLE.sub("", str(error))
        if isinstance(error, PermissionError) or _REFUSED.search(message):
            return RefusedError(
                f"access was refused: {message}", "check the credentials and what they may read"
            )
        is_lasting = isinstance(error, FileNotFoundError) or _LASTING.search(message)
        may_pass = isinstance(error, OSError) or _PASSING.search(message)
        return TransientError(message) if may_pass and not is_lasting else StorageError(message)

    def _locate(self, path: str) -> tuple[pyarrow.fs.FileSystem, str]:
        filesystem, root = self._client.get()
        return filesystem, below(root, path)

    def _open(self, path: str, file: Entry) -> pa.NativeFile:  # noqa: ARG002
        filesystem, full_path = self._locate(path)
        traffic.count(requests=1)
        opened = filesystem.open_input_file(full_path)
        if filesystem.type_name == "gcs":
            _refuse_transcoding(opened.metadata())  # type: ignore[arg-type]
        return opened


def list_folder(
    filesystem: pyarrow.fs.FileSystem, folder: str, *, allow_not_found: bool = False
) -> tuple[list[pyarrow.fs.FileInfo], dict[str, list[pyarrow.fs.FileInfo]]]:
    """What it holds, and what those folders below it hold that had to be listed with it.

    On Google Cloud Storage, pyarrow leaves out each subfolder that is only a part of its files' names, as
    nearly all are. Only a listing of everything below shows them.
    """
    is_recursive = filesystem.type_name == "gcs"
    infos = filesystem.get_file_info(pyarrow.fs.FileSelector(folder, allow_not_found, is_recursive))
    if not is_recursive:
        return infos, {}
    top = folder.rstrip("/")
    tree: dict[str, list[pyarrow.fs.FileInfo]] = {top: []}

    def contents_of(path: str) -> list[pyarrow.fs.FileInfo]:
        if path not in tree:
            tree[path] = []
            contents_of(path.rpartition("/")[0]).append(
                pyarrow.fs.FileInfo(path, pyarrow.fs.FileType.Directory)
            )
        return tree[path]

    for info in infos:
        if info.type == pyarrow.fs.FileType.Directory:
            contents_of(info.path)
        else:
            contents_of(info.path.rpartition("/")[0]).append(info)
    return tree.pop(top), tree


def _refuse_transcoding(metadata: Mapping[str, bytes]) -> None:
    """Google sends such an object decompressed, so a read of its stated size would get only its start."""
    is_kept = b"no-transform" in metadata.get("Cache-Control", b"")
    if metadata.get("Content-Encoding") == b"gzip" and not is_kept:
        raise UnsupportedError(
            "it is stored with Content-Encoding: gzip, so the store does not give its size or its parts",
            "clear that: gcloud storage objects update --clear-content-encoding",
        )


class Given:
    """Connects with the caller's own filesystem, or in a forked child with a copy of it."""

    def __init__(self, filesystem: Any) -> None:
        self._filesystem = filesystem
        self._process = os.getpid()

    def __call__(self) -> tuple[Any, str]:
        if self._process != os.getpid():
            with suppress(TypeError, AttributeError, pickle.PicklingError):  # One that lives in memory.
                return pickle.loads(pickle.dumps(self._filesystem)), ""
        return self._filesystem, ""

    def __reduce__(self) -> tuple[object, ...]:
        return Given, (self._filesystem,)


def _entry_of(info: pyarrow.fs.FileInfo) -> Entry:
    if info.type == pyarrow.fs.FileType.Directory:
        return Entry(info.base_name, is_directory=True)
    size, modified = info.size or 0, info.mtime_ns or 0
    return Entry(info.base_name, False, size, modified, f"{size}:{modified}" if modified else "")


def _outwait_coarse_times(entries: list[Entry]) -> None:
    """Where times are whole seconds, a file that was written in this one may yet change and keep its time."""
    now = time.time_ns()
    ages = [now - entry.modified_nanoseconds for entry in entries if entry.modified_nanoseconds % SECOND == 0]
    time.sleep(max((SECOND - age for age in ages if 0 <= age < SECOND), default=0) / SECOND)
