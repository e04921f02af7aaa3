"""The index that an output gets, so that opening it takes no request for each shard.

Each unit records its own shards under `_headrace/index`, where the records stay in case another unit is done
again. Most formats take empty files named `UNIT,FIRST,ROWS-BYTES-FINGERPRINT,...`, which job_output.cc reads.
MDS takes `UNIT,entries.json`, and those are joined into its index.json.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.jobs.records import Records, UnitRecord
    from headrace.jobs.stage import Json
    from headrace.writing.shard_draft import WrittenShard

# As many as surely fit in a name's 255 bytes.
_SHARDS_IN_NAME = 4


def record_shards(records: Records, unit: int, shards: Sequence[WrittenShard]) -> None:
    if any(shard.mds_entry for shard in shards):
        entries = json.dumps([shard.mds_entry for shard in shards])
        records.store.publish(_entries_path(records, unit), entries.encode())
        return
    facts = [f"{shard.rows}-{shard.bytes}-{shard.fingerprint}" for shard in shards]
    records.store.touch(
        records.index / ",".join([str(unit), str(first), *facts[first : first + _SHARDS_IN_NAME]])
        for first in range(0, len(facts), _SHARDS_IN_NAME)
    )
    if facts:
        records.store.sync(records.index)


def forget_other_units(records: Records, kept: Collection[int]) -> None:
    numbers = set(map(str, kept))
    names = records.store.names(records.index)
    records.store.remove(records.index / name for name in names if name.partition(",")[0] not in numbers)


def mds_index(records: Records, places: Mapping[PurePath, PurePath]) -> bytes:
    """`places` are those of the staged shards, in order."""

    def entries_of(unit: UnitRecord) -> dict[PurePath, Json]:
        with records.reading(_entries_path(records, unit.unit)) as stored:
            pairs = zip(records.staged_shards(unit), stored, strict=True)
            return {shard: _named(entry, places[shard]) for shard, entry in pairs if shard in places}

    found = records.store.do_all(entries_of, [unit for unit in records.done_units().values() if unit.shards])
    entries = {shard: entry for each in found for shard, entry in each.items()}
    return json.dumps(
        {"shards": [entries[staged] for staged in places], "version": 2}, sort_keys=True
    ).encode()


def _named(entry: Json, place: PurePath) -> Json:
    if entry["zip_data"]:
        entry["zip_data"]["basename"] = place.name
    entry["raw_data"]["basename"] = place.stem if entry["zip_data"] else place.name
    return entry


def _entries_path(records: Records, unit: int) -> PurePath:
    return records.index / f"{unit},entries.json"
