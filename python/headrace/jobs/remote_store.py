"""An output folder in an object store, or in any filesystem of pyarrow's or fsspec's."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePath, PurePosixPath
from typing import TYPE_CHECKING, Literal

import pyarrow as pa
from pyarrow.fs import FileSystem, FileType

from headrace.errors import Error, StorageError
from headrace.jobs.heartbeat import is_beating, start_beating
from headrace.jobs.uploads import Uploads, read_draft
from headrace.remote.arrow_store import list_folder
from headrace.remote.credentials import redacted
from headrace.remote.store import TransientError, cut_short, is_plain_name

if TYPE_CHECKING:
    from headrace.jobs.store import Carrier, Hold, Item, RangeReader, Result
    from headrace.remote.stores import Stores

# These need no folders, and to make one there may make a bucket.
_OBJECT_STORES = ("s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "oss")
_REQUESTS_AT_ONCE = 16
# S3 copies at most 5 GB, and others stay silent while they copy, past the client's patience.
_LARGEST_COPY_IN_S3 = 2 * 10**9
_PIECE_BYTES = 10 << 20
# pyarrow uploads pieces in the background, and would queue a whole file of them in memory.
_PIECES_IN_FLIGHT = 4
_FIRST_DELAY_SECONDS = 0.1
_LONGEST_DELAY_SECONDS = 10


class RemoteStore:
    """It needs neither an atomic rename nor a conditional write, and so has no lock."""

    report_seconds = 3.0
    request_bytes = 8 << 20

    def __init__(self, stores: Stores, url: str) -> None:
        _, self._client, path = stores.route(url)
        self.name: Path | str = url
        self.folder: PurePath = PurePosixPath(path)
        self._scheme = url.partition("://")[0]
        self._stores = stores
        self._attempts = stores.attempts
        self._has_given_up = False

    def kind(self, path: PurePath) -> Literal["file", "folder"] | None:
        kind = self._ask(path, lambda filesystem, name: filesystem.get_file_info(name).type)
        return None if kind == FileType.NotFound else "folder" if kind == FileType.Directory else "file"

    def is_file(self, path: PurePath) -> bool:
        def look(filesystem: FileSystem, name: str) -> bool:
            if filesystem.type_name != "s3" or "/" not in name.strip("/"):
                return filesystem.get_file_info(name).type == FileType.File
            # This is one request, and to learn that it is no folder either is three.
            with suppress(FileNotFoundError), filesystem.open_input_file(name):
                return True
            return False

        return self._ask(path, look)

    def sizes(self, folder: PurePath) -> dict[str, int]:
        def list_sizes(filesystem: FileSystem, name: str) -> dict[str, int]:
            infos, _ = list_folder(filesystem, name, allow_not_found=True)
            # Some list the object that stands for the folder too.
            return {
                info.base_name: info.size or 0
                for info in infos
                if info.path.strip("/") != name.strip("/") and is_plain_name(info.base_name)
            }

        return self._ask(folder, list_sizes)

    def names(self, folder: PurePath) -> list[str]:
        return list(self.sizes(folder))

    def open(self, path: PurePath) -> RangeReader:
        file = self._ask(path, lambda filesystem, name: filesystem.open_input_file(name), may_be_absent=True)
        return _OpenObject(file, lambda action: self._ask(path, lambda _filesystem, _name: action()))

    def read(self, path: PurePath) -> bytes:
        def download(filesystem: FileSystem, name: str) -> bytes:
            with filesystem.open_input_stream(name, compression=None) as file:
                return file.read()

        return self._ask(path, download, may_be_absent=True)

    def write(self, path: PurePath, data: bytes) -> None:
        self._ask(path, lambda filesystem, name: _send(_pieces(pa.BufferReader(data)), filesystem, name))

    # An object appears only once all of it is there.
    publish = replace = write

    def upload(self, source: Path, target: PurePath) -> None:
        """Each attempt starts from the top of the file."""
        self._ask(target, lambda filesystem, name: _send(read_draft(source, _PIECE_BYTES), filesystem, name))

    def create(self, path: PurePath) -> bool:
        if is_new := not self.is_file(path):
            self.write(path, b"")
        return is_new

    def touch(self, paths: Iterable[PurePath]) -> None:
        self.do_all(lambda path: self.write(path, b""), paths)

    def move(self, targets: Mapping[PurePath, PurePath], sizes: Mapping[str, int]) -> None:
        def move_one(source: PurePath) -> None:
            is_too_large = self._scheme.startswith("s3") and sizes[source.name] > _LARGEST_COPY_IN_S3

            def attempt(filesystem: FileSystem, name: str) -> None:
                try:
                    _move(filesystem, name, self._locate(targets[source])[1], by_download=is_too_large)
                except OSError:
                    # Only the answer may have been lost.
                    if self.kind(source) or not self.kind(targets[source]):
                        raise

            self._ask(source, attempt)

        self.do_all(move_one, targets)

    def remove(self, paths: Iterable[PurePath]) -> None:
        def remove_one(path: PurePath) -> None:
            with suppress(FileNotFoundError):
                self._ask(path, lambda filesystem, name: filesystem.delete_file(name), may_be_absent=True)

        self.do_all(remove_one, paths)

    def make_folder(self, folder: PurePath) -> None:
        if self._scheme not in _OBJECT_STORES:
            self._ask(folder, lambda filesystem, name: filesystem.create_dir(name))

    def add_folders(self, folders: Iterable[PurePath], *, are_private: bool = False) -> None:  # noqa: ARG002
        for folder in folders:
            self.make_folder(folder)

    def remove_folder(self, folder: PurePath) -> None:
        if self.kind(folder):
            with suppress(FileNotFoundError):
                self._ask(folder, lambda filesystem, name: filesystem.delete_dir(name), may_be_absent=True)

    take_away = remove_folder

    def sync(self, path: PurePath) -> None:
        """A store answers only once it has the change."""

    def hold(self, folder: PurePath) -> Hold:
        return start_beating(self, folder)

    def is_held(self, folder: PurePath) -> bool:
        return is_beating(self, folder)

    def free_bytes(self) -> None:
        return None

    def carrier(self, run: PurePath) -> Carrier:  # noqa: ARG002
        return Uploads(self.upload)

    def do_all(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        items = list(items)
        if len(items) <= 1:
            return list(map(action, items))
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE, thread_name_prefix="headrace-store") as pool:
            return list(pool.map(action, items))

    def shareable_name(self) -> str:
        return self._stores.shareable(str(self.name))

    def name_of(self, path: PurePath) -> str:
        return "/".join((str(self.name), *path.relative_to(self.folder).parts))

    def _locate(self, path: PurePath) -> tuple[FileSystem, str]:
        return self._client.writable(str(path) if path.parts else "")

    def _ask(
        self, path: PurePath, action: Callable[[FileSystem, str], Result], *, may_be_absent: bool = False
    ) -> Result:
        """Retries what may pass. After one call has given up, those that tidy up get one attempt each."""
        attempts_left = 1 if self._has_given_up else self._attempts
        delay = _FIRST_DELAY_SECONDS
        while True:
            try:
                result = action(*self._locate(path))
            except Exception as cause:
                if may_be_absent and isinstance(cause, FileNotFoundError):
                    raise
                error = cause if isinstance(cause, Error) else self._client.explain(cause)
            else:
                self._has_given_up = False
                return result
            attempts_left -= 1
            # Out here, the error keeps no link to its cause, which may quote a signed URL.
            reason = redacted(error.args[0].removeprefix(f"{self.name}: "))
            message = f"{self.name}: {' '.join(reason.split())}"
            if not isinstance(error, TransientError):
                raise type(error)(message, error.hint)
            if attempts_left == 0:
                self._has_given_up = True
                raise StorageError(message, "run again once the store answers")
            time.sleep(max(error.retry_after, delay * random.uniform(0.5, 1)))
            delay = min(2 * delay, _LONGEST_DELAY_SECONDS)


class _OpenObject:
    def __init__(self, file: pa.NativeFile, with_retries: Callable[[Callable[[], bytes]], bytes]) -> None:
        self._file = file
        self._size = file.size()
        self._with_retries = with_retries

    def read(self, offset: int, size: int) -> bytes:
        size = min(size, self._size - offset)

        def download() -> bytes:
            data = self._file.read_at(size, offset)  # type: ignore[call-arg]
            if len(data) < size:
                raise cut_short(len(data), size)
            return data

        return self._with_retries(download) if size > 0 else b""

    def close(self) -> None:
        self._file.close()


def _pieces(file: pa.NativeFile) -> Iterable[bytes]:
    return iter(lambda: file.read(_PIECE_BYTES), b"")


def _send(pieces: Iterable[bytes], filesystem: FileSystem, name: str) -> None:
    sink = filesystem.open_output_stream(name, compression=None)
    try:
        for count, piece in enumerate(pieces, 1):
            sink.write(piece)
            if count % _PIECES_IN_FLIGHT == 0:
                sink.flush()
    except BaseException:
        # pyarrow cannot abandon an upload. However it is closed, what has been sent becomes the object.
        with suppress(OSError, pa.ArrowException):
            sink.close()
            filesystem.delete_file(name)
        raise
    sink.close()


def _move(filesystem: FileSystem, source: str, target: str, *, by_download: bool) -> None:
    """In the cheapest way that the filesystem has."""
    if not by_download:
        with suppress(NotImplementedError):
            filesystem.move(source, target)
            return
        with suppress(NotImplementedError):
            filesystem.copy_file(source, target)
            filesystem.delete_file(source)
            return
    with filesystem.open_input_file(source) as file:
        _send(_pieces(file), filesystem, target)
    filesystem.delete_file(source)
