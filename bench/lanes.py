"""Times what ranks and mixing cost: a seek in a billion rows, and reading through several lanes."""

import json
import multiprocessing
import os
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pyarrow as pa

import headrace
from bench import markdown
from bench.arguments import new_parser
from headrace.benchmark.page_cache import load_into_page_cache

SHARDS, SHARD_ROWS = 125_000, 8000
# File systems limit the links to one file.
LINKS_TO_A_FILE = 25_000
REPEATS = 5


def write_billion_rows(folder: Path) -> None:
    """One MDS shard under many names."""
    with headrace.Writer(folder / "one", format="mds") as writer:
        writer.write(pa.table({"id": np.arange(SHARD_ROWS)}))
    (entry,) = json.loads((folder / "one/index.json").read_text())["shards"]
    content = (folder / "one" / entry["raw_data"]["basename"]).read_bytes()
    paths = [folder / "many" / f"shard.{number:06}.mds" for number in range(SHARDS)]
    paths[0].parent.mkdir()
    for number, path in enumerate(paths):
        if number % LINKS_TO_A_FILE == 0:
            path.write_bytes(content)
        else:
            os.link(paths[number - number % LINKS_TO_A_FILE], path)
    entries = [entry | {"raw_data": entry["raw_data"] | {"basename": path.name}} for path in paths]
    (folder / "many/index.json").write_text(json.dumps({"version": 2, "shards": entries}))


def seek(folder: Path) -> list[list[str]]:
    """As one rank of 512, near the end of the third epoch."""
    rows, start, memory = [], time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    def note(stage: str) -> None:
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory
        rows.append([stage, f"{time.perf_counter() - start:.2f}", f"{grown * 1024 / 1e6:.0f}"])

    dataset = headrace.open(folder)
    note("open: list the files and read index.json")
    loader = headrace.Loader(dataset, 4, shuffle=True, epochs=None, world=headrace.World(300, 512, 8))
    loader.load_state_dict(loader.state_dict() | {"step": 3 * len(dataset) // 2048 - 1000})
    if next(iter(loader)).num_rows != 4 or len(dataset) != SHARDS * SHARD_ROWS:
        raise RuntimeError("the loader gave other rows")
    note("and plan, seek and give the first batch")
    return rows


def read(source: Any, batch_size: int, **options: Any) -> tuple[float, float, int]:
    digest, cpu, start = headrace.Digest(), time.process_time(), time.perf_counter()
    for batch in headrace.Loader(source, batch_size, **options):
        digest.update(batch)
    return (
        digest.bytes / (time.process_time() - cpu),
        digest.bytes / (time.perf_counter() - start),
        digest.rows,
    )


def throughput(name: str, dataset: headrace.Dataset, batch_size: int) -> Iterator[list[str]]:
    third = len(dataset) // 3
    streams = [headrace.Stream(dataset.slice(start, start + third)) for start in (0, third, 2 * third)]
    whole = dataset.slice(0, 3 * third)
    cases: dict[str, tuple[object, dict[str, Any]]] = {
        "one lane": (whole, {}),
        "8 lanes": (whole, {"lanes": 8}),
        "64 lanes": (whole, {"lanes": 64}),
        **{
            f"3 streams, {method}": (streams, {"batching": method})
            for method in ("random", "stratified", "per_stream")
        },
    }
    for case, (source, options) in cases.items():
        cells = [name, case]
        for shuffle in (False, True):
            runs = [read(source, batch_size, shuffle=shuffle, **options) for _ in range(REPEATS)]
            if any(rows != len(whole) for _, _, rows in runs):
                raise RuntimeError(f"{case} gave other rows")
            cells.append(" / ".join(f"{median(run[clock] for run in runs) / 1e9:.2f}" for clock in (0, 1)))
        yield cells


def write_tokens(folder: Path) -> None:
    tokens = np.random.default_rng(0).integers(0, 128_000, (96 * 1024, 2048), np.int32)
    with headrace.Writer(folder, format="mds") as writer:
        writer.write({"tokens": tokens})


def main() -> None:
    arguments = new_parser(__doc__).parse_args()
    data = arguments.data / "lanes"
    if not (data / "billion/many/index.json").exists():
        write_billion_rows(data / "billion")
    if not (data / "tokens").exists():
        write_tokens(data / "tokens")
    headrace.datagen("dlrm", data / "dlrm", files=6, rows_per_file=14 * 12288)

    # A fresh process, since the peak of memory never falls.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        stages = process.submit(seek, data / "billion/many").result()
    print(markdown.table(["A billion rows in 125,000 shards", "Seconds", "MB"], stages), end="\n\n")
    load_into_page_cache([*data.glob("dlrm/*.parquet"), *data.glob("tokens/*.mds")])
    rates = [
        *throughput("DLRM, tuned Parquet", headrace.open(data / "dlrm"), 12288),
        *throughput("2048 tokens, MDS", headrace.open(data / "tokens"), 64),
    ]
    print(markdown.table(["GB per CPU-second / GB/s", "On one rank", "In order", "Shuffled"], rates))
    if arguments.json:
        arguments.json.write_text(json.dumps({"seek": stages, "throughput": rates}, indent=2))


if __name__ == "__main__":
    main()
