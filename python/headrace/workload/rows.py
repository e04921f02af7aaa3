"""A workload's rows, and how they are shared among files."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from headrace import _core

if TYPE_CHECKING:
    import pyarrow as pa

    from headrace.workload.description import Column

VALUES = ("random", "skewed")

_GOLDEN_RATIO_64 = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Rows:
    """An endless table. Any range of it can be made alone."""

    columns: tuple[Column, ...]
    values: str = "random"
    seed: int = 0
    nullable: bool = False
    """Whether the schema allows nulls. There are none."""

    @property
    def schema(self) -> pa.Schema:
        import pyarrow as pa

        def field(column: Column) -> pa.Field[pa.DataType]:
            number = pa.from_numpy_dtype(np.dtype(column.dtype))
            if column.size == 1:
                return pa.field(column.name, number, self.nullable)
            element = pa.field("element", number, self.nullable)
            return pa.field(column.name, pa.list_(element, column.size), self.nullable)

        return pa.schema(map(field, self.columns))

    def batches(self, rows: range, batch_rows: int) -> Iterator[_core.Batch]:
        """A batch that is dropped before the next is asked for gives that one its memory, still in cache."""
        generator = _core.RowGenerator(self.schema, self.seed, skewed=self.values == "skewed")
        for first in range(rows.start, rows.stop, batch_rows):
            yield generator.generate(first, min(batch_rows, rows.stop - first))


def file_sizes(files: int, mean_rows: int, spread: float) -> list[int]:
    """Row counts evenly spaced over `mean_rows` * (1 ± `spread`), in a fixed, scrambled order."""
    reach = Fraction(spread) * mean_rows
    # Rounding towards the mean keeps the sizes symmetric, so the total is exact and no file is empty.
    sizes = [mean_rows + int(reach * (2 * rank + 1 - files) / max(files - 1, 1)) for rank in range(files)]
    order = sorted(range(files), key=lambda rank: (rank + 1) * _GOLDEN_RATIO_64 % 2**64)
    return [sizes[rank] for rank in order]
