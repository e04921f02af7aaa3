"""The files that the benchmarks read, generated on first use and kept."""

import logging
import math
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

import headrace
from bench import synthetic
from headrace.workload import ACCELERATORS, DLRM

DLRM_BATCH_SIZE = 12288
READ_COLUMNS = [column.name for column in DLRM.columns if column.read]

WRITERS = ("pyarrow", "polars", "duckdb")

_FILES = 4
_ROW_GROUP_ROWS = 8192
_FULL_SIZE_ROW_GROUPS = 576
_REFERENCE_ROW_BYTES = 1022
_TINY_FILES = 2000
_TINY_FILE_ROWS = 256
# Hugging Face writes images so, to keep row groups small.
_IMAGE_ROW_GROUP_ROWS = 100

_WriteFile = Callable[[pa.Table, Path], None]

_log = logging.getLogger(__name__)


def files_in(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.parquet"), *folder.glob("*.arrow")])


@dataclass(frozen=True)
class Datasets:
    """Each method gives a dataset's folder. Those derived from the reference hold the same rows."""

    root: Path
    gigabytes: float

    def reference(self) -> Path:
        # Two batches are three row groups, so every file holds a whole number of each.
        unit = 2 * DLRM_BATCH_SIZE
        rows = unit * max(1, round(self._rows_per_file(_REFERENCE_ROW_BYTES) / unit))
        return self._sized("reference", partial(_write_reference, files=_FILES, rows_per_file=rows))

    def plain(self) -> Path:
        return self._derived("plain", partial(_write_parquet, compression="none", use_dictionary=False))

    def snappy(self) -> Path:
        return self._derived("snappy", partial(_write_parquet, compression="snappy"))

    def zstd(self) -> Path:
        return self._derived("zstd", partial(_write_parquet, compression="zstd"))

    def ipc(self) -> Path:
        return self._derived("ipc", _write_ipc)

    def dlrm(self, layout: str, format: str, block_rows: int | None) -> Path:
        """Straight from datagen. As in the real dataset, a file is whole batches for every accelerator."""
        unit = math.lcm(_ROW_GROUP_ROWS, *(accelerator.batch_size for accelerator in ACCELERATORS.values()))
        rows = unit * max(1, round(self._rows_per_file(_REFERENCE_ROW_BYTES) / unit))

        def write(folder: Path) -> None:
            headrace.datagen(
                DLRM,
                folder,
                files=_FILES,
                rows_per_file=rows,
                layout=layout,
                format=format,
                block_rows=block_rows,
            )

        return self._sized(f"dlrm-{layout}-{format}-{block_rows or _ROW_GROUP_ROWS}", write)

    def text(self) -> Path:
        return self._synthetic("text", synthetic.documents, synthetic.MEAN_DOCUMENT_BYTES)

    def ids(self) -> Path:
        return self._synthetic("ids", synthetic.id_lists, 8 * synthetic.MEAN_IDS_PER_ROW)

    def clicks(self, writer: str) -> Path:
        """As this library writes them by default."""
        write_file = partial(_write_with, writer)
        return self._synthetic(f"clicks-{writer}", synthetic.clicks, 2 * synthetic.CLICK_BYTES, write_file)

    def embeddings(self) -> Path:
        return self._synthetic("embeddings", synthetic.embeddings, 4 * synthetic.EMBEDDING_SIZE)

    def tokens(self) -> Path:
        return self._synthetic("tokens", synthetic.token_lists, 10 * synthetic.MEAN_TOKENS_PER_ROW)

    def images(self) -> Path:
        write_file = partial(pq.write_table, row_group_size=_IMAGE_ROW_GROUP_ROWS)
        return self._synthetic("images", synthetic.images, synthetic.MEAN_IMAGE_BYTES, write_file)

    def large_groups(self) -> Path:
        """At pyarrow's defaults, where a row group takes up to a million rows."""
        return self._derived("large-groups", pq.write_table)

    def tiny_files(self) -> Path:
        def write(folder: Path) -> None:
            table = synthetic.clicks(_TINY_FILES * _TINY_FILE_ROWS, seed=0)
            for index in range(_TINY_FILES):
                rows = table.slice(index * _TINY_FILE_ROWS, _TINY_FILE_ROWS)
                pq.write_table(rows, folder / f"part-{index:05}.parquet")

        return _generate_once(self.root / "tiny-files", write)

    def full_size_file(self) -> Path:
        """One file as large as the DLRM workload's own: 4.8 GB, whatever `gigabytes` is."""
        rows = _FULL_SIZE_ROW_GROUPS * _ROW_GROUP_ROWS
        return _generate_once(self.root / "full-size", partial(_write_reference, files=1, rows_per_file=rows))

    def _rows_per_file(self, row_bytes: int) -> int:
        return max(1, int(self.gigabytes * 1e9 / row_bytes / _FILES))

    def _sized(self, name: str, write: Callable[[Path], None]) -> Path:
        return _generate_once(self.root / f"{name}-{self.gigabytes:g}gb", write)

    def _derived(self, name: str, write_file: _WriteFile) -> Path:
        def write(folder: Path) -> None:
            for source in files_in(self.reference()):
                write_file(pq.read_table(source), folder / source.name)

        return self._sized(name, write)

    def _synthetic(
        self,
        name: str,
        make_table: Callable[[int, int], pa.Table],
        row_bytes: int,
        write_file: _WriteFile = pq.write_table,
    ) -> Path:
        # Large datasets get more files, not larger ones: a table's offsets are 32-bit.
        multiple = max(1, round(self.gigabytes))

        def write(folder: Path) -> None:
            for index in range(_FILES * multiple):
                table = make_table(self._rows_per_file(row_bytes * multiple), index)
                write_file(table, folder / f"part-{index:05}.parquet")

        return self._sized(name, write)


def _generate_once(folder: Path, write: Callable[[Path], None]) -> Path:
    if not folder.exists():
        _log.info("generating %s", folder)
        unfinished = folder.with_name(folder.name + "-unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        write(unfinished)
        # Write-back would disturb the timings, and dirty pages cannot be evicted for a cold run.
        os.sync()
        unfinished.rename(folder)
    return folder


def _write_reference(folder: Path, files: int, rows_per_file: int) -> None:
    headrace.datagen("dlrm", folder, files=files, rows_per_file=rows_per_file, layout="reference", seed=0)


def _write_parquet(
    table: pa.Table, path: Path, compression: Literal["none", "snappy", "zstd"], use_dictionary: bool = True
) -> None:
    pq.write_table(
        table, path, row_group_size=_ROW_GROUP_ROWS, compression=compression, use_dictionary=use_dictionary
    )


def _write_with(library: str, table: pa.Table, path: Path) -> None:
    # Imported late: every worker imports this module, and these two start threads and take memory.
    import duckdb
    import polars as pl

    if library == "polars":
        pl.DataFrame(table).write_parquet(path)
    elif library == "duckdb":
        duckdb.from_arrow(table).write_parquet(str(path))
    else:
        pq.write_table(table, path)


def _write_ipc(table: pa.Table, path: Path) -> None:
    with pa.ipc.new_file(str(path.with_suffix(".arrow")), table.schema) as writer:
        writer.write_table(table.combine_chunks(), max_chunksize=DLRM_BATCH_SIZE)
