"""The peers' shuffle: row groups in a random order, then the rows within each window of them."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray


class RowGroup(NamedTuple):
    file: Path
    number: int
    first_row: int
    rows: int


class Window(NamedTuple):
    row_groups: tuple[RowGroup, ...]
    seed: int

    def permutation(self) -> NDArray[np.uint32]:
        rows = sum(group.rows for group in self.row_groups)
        return np.random.default_rng(self.seed).permutation(rows).astype(np.uint32)


def plan_windows(files: list[Path], window_rows: int, seed: int) -> tuple[Window, ...]:
    """Windows of as many whole row groups as come nearest to `window_rows`."""
    generator = random.Random(seed)
    groups = [group for path in files for group in _row_groups(path)]
    generator.shuffle(groups)
    per_window = max(1, round(window_rows / max(group.rows for group in groups)))
    return tuple(
        Window(tuple(groups[start : start + per_window]), generator.getrandbits(31))
        for start in range(0, len(groups), per_window)
    )


def _row_groups(path: Path) -> Iterator[RowGroup]:
    footer = pq.read_metadata(path)
    first_row = 0
    for number in range(footer.num_row_groups):
        rows = footer.row_group(number).num_rows
        yield RowGroup(path, number, first_row, rows)
        first_row += rows
