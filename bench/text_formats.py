"""Times reading and writing JSONL, and reading CSV, beside pyarrow, polars and DuckDB.

Readers start from warm files and learn the schema themselves. A checksum reads every value that they give,
and must be the same for all. Writers start from Arrow data, and are timed until their files are on storage.
"""

import json
import logging
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq

import headrace
from bench import machine, markdown
from bench.arguments import new_parser
from bench.peers.read_ahead import CORES, read_ahead
from bench.timing import settle

_log = logging.getLogger(__name__)

_FILES = 4
_EXTENSIONS = {"none": "", "gzip": ".gz", "zstd": ".zst"}
_LEVELS = {"none": None, "gzip": 6, "zstd": 3}


@dataclass(frozen=True)
class Case:
    is_writing: bool
    rows: str
    format: str = "jsonl"
    codec: str = "none"

    @property
    def name(self) -> str:
        return f"{'write' if self.is_writing else 'read'}-{self.rows}.{self.format}{_EXTENSIONS[self.codec]}"


_JSONL = [
    *(("text", codec) for codec in _EXTENSIONS),
    ("events", "none"),
    ("tokens", "none"),
    ("floats", "none"),
]
CASES = [
    *(Case(False, rows, codec=codec) for rows, codec in _JSONL),
    *(Case(False, rows, "csv") for rows in ("text", "events")),
    *(Case(True, rows, codec=codec) for rows, codec in _JSONL),
]


def make_table(rows: str, texts: Path) -> pa.Table:
    random = np.random.default_rng(1)
    if rows == "text":
        text = pq.read_table(texts)["text"].combine_chunks().cast(pa.string())
        return pa.table({"text": text, "url": [f"https://example.com/{row}" for row in range(len(text))]})
    if rows == "events":
        count = 1_000_000
        return pa.table(
            {
                "id": np.arange(count),
                "user": [f"user-{number}" for number in random.integers(10**6, size=count)],
                "price": random.integers(10**4, size=count) / 100,
                "clicked": random.random(count) < 0.5,
                "age": pa.array(random.integers(100, size=count), mask=random.random(count) < 0.2),
                "country": random.choice(["de", "fr", "jp", "us"], count),
            }
        )
    values = (
        (50_000 ** random.random(16_000_000)).astype(np.int64)
        if rows == "tokens"
        else random.normal(size=4_000_000)
    )
    offsets: Any = pa.array(range(0, len(values) + 1, 500))
    items: Any = pa.array(values)
    return pa.table({rows: pa.ListArray.from_arrays(offsets, items)})


def prepare_files(case: Case, table: pa.Table, data: Path) -> list[Path]:
    """As Python's json and pyarrow's CSV writer make them. A compressed file is one stream."""
    files = [data / case.name / f"{index}.{case.format}{_EXTENSIONS[case.codec]}" for index in range(_FILES)]
    rows = -(-len(table) // _FILES)
    for index, path in enumerate(files):
        if path.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        part, draft = table.slice(index * rows, rows), path.with_name(f".{path.name}")
        with pa.output_stream(draft) as out:
            if case.format == "csv":
                pyarrow.csv.write_csv(part, out)
            else:
                out.write("".join(json.dumps(row) + "\n" for row in part.to_pylist()).encode())
        draft.rename(path)
    return files


def read_with_headrace(_: Case, files: list[Path]) -> Iterable[object]:
    return headrace.open(files).batches()


def read_with_pyarrow(case: Case, files: list[Path]) -> Iterable[object]:
    read: Any = pyarrow.json.read_json
    if case.format == "csv":
        parsing = pyarrow.csv.ParseOptions(newlines_in_values=case.rows == "text")
        read = partial(pyarrow.csv.read_csv, parse_options=parsing)
    return read_ahead(read, files, CORES)


def read_with_polars(case: Case, files: list[Path]) -> Iterable[object]:
    return read_ahead(pl.read_csv if case.format == "csv" else pl.read_ndjson, files, CORES)


def read_with_duckdb(case: Case, files: list[Path]) -> Iterable[object]:
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        function = "read_csv" if case.format == "csv" else "read_ndjson"
        yield from database.sql(f"FROM {function}($1)", params=[list(map(str, files))]).to_arrow_reader(65536)


def write_with_headrace(case: Case, table: pa.Table, out: Path) -> None:
    with headrace.Writer(out, format="jsonl", codec=case.codec) as writer:
        writer.write(table)


def write_with_polars(case: Case, table: pa.Table, out: Path) -> None:
    rows: Any = pl.from_arrow(table, rechunk=False)
    codec = "uncompressed" if case.codec == "none" else case.codec
    path = out / f"rows.jsonl{_EXTENSIONS[case.codec]}"
    rows.lazy().sink_ndjson(path, compression=codec, compression_level=_LEVELS[case.codec])


def write_with_duckdb(case: Case, table: pa.Table, out: Path) -> None:
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.register("rows", table.to_reader(2048))
        path = out / f"rows.jsonl{_EXTENSIONS[case.codec]}"
        database.execute("COPY rows TO $1 (FORMAT json)", [str(path)])


READERS = {
    "headrace": read_with_headrace,
    "pyarrow": read_with_pyarrow,
    "polars": read_with_polars,
    "duckdb": read_with_duckdb,
}
WRITERS = {"headrace": write_with_headrace, "polars": write_with_polars, "duckdb": write_with_duckdb}


@dataclass(frozen=True)
class Sample:
    wall_seconds: float
    cpu_seconds: float
    stored_bytes: int
    checksum: int


def checksum(batches: Iterable[Any]) -> int:
    digest = headrace.Digest()
    for batch in batches:
        digest.update(batch)
    return digest.value


def timed(action: Callable[[], Any]) -> tuple[float, float, Any]:
    settle()
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    result = action()
    return time.perf_counter() - wall_start, time.process_time() - cpu_start, result


def time_reading(library: str, case: Case, files: list[Path]) -> Sample:
    wall, cpu, value = timed(lambda: checksum(READERS[library](case, files)))
    return Sample(wall, cpu, sum(file.stat().st_size for file in files), value)


def time_writing(library: str, case: Case, table: pa.Table, data: Path) -> Sample:
    out = Path(tempfile.mkdtemp(prefix="written-", dir=data))

    def write() -> Path:
        WRITERS[library](case, table, out)
        (path,) = out.glob("*.jsonl*")
        with path.open("rb") as written:
            os.fsync(written.fileno())
        return path

    try:
        wall, cpu, path = timed(write)
        return Sample(wall, cpu, path.stat().st_size, checksum(read_with_headrace(case, [path])))
    finally:
        shutil.rmtree(out)


def measure(case: Case, texts: Path, data: Path, repeats: int) -> dict[str, list[Sample]]:
    table = make_table(case.rows, texts)
    if case.is_writing:
        passes = {library: partial(time_writing, library, case, table, data) for library in WRITERS}
    else:
        files = prepare_files(case, table, data)
        passes = {library: partial(time_reading, library, case, files) for library in READERS}
    results: dict[str, list[Sample]] = {library: [] for library in passes}
    for _ in range(repeats):
        for library, run in passes.items():
            results[library].append(run())
            if results[library][-1].checksum != checksum([table]):
                raise SystemExit(f"{case.name}: {library} has other rows")
    return results


def report(results: dict[str, dict[str, list[Sample]]]) -> str:
    rows = []
    for case, by_library in results.items():
        walls = {
            name: statistics.median(each.wall_seconds for each in runs) for name, runs in by_library.items()
        }
        cpus = {
            name: statistics.median(each.cpu_seconds for each in runs) for name, runs in by_library.items()
        }
        cells = [f"{walls[name]:.3f} ({cpus[name]:.3f})" if name in walls else "" for name in READERS]
        leads = [min(list(times.values())[1:]) / times["headrace"] for times in (walls, cpus)]
        megabytes = by_library["headrace"][0].stored_bytes / 1e6
        rows.append([case, f"{megabytes:.0f}", *cells, f"{leads[0]:.1f} ({leads[1]:.1f})"])
    table = markdown.table(["Case", "MB", *READERS, "Lead over the best"], rows)
    versions = ", ".join(f"{name} {version}" for name, version in machine.versions().items())
    return f"Seconds, and in brackets CPU seconds.\n\n{table}\n\n{machine.hardware()}; {versions}"


def main() -> None:
    parser = new_parser(__doc__)
    names = [case.name for case in CASES]
    parser.add_argument("texts", type=Path, help="Parquet with a column `text`, such as bench.texts writes")
    parser.add_argument(
        "--cases", nargs="+", choices=names, default=names, metavar="CASE", help=", ".join(names)
    )
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="timed runs (default: 5)")
    options = parser.parse_args()
    if options.repeats <= 0:
        parser.error("--repeats must be positive")
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    options.data.mkdir(parents=True, exist_ok=True)
    results = {}
    for case in CASES:
        if case.name in options.cases:
            _log.info("measuring %s", case.name)
            results[case.name] = measure(case, options.texts, options.data, options.repeats)
    print(report(results))
    if options.json:
        options.json.write_text(json.dumps(results, indent=2, default=vars))


if __name__ == "__main__":
    main()
