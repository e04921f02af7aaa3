"""What a contender is given, and what a contender is."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.fs
from numpy.typing import NDArray

from bench.matrix.cell import Cell, Format
from tests.python.servers.minio import S3Endpoint

HEAD_ROWS = 10
LOOKUPS = 256
TAKES, TAKE_ROWS = 4, 512
# What the filter keeps: three tenths of the rows.
LEAST_LABEL = 7

_DLRM_ROW_BYTES = 761
_BATCH_ROWS = 1024
_MOST_BATCH_BYTES = 4 << 20


@dataclass
class Job:
    """One pass of one contender. Folders are paths of `filesystem`."""

    cell: Cell
    table_file: Path
    source: str
    out: str
    """Does not exist yet."""
    scratch: Path
    """Local and empty."""
    server: S3Endpoint | None
    deadline: float = float("inf")
    """A contender that works row by row may stop here. The rest of its time is extrapolated."""
    rows_given: int | None = None
    _filesystem: pyarrow.fs.FileSystem | None = field(default=None, repr=False)

    @property
    def table(self) -> pa.Table:
        """The rows that `source` holds, or that a writer is to write."""
        return _read_table(self.table_file)

    @property
    def filesystem(self) -> pyarrow.fs.FileSystem:
        if self._filesystem is None:
            self._filesystem = self.server.filesystem() if self.server else pyarrow.fs.LocalFileSystem()
        return self._filesystem

    @property
    def written(self) -> Format:
        return self.cell.target or self.cell.format

    @cached_property
    def batch_rows(self) -> int:
        fitting = int(_MOST_BATCH_BYTES * len(self.table) / self.table.nbytes)
        return self.cell.batch_rows or min(_BATCH_ROWS, fitting)

    @property
    def file_rows(self) -> int:
        return len(self.table) // self.cell.size.files

    @property
    def generated_rows(self) -> int:
        """Of each file, for a table of the cell's size."""
        return int(self.cell.size.megabytes * 1e6 / _DLRM_ROW_BYTES / self.cell.size.files)

    def url(self, path: str) -> str:
        return f"s3://{path}" if self.server else path

    def list_files(self) -> list[str]:
        found = self.filesystem.get_file_info(pyarrow.fs.FileSelector(self.source))
        return sorted(each.path for each in found if each.path.endswith(self.cell.format.extension))

    def out_file(self, number: int) -> str:
        return f"{self.out}/part-{number:05}{self.written.extension}"

    def parts(self) -> list[pa.Table]:
        """The table, file by file."""
        return [self.table.slice(at, self.file_rows) for at in range(0, len(self.table), self.file_rows)]

    def rows_until_deadline(self, part: pa.Table) -> Iterator[dict[str, Any]]:
        for batch in part.to_batches(256):
            yield from batch.to_pylist()
            self.rows_given = (self.rows_given or 0) + len(batch)
            if self.is_late:
                return

    @property
    def is_late(self) -> bool:
        return time.perf_counter() > self.deadline

    def picks(self) -> NDArray[np.int64]:
        """The row numbers for random access, a row of them for each call."""
        shape = (LOOKUPS, 1) if self.cell.task == "item" else (TAKES, TAKE_ROWS)
        return np.random.default_rng(0).integers(len(self.table), size=shape)


class Contender(NamedTuple):
    library: str
    """Each has a process of its own."""
    run: Callable[[Job], Any]
    way: str = ""
    is_limit: bool = False
    """It only moves the bytes, which no reader can do without."""

    @property
    def name(self) -> str:
        return f"{self.library} {self.way}".strip()


@cache
def tokenizer_file() -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("openai-community/gpt2", "tokenizer.json"))


@lru_cache(1)
def _read_table(path: Path) -> pa.Table:
    with pa.OSFile(str(path), "r") as file:
        return pa.ipc.open_file(file).read_all()
