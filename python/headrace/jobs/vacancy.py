"""Keeps a run out of a folder that holds anything but its own earlier work."""

from pathlib import PurePath

from headrace.errors import UsageError
from headrace.jobs.plan import Plan
from headrace.jobs.records import DATA_FOLDER, DATA_MARK, MARKER_STEM, Records, is_mds
from headrace.jobs.store import OutputStore

NEW_FOLDER_HINT = "name a new or empty folder"

_HARMLESS_NAMES = {"lost+found", ".DS_Store", ".gitignore", ".gitkeep"}


def refuse_other_work(records: Records, plan: Plan) -> bool:
    """Whether the folder is new or empty."""
    store = records.store
    if store.is_file(store.folder):
        raise UsageError(f"{store.name}: it is not a folder", NEW_FOLDER_HINT)
    # Listed first: another run places shards only after it has made the records that explain them.
    if not (names := _names_in(store, store.folder)):
        return True
    if plan.beside:
        others = _others_beside(records, names)
        others = others or _others_among_shards(records, plan, _names_in(store, records.folder))
    else:
        others = _others_among_shards(records, plan, names)
    if others:
        raise UsageError(f"{store.name}: it holds other things, such as {min(others)!r}", NEW_FOLDER_HINT)
    return False


def _names_in(store: OutputStore, folder: PurePath) -> set[str]:
    return set(store.names(folder)) - _HARMLESS_NAMES


def _others_beside(records: Records, names: set[str]) -> set[str]:
    if DATA_MARK not in names:
        return names
    return set() if records.labels() else names - {DATA_MARK, DATA_FOLDER}


def _others_among_shards(records: Records, plan: Plan, names: set[str]) -> set[str]:
    if names and (labels := records.labels()):
        if labels != plan.labels:
            difference = plan.difference_from(labels, records.input_stamps())
            raise UsageError(f"{records.store.name}: {difference}", f"{NEW_FOLDER_HINT}, or delete this one")
        if records.is_whole(labels):
            return set()
        names -= {shard.name for shard in records.shards(labels).file_places.values()}
        if is_mds(labels):
            names -= {records.mds_index.name, f".{records.mds_index.name}.draft"}
    if records.root.name not in names:
        return names
    return {name for name in names if name != records.root.name and not name.startswith(f"{MARKER_STEM}.")}
