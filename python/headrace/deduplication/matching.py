"""From band keys to components: the stages `merge`, `match` and `cluster`.

A band that fits in a unit is matched straight from the signatures. Otherwise each unit of `merge` takes one
band of some blocks and splits it into parts by key, and each unit of `match` takes one part of one band.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from headrace import _core
from headrace._core import EDGE_BYTES, KEYED_ID_BYTES
from headrace.deduplication.numbering import Numbering
from headrace.deduplication.scratch import (
    KEY_BYTES,
    Block,
    ScratchOutput,
    by_part,
    grouped,
    read_apart,
    read_entries,
    total_size,
)
from headrace.jobs.scratch import Section
from headrace.jobs.stage import Json, Results, Task

if TYPE_CHECKING:
    from collections.abc import Iterator

    from headrace.deduplication.budget import Budget
    from headrace.jobs.unit import Unit

# The sections between two stages grow as the square of their units. Past this, a unit spills instead.
_MOST_PARTS = 256


@dataclass(frozen=True)
class Matching:
    bands: int
    budget: Budget

    def split_merge(self, results: Results) -> list[Task]:
        numbering = Numbering.of(results)
        parts = self._parts(numbering)
        if parts == 1:
            return []
        most = -(-numbering.ids // parts)
        groups = list(grouped(numbering.blocks, lambda block: block.signatures, most))
        return [self._task_of_keys([band], group, parts) for band in range(self.bands) for group in groups]

    def split_match(self, results: Results) -> list[Task]:
        numbering = Numbering.of(results)
        parts = self._parts(numbering)
        if parts == 1:
            band_bytes = numbering.ids * KEYED_ID_BYTES
            runs = grouped(range(self.bands), lambda _: band_bytes, self.budget.load(0))
            return [self._task_of_keys(bands, numbering.blocks, parts=0) for bands in runs]
        merged = results["merge"].results
        in_band = len(merged) // self.bands
        return [
            Task(size := total_size(sections), {"keyed_ids": sections}, self.budget.held(size))
            for first in range(0, len(merged), in_band)
            for sections in by_part(merged[first : first + in_band], parts)
            if sections
        ]

    def match(self, unit: Unit) -> Json:
        """Does a unit of either stage."""
        with ScratchOutput(unit) as out:
            outputs = [matcher.finish(out.sink) for matcher in self._filled_matchers(unit, out.spill)]
        return {
            "file": out.name,
            "edges": [(offset, size) for offset, size, _ in outputs],
            "sections": [section for _, _, sections in outputs for section in sections],
        }

    def split_cluster(self, results: Results) -> list[Task]:
        numbering = Numbering.of(results)
        edges = [
            Section(result["file"], offset, size)
            for stage in ("merge", "match")
            for result in results[stage].results
            for offset, size in result["edges"]
            if size
        ]
        details = {
            "edges": edges,
            "ids": numbering.ids,
            "first_ids": [block.first_id for block in numbering.blocks],
            "file_starts": numbering.file_starts,
        }
        return [Task(total_size(edges), details, self.budget.held_at_most(self.budget.lone_bytes))]

    def cluster(self, unit: Unit) -> Json:
        task = unit.details
        with ScratchOutput(unit) as out:
            components = _core.Components(task["ids"], self.budget.lone_bytes, out.spill)
            for edges in read_entries(unit, task["edges"], EDGE_BYTES):
                components.add_edges(edges)
            labels = components.finish(out.sink, task["first_ids"])
            # Every unit of `write` needs these. In their tasks they would take the square of the space.
            file_starts = out.append(np.array(task["file_starts"], np.int64).view(np.uint8))
        return {"file": out.name, "labels": labels, "file_starts": file_starts}

    def _filled_matchers(self, unit: Unit, spill: _core.SpillFile) -> Iterator[_core.KeyMatcher]:
        task, memory = unit.details, self.budget.unit_bytes
        if "keyed_ids" in task:
            matcher = _core.KeyMatcher(unit.size // KEYED_ID_BYTES, 0, memory, spill)
            for entries in read_entries(unit, task["keyed_ids"], KEYED_ID_BYTES):
                matcher.add_keyed_ids(entries)
            yield matcher
        for sections in task.get("bands", []):
            matcher = _core.KeyMatcher(total_size(sections) // KEY_BYTES, task["parts"], memory, spill)
            for keys, first_id in zip(read_apart(unit, sections), task["first_ids"], strict=True):
                matcher.add_keys(keys, first_id)
                unit.advance(len(keys))
            yield matcher

    def _parts(self, numbering: Numbering) -> int:
        band_bytes = numbering.ids * KEYED_ID_BYTES
        return min(max(-(-band_bytes // self.budget.most_load), 1), _MOST_PARTS)

    def _task_of_keys(self, bands: list[int], blocks: list[Block], parts: int) -> Task:
        signatures = sum(block.signatures for block in blocks)
        details = {
            "bands": [[block.keys(band) for block in blocks] for band in bands],
            "first_ids": [block.first_id for block in blocks],
            "parts": parts,
        }
        return Task(
            signatures * KEY_BYTES * len(bands), details, self.budget.held(signatures * KEYED_ID_BYTES)
        )
