"""The seam between an output's records and where they lie: a local folder, or a remote one."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path, PurePath
from typing import Literal, Protocol, TypeVar

from headrace.errors import storage_errors

LOCK_NAME = "lock"

Item = TypeVar("Item")
Result = TypeVar("Result")


class Hold(Protocol):
    """Shows that a run is writing, until it is closed or its process ends."""

    @property
    def closed(self) -> bool: ...

    def close(self) -> None: ...


class Carrier(Protocol):
    """Takes one unit's shards from where they are written to where they are staged."""

    def draft(self, name: str, staged: PurePath) -> Path:
        """A local path to write to. The drafts before it are whole by now."""

    def deliver(self) -> int:
        """Stages every draft so that it survives a power cut, and returns their total size."""

    def close(self) -> None: ...


class RangeReader(Protocol):
    """An open file, for any number of threads."""

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes where the file ends."""

    def close(self) -> None: ...


class OutputStore(Protocol):
    """One output folder. It can be pickled, and fails with `OSError` or one of our errors.

    No step is atomic but the writing of an empty file. What is absent can be listed and removed.
    """

    name: Path | str
    """The folder as the user knows it, without credentials."""
    folder: PurePath
    """What the paths below start with."""
    report_seconds: float
    """How often progress is worth writing or reading."""
    request_bytes: int
    """The most that is worth reading at a time."""

    def kind(self, path: PurePath) -> Literal["file", "folder"] | None: ...

    def is_file(self, path: PurePath) -> bool:
        """Cheaper than `kind`."""

    def sizes(self, folder: PurePath) -> dict[str, int]:
        """Of its entries, by name."""

    def names(self, folder: PurePath) -> list[str]:
        """Cheaper than `sizes`."""

    def read(self, path: PurePath) -> bytes: ...

    def open(self, path: PurePath) -> RangeReader: ...

    def write(self, path: PurePath, data: bytes) -> None: ...

    def publish(self, path: PurePath, data: bytes) -> None:
        """Writes a file that appears whole or not at all, and survives a power cut."""

    def replace(self, path: PurePath, data: bytes) -> None:
        """As `publish`, though several may write it at once. A kill may leave a hidden file beside it."""

    def create(self, path: PurePath) -> bool:
        """Makes an empty file unless it is there. In an object store, two at once may both succeed."""

    def touch(self, paths: Iterable[PurePath]) -> None: ...

    def move(self, targets: Mapping[PurePath, PurePath], sizes: Mapping[str, int]) -> None:
        """From one folder, which has these `sizes`. A file that is cut short is still whole where it was."""

    def remove(self, paths: Iterable[PurePath]) -> None: ...

    def make_folder(self, folder: PurePath) -> None:
        """With those above it. They survive a power cut."""

    def add_folders(self, folders: Iterable[PurePath], *, are_private: bool = False) -> None:
        """Unsynced, each in one that is there. A new, private one is closed to other users."""

    def remove_folder(self, folder: PurePath) -> None: ...

    def take_away(self, folder: PurePath) -> None:
        """Removes a folder that workers may still be writing in."""

    def sync(self, path: PurePath) -> None:
        """Makes a file's bytes, or the changes to a folder's entries, survive a power cut."""

    def hold(self, folder: PurePath) -> Hold | None:
        """Nothing if another run is known to hold it."""

    def is_held(self, folder: PurePath) -> bool: ...

    def free_bytes(self) -> int | None: ...

    def carrier(self, run: PurePath) -> Carrier: ...

    def do_all(self, action: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Several at once, where requests are slow."""

    def shareable_name(self) -> str:
        """What names the folder on another machine. It is refused if that takes credentials."""

    def name_of(self, path: PurePath) -> Path | str:
        """A file in the folder, as the user knows it."""


def writing_to(folder: Path | str) -> AbstractContextManager[None]:
    return storage_errors(folder, "write")
