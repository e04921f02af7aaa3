"""What a benchmark workload is: the columns of a model's dataset, and how training reads them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

DTYPES = (
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", "float32", "float64",
)  # fmt: skip


@dataclass(frozen=True)
class Column:
    name: str
    dtype: str = "float32"
    """One of `DTYPES`."""
    read: bool = True
    """Whether training uses the column."""
    size: int = 1
    """Values in a row. More than one make a fixed-size list."""

    @property
    def row_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize * self.size


@dataclass(frozen=True)
class Accelerator:
    name: str
    batch_size: int
    step_seconds: float


@dataclass(frozen=True)
class Workload:
    """The defaults are those of MLPerf Storage's DLRM."""

    name: str
    columns: tuple[Column, ...]

    files: int = 1024
    rows_per_file: int = 4_718_592
    format: str = "parquet"
    codec: str = "none"
    reference_block_rows: int = 8192
    """Rows in a row group, in the layout that DLIO writes."""
    block_rows: int | None = None
    """Rows in a row group in every layout, if an override asks for that."""

    batch_size: int = 12288
    step_seconds: float | None = None
    """None if the workload names no accelerator's step."""
    epochs: int = 1
    shuffle_files: bool = True
    shuffle_rows: bool = False
    passing_utilisation: float = 0.7
    """The share of the time for which an accelerator must be busy."""

    @property
    def read_columns(self) -> list[str]:
        return [column.name for column in self.columns if column.read]

    @property
    def shuffle(self) -> bool | Literal["blocks"]:
        """As `Loader` takes it, which shuffles the blocks along with the files."""
        return self.shuffle_rows or ("blocks" if self.shuffle_files else False)

    @property
    def row_bytes(self) -> int:
        """Of all the columns, in memory."""
        return sum(column.row_bytes for column in self.columns)
