"""What every kind of remote store provides."""

from __future__ import annotations

import errno
import os
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from headrace.errors import StorageError, UnsupportedError, UsageError

if TYPE_CHECKING:
    import pyarrow.fs

_Client = TypeVar("_Client")

CONNECTIONS = 128
"""How many requests the engine makes of a store at once."""


class Entry(NamedTuple):
    """A file or a folder."""

    name: str
    is_directory: bool = False
    size: int = 0
    modified_nanoseconds: int = 0
    version: str = ""
    """Differs whenever the bytes do. Empty if the store cannot tell."""


class TransientError(StorageError):
    """A failure that the engine answers with another attempt, no sooner than `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class RefusedError(StorageError):
    """The store does not allow it: not to this user, or not at all."""


class Store(ABC):
    """The files below one root, such as a bucket. Paths are relative to it, and errors give only the cause.

    Each call makes one blocking attempt. Many threads call at once, in any process that the store is
    forked or pickled into.
    """

    identity = ""
    """What tells it from another store with the same root, such as an endpoint. Never a credential."""
    commit = ""
    """Of a repository, once anything has been looked up."""

    @abstractmethod
    def stat(self, path: str) -> Entry | None: ...

    @abstractmethod
    def list(self, folder: str) -> list[Entry]: ...

    @abstractmethod
    def read(self, path: str, file: Entry, offset: int, into: memoryview) -> bool:
        """Fills `into`, and returns whether the bytes are known to be of the file's version."""

    def confirm(self, path: str, file: Entry) -> None:
        """Raises unless the file still has its version. It follows a `read` that did not know."""
        found = self.stat(path)
        if found is None or (found.size, found.version) != (file.size, file.version):
            raise changed(is_gone=found is None)

    def writable(self, path: str) -> tuple[pyarrow.fs.FileSystem, str]:  # noqa: ARG002
        """A client that can write, and its name for the path."""
        raise UnsupportedError("it cannot be written to", "write to a folder or an object store")

    def explain(self, error: Exception) -> StorageError:
        """Turns the client library's error into ours."""
        message = f"{type(error).__name__}: {error}"
        if (
            isinstance(error, PermissionError | NotImplementedError)
            or getattr(error, "errno", 0) == errno.EROFS
        ):
            return RefusedError(message)
        is_lasting = isinstance(error, FileNotFoundError) or not isinstance(error, OSError)
        return StorageError(message) if is_lasting else TransientError(message)


def is_plain_name(name: str) -> bool:
    """A key may hold "..", which some clients and servers would follow out of the folder."""
    return name not in ("", ".", "..") and "/" not in name


def below(root: str, path: str) -> str:
    """A client's name for a path. Its root may be empty, or end in a slash."""
    return f"{root.rstrip('/')}/{path}" if root and path else root or path


def changed(*, is_gone: bool = False) -> StorageError:
    cause = "was deleted" if is_gone else "changed"
    return StorageError(f"the file {cause} after the dataset was opened", "open the dataset again")


def cut_short(received: int, wanted: int) -> TransientError:
    return TransientError(f"the store sent {received} of {wanted} bytes")


def attempts() -> int:
    return max(1, int(_positive_setting("HEADRACE_REMOTE_ATTEMPTS", 12)))


def timeout_seconds() -> float:
    """How long a connection may be silent."""
    return _positive_setting("HEADRACE_REMOTE_TIMEOUT", 20)


def _positive_setting(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal() or not 0 < float(text) < 1e6:
        raise UsageError(f"{name} must be a positive number, not {text!r}")
    return float(text)


class PerProcess(Generic[_Client]):
    """A client, made when a process first needs it. A connection shared across a fork mixes up replies."""

    def __init__(self, make: Callable[[], _Client]) -> None:
        self._make = make
        self._made: list[_Client] = []
        self._lock = threading.Lock()
        _LIVE.add(self)

    def get(self) -> _Client:
        if not self._made:
            with self._lock:
                if not self._made:
                    self._made.append(self._make())
        return self._made[0]

    def __reduce__(self) -> tuple[object, ...]:
        return PerProcess, (self._make,)


_LIVE: weakref.WeakSet[PerProcess[Any]] = weakref.WeakSet()
# Destroying these would close connections that the parent still uses.
_INHERITED: list[object] = []


def _start_afresh() -> None:
    for client in _LIVE:
        _INHERITED.append(client._made)
        client._made, client._lock = [], threading.Lock()


os.register_at_fork(after_in_child=_start_afresh)
