"""Keeps a run out of a folder that holds anything but its own earlier work."""

from headrace.errors import UsageError
from headrace.jobs.plan import Plan
from headrace.jobs.records import DATA_FOLDER, DATA_MARK, MARKER_STEM, Records, is_mds

NEW_FOLDER_HINT = "name a new or empty folder"

_HARMLESS_NAMES = {"lost+found", ".DS_Store", ".gitignore", ".gitkeep"}


def refuse_other_work(records: Records, plan: Plan) -> None:
    store = records.store
    if store.kind(store.folder) == "file":
        raise UsageError(f"{store.name}: it is not a folder", NEW_FOLDER_HINT)
    if others := (plan.beside and _others_beside(records)) or _others_among_shards(records, plan):
        raise UsageError(f"{store.name}: it holds other things, such as {min(others)!r}", NEW_FOLDER_HINT)


def _others_beside(records: Records) -> set[str]:
    names = set(records.store.names(records.store.folder)) - _HARMLESS_NAMES
    if DATA_MARK not in names:
        return names
    return set() if records.labels() else names - {DATA_MARK, DATA_FOLDER}


def _others_among_shards(records: Records, plan: Plan) -> set[str]:
    # Listed first: another run places shards only after it has made the records that explain them.
    names = set(records.store.names(records.folder)) - _HARMLESS_NAMES
    if names and (labels := records.labels()):
        if labels != plan.labels:
            difference = plan.difference_from(labels, records.input_stamps())
            raise UsageError(f"{records.store.name}: {difference}", f"{NEW_FOLDER_HINT}, or delete this one")
        if records.is_whole(labels):
            return set()
        names -= {shard.name for shard in records.file_places(labels).values()}
        if is_mds(labels):
            names -= {records.mds_index.name, f".{records.mds_index.name}.draft"}
    if records.root.name not in names:
        return names
    return {name for name in names if name != records.root.name and not name.startswith(f"{MARKER_STEM}.")}
