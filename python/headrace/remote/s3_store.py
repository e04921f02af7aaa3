"""Amazon S3 and what is compatible with it, through pyarrow."""

from __future__ import annotations

import hashlib
import itertools
import math
import os
import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.fs

from headrace.errors import StorageError, UsageError
from headrace.remote import traffic
from headrace.remote.arrow_store import SECOND, ArrowStore
from headrace.remote.credentials import redacted
from headrace.remote.store import CONNECTIONS, Entry, PerProcess, TransientError, changed, timeout_seconds

# Each of pyarrow's clients holds at most 25 connections.
_READING_CLIENTS = math.ceil(CONNECTIONS / 25)
# A listing is many requests, and to start it again at each failure might never end.
_LISTING_RETRIES = 3
# Up to this size, a hash costs less than a request.
_LARGEST_HASHED = 384 << 10
# A header's time is rounded to a second, up or down, and a listing's need not be.
_BLURRED_SECONDS = 2
# Far more than that, since the store's clock is not ours.
_YOUNG_NANOSECONDS = 60 * SECOND
_TURNS = itertools.count()
_URL_OPTIONS = ("region", "endpoint_override", "scheme", "anonymous")


def options_of(user: str | None, password: str | None, query: dict[str, str]) -> dict[str, Any]:
    """A client's options, from a URL's parts and the environment. The SDK looks for what is left open."""
    if unknown := query.keys() - _URL_OPTIONS:
        raise UsageError(
            f"an s3:// URL has no option '{min(unknown)}'", f"it takes {', '.join(_URL_OPTIONS)}"
        )
    options: dict[str, Any] = query | {"anonymous": query.get("anonymous", "").lower() in ("1", "true")}
    if user:
        options |= {"access_key": user, "secret_key": password or ""}
    if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
        options.setdefault("endpoint_override", endpoint)
    if "endpoint_override" in options:
        options.setdefault("region", os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"))
    return options


class _Clients(NamedTuple):
    listing: pyarrow.fs.S3FileSystem
    reading: tuple[pyarrow.fs.S3FileSystem, ...]


# To make a client, pyarrow holds the GIL until every request of the process has ended. So they are made
# together, and shared by all datasets with the same settings.
_CLIENTS = PerProcess[dict[str, _Clients]](dict)


def _shared_clients(options: dict[str, Any], bucket: str) -> _Clients:
    if "region" not in options:
        options["region"] = pyarrow.fs.resolve_s3_region(bucket)
    variables = sorted(item for item in os.environ.items() if item[0].startswith("AWS_"))
    settings, known = repr((options, variables, timeout_seconds())), _CLIENTS.get()
    if settings not in known:
        reading = tuple(_new_client(options, 0) for _ in range(_READING_CLIENTS))
        known[settings] = _Clients(_new_client(options, _LISTING_RETRIES), reading)
    return known[settings]


def _for_listing(clients: PerProcess[_Clients], bucket: str) -> tuple[pyarrow.fs.FileSystem, str]:
    return clients.get().listing, bucket


def _new_client(options: dict[str, Any], retries: int) -> pyarrow.fs.S3FileSystem:
    timeouts = [name for name in ("connect_timeout", "request_timeout") if options.get(name, -1) < 0]
    strategy = pyarrow.fs.AwsDefaultS3RetryStrategy if retries else pyarrow.fs.AwsStandardS3RetryStrategy
    # The default strategy counts retries, and the standard one attempts.
    settings: dict[str, Any] = {"retry_strategy": strategy(retries or 1)} | dict.fromkeys(
        timeouts, timeout_seconds()
    )
    if int(pa.__version__.partition(".")[0]) >= 22:
        settings["allow_delayed_open"] = True  # A small file is then written in one request, not three.
    return pyarrow.fs.S3FileSystem(**options | settings)


class _YoungFiles:
    """Those of a folder listed so soon after their writing that a header's time may hide a rewrite."""

    def __init__(self, entries: list[Entry]) -> None:
        oldest = time.time_ns() - _YOUNG_NANOSECONDS
        self._names = {entry.name for entry in entries if entry.modified_nanoseconds > oldest}
        self._settled_at = time.monotonic() + _BLURRED_SECONDS
        self._lock = PerProcess(threading.Lock)
        self._relisted_at = 0.0
        self._versions: dict[str, str] = {}

    def was_rewritten(self, name: str, version: str, list_again: Callable[[], list[Entry]]) -> bool:
        """Threads that ask together share a listing. After one that is late enough, headers tell the rest."""
        if name not in self._names:
            return False
        needed_at = min(time.monotonic(), self._settled_at)
        with self._lock.get():
            if self._relisted_at < needed_at:
                start = time.monotonic()
                self._versions = {entry.name: entry.version for entry in list_again()}
                self._relisted_at = start
            return self._versions.get(name) != version


class S3Store(ArrowStore):
    """pyarrow neither sends `If-Match` nor shows a download's ETag, so the ETag is asked for afterwards.

    A listing gives only sizes and times. A file's ETag is the one that it had when it was first opened.
    """

    open_handles = 16384  # They hold no connection.

    def __init__(self, options: dict[str, Any], bucket: str) -> None:
        """With no bucket, paths start with theirs."""
        self._clients = PerProcess(partial(_shared_clients, options, bucket))
        endpoint = redacted(options.get("endpoint_override") or "")
        super().__init__(partial(_for_listing, self._clients, bucket), endpoint)
        self._bucket = bucket
        self._etags: dict[str, bytes] = {}
        self._listings: dict[str, list[Entry]] = {}
        self._young: dict[str, _YoungFiles] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_etags": {}, "_listings": {}, "_young": {}}

    def stat(self, path: str) -> Entry | None:
        """One request for a file. For a folder, one more than its listing, which is kept for `list`."""
        name = path.rpartition("/")[2]
        refusal = None
        if "/" in self._locate(path)[1]:
            try:
                file = self._head(path)
            except FileNotFoundError:
                pass
            except OSError as error:
                if isinstance(self.explain(error), TransientError):
                    raise
                refusal = error  # It has no body, so the listing's will say more.
            else:
                self._handle_of.get()(path).file = file
                size, modified, etag = _stamp_of(file)
                self._etags[path] = etag
                return Entry(name, False, size, modified, f"{size}:{modified}:{etag.decode()}")
        try:
            self._listings.pop(path, None)
            self._listings[path] = self.list(path)
        except FileNotFoundError:
            if refusal is None:
                return None
            raise refusal from None
        return Entry(name, is_directory=True)

    def list(self, folder: str) -> list[Entry]:
        if entries := self._listings.pop(folder, None):
            return entries
        entries = super().list(folder)
        self._young[folder] = _YoungFiles(entries)
        return entries

    def read(self, path: str, file: Entry, offset: int, into: memoryview) -> bool:
        super().read(path, file, offset, into)
        if not len(into) == file.size <= _LARGEST_HASHED:
            return False
        return _is_etag_of(self._etags.get(path, b""), into)

    def confirm(self, path: str, file: Entry) -> None:
        self._open(path, file)

    def explain(self, error: Exception) -> StorageError:
        if "NO_SUCH_BUCKET" in str(error):
            return StorageError("the bucket does not exist", "check its name, the endpoint and the region")
        if "NO_SUCH_UPLOAD" in str(error):  # The client repeated a request whose answer it had lost.
            return TransientError(str(error))
        return super().explain(error)

    def _head(self, path: str) -> pa.NativeFile:
        traffic.count(requests=1)
        filesystem = self._clients.get().reading[next(_TURNS) % _READING_CLIENTS]
        return filesystem.open_input_file(f"{self._bucket}/{path}" if self._bucket else path)

    def _open(self, path: str, file: Entry) -> pa.NativeFile:
        try:
            opened = self._head(path)
        except FileNotFoundError:
            raise changed(is_gone=True) from None
        size, modified, etag = _stamp_of(opened)
        if size != file.size or abs(modified - file.modified_nanoseconds) > SECOND:
            raise changed()
        if path not in self._etags and self._was_rewritten_young(path, file):
            raise changed()
        if self._etags.setdefault(path, etag) != etag:
            raise changed()
        return opened

    def _was_rewritten_young(self, path: str, file: Entry) -> bool:
        folder, _, name = path.rpartition("/")
        young = self._young.get(folder)
        return young is not None and young.was_rewritten(name, file.version, partial(super().list, folder))


def _is_etag_of(etag: bytes, content: memoryview) -> bool:
    """Unless a managed key encrypts it, a file's ETag is its MD5, or if sent in parts, that of their MD5s."""
    digest = hashlib.md5(content, usedforsecurity=False)
    if b"-" in etag:
        digest = hashlib.md5(digest.digest(), usedforsecurity=False)
    return digest.hexdigest().encode() in etag


def _stamp_of(file: pa.NativeFile) -> tuple[int, int, bytes]:
    """The size, the time in nanoseconds and the ETag, as its headers gave them."""
    headers: Any = file.metadata()
    modified = datetime.fromisoformat(headers["Last-Modified"].decode().replace("Z", "+00:00"))
    return int(headers["Content-Length"]), int(modified.timestamp()) * SECOND, headers.get("ETag", b"")
