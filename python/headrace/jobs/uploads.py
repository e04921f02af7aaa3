"""Takes shards to a remote store by way of a local folder, so that an upload can be tried again."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path, PurePath
from typing import BinaryIO

from headrace.errors import storage_errors
from headrace.jobs import lock
from headrace.local_files import TemporaryPath

_PREFIX = "headrace-upload-"
# One upload of a small shard cannot fill a network, or keep a store busy.
_MOST_UPLOADS = 8
_MOST_SHARED_BYTES = 128 << 20


def in_temporary_folder() -> AbstractContextManager[None]:
    """Keeps its failures from being blamed on the output."""
    folder = tempfile.tempdir or "the temporary folder"
    return storage_errors(folder, "keep a temporary file", "name another folder in TMPDIR, and run again")


def read_draft(draft: Path, piece_bytes: int) -> Iterator[bytes]:
    with in_temporary_folder(), draft.open("rb") as file:
        yield from iter(lambda: file.read(piece_bytes), b"")


class Uploads:
    """One shard, or several small ones, are uploaded while the next is written."""

    def __init__(self, upload: Callable[[Path, PurePath], None]) -> None:
        self._upload = upload
        self._spool: _Spool | None = None
        self._uploader = ThreadPoolExecutor(_MOST_UPLOADS, thread_name_prefix="headrace-upload")
        self._uploading: deque[tuple[Future[None], int]] = deque()
        self._last_draft: tuple[Path, PurePath] | None = None
        self._bytes = 0

    def draft(self, name: str, staged: PurePath) -> Path:
        self._upload_last_draft()
        with in_temporary_folder():
            self._spool = self._spool or _Spool()
        self._last_draft = (TemporaryPath(self._spool.folder, name), staged)
        return self._last_draft[0]

    def deliver(self) -> int:
        self._upload_last_draft()
        while self._uploading:
            self._uploading.popleft()[0].result()
        return self._bytes

    def close(self) -> None:
        self._uploader.shutdown(cancel_futures=True)
        if self._spool:
            self._spool.remove()

    def _upload_last_draft(self) -> None:
        if not self._last_draft:
            return
        with in_temporary_folder():
            size = self._last_draft[0].stat().st_size
        while self._uploading and (self._uploading[0][0].done() or not self._has_room_for(size)):
            self._uploading.popleft()[0].result()
        self._uploading.append((self._uploader.submit(self._send, *self._last_draft), size))
        self._bytes += size
        self._last_draft = None

    def _has_room_for(self, size: int) -> bool:
        held = sum(each for _, each in self._uploading)
        return len(self._uploading) < _MOST_UPLOADS and held + size <= _MOST_SHARED_BYTES

    def _send(self, draft: Path, staged: PurePath) -> None:
        self._upload(draft, staged)
        with in_temporary_folder():
            draft.unlink()


class _Spool:
    """A private temporary folder. One that a killed process left is removed when the next is made."""

    def __init__(self) -> None:
        for held in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/held"):
            with suppress(OSError):
                if held.parent.lstat().st_uid == os.geteuid() and not lock.is_locked(held):
                    shutil.rmtree(held.parent)
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._lock: BinaryIO | None = None
        try:
            # The lock gets its name once it is held. Without one, nobody else removes the folder.
            with suppress(lock.NoLocksError):
                self._lock = lock.acquire(self.folder / "new")
                (self.folder / "new").rename(self.folder / "held")
        except BaseException:
            self.remove()
            raise

    def remove(self) -> None:
        with suppress(OSError), closing(self._lock) if self._lock else nullcontext():
            shutil.rmtree(self.folder, ignore_errors=True)
