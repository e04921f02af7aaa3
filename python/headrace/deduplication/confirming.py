"""From components to removals: the stages `gather`, `confirm` and `route`.

`gather` sends each candidate's sketch to the unit of `confirm` that has its component. That sends each
removal back to its block, by way of `route` if otherwise every block would read from many units.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from headrace import _core
from headrace._core import EDGE_BYTES, HOLDER_BYTES, MEMBER_BYTES, REMOVAL_BYTES
from headrace.deduplication.numbering import Numbering
from headrace.deduplication.scratch import (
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
    from headrace.deduplication.budget import Budget
    from headrace.deduplication.settings import DedupSettings
    from headrace.jobs.unit import Unit

_MOST_PARTS = 512
# A removal is this much smaller than a member, so `route` needs as many times fewer units.
_CONFIRMS_PER_ROUTE = 4
# A unit of `confirm` also holds sort keys, keepers and removals.
_CONFIRM_GROWTH = 3


@dataclass(frozen=True)
class Confirming:
    settings: DedupSettings
    budget: Budget

    def split_gather(self, results: Results) -> list[Task]:
        numbering = Numbering.of(results)
        (clustered,) = results["cluster"].results
        labels = [
            Section(clustered["file"], start, stop - start)
            for start, stop in itertools.pairwise(clustered["labels"])
        ]
        blocks = [
            (block, section)
            for block, section in zip(numbering.blocks, labels, strict=True)
            if section.size or block.rows > block.signatures
        ]

        def member_bytes(pair: tuple[Block, Section]) -> int:
            """At most."""
            block, section = pair
            members = min(section.size // EDGE_BYTES + block.rows - block.signatures, block.signatures)
            return members * self._member_bytes

        def read_bytes(pair: tuple[Block, Section]) -> int:
            return pair[0].signatures * self._member_bytes

        grown = sum(map(member_bytes, blocks)) * _CONFIRM_GROWTH
        parts = min(grown // self.budget.load(grown) + 1, _MOST_PARTS)
        # Members bound a unit's memory, and reads its time.
        total_read, total_members = sum(map(read_bytes, blocks)), sum(map(member_bytes, blocks))
        most_read = max(
            self.budget.load(total_read), total_read // (total_members // self.budget.most_load + 32)
        )
        return [
            Task(
                sum(block.signatures for block, _ in group),
                {"blocks": group, "parts": parts, "first_own_row": numbering.first_own_row},
                self.budget.held(sum(map(member_bytes, group))) + max(map(read_bytes, group)),
            )
            for group in grouped(blocks, read_bytes, most_read)
        ]

    def gather(self, unit: Unit) -> Json:
        task, signing = unit.details, self.settings.signing
        blocks = [Block(*block) for block, _ in task["blocks"]]
        labels = read_apart(unit, [section for _, section in task["blocks"]])
        stored = read_apart(unit, [block.sketches_and_holders(signing) for block in blocks])
        with ScratchOutput(unit) as out:
            router = _core.MemberRouter(
                signing.native.sketch_bytes, task["parts"], self.budget.unit_bytes, out.sink
            )
            for block, its_labels, data in zip(blocks, labels, stored, strict=True):
                cut = len(data) - block.signatures * HOLDER_BYTES
                is_reference = block.first_row < task["first_own_row"]
                router.add(block.first_id, block.first_row, is_reference, data[:cut], data[cut:], its_labels)
                unit.advance(block.signatures)
            sections = router.finish()
        return {"file": out.name, "sections": sections}

    def split_confirm(self, results: Results) -> list[Task]:
        numbering = Numbering.of(results)
        parts = [sections for sections in by_part(results["gather"].results, _MOST_PARTS) if sections]
        starts = [route[0] for route in _routes(numbering, len(parts))] or _starts(numbering)
        return [
            Task(
                size := total_size(sections),
                {"members": sections, "starts": starts, "first_own_row": numbering.first_own_row},
                self.budget.held_at_most(size * _CONFIRM_GROWTH),
            )
            for sections in parts
        ]

    def confirm(self, unit: Unit) -> Json:
        task, memory = unit.details, self.budget.at_most(unit.size * _CONFIRM_GROWTH)
        for_removals = memory // 8
        settings = _core.ConfirmSettings(
            self.settings.signing.native, self.settings.threshold, task["first_own_row"]
        )
        with ScratchOutput(unit) as out:
            confirmer = _core.Confirmer(settings, unit.size, memory - for_removals, out.spill)
            for members in read_entries(unit, task["members"], self._member_bytes):
                confirmer.add_members(members)
            router = _core.RemovalRouter(task["starts"], for_removals, out.sink)
            sizes, largest, borderline = confirmer.finish(router)
            sections = router.finish()
        return {
            "file": out.name,
            "sections": sections,
            "sizes": list(sizes.items()),
            "largest": largest,
            "borderline": borderline,
        }

    def split_route(self, results: Results) -> list[Task]:
        confirmed = results["confirm"].results
        routes = _routes(Numbering.of(results), len(confirmed))
        return [
            Task(
                size := total_size(sections), {"removals": sections, "starts": starts}, self.budget.held(size)
            )
            for starts, sections in zip(
                routes, by_part(confirmed if routes else [], len(routes)), strict=True
            )
        ]

    def route(self, unit: Unit) -> Json:
        with ScratchOutput(unit) as out:
            router = _core.RemovalRouter(unit.details["starts"], self.budget.unit_bytes, out.sink)
            for removals in read_entries(unit, unit.details["removals"], REMOVAL_BYTES):
                router.add(removals)
            sections = router.finish()
        return {"file": out.name, "sections": sections}

    @property
    def _member_bytes(self) -> int:
        return MEMBER_BYTES + self.settings.signing.native.sketch_bytes


def removals_by_block(results: Results, numbering: Numbering) -> dict[int, list[Section]]:
    """By the first row of each block of the input."""
    confirmed, starts = results["confirm"].results, _starts(numbering)
    if not (routes := _routes(numbering, len(confirmed))):
        return dict(zip(starts, by_part(confirmed, len(starts)), strict=True))
    return {
        start: sections
        for route, routed in zip(routes, results["route"].results, strict=True)
        for start, sections in zip(route, by_part([routed], len(route)), strict=True)
    }


def _starts(numbering: Numbering) -> list[int]:
    return [block.first_row for block in numbering.own_blocks]


def _routes(numbering: Numbering, confirm_units: int) -> list[list[int]]:
    """For each unit of `route`, the first rows of its blocks."""
    starts = _starts(numbering)
    if confirm_units <= 2 * _CONFIRMS_PER_ROUTE or len(starts) <= 2 * _CONFIRMS_PER_ROUTE:
        return []
    step = -(-len(starts) // (confirm_units // _CONFIRMS_PER_ROUTE))
    return [starts[first : first + step] for first in range(0, len(starts), step)]
