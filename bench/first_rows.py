"""Times the first rows of many `.json.gz` files, and counting a few, beside pyarrow, polars and DuckDB.

Each library is given the folder or its glob, and learns the schema itself. The files are warm.
"""

import gzip
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.dataset
import pyarrow.parquet as pq

import headrace
from bench import machine, markdown
from bench.arguments import new_parser
from bench.timing import settle

_ROWS = 100
_MANY_FILES = 4096
_FEW_FILES = 4

Actions = dict[str, Callable[[Path], object]]

FIRST_ROWS: Actions = {
    "headrace": lambda folder: headrace.head(folder, _ROWS)["text"].to_pylist(),
    "pyarrow": lambda folder: _arrow_dataset(folder).head(_ROWS)["text"].to_pylist(),
    "polars": lambda folder: pl.scan_ndjson(folder / "*").head(_ROWS).collect()["text"].to_list(),
    "duckdb": lambda folder: [text for (text,) in _query("text", folder, f"LIMIT {_ROWS}")],
}
COUNT: Actions = {
    "headrace": lambda folder: len(headrace.open(folder)),
    "pyarrow": lambda folder: _arrow_dataset(folder).count_rows(),
    "polars": lambda folder: pl.scan_ndjson(folder / "*").select(pl.len()).collect().item(),
    "duckdb": lambda folder: _query("count(*)", folder)[0][0],
}


def _arrow_dataset(folder: Path) -> pyarrow.dataset.Dataset:
    return pyarrow.dataset.dataset(folder, format=pyarrow.dataset.JsonFileFormat())


def _query(what: str, folder: Path, limit: str = "") -> list[tuple[object, ...]]:
    with duckdb.connect() as database:
        return database.execute(f"SELECT {what} FROM read_ndjson(?) {limit}", [str(folder / "*")]).fetchall()


def prepare(texts: list[str], data: Path, files: int) -> Path:
    """The files are hard links to one."""
    folder = data / f"first-rows-{files}"
    if not folder.exists():
        draft = data / f".{folder.name}"
        draft.mkdir(parents=True, exist_ok=True)
        lines = (
            json.dumps({"text": text, "url": f"https://example.com/{row}"}) for row, text in enumerate(texts)
        )
        paths = [draft / f"{index:05}.json.gz" for index in range(files)]
        paths[0].write_bytes(gzip.compress("".join(f"{line}\n" for line in lines).encode(), 6))
        for path in paths[1:]:
            path.unlink(missing_ok=True)
            path.hardlink_to(paths[0])
        draft.rename(folder)
    return folder


def measure(actions: Actions, folder: Path, expected: object, repeats: int) -> dict[str, float]:
    seconds: dict[str, list[float]] = {library: [] for library in actions}
    for _ in range(repeats):
        for library, action in actions.items():
            settle()
            start = time.perf_counter()
            result = action(folder)
            seconds[library].append(time.perf_counter() - start)
            if result != expected:
                raise SystemExit(f"{folder}: {library} gave another result")
    return {library: statistics.median(runs) for library, runs in seconds.items()}


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("texts", type=Path, help="Parquet with a column `text`, such as bench.texts writes")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="timed runs (default: 5)")
    options = parser.parse_args()
    texts = [str(text) for text in pq.read_table(options.texts)["text"].to_pylist()]
    cases = [
        (f"first {_ROWS} rows of {_MANY_FILES:,} files", FIRST_ROWS, _MANY_FILES, texts[:_ROWS]),
        (f"first {_ROWS} rows of {_FEW_FILES} files", FIRST_ROWS, _FEW_FILES, texts[:_ROWS]),
        (f"count {_FEW_FILES} files", COUNT, _FEW_FILES, _FEW_FILES * len(texts)),
    ]
    results = {}
    for name, actions, files, expected in cases:
        folder = prepare(texts, options.data, files)
        results[name] = measure(actions, folder, expected, options.repeats)
    rows = []
    for name, by_library in results.items():
        ours, *peers = by_library.values()
        rows.append([name, *(f"{each:.3f}" for each in (ours, *peers)), f"{min(peers) / ours:.1f}"])
    print(markdown.table(["Seconds", *FIRST_ROWS, "Lead over the best"], rows))
    print(machine.hardware(), machine.versions())
    if options.json:
        options.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
