"""Times tuned `datagen` beside pyarrow's writer, and beside a bare write of as many bytes.

Each writes on all cores and ends with its files on storage. pyarrow is handed the rows in memory, while
`datagen`'s time includes making them. Exits with 1 if the two wrote different rows.
"""

import argparse
import json
import mmap
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import headrace
from bench import machine, markdown
from bench.arguments import new_parser
from bench.datasets import files_in
from bench.peers.read_ahead import CORES
from headrace.workload import DLRM
from headrace.workload.rows import VALUES, Rows

TARGET = 4

_OURS = "headrace datagen"
_BARE_WRITE_BYTES = 8 << 20
_INT8_COLUMNS = [column.name for column in DLRM.columns if column.dtype == "int8"]


@dataclass
class Timings:
    stored_bytes: int = 0
    cpu_seconds: list[float] = field(default_factory=list)
    wall_seconds: list[float] = field(default_factory=list)


def main() -> int:
    options = _parse_options()
    batches_per_file = max(
        1, round(options.gigabytes * 1e9 / DLRM.row_bytes / DLRM.batch_size / options.files)
    )
    rows_per_file = batches_per_file * DLRM.batch_size
    tables = _make_tables(options.values, options.files, rows_per_file)
    writers: dict[str, Callable[[Path], object]] = {
        _OURS: partial(
            headrace.datagen, "dlrm", files=options.files, rows_per_file=rows_per_file, values=options.values
        ),
        "pyarrow, all PLAIN": partial(_write_with_pyarrow, tables, []),
        "pyarrow, int8 by dictionary": partial(_write_with_pyarrow, tables, _INT8_COLUMNS),
    }
    bare = partial(_write_bare, _noise(), options.files, rows_per_file * DLRM.row_bytes)
    limits = {"bare write, cached": partial(bare, 0), "bare write, direct": partial(bare, os.O_DIRECT)}

    results = {name: Timings() for name in writers | limits}
    options.data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="datagen-", dir=options.data) as scratch:
        out = Path(scratch) / "out"
        for name, write in writers.items():
            _time(write, out, Timings())
            if _digest([pq.read_table(path) for path in files_in(out)]) != _digest(tables):
                print(f"{name} wrote other rows", file=sys.stderr)
                return 1
        # Taking turns spreads the disk's changes of pace over all of them.
        for _ in range(options.repeats):
            for name, write in (writers | limits).items():
                _time(write, out, results[name])

    print(_report(results, options.files * rows_per_file, options.values))
    if options.json:
        timings = {name: asdict(each) for name, each in results.items()}
        record = {"hardware": machine.hardware(), "versions": machine.versions(), "writers": timings}
        options.json.write_text(json.dumps(record, indent=2))
    return 0


def _parse_options() -> argparse.Namespace:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("--gigabytes", type=float, default=1, help="size of the rows, which are held in memory (default: 1)")
    add("--files", type=int, default=2 * CORES, metavar="N", help="how many (default: two for each core)")
    add("--values", choices=VALUES, default="random", help="as for datagen (default: random)")
    add("--repeats", type=int, default=5, metavar="N", help="timed runs (default: 5)")
    options = parser.parse_args()
    if min(options.gigabytes, options.files, options.repeats) <= 0:
        parser.error("--gigabytes, --files and --repeats must be positive")
    return options


def _make_tables(values: str, files: int, rows_per_file: int) -> list[pa.Table]:
    rows = Rows(DLRM.columns, values)

    def table(start: int) -> pa.Table:
        batches = rows.batches(range(start, start + rows_per_file), DLRM.batch_size)
        return pa.Table.from_batches(map(pa.record_batch, batches))

    return [table(index * rows_per_file) for index in range(files)]


def _write_with_pyarrow(tables: list[pa.Table], dictionary_columns: list[str], out: Path) -> None:
    """As near to the tuned layout as pyarrow comes: required columns, a page a chunk, a batch a group."""

    def write(index: int) -> None:
        with pa.OSFile(str(out / f"part-{index:05}.parquet"), "wb") as file:
            buffered = pa.BufferedOutputStream(file, 1 << 20)
            pq.write_table(
                tables[index],
                buffered,
                row_group_size=DLRM.batch_size,
                write_batch_size=DLRM.batch_size,
                compression="none",
                use_dictionary=dictionary_columns,  # type: ignore[arg-type]
                write_statistics=False,
            )
            buffered.flush()
            os.fsync(file.fileno())

    _write_files(write, len(tables), out)


def _noise() -> memoryview:
    """Aligned for direct writes, and in huge pages, which make fewer and larger requests of them."""
    memory = mmap.mmap(-1, _BARE_WRITE_BYTES, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    memory.madvise(mmap.MADV_HUGEPAGE)
    memory.write(os.urandom(_BARE_WRITE_BYTES))
    return memoryview(memory)


def _write_bare(noise: memoryview, files: int, file_bytes: int, flags: int, out: Path) -> None:
    def write(index: int) -> None:
        descriptor = os.open(out / f"part-{index:05}.parquet", os.O_WRONLY | os.O_CREAT | flags)
        with os.fdopen(descriptor, "wb", buffering=0) as file:
            left = file_bytes - file_bytes % mmap.PAGESIZE
            while left:
                left -= file.write(noise[:left])
            os.fsync(descriptor)

    _write_files(write, files, out)


def _write_files(write: Callable[[int], None], files: int, out: Path) -> None:
    out.mkdir()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(write, range(files)))
    folder = os.open(out, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)


def _time(write: Callable[[Path], object], out: Path, timings: Timings) -> None:
    shutil.rmtree(out, ignore_errors=True)
    os.sync()
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    write(out)
    timings.cpu_seconds.append(time.process_time() - cpu_start)
    timings.wall_seconds.append(time.perf_counter() - wall_start)
    timings.stored_bytes = sum(path.stat().st_size for path in files_in(out))


def _digest(tables: list[pa.Table]) -> int:
    digest = headrace.Digest()
    for table in tables:
        digest.update(table)
    return digest.value


def _report(results: dict[str, Timings], rows: int, values: str) -> str:
    gigabytes = rows * DLRM.row_bytes / 1e9

    def rates(seconds: list[float]) -> str:
        slowest, median, fastest = (gigabytes / pick(seconds) for pick in (max, statistics.median, min))
        return f"{median:.3g} ({slowest:.3g} to {fastest:.3g})"

    def verdict(seconds: Callable[[Timings], list[float]]) -> str:
        medians = {name: statistics.median(seconds(each)) for name, each in results.items()}
        ratio = min(median for name, median in medians.items() if name.startswith("pyarrow")) / medians[_OURS]
        return f"{ratio:.1f} times pyarrow's best, {markdown.met_or_missed(ratio >= TARGET)}"

    table = markdown.table(
        ["Writer", "GB per CPU-second", "GB/s", "Bytes a row"],
        [
            [name, rates(each.cpu_seconds), rates(each.wall_seconds), f"{each.stored_bytes / rows:.0f}"]
            for name, each in results.items()
        ],
    )
    return (
        f"{gigabytes:.2f} GB of {values} rows; medians and ranges of {len(results[_OURS].cpu_seconds)} runs. "
        f"{machine.hardware()}, pyarrow {pa.__version__}.\n\n{table}\n\n"
        f"The target is {TARGET} times.\n"
        f"- Per CPU-second: {verdict(lambda each: each.cpu_seconds)}.\n"
        f"- In wall time: {verdict(lambda each: each.wall_seconds)}."
    )


if __name__ == "__main__":
    sys.exit(main())
