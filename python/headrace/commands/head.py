"""Reads a dataset's first rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headrace import arguments
from headrace.dataset import Dataset, Source, as_dataset

if TYPE_CHECKING:
    from collections.abc import Sequence

    import pyarrow as pa


def head(
    source: Dataset | Source,
    rows: int = 10,
    *,
    columns: Sequence[str] | None = None,
    split: str | None = None,
    format: str | None = None,
) -> pa.RecordBatch:
    """Fewer than `rows` if the dataset is shorter."""
    import pyarrow as pa

    rows = arguments.integer("rows", rows, range(2**63))
    dataset = as_dataset(source, split=split, format=format, columns=columns)
    return pa.record_batch(dataset.take(range(min(rows, len(dataset)))))
