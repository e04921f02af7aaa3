"""Times `convert` beside pyarrow, polars and DuckDB, each turning the same Parquet files into the same rows.

Every library uses all cores, keeps the order of rows, and is timed until its files are on storage.
"""

import json
import logging
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import duckdb
import polars as pl
import pyarrow.compute as pc
import pyarrow.dataset as ds

import headrace
from bench import machine, markdown
from bench.arguments import new_parser
from bench.datasets import DLRM_BATCH_SIZE, Datasets, files_in
from bench.timing import settle
from headrace.benchmark.page_cache import keep_in_page_cache

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Case:
    name: str
    source: Callable[[Datasets], Path]
    format: Literal["parquet", "arrow"] = "parquet"
    codec: Literal["none", "snappy", "zstd"] = "none"
    positive: str | None = None
    """Keep only the rows in which this column is above zero."""


CASES = [
    Case("dlrm-to-parquet", Datasets.reference),
    Case("dlrm-to-arrow", Datasets.reference, format="arrow"),
    Case("dlrm-filtered", Datasets.reference, positive="feature_007"),
    Case("text-to-zstd", Datasets.text, codec="zstd"),
    Case("text-to-arrow", Datasets.text, format="arrow"),
    Case("ids-to-snappy", Datasets.ids, codec="snappy"),
]


def with_headrace(case: Case, source: Path, out: Path) -> None:
    where = case.positive and f"{case.positive} > 0"
    headrace.convert(source, out, format=case.format, codec=case.codec, where=where)


def with_pyarrow(case: Case, source: Path, out: Path) -> None:
    options: Any = None
    if case.format == "parquet":
        options = ds.ParquetFileFormat().make_write_options(  # type: ignore[call-arg]
            compression=case.codec, use_dictionary=False, write_statistics=False
        )
    scanner: Any = ds.dataset(files_in(source)).scanner(
        filter=pc.field(case.positive) > 0 if case.positive else None
    )
    ds.write_dataset(  # type: ignore[call-arg]  # The stubs omit preserve_order.
        scanner, out, format=case.format, file_options=options, preserve_order=True
    )


def with_polars(case: Case, source: Path, out: Path) -> None:
    rows = pl.scan_parquet(files_in(source))
    if case.positive:
        rows = rows.filter(pl.col(case.positive) > 0)
    if case.format == "arrow":
        rows.sink_ipc(out / "rows.arrow", compression="uncompressed")
    else:
        rows.sink_parquet(
            out / "rows.parquet",
            compression="uncompressed" if case.codec == "none" else case.codec,
            compression_level=1 if case.codec == "zstd" else None,
            statistics=False,
            row_group_size=DLRM_BATCH_SIZE,
        )


def with_duckdb(case: Case, source: Path, out: Path) -> None:
    where = f"WHERE {case.positive} > 0" if case.positive else ""
    codec = {"none": "uncompressed", "zstd": "zstd, COMPRESSION_LEVEL 1"}.get(case.codec, case.codec)
    options = f"COMPRESSION {codec}, ROW_GROUP_SIZE {DLRM_BATCH_SIZE}, DICTIONARY_SIZE_LIMIT 0"
    with duckdb.connect() as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(
            f"COPY (FROM read_parquet($files) {where}) TO $out (FORMAT parquet, {options})",
            {"files": list(map(str, files_in(source))), "out": str(out / "rows.parquet")},
        )


CONVERTERS = {
    "headrace": with_headrace,
    "pyarrow": with_pyarrow,
    "polars": with_polars,
    "duckdb": with_duckdb,
}


@dataclass(frozen=True)
class Sample:
    wall_seconds: float
    cpu_seconds: float
    rows: int
    stored_bytes: int
    checksum: str | None


def time_conversion(library: str, case: Case, source: Path, *, check: bool = False) -> Sample:
    out = Path(tempfile.mkdtemp(prefix="converted-", dir=source.parent))
    try:
        keep_in_page_cache(files_in(source))
        settle()
        cpu_start, wall_start = time.process_time(), time.perf_counter()
        CONVERTERS[library](case, source, out)
        for file in files_in(out):
            with file.open("rb") as written:
                os.fsync(written.fileno())
        wall_seconds, cpu_seconds = time.perf_counter() - wall_start, time.process_time() - cpu_start
        stored_bytes = sum(file.stat().st_size for file in files_in(out))
        checksum = headrace.bench(out).checksum if check else None
        return Sample(wall_seconds, cpu_seconds, len(headrace.open(out)), stored_bytes, checksum)
    finally:
        shutil.rmtree(out)


def measure(case: Case, source: Path, repeats: int) -> dict[str, list[Sample]]:
    # DuckDB writes Arrow IPC only through an extension that it must download.
    libraries = [library for library in CONVERTERS if library != "duckdb" or case.format == "parquet"]
    # The other two change some columns' types, so only their rows are counted.
    ours, peers = (time_conversion(each, case, source, check=True) for each in ("headrace", "pyarrow"))
    rounds = [[time_conversion(library, case, source) for library in libraries] for _ in range(repeats)]
    if ours.checksum != peers.checksum or any(each.rows != ours.rows for turn in rounds for each in turn):
        raise SystemExit(f"{case.name}: the libraries wrote different rows")
    return {library: [samples[place] for samples in rounds] for place, library in enumerate(libraries)}


def report(results: dict[str, dict[str, list[Sample]]]) -> str:
    rows = []
    for case, by_library in results.items():
        ours = statistics.median(sample.wall_seconds for sample in by_library["headrace"])
        for library, samples in by_library.items():
            walls = [sample.wall_seconds for sample in samples]
            wall = statistics.median(walls)
            cpu = statistics.median(sample.cpu_seconds for sample in samples)
            timing = f"{wall:.2f} ({min(walls):.2f} to {max(walls):.2f})"
            megabytes = f"{samples[0].stored_bytes / 1e6:.0f}"
            rows.append([case, library, timing, f"{wall / ours:.1f}", f"{cpu:.2f}", megabytes])
    table = markdown.table(["Case", "Library", "Seconds", "Times ours", "CPU seconds", "MB written"], rows)
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions().items())
    return f"{table}\n\n{machine.hardware()}; {versions}"


def main() -> None:
    parser = new_parser(__doc__)
    names = [case.name for case in CASES]
    parser.add_argument(
        "--cases", nargs="+", choices=names, default=names, metavar="CASE", help=", ".join(names)
    )
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="timed runs (default: 5)")
    parser.add_argument("--gigabytes", type=float, default=1, help="size of each dataset (default: 1)")
    options = parser.parse_args()
    if options.repeats <= 0 or options.gigabytes <= 0:
        parser.error("--repeats and --gigabytes must be positive")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    datasets = Datasets(options.data, options.gigabytes)
    results = {}
    for case in CASES:
        if case.name in options.cases:
            _log.info("measuring %s", case.name)
            results[case.name] = measure(case, case.source(datasets), options.repeats)
    print(report(results))
    if options.json:
        options.json.write_text(json.dumps(results, indent=2, default=vars))


if __name__ == "__main__":
    main()
