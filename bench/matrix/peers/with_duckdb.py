"""DuckDB. It reads Arrow IPC and S3 only through extensions that it must download, so it sits those out."""

from collections.abc import Iterator
from typing import Any

import duckdb

from bench.matrix.job import LEAST_LABEL, Job
from bench.matrix.peers.with_pyarrow import make_out, text_block_bytes

READS = ("parquet", "jsonl", "csv")
WRITES = ("parquet", "jsonl")

_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "enable_external_file_cache": False}
_FUNCTIONS = {"parquet": "read_parquet", "jsonl": "read_ndjson", "csv": "read_csv"}


def _rows(job: Job) -> str:
    glob = f"{job.source}/*{job.cell.format.extension}".replace("'", "''")
    has_long_lines = (job.cell.format.family, job.cell.shape) == ("csv", "long-strings")
    options = f", max_line_size = {text_block_bytes(job)}" if has_long_lines else ""
    return f"FROM {_FUNCTIONS[job.cell.format.family]}('{glob}'{options})"


def _connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config=_SETTINGS)
    database.execute("SET enable_progress_bar = false")
    return database


def _query(query: str) -> Iterator[Any]:
    with _connect() as database:
        yield from database.sql(query).to_arrow_reader(65536)


def scan(job: Job) -> Iterator[Any]:
    return _query(_rows(job))


def where(job: Job) -> Iterator[Any]:
    return _query(f"{_rows(job)} WHERE label >= {LEAST_LABEL}")


def count(job: Job) -> int:
    rows: int = next(_query(f"SELECT count(*) {_rows(job)}"))[0][0].as_py()
    return rows


def convert(job: Job) -> None:
    family, codec, _ = job.written
    codec = {"none": "uncompressed"}.get(codec, codec)
    level = ", COMPRESSION_LEVEL 1" if (family, codec) == ("parquet", "zstd") else ""
    options = f"FORMAT {'json' if family == 'jsonl' else family}, COMPRESSION {codec}{level}"
    make_out(job)
    with _connect() as database:
        database.execute(f"COPY ({_rows(job)}) TO $1 ({options})", [job.out_file(0)])
