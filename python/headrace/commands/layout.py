"""The facts of how a dataset is stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Spread:
    smallest: int
    mean: int
    largest: int


@dataclass(frozen=True)
class ColumnLayout:
    name: str
    type: pa.DataType
    nullable: bool
    stored_bytes: int
    uncompressed_bytes: int
    """Still encoded."""
    codecs: list[str]
    encodings: list[str]
    delegated: bool
    """Whether pyarrow decodes it."""


@dataclass(frozen=True)
class Layout:
    formats: list[str]
    writers: list[str]
    files: int
    rows: int
    uncounted_files: int
    """If there are any, `rows` is an estimate, and their blocks are not known."""
    stored_bytes: int
    file_bytes: Spread
    block_noun: str
    """What the format calls a block: "row group" or "record batch"."""
    blocks: int
    block_rows: Spread
    block_bytes: Spread
    """Of these columns, uncompressed, taking the rows of a file to be all of one size."""
    columns: list[ColumnLayout]
