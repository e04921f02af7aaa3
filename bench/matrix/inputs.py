"""Writes each cell's files once, and keeps them. None has an index of Headrace's."""

import logging
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.fs

import headrace
from bench.matrix.cell import Cell
from bench.matrix.job import Job
from bench.matrix.peers import with_polars, with_pyarrow
from bench.matrix.tables import PACKED_TOKENS, make_table
from tests.python.servers.minio import S3Endpoint

BUCKET = "matrix"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    root: Path

    def table_file(self, cell: Cell) -> Path:
        def write(path: Path) -> None:
            table = make_table(cell.shape, cell.size)
            with pa.ipc.new_file(str(path), table.schema) as writer:
                writer.write(table)

        return _made_once(self.root / "tables" / f"{cell.shape}-{cell.size.name}.arrow", write)

    def source(self, cell: Cell, server: S3Endpoint | None) -> str:
        name = f"{cell.shape}-{cell.size.name}-{cell.format.name}"
        stored = Cell("write", cell.format, cell.shape, cell.size)

        def write(out: Path) -> None:
            _write_files(Job(stored, self.table_file(cell), "", str(out), out, None))

        folder = _made_once(self.root / "files" / name, write)
        if server is None:
            return str(folder)

        def upload(mark: Path) -> None:
            server.upload(folder, f"{BUCKET}/{name}")
            mark.touch()

        _made_once(self.root / "uploaded" / name, upload)
        return f"{BUCKET}/{name}"


def _made_once(path: Path, make: Callable[[Path], None]) -> Path:
    if not path.exists():
        _log.info("making %s", path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
            make(Path(drafts, path.name))
            Path(drafts, path.name).rename(path)
    return path


def _write_files(job: Job) -> None:
    """By the format's usual library where that is quick. The rest are ours, and their owners read them."""
    family = job.written.family
    if family in with_pyarrow.WRITES:
        with_pyarrow.write(job, as_users_do=True)
    elif family == "jsonl":
        with_polars.write(job)
    elif family in _WRITE_FILE:
        Path(job.out).mkdir()
        for number, part in enumerate(job.parts()):
            _WRITE_FILE[family](part, job.out_file(number))
    else:
        with headrace.Writer(
            job.out, format=family, codec=job.written.codec, max_rows=job.file_rows, max_bytes="3GB"
        ) as writer:
            writer.write(job.table)
        shutil.rmtree(Path(job.out, "_headrace"))


def _write_text(part: Any, path: str) -> None:
    Path(path).write_text("".join(f"{line}\n" for line in part["text"].to_pylist()))


def _write_npy(part: Any, path: str) -> None:
    np.save(path, part["tokens"].combine_chunks().flatten().to_numpy().reshape(-1, PACKED_TOKENS))


_WRITE_FILE: dict[str, Callable[[pa.Table, str], None]] = {
    "csv": pyarrow.csv.write_csv,
    "text": _write_text,
    "npy": _write_npy,
}
