"""Brings a claimed folder's records to where a run can go on: the plan, and the units that still stand."""

import json
from pathlib import PurePath

from headrace.digests import digest
from headrace.jobs.plan import Plan
from headrace.jobs.records import LAST_LABEL, Records, UnitRecord, total_size, with_companions
from headrace.jobs.shard_index import forget_other_units


def store_plan(records: Records, plan: Plan) -> None:
    store = records.store
    if not records.labels():
        store.remove_folder(records.units)
        store.remove_folder(records.plan)
        store.make_folder(records.plan)
        store_inputs(records, plan)
        store.touch(first_labels(records, plan))
        store.sync(records.plan)
        store.touch([records.label(LAST_LABEL, plan.labels)])
    store.sync(records.plan)


def store_inputs(records: Records, plan: Plan) -> None:
    records.store.write(records.inputs, json.dumps(dict(plan.inputs)).encode())


def first_labels(records: Records, plan: Plan) -> list[PurePath]:
    return [records.label(name, plan.labels) for name in plan.labels if name != LAST_LABEL]


def stage_settings(records: Records, plan: Plan) -> PurePath:
    return records.stages / f"settings={digest(dict(plan.scratch_settings))}"


def stage_weights(records: Records, plan: Plan) -> PurePath:
    return records.stages / f"weights={','.join(map(str, plan.stages.values()))}"


def take_stock(records: Records, plan: Plan, *, resume: bool) -> None:
    """Forgets the units whose shards are lost, and the stages that were cut with other settings."""
    settings = stage_settings(records, plan)
    restarts_stages = bool(plan.stages) and not (resume and records.store.is_file(settings))
    if restarts_stages:
        _forget_stages(records, plan)
    records.store.make_folder(records.units)
    _restage_shards(records, plan)
    _forget_units(records, plan, keeps_whole=resume and not restarts_stages)
    if restarts_stages:
        _start_stages(records, plan, settings)


def _forget_stages(records: Records, plan: Plan) -> None:
    store = records.store
    store.make_folder(records.stages)
    store.remove(records.stages / name for name in store.names(records.stages) if "=" in name)
    store.sync(records.stages)
    for name in list(plan.stages)[len(plan.lasting_stages) :]:
        store.remove_folder(records.stages / name)


def _restage_shards(records: Records, plan: Plan) -> None:
    """Shards are numbered across units, so all go back before any unit is done again."""
    store = records.store
    if places := records.shards(plan.labels).file_places:
        placed, staged = store.sizes(records.folder), store.sizes(records.staged)
        back = {place: shard for shard, place in places.items() if place.name in placed}
        # A move that was cut short left a shard in both places. The larger copy is whole.
        larger = {p: shard for p, shard in back.items() if placed[p.name] > staged.get(shard.name, -1)}
        store.move(larger, placed)
        store.remove(place for place, shard in back.items() if shard.name in staged)
        store.sync(records.staged)
        store.sync(records.folder)


def _forget_units(records: Records, plan: Plan, *, keeps_whole: bool) -> None:
    store, staged = records.store, records.store.sizes(records.staged)

    def is_kept(unit: UnitRecord) -> bool:
        files = with_companions(records.staged_shards(unit), plan.labels)
        return keeps_whole and total_size(files, staged) == unit.bytes

    store.remove(records.units / unit.name for unit in records.done_units().values() if not is_kept(unit))
    store.sync(records.units)
    store.make_folder(records.index)
    forget_other_units(records, records.done_units())
    store.sync(records.index)


def _start_stages(records: Records, plan: Plan, settings: PurePath) -> None:
    store = records.store
    store.remove(map(records.place_beside, records.files_beside()))
    store.remove(records.unit_counts())
    for folder in (records.beside, records.waiting_beside, records.staged):
        store.remove_folder(folder)
    for folder in (records.waiting_beside, records.staged):
        store.make_folder(folder)
    store.touch([stage_weights(records, plan)])
    store.sync(records.root)
    store.sync(records.stages)
    store.touch([settings])
