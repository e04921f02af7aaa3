"""Local paths as users give them, and the small files that are written there."""

import os
from pathlib import Path, PosixPath

from headrace import _core


class TemporaryPath(PosixPath):
    """Of a file that is on its way elsewhere, and need not survive a power cut."""


def expand_home(path: str | os.PathLike[str]) -> Path:
    """Unlike `Path.expanduser`, this takes a name that merely starts with a tilde, and a missing home."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def user_cache_folder() -> Path:
    return expand_home(os.environ.get("XDG_CACHE_HOME") or "~/.cache").absolute()


def create_file(path: Path, *, bypass_cache: bool = False) -> _core.OutputFile:
    if isinstance(path, TemporaryPath):
        return _core.create_temporary_file(os.fsencode(path))
    return _core.create_local_file(os.fsencode(path), bypass_cache)


def write_whole(path: str | os.PathLike[str], content: bytes) -> None:
    """The file appears whole or not at all, in place of any other of that name."""
    output = _core.create_local_file(os.fsencode(path), False)
    output.write(content)
    output.commit()
