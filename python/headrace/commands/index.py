"""Counts a dataset's files once, so that opening it need not."""

import errno
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headrace import _core, arguments
from headrace.commands import Progress
from headrace.dataset import Location
from headrace.errors import StorageError, UnsupportedError, UsageError
from headrace.format_options import format_options
from headrace.indexes import is_trusted, own_index_folder
from headrace.jobs.local_store import LocalStore
from headrace.jobs.store import OutputStore, writing_to
from headrace.jobs.store_choice import open_store, store_at
from headrace.locations import Filesystem, locate
from headrace.remote.store import RefusedError


@dataclass(frozen=True)
class Indexing:
    index: str | None
    """Where it was stored. None where a manifest lists every file, as in MDS."""
    is_beside_data: bool
    files: int
    rows: int
    stored_bytes: int
    seconds: float


def index(
    source: Location,
    *,
    out: Location | None = None,
    format: str | None = None,
    filesystem: Filesystem = None,
    progress: Progress | None = None,
    **options: Any,
) -> Indexing:
    """Stores each file's row count, schema and fingerprint, in place of any earlier index.

    Args:
        source: A folder or glob, or its URL. All its splits are indexed.
        out: The file to write, which `headrace.open` then takes as `index`. By default the index lies beside
            the data or, if that is read-only, in the user's cache folder, and `open` finds it.
        format: As for `headrace.open`.
        filesystem: Likewise. `out` is then a path of it too.
        progress: Counts files, and then the bytes of those that must be read whole.
        options: `schema`, and the others with which `headrace.open` describes the files.
    """
    start = time.perf_counter()
    names, stores = locate(source, filesystem, expand=True)
    if len(names) != 1:
        raise UsageError("an index covers one folder or glob, not a list")
    described = format_options(**options)
    format = described.settle_format(format)
    built = _core.build_index(
        names[0], stores, arguments.optional_name("format", format), described.native(), progress
    )
    place, is_beside_data = None, False
    if built["contents"] and out is not None:
        (path,), out_stores = locate(out, filesystem)
        folder, name = os.path.split(os.fsdecode(path))
        place = _publish(store_at(folder, out_stores), name, built["contents"])
    elif built["contents"]:
        beside, apart = store_at(built["root"], stores), own_index_folder() / built["name_apart"]
        try:
            place = _publish(beside, built["name_beside"], built["contents"])
        except (StorageError, UnsupportedError) as error:
            # After any other failure, such as a full disk, the other nodes would be left without an index.
            if not isinstance(error, RefusedError | UnsupportedError) and not _is_forbidden(beside):
                hint = f"{error.hint or 'put that right'}, or give the index a place with --out"
                raise StorageError(error.args[0], hint) from error
            _make_private(apart.parent)
            place = _publish(open_store(apart.parent), apart.name, built["contents"])
        else:
            is_beside_data = True
            # It would outrank the new one.
            with writing_to(apart.parent):
                if os.access(apart, os.F_OK):
                    apart.unlink(missing_ok=True)
    seconds = time.perf_counter() - start
    return Indexing(place, is_beside_data, built["files"], built["rows"], built["stored_bytes"], seconds)


def _is_forbidden(store: OutputStore) -> bool:
    """The engine's errors carry no code, so a local folder is tried again."""
    try:
        if isinstance(store, LocalStore):
            tempfile.TemporaryFile(dir=store.folder).close()
    except OSError as error:
        return error.errno in (errno.EACCES, errno.EPERM, errno.EROFS)
    return False


def _make_private(folder: Path) -> None:
    with writing_to(folder):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    if not is_trusted(folder):
        raise UsageError(
            f"{folder}: other users can write to it, so no index there is used",
            "set XDG_CACHE_HOME to a folder of your own, or give the index a place with --out",
        )


def _publish(store: OutputStore, name: str, contents: bytes) -> str:
    with writing_to(store.name):
        store.make_folder(store.folder)
        store.publish(store.folder / name, contents)
    return str(store.name_of(store.folder / name))
