"""Reads a dataset's first rows."""

from __future__ import annotations

from contextlib import closing
from typing import TYPE_CHECKING

from headrace import arguments
from headrace.dataset import Condition, Dataset, MapFunction, Source, as_dataset
from headrace.locations import Filesystem

if TYPE_CHECKING:
    from collections.abc import Sequence

    import pyarrow as pa


def head(
    source: Dataset | Source,
    rows: int = 10,
    *,
    columns: Sequence[str] | None = None,
    where: Condition | None = None,
    map: MapFunction | None = None,
    split: str | None = None,
    format: str | None = None,
    filesystem: Filesystem = None,
) -> pa.RecordBatch:
    """The first rows, as a `pyarrow.RecordBatch`. They are fewer than `rows` if the dataset is shorter."""
    import pyarrow as pa

    from headrace.to_pyarrow import as_record_batch

    rows = arguments.integer("rows", rows, range(2**63))
    dataset = as_dataset(
        source, split=split, format=format, filesystem=filesystem, columns=columns, where=where, map=map
    )
    if not dataset.steps and dataset.stored.has_blocks:
        return as_record_batch(dataset.take(range(min(rows, len(dataset)))))

    from headrace.views.schemas import no_rows

    found = [no_rows(dataset.schema)]
    with closing(dataset.batches()) as batches:
        while rows > 0 and (batch := next(batches, None)) is not None:
            found.append(batch.slice(0, min(rows, batch.num_rows)))
            rows -= batch.num_rows
    joined = [pa.concat_arrays(parts) for parts in zip(*(batch.columns for batch in found), strict=True)]
    return pa.record_batch(joined, schema=dataset.schema)
