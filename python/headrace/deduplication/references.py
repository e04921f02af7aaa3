"""What the input is deduplicated against: any dataset, or the index of an earlier run in its place."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headrace.dataset import Dataset, as_dataset
from headrace.deduplication import summary
from headrace.deduplication.sources import Source
from headrace.errors import UnsupportedError, storage_errors
from headrace.jobs.records import Records
from headrace.jobs.store_choice import open_store
from headrace.locations import Locations, locate

if TYPE_CHECKING:
    from headrace.dataset import Location
    from headrace.deduplication.settings import Signing


def open_reference(given: Location | Dataset, column: str, signing: Signing) -> Source | None:
    """None for one without rows, such as the output of a run that found nothing new."""
    dataset = as_dataset(given)
    if not isinstance(given, Dataset) and _has_index(given, dataset, column, signing):
        index = as_dataset(_index_of(given))
        # An index that has lost a file is only a cache that has missed.
        if len(index.files) == len(dataset.files):
            return Source(index, "signature", names=dataset.files)
    source = Source(dataset, column)
    if source.is_empty():
        return None
    source.check_column("against_column=")
    return source


def _index_of(folder: Location) -> Locations:
    """A URL may end in options, which stay with its store."""
    (name,), stores = locate(folder)
    return Locations([name + b"/index"], stores)


def _has_index(folder: Location, dataset: Dataset, column: str, signing: Signing) -> bool:
    """Whether it is an output of `dedup`, with the signatures that signing its data would give."""
    if not dataset.files[0].startswith(f"{dataset.sources[0].rstrip('/')}/data/part-"):
        return False
    if dataset.sources[0].startswith(("http://", "https://", "hf://")):
        return False
    store = open_store(folder)
    with storage_errors(store.name, "read"):
        if not (store.kind(store.folder / summary.NAME) and store.kind(store.folder / "index")):
            return False
    wanted = {"column": column, **signing.describe()}
    with Records(store).reading(store.folder / summary.NAME) as stored:
        if (version := int(stored["version"])) != summary.VERSION:
            raise UnsupportedError(
                f"{store.name}: its index has format version {version}, not {summary.VERSION}",
                "upgrade Headrace, or name its data folder, whose texts are then signed again",
            )
        return bool(wanted.items() <= stored["settings"].items())
