"""An output folder on a mounted file system."""

import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Literal

from headrace import _core
from headrace.jobs import lock
from headrace.jobs.heartbeat import is_beating, start_beating
from headrace.jobs.store import LOCK_NAME, Carrier, Hold, Item, RangeReader, Result
from headrace.local_files import write_whole


class LocalStore:
    report_seconds = 0.1
    request_bytes = 1 << 20

    def __init__(self, folder: Path) -> None:
        self.name: Path | str = folder
        self.folder: PurePath = folder.absolute()

    def kind(self, path: PurePath) -> Literal["file", "folder"] | None:
        # Later Pythons' `exists` takes any failure for absence.
        with suppress(FileNotFoundError, NotADirectoryError):
            return "folder" if stat.S_ISDIR(_local(path).stat().st_mode) else "file"
        return None

    def is_file(self, path: PurePath) -> bool:
        return self.kind(path) == "file"

    def sizes(self, folder: PurePath) -> dict[str, int]:
        sizes = {}
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
            for entry in entries:
                # A broken link is listed too, and so is a file that has just gone.
                sizes[entry.name] = 0
                with suppress(FileNotFoundError):
                    sizes[entry.name] = entry.stat().st_size
        return sizes

    def names(self, folder: PurePath) -> list[str]:
        with suppress(FileNotFoundError, NotADirectoryError):
            return os.listdir(folder)  # noqa: PTH208
        return []

    def read(self, path: PurePath) -> bytes:
        return _local(path).read_bytes()

    def open(self, path: PurePath) -> RangeReader:
        return _OpenFile(path)

    def write(self, path: PurePath, data: bytes) -> None:
        # In place, so that a reader never finds the file emptied.
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "wb") as file:
            file.write(data)
            # Unlike the method, this goes on after a signal.
            os.ftruncate(file.fileno(), len(data))

    def publish(self, path: PurePath, data: bytes) -> None:
        write_whole(path, data)

    def replace(self, path: PurePath, data: bytes) -> None:
        draft = Path(path).with_name(f".{os.urandom(8).hex()}.draft")
        self.publish(draft, data)
        draft.replace(path)
        self.sync(path.parent)

    def create(self, path: PurePath) -> bool:
        try:
            Path(path).touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def touch(self, paths: Iterable[PurePath]) -> None:
        for path in paths:
            _local(path).touch()

    def move(self, targets: Mapping[PurePath, PurePath], sizes: Mapping[str, int]) -> None:  # noqa: ARG002
        for source, target in targets.items():
            _local(source).replace(target)

    def remove(self, paths: Iterable[PurePath]) -> None:
        for path in paths:
            _local(path).unlink(missing_ok=True)

    def make_folder(self, folder: PurePath) -> None:
        if self.kind(folder.parent) is None:
            self.make_folder(folder.parent)
        if self.kind(folder) != "folder":
            self.add_folders([folder])
        self.sync(folder.parent)

    def add_folders(self, folders: Iterable[PurePath], *, are_private: bool = False) -> None:
        for folder in folders:
            try:
                _local(folder).mkdir(0o700 if are_private else 0o777)
            except FileExistsError:
                if self.kind(folder) != "folder":
                    raise

    def remove_folder(self, folder: PurePath) -> None:
        try:
            if self.kind(folder):
                shutil.rmtree(folder)
        except OSError as error:
            if error.errno not in (errno.EBUSY, errno.ENOTEMPTY):
                raise
            # NFS only renames a file that is open, such as our lock, and deletes it once it is closed.
            shutil.rmtree(folder, ignore_errors=True)
            if any(not name.startswith(".nfs") for _, _, names in os.walk(folder) for name in names):
                raise

    def take_away(self, folder: PurePath) -> None:
        aside = folder.with_suffix(".stopped")
        with suppress(FileNotFoundError):
            Path(folder).rename(aside)
        self.remove_folder(aside)

    def sync(self, path: PurePath) -> None:
        _core.sync_local(os.fsencode(path))

    def hold(self, folder: PurePath) -> Hold | None:
        try:
            return lock.acquire(_local(folder) / LOCK_NAME)
        except lock.NoLocksError:
            return start_beating(self, folder)

    def is_held(self, folder: PurePath) -> bool:
        try:
            return lock.is_locked(_local(folder) / LOCK_NAME)
        except lock.NoLocksError:
            return is_beating(self, folder)

    def free_bytes(self) -> int:
        folder = Path(self.folder)
        return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free

    def carrier(self, run: PurePath) -> Carrier:
        return _Renames(self, _local(run))

    def do_all(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(map(action, items))

    def shareable_name(self) -> str:
        return str(self.folder)

    def name_of(self, path: PurePath) -> Path:
        return Path(self.name, path.relative_to(self.folder))


def _local(path: PurePath) -> Path:
    """Those made from the store's folder are, and to parse one again costs more than its system call."""
    return path if isinstance(path, Path) else Path(path)


class _OpenFile:
    def __init__(self, path: PurePath) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)

    def read(self, offset: int, size: int) -> bytes:
        data = os.pread(self._descriptor, size, offset)
        while len(data) < size and (more := os.pread(self._descriptor, size - len(data), offset + len(data))):
            data += more
        return data

    def close(self) -> None:
        os.close(self._descriptor)


class _Renames:
    """Drafts lie in the run's folder, so a worker whose run was taken away can stage nothing."""

    def __init__(self, store: LocalStore, run: Path) -> None:
        self._store = store
        self._run = run
        self._staged: dict[PurePath, PurePath] = {}

    def draft(self, name: str, staged: PurePath) -> Path:
        self._staged[self._run / name] = staged
        return self._run / name

    def deliver(self) -> int:
        sizes = {draft.name: _local(draft).stat().st_size for draft in self._staged}
        self._store.move(self._staged, sizes)
        for folder in {staged.parent for staged in self._staged.values()}:
            self._store.sync(folder)
        return sum(sizes.values())

    def close(self) -> None:
        """Drafts go with the run's folder."""
