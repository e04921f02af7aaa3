"""Reading from MinIO, beside the bare client at its best. Needs `make servers`.

A pass is timed from the listing until the last byte has been read.
"""

import json
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import headrace
from bench import machine, markdown
from bench.arguments import new_parser
from bench.peers.bare_s3 import BareClient, sum_of_words
from bench.timing import settle
from headrace.cache import CacheChoice
from tests.python.servers.minio import S3Endpoint, running_minio
from tests.python.servers.proxy import running_proxy

BUCKET = "bench"
COLUMNS = 8
BATCH_ROWS = 32768
LEAST_SPEED = 0.8
MOST_CPU = 1.3


@dataclass(frozen=True)
class Case:
    """Plain Parquet files of random integers, which cost next to nothing to decode."""

    files: int
    groups: int
    group_bytes: int
    bare_clients: tuple[BareClient, ...]


def _grid(range_mebibytes: tuple[int, ...], threads: tuple[int, ...]) -> tuple[BareClient, ...]:
    return tuple(BareClient(size << 20, count) for size in range_mebibytes for count in threads)


CASES = {
    "large": Case(16, 8, 16 << 20, _grid((4, 8, 32), (8, 32))),
    "medium": Case(128, 4, 2 << 20, _grid((8,), (8, 32, 64))),
    "small": Case(1000, 1, 256 << 10, _grid((1,), (8, 32, 64))),
    "tiny": Case(1000, 1, 32 << 10, _grid((1,), (8, 32, 64))),
}


@dataclass(frozen=True)
class Contents:
    bytes: int
    sum_of_values: int
    sum_of_words: int


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float


def prepare(name: str, server: S3Endpoint, folder: Path) -> Contents:
    record = folder / f"{name}.json"
    if record.exists():
        return Contents(**json.loads(record.read_text()))
    case, filesystem = CASES[name], server.filesystem()
    filesystem.create_dir(BUCKET)
    group_rows = case.group_bytes // 8 // COLUMNS
    size = value_sum = word_sum = 0
    for index in range(case.files):
        values = np.random.default_rng(index).integers(
            2**64, size=(COLUMNS, case.groups * group_rows), dtype=np.uint64
        )
        sink = pa.BufferOutputStream()
        table = pa.table({f"c{column}": values[column] for column in range(COLUMNS)})
        pq.write_table(table, sink, row_group_size=group_rows, compression="none", use_dictionary=False)
        data = sink.getvalue().to_pybytes()
        with filesystem.open_output_stream(f"{BUCKET}/{name}/{index:05}.parquet") as file:
            file.write(data)
        size, value_sum, word_sum = (
            size + len(data),
            value_sum + int(values.sum()),
            word_sum + sum_of_words(data),
        )
    contents = Contents(size, value_sum % 2**64, word_sum % 2**64)
    record.write_text(json.dumps(asdict(contents)))
    return contents


def index_of(name: str) -> str:
    """Apart from the data, so that it can be read with and without."""
    return f"s3://{BUCKET}/{name}.index"


def load(name: str, cache: CacheChoice, *, is_indexed: bool = True) -> int:
    dataset = headrace.open(f"s3://{BUCKET}/{name}", cache=cache, index=is_indexed and index_of(name))
    with headrace.Loader(dataset, BATCH_ROWS, cache=cache) as loader:
        return sum(int(column.sum()) for batch in loader for column in batch.values()) % 2**64


def best_of(
    passes: int, read: Callable[[], int], expected: int, before: Callable[[], object] = tuple
) -> Timing:
    timings = []
    for _ in range(passes):
        before()
        settle()
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        result = read()
        timings.append(Timing(time.perf_counter() - wall_start, time.process_time() - cpu_start))
        if result != expected:
            raise SystemExit("a reader delivered other bytes than were stored")
    return min(timings, key=lambda timing: timing.wall_seconds)


def compare(
    name: str, contents: Contents, endpoint: S3Endpoint, cache: headrace.Cache, passes: int
) -> dict[str, Timing]:
    """The bare client comes first."""
    os.environ.update(endpoint.environment)

    def time_bare(client: BareClient, passes: int) -> Timing:
        return best_of(
            passes, partial(client.fetch, endpoint.filesystem, f"{BUCKET}/{name}"), contents.sum_of_words
        )

    best = min(CASES[name].bare_clients, key=lambda client: time_bare(client, 1).wall_seconds)
    empty_cache = partial(shutil.rmtree, cache.path, ignore_errors=True)
    timings = {
        f"pyarrow.fs, {best}": time_bare(best, passes),
        "no index, cache off": best_of(
            passes, partial(load, name, False, is_indexed=False), contents.sum_of_values
        ),
        "cache off": best_of(passes, partial(load, name, False), contents.sum_of_values),
        "cache empty": best_of(passes, partial(load, name, cache), contents.sum_of_values, empty_cache),
        "cache full": best_of(passes, partial(load, name, cache), contents.sum_of_values),
    }
    empty_cache()
    return timings


def describe(timing: Timing, bare: Timing, size: int) -> list[str]:
    speed, cpu = bare.wall_seconds / timing.wall_seconds, timing.cpu_seconds / bare.cpu_seconds
    figures = [f"{size / 1e6 / timing.wall_seconds:.0f}", f"{timing.cpu_seconds / size * 1e9:.2f}"]
    if timing is bare:
        return [*figures, "", ""]
    return [
        *figures,
        f"{speed:.2f}x, {markdown.met_or_missed(speed >= LEAST_SPEED)}",
        f"{cpu:.2f}x, {markdown.met_or_missed(cpu <= MOST_CPU)}",
    ]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cases", default=",".join(CASES), help="default: %(default)s")
    parser.add_argument("--latencies", default="0,50", help="in milliseconds (default: %(default)s)")
    parser.add_argument("--passes", type=int, default=2, help="the fastest counts; 0 only makes the data")
    options = parser.parse_args()
    folder = options.data / "remote"
    cache = headrace.Cache(folder / "cache", "8GB")
    rows, records = [], []
    with running_minio(folder) as server, running_proxy(server.port) as proxy:
        for name in options.cases.split(","):
            contents = prepare(name, server, folder)
            os.environ.update(server.environment)
            headrace.index(f"s3://{BUCKET}/{name}", out=index_of(name))
            for latency in map(int, options.latencies.split(",")) if options.passes else ():
                proxy.inject(latency=latency / 1000)
                endpoint = S3Endpoint(proxy.port) if latency else server
                timings = compare(name, contents, endpoint, cache, options.passes)
                bare = next(iter(timings.values()))
                for reader, timing in timings.items():
                    rows.append([name, f"{latency} ms", reader, *describe(timing, bare, contents.bytes)])
                    records.append({"case": name, "latency_ms": latency, "reader": reader, **asdict(timing)})
    print(f"{machine.hardware()}; pyarrow {pa.__version__}\n")
    print(markdown.table(["Files", "Latency", "Reader", "MB/s", "CPU s/GB", "Speed", "CPU"], rows))
    if options.json:
        options.json.write_text(json.dumps(records, indent=2))


if __name__ == "__main__":
    main()
