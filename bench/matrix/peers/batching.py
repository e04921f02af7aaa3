"""What turns a peer's tables into a loader's batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa


def in_batches(tables: Iterable[Any], rows: int) -> Iterator[dict[str, Any]]:
    """Numbers become NumPy arrays once for each chunk. Batches are slices, left short where one ends."""
    for table in tables:
        for chunk in table.to_batches() if isinstance(table, pa.Table) else [table]:
            columns = dict(zip(chunk.column_names, map(_for_training, chunk.columns), strict=True))
            if len(chunk) <= rows:
                yield columns
                continue
            for start in range(0, len(chunk), rows):
                yield {name: column[start : start + rows] for name, column in columns.items()}


def _for_training(column: Any) -> Any:
    if pa.types.is_fixed_size_list(column.type):
        return column.flatten().to_numpy().reshape(len(column), -1)
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return column.to_numpy() if is_number and not column.null_count else column


def permutation(rows: int) -> Any:
    return np.random.default_rng(0).permutation(rows)


def from_files(picks: Any, starts: Any, take: Callable[[int, Any], pa.Table]) -> pa.Table:
    """The picked rows, of parts that begin at `starts`. `take` gets a part's number, and rows within it."""
    parts = np.searchsorted(starts, picks, side="right") - 1
    if len(picks) == 1:
        return take(parts[0], picks - starts[parts[0]])
    order = np.argsort(parts, kind="stable")
    numbers, firsts = np.unique(parts[order], return_index=True)
    groups = zip(numbers.tolist(), np.split(picks[order], firsts[1:]), strict=True)
    return pa.concat_tables(take(part, rows - starts[part]) for part, rows in groups).take(np.argsort(order))
