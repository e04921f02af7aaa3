"""Where `headrace.open` looks for an index."""

import os
import stat
from pathlib import Path
from typing import Literal, TypeAlias

from headrace import _core
from headrace.errors import UsageError
from headrace.local_files import user_cache_folder
from headrace.locations import Filesystem, Locations, locate

IndexChoice: TypeAlias = str | os.PathLike[str] | Literal[False] | None
LocatedIndex: TypeAlias = bytes | Literal[False] | None


def own_index_folder() -> Path:
    """For the indexes of data that cannot be written beside. Unlike the node cache, it is never evicted."""
    return user_cache_folder() / "headrace-indexes"


def is_trusted(folder: Path) -> bool:
    """Whether no other user can put an index there. As for the cache, the user's own group may write."""
    try:
        status = folder.stat()
    except OSError:
        return False
    writing = stat.S_IWOTH | (0 if status.st_gid == os.getegid() else stat.S_IWGRP)
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & writing and os.access(folder, os.X_OK)


def locate_with_index(
    source: object, index: object, filesystem: Filesystem
) -> tuple[Locations, LocatedIndex]:
    """Together, since the index may lie in a store too."""
    if index is None or index is False:
        return locate(source, filesystem, expand=True), index
    if not isinstance(index, str | os.PathLike) or not os.fspath(index):
        raise UsageError("index must be the path of a file that `headrace index` wrote, False or None")
    names, stores = locate(
        [*(source if isinstance(source, list | tuple) else [source]), index], filesystem, expand=True
    )
    return Locations(names[:-1], stores), names[-1]


def native_index(index: LocatedIndex) -> _core.IndexChoice:
    folder = own_index_folder()
    usable_folder = os.fsencode(folder) if is_trusted(folder) else None
    return _core.IndexChoice(index is not False, index or None, usable_folder)
