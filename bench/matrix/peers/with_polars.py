"""polars."""

import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import polars as pl

from bench.matrix.job import HEAD_ROWS, LEAST_LABEL, Job
from bench.matrix.peers.batching import permutation
from bench.matrix.peers.with_pyarrow import make_out, threads
from bench.peers.read_ahead import read_ahead

READS = ("parquet", "arrow", "jsonl", "csv", "text")
WRITES = ("parquet", "arrow", "jsonl")

_SCANS = {
    "parquet": "scan_parquet",
    "arrow": "scan_ipc",
    "jsonl": "scan_ndjson",
    "csv": "scan_csv",
    "text": "scan_lines",
}
_LEVELS = {("parquet", "zstd"): 1, ("jsonl", "zstd"): 3, ("jsonl", "gzip"): 6}


def _storage(job: Job) -> dict[str, Any]:
    if job.server is None:
        return {}
    environment = job.server.environment
    names = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION")
    options = {name.lower(): environment[name] for name in names} | {"aws_allow_http": "true"}
    return {"storage_options": options, "credential_provider": None}


def _glob(job: Job) -> str:
    return f"{job.source}/*{job.cell.format.extension}"


def _scan(job: Job, path: str | None = None) -> pl.LazyFrame:
    family = job.cell.format.family
    naming = {"name": "text"} if family == "text" else {}
    rows: pl.LazyFrame = getattr(pl, _SCANS[family])(job.url(path or _glob(job)), **naming, **_storage(job))
    return rows


def _as_arrow(frame: pl.DataFrame) -> Any:
    """Strings stay views, which costs no copy."""
    return frame.to_arrow(compat_level=pl.CompatLevel.newest())


def scan(job: Job) -> Iterator[Any]:
    return map(_as_arrow, _scan(job).collect_batches())


def by_file(job: Job) -> Iterator[Any]:
    return read_ahead(lambda path: _as_arrow(_scan(job, path).collect()), job.list_files(), threads(job))


def shuffled_by_file(job: Job) -> Iterator[Any]:
    def read(path: str) -> Any:
        frame = _scan(job, path).collect().rechunk()
        return _as_arrow(frame[permutation(len(frame))])

    return read_ahead(read, job.list_files(), threads(job))


def where(job: Job) -> Iterator[Any]:
    return map(_as_arrow, _scan(job).filter(pl.col("label") >= LEAST_LABEL).collect_batches())


def head(job: Job) -> Iterator[Any]:
    yield _as_arrow(_scan(job).head(HEAD_ROWS).collect())


def count(job: Job) -> int:
    rows: int = _scan(job).select(pl.len()).collect().item()
    return rows


def item(job: Job) -> Iterator[Any]:
    rows = _scan(job)
    return (rows.slice(row, 1).collect().to_dicts() for [row] in job.picks().tolist())


def take(job: Job) -> Iterator[Any]:
    rows = _scan(job)
    return (_as_arrow(rows.select(pl.all().gather(picks)).collect()) for picks in job.picks())


def _sink(job: Job, rows: pl.LazyFrame, number: int = 0) -> None:
    family, codec, _ = job.written
    path, level = job.url(job.out_file(number)), _LEVELS.get((family, codec))
    options: dict[str, Any] = {"compression": "uncompressed" if codec == "none" else codec, **_storage(job)}
    if family == "parquet":
        rows.sink_parquet(path, compression_level=level, statistics=False, **options)
    elif family == "arrow":
        rows.sink_ipc(path, **options)
    else:
        rows.sink_ndjson(path, compression_level=level, **options)


def write(job: Job) -> None:
    def write_file(numbered: tuple[int, Any]) -> None:
        _sink(job, pl.DataFrame(numbered[1]).lazy(), numbered[0])

    make_out(job)
    for _ in read_ahead(write_file, enumerate(job.parts()), threads(job)):
        pass


def convert(job: Job) -> None:
    make_out(job)
    _sink(job, _scan(job))


def dedup_exactly(job: Job) -> None:
    make_out(job)
    _sink(job, _scan(job).unique("text", keep="first", maintain_order=True))


def _script(job: Job, code: str, *arguments: str) -> str:
    start = f"import sys, polars as pl; rows = pl.{_SCANS[job.cell.format.family]}(sys.argv[1]); "
    command = [sys.executable, "-c", start + code, _glob(job), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def head_command(job: Job) -> int:
    return len(_script(job, f"rows.head({HEAD_ROWS}).collect().write_ndjson(sys.stdout)").splitlines())


def inspect_command(job: Job) -> int:
    return int(
        _script(job, "print(rows.collect_schema(), rows.select(pl.len()).collect().item())").split()[-1]
    )


def convert_command(job: Job) -> None:
    make_out(job)
    _script(
        job, "rows.sink_parquet(sys.argv[2], compression='uncompressed', statistics=False)", job.out_file(0)
    )
