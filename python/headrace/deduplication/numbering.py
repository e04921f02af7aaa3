"""Rows and signatures are numbered once all are signed, since nothing counts the input beforehand."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from headrace.deduplication.scratch import Block

if TYPE_CHECKING:
    from headrace.jobs.stage import Results


@dataclass
class Numbering:
    """The references come first. Files are numbered across them and the input."""

    rows: int = 0
    ids: int = 0
    first_own_row: int = 0
    blocks: list[Block] = field(default_factory=list)
    unit_blocks: list[range] = field(default_factory=list)
    """For each unit of `sign`."""
    file_starts: list[int] = field(default_factory=list)
    """The first row of each file, up to the last that was read."""

    @classmethod
    def of(cls, results: Results) -> Numbering:
        numbering = cls()
        for signed in results["sign"].results:
            row = numbering.rows
            for file, rows in signed["file_rows"]:
                numbering.file_starts += [row] * (file + 1 - len(numbering.file_starts))
                row += rows
            first_block = len(numbering.blocks)
            for offset, rows, signatures in signed["blocks"]:
                block = Block(signed["file"], offset, rows, signatures, numbering.rows, numbering.ids)
                numbering.blocks.append(block)
                numbering.rows += rows
                numbering.ids += signatures
            numbering.unit_blocks.append(range(first_block, len(numbering.blocks)))
            if signed["is_reference"]:
                numbering.first_own_row = numbering.rows
        return numbering

    @property
    def own_blocks(self) -> list[Block]:
        return [block for block in self.blocks if block.first_row >= self.first_own_row]

    def place_of(self, row: int) -> tuple[int, int]:
        """Its file, and its row there."""
        file = bisect.bisect_right(self.file_starts, row) - 1
        return file, row - self.file_starts[file]
