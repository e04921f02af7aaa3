"""Describes how a dataset is stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from headrace import _core
from headrace.commands import Progress
from headrace.commands.layout import ColumnLayout, Layout, Spread
from headrace.commands.layout_advice import Advice, advise
from headrace.dataset import Dataset, Source, as_dataset
from headrace.locations import Filesystem

if TYPE_CHECKING:
    from collections.abc import Sequence


@dataclass(frozen=True)
class Inspection(Layout):
    advice: list[Advice]


def inspect(
    source: Dataset | Source,
    *,
    columns: Sequence[str] | None = None,
    split: str | None = None,
    format: str | None = None,
    filesystem: Filesystem = None,
    progress: Progress | None = None,
) -> Inspection:
    """Reads only metadata, or a sample. A slice is described by the whole files that it was cut from."""
    from headrace.to_pyarrow import as_schema

    dataset = as_dataset(source, split=split, format=format, filesystem=filesystem, columns=columns)
    dataset.require_no_steps()
    found = _core.inspect(dataset.stored, progress)
    # `dataset.schema` would import pyarrow.compute, which takes longer than all else here.
    schema = as_schema(dataset.stored)
    delegated = set(found["delegated_columns"])
    layout = Layout(
        formats=found["formats"],
        writers=found["writers"],
        files=found["file_bytes"]["count"],
        rows=dataset.stored.estimate_rows() if found["uncounted_files"] else found["rows"],
        uncounted_files=found["uncounted_files"],
        stored_bytes=found["file_bytes"]["total"],
        file_bytes=_spread(found["file_bytes"]),
        block_noun=found["block_nouns"][0] if len(found["block_nouns"]) == 1 else "block",
        blocks=found["block_rows"]["count"],
        block_rows=_spread(found["block_rows"]),
        block_bytes=_spread(found["block_bytes"]),
        columns=[
            ColumnLayout(
                name=field.name,
                type=field.type,
                nullable=field.nullable,
                delegated=field.name in delegated,
                **storage,
            )
            for field, storage in zip(schema, found["columns"], strict=True)
        ],
    )
    return Inspection(**vars(layout), advice=advise(layout))


def _spread(sizes: _core._Spread) -> Spread:
    return Spread(sizes["smallest"], round(sizes["total"] / max(sizes["count"], 1)), sizes["largest"])
