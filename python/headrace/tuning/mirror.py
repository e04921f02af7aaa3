"""The scratch folder's twin in a remote store. Layouts are written locally, and timed from there."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from headrace.jobs.remote_store import RemoteStore
from headrace.locations import Locations

_UPLOADS_AT_ONCE = 4


class Mirror:
    """A new folder below `parent`. It can be pickled."""

    def __init__(self, parent: Locations) -> None:
        assert parent.stores
        self._stores = parent.stores
        url = f"{os.fsdecode(parent.names[0])}/.headrace-tune-{os.urandom(4).hex()}"
        self._store = RemoteStore(parent.stores, url)

    def source_of(self, layout: Path) -> Locations:
        return Locations([os.fsencode(self._store.name_of(self._store.folder / layout.name))], self._stores)

    def upload(self, layout: Path) -> None:
        files = [path for path in layout.rglob("*") if path.is_file()]
        targets = [self._store.folder / file.relative_to(layout.parent) for file in files]
        for folder in {target.parent for target in targets}:
            self._store.make_folder(folder)
        with ThreadPoolExecutor(_UPLOADS_AT_ONCE) as pool:
            list(pool.map(self._store.upload, files, targets))

    def remove(self, layout: Path) -> None:
        self._store.remove_folder(self._store.folder / layout.name)

    def clear(self) -> None:
        self._store.remove_folder(self._store.folder)
