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
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa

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
TEXT_BYTES = 4096
BATCH_BYTES = 2 << 20
LEAST_SPEED = 0.8


@dataclass(frozen=True)
class Size:
    files: int
    blocks: int
    block_bytes: int
    bare_clients: tuple[BareClient, ...]


SIZES = {
    "large": Size(16, 8, 16 << 20, (BareClient(8 << 20, 8), BareClient(8 << 20, 32))),
    "medium": Size(128, 4, 2 << 20, (BareClient(16 << 20, 8), BareClient(16 << 20, 64))),
    "tiny": Size(10_000, 1, 32 << 10, (BareClient(1 << 20, 64),)),
}
CASES = [
    *(f"{format}-{size}" for format in ("parquet", "jsonl") for size in SIZES),
    *(f"{format}-medium" for format in ("arrow", "mds", "webdataset")),
]


@dataclass(frozen=True)
class Contents:
    bytes: int
    sum_of_values: int
    sum_of_words: int


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float


def has_numbers(name: str) -> bool:
    return name.startswith(("parquet", "arrow"))


def size_of(name: str) -> Size:
    return SIZES[name.partition("-")[2]]


def random_block(name: str, random: np.random.Generator) -> pa.RecordBatch:
    """Integers or letters, which cost little to decode."""
    size = size_of(name).block_bytes
    if has_numbers(name):
        values = random.integers(2**64, size=(COLUMNS, size // 8 // COLUMNS), dtype=np.uint64)
        return pa.record_batch({f"c{column}": values[column] for column in range(COLUMNS)})
    letters = (np.frombuffer(random.bytes(size), np.uint8) & 15) + ord("a")
    offsets = np.arange(0, size + 1, TEXT_BYTES, dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets.data), pa.py_buffer(letters.data)]
    return pa.record_batch({"txt": pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)})


def sum_of_values(column: Any) -> int:
    if isinstance(column, np.ndarray):
        return int(column.sum())
    _, offsets, text = column.buffers()
    start = int(np.frombuffer(offsets, np.int64 if "large" in str(column.type) else np.int32)[column.offset])
    return sum_of_words(memoryview(text)[start : start + len(column) * TEXT_BYTES])


def write_files(name: str, folder: Path) -> int:
    """Without an index. Returns the sum of the values."""
    format, size = name.partition("-")[0], size_of(name)
    random, total = np.random.default_rng(0), 0
    rows = random_block(name, random).num_rows
    settings: dict[str, Any] = {"block_rows": rows, "codec": "none"} if has_numbers(name) else {}
    if format == "parquet":  # As pyarrow writes it.
        settings |= {"layout": "general", "dictionary": False}
    with headrace.Writer(folder, format=format, max_rows=size.blocks * rows, **settings) as writer:
        for _ in range(size.files * size.blocks):
            block = random_block(name, random)
            total += sum(
                sum_of_values(column.to_numpy() if has_numbers(name) else column) for column in block.columns
            )
            writer.write(block)
    return total % 2**64


def prepare(name: str, server: S3Endpoint, folder: Path) -> Contents:
    record = folder / f"{name}.json"
    if record.exists():
        return Contents(**json.loads(record.read_text()))
    filesystem = server.filesystem(allow_delayed_open=True)
    filesystem.create_dir(BUCKET)
    size = word_sum = 0
    with TemporaryDirectory(dir=folder) as scratch:
        value_sum = write_files(name, Path(scratch))
        for path in Path(scratch).glob("[!_.]*"):
            data = path.read_bytes()
            with filesystem.open_output_stream(f"{BUCKET}/{name}/{path.name}") as file:
                file.write(data)
            size, word_sum = size + len(data), word_sum + sum_of_words(data)
    os.environ.update(server.environment)
    headrace.index(f"s3://{BUCKET}/{name}", out=index_of(name))
    contents = Contents(size, value_sum, word_sum % 2**64)
    record.write_text(json.dumps(asdict(contents)))
    return contents


def index_of(name: str) -> str:
    """Apart from the data, so that it can be read with and without."""
    return f"s3://{BUCKET}/{name}.index"


def load(name: str, cache: CacheChoice, *, is_indexed: bool = False) -> int:
    dataset = headrace.open(f"s3://{BUCKET}/{name}", cache=cache, index=is_indexed and index_of(name))
    rows = BATCH_BYTES // (8 * COLUMNS if has_numbers(name) else TEXT_BYTES)
    with headrace.Loader(dataset, rows, cache=cache) as loader:
        columns = (batch[column] for batch in loader for column in batch if column != "__key__")
        return sum(map(sum_of_values, columns)) % 2**64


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
    kept = Path(cache.path)

    def empty_cache() -> None:
        shutil.rmtree(kept, ignore_errors=True)
        kept.mkdir(0o700)

    def time_bare(client: BareClient, keep_in: Path | None = None) -> Timing:
        fetch = partial(client.fetch, endpoint.filesystem, f"{BUCKET}/{name}", keep_in)
        return best_of(passes, fetch, contents.sum_of_words, empty_cache)

    bare = {client: time_bare(client) for client in size_of(name).bare_clients}
    best = min(bare, key=lambda client: bare[client].wall_seconds)
    expected = contents.sum_of_values
    timings = {
        "pyarrow.fs": bare[best],
        "and writing": time_bare(best, kept),
        "Cache off": best_of(passes, partial(load, name, False), expected),
        "Cache off, indexed": best_of(passes, partial(load, name, False, is_indexed=True), expected),
        "Cache empty": best_of(passes, partial(load, name, cache), expected, empty_cache),
        "Cache full": best_of(passes, partial(load, name, cache), expected),
    }
    empty_cache()
    return timings


def describe(timing: Timing, bare: Timing, size: int) -> str:
    if timing is bare:
        return f"{size / 1e6 / timing.wall_seconds:.0f} MB/s ({timing.cpu_seconds / size * 1e9:.2f} s/GB)"
    speed = bare.wall_seconds / timing.wall_seconds
    mark = "" if round(speed, 2) >= LEAST_SPEED else "**"
    return f"{mark}{speed:.2f}x{mark} ({timing.cpu_seconds / bare.cpu_seconds:.1f}x)"


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--cases", default=",".join(CASES), help="each FORMAT-SIZE (default: %(default)s)")
    parser.add_argument("--latencies", default="0,50", help="in milliseconds (default: %(default)s)")
    parser.add_argument("--passes", type=int, default=1, help="the fastest counts; 0 only makes the data")
    options = parser.parse_args()
    folder = options.data / "remote"
    cache = headrace.Cache(folder / "cache", "8GB")
    rows, records = [], []
    timings: dict[str, Timing] = {}
    with running_minio(folder) as server, running_proxy(server.port) as proxy:
        for name in options.cases.split(","):
            contents = prepare(name, server, folder)
            # So that the first reader does not wait for the server's disk.
            for path in (folder / "data" / BUCKET / name).rglob("*.*"):
                if path.is_file():
                    path.read_bytes()
            for latency in map(int, options.latencies.split(",")) if options.passes else ():
                proxy.inject(latency=latency / 1000)
                endpoint = S3Endpoint(proxy.port) if latency else server
                timings = compare(name, contents, endpoint, cache, options.passes)
                cells = (
                    describe(timing, timings["pyarrow.fs"], contents.bytes) for timing in timings.values()
                )
                rows.append([name, f"{latency} ms", *cells])
                for reader, timing in timings.items():
                    records.append({"case": name, "latency_ms": latency, "reader": reader, **asdict(timing)})
    print(f"{machine.hardware()}; pyarrow {pa.__version__}\n")
    print(markdown.table(["Files", "Latency", *timings], rows))
    if options.json:
        options.json.write_text(json.dumps(records, indent=2))


if __name__ == "__main__":
    main()
