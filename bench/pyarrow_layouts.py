"""Which layouts and reader settings help pyarrow's own reader on the DLRM workload.

The starting point is how MLPerf Storage's DLIO reads when it decodes: a mapped `ParquetFile`, one row group
at a time, on pyarrow's threads. Every byte is then read, and a wrong checksum exits with 1.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import headrace
from bench import machine, markdown
from bench.arguments import new_parser
from bench.job import Batches, Job, Reader
from bench.timing import Sample, settle, time_pass
from headrace.benchmark.page_cache import evict_from_page_cache, keep_in_page_cache, load_into_page_cache
from headrace.tuning.effect import Effect
from headrace.workload import DLRM

_FILES = 2
# Whole batches for every accelerator.
_LARGE_BLOCK_ROWS = 6 * DLRM.batch_size
_PLAIN = {"layout": "reference", "dictionary": False}

LAYOUTS: dict[str, dict[str, Any]] = {
    "reference": {"layout": "reference"},
    "no dictionary": _PLAIN,
    "no dictionary, row groups of 6 batches": _PLAIN | {"block_rows": _LARGE_BLOCK_ROWS},
    "aligned": {},
    "aligned, row groups of 6 batches": {"block_rows": _LARGE_BLOCK_ROWS},
    "IPC file": {"format": "arrow"},
    "IPC file, chunks of 6 batches": {"format": "arrow", "block_rows": _LARGE_BLOCK_ROWS},
}


@dataclass(frozen=True)
class Settings:
    memory_map: bool = True
    use_threads: bool = True
    pre_buffer: bool = False


SETTINGS = {
    "mmap, threads": Settings(),
    "mmap, 1 thread": Settings(use_threads=False),
    "read, threads": Settings(memory_map=False),
    "read, 1 thread": Settings(memory_map=False, use_threads=False),
    "pre_buffer, threads": Settings(memory_map=False, pre_buffer=True),
}
_START = ("reference", "mmap, threads")

Trial = tuple[str, str]
"""The names of a layout and of the reader's settings."""


def read(settings: Settings, job: Job) -> Batches:
    for path in job.files:
        yield from (_record_batches if path.suffix == ".arrow" else _row_groups)(path, settings, job.columns)


def _row_groups(path: Path, settings: Settings, columns: list[str] | None) -> Iterator[pa.Table]:
    with pq.ParquetFile(path, memory_map=settings.memory_map, pre_buffer=settings.pre_buffer) as file:
        for number in range(file.num_row_groups):
            yield file.read_row_group(number, columns=columns, use_threads=settings.use_threads)


def _record_batches(path: Path, settings: Settings, columns: list[str] | None) -> Iterator[pa.RecordBatch]:
    with (pa.memory_map if settings.memory_map else pa.OSFile)(str(path), "r") as source:
        names = pa.ipc.open_file(source).schema.names
        # A mapping touches only the columns that are used. Naming them would make pyarrow copy them.
        fields = None if settings.memory_map else [names.index(name) for name in columns or names]
        options = pa.ipc.IpcReadOptions(use_threads=settings.use_threads, included_fields=fields)
        file = pa.ipc.open_file(source, options=options)
        for number in range(file.num_record_batches):
            yield file.get_batch(number).select(columns or names)


def main() -> int:
    options = _parse_options()
    columns = None if options.all_columns else DLRM.read_columns
    options.data.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.data) as folder:
        jobs = {name: _generate(Path(folder, name), options.blocks, columns) for name in LAYOUTS}
        sizes = {name: sum(path.stat().st_size for path in job.files) for name, job in jobs.items()}
        expected = headrace.bench(jobs["reference"].files, columns=columns)
        samples = _measure(jobs, options.repeats, cold=options.cold)

    cache = "cold" if options.cold else "warm"
    print(f"{expected.rows:,} rows of {expected.columns} columns, {cache}, median of {options.repeats}.")
    print(f"pyarrow {pa.__version__} on {machine.hardware()}.\n")
    print(_as_table(samples, sizes, expected.bytes_delivered))
    if options.json:
        records = [
            {"layout": layout, "reader": reader, "stored_bytes": sizes[layout], **asdict(sample)}
            for (layout, reader), passes in samples.items()
            for sample in passes
        ]
        options.json.write_text(json.dumps({"bytes": expected.bytes_delivered, "passes": records}, indent=2))
    digest = int(expected.checksum, 16)
    wrong = [trial for trial, passes in samples.items() if any(each.digest != digest for each in passes)]
    for trial in wrong:
        print(f"wrong data: {'; '.join(trial)}", file=sys.stderr)
    return 1 if wrong else 0


def _parse_options() -> argparse.Namespace:
    parser = new_parser(__doc__)
    add = parser.add_argument
    add("--blocks", type=int, default=4, metavar="N", help="size of a file, in 6 batches (default: 4)")
    add("--repeats", type=int, default=5, choices=range(2, 100), metavar="N", help="(default: 5)")
    add("--all-columns", action="store_true", help="read all 200 columns, not the workload's 40")
    add("--cold", action="store_true", help="evict the files from the page cache before each pass")
    return parser.parse_args()


def _generate(folder: Path, blocks: int, columns: list[str] | None) -> Job:
    rows = blocks * _LARGE_BLOCK_ROWS
    headrace.datagen(DLRM, folder, files=_FILES, rows_per_file=rows, **LAYOUTS[folder.name])
    return Job(folder, DLRM.batch_size, columns)


def _measure(jobs: dict[str, Job], repeats: int, *, cold: bool) -> dict[Trial, list[Sample]]:
    samples: dict[Trial, list[Sample]] = {
        (layout, name): []
        for layout in jobs
        for name, settings in SETTINGS.items()
        # Uncompressed IPC has nothing to decode on threads, and nothing to pre-buffer.
        if not layout.startswith("IPC") or not settings.use_threads
    }
    readers = {name: Reader("pyarrow", name, partial(read, each)) for name, each in SETTINGS.items()}
    for layout, name in samples:
        # Lazy imports and the start of thread pools stay out of the timings.
        time_pass(readers[name], replace(jobs[layout], first_batch_only=True))
    for job in () if cold else jobs.values():
        load_into_page_cache(job.files)
    trials = list(samples)
    for _ in range(repeats):
        # Interleaved, so that a noisy neighbour slows every trial; reversed, so that none is always first.
        trials.reverse()
        for layout, name in trials:
            (evict_from_page_cache if cold else keep_in_page_cache)(jobs[layout].files)
            settle()
            samples[layout, name].append(time_pass(readers[name], jobs[layout]))
    return samples


def _as_table(samples: dict[Trial, list[Sample]], sizes: dict[str, int], delivered: int) -> str:
    def rates(trial: Trial) -> list[float]:
        return [delivered / 1e9 / sample.wall_seconds for sample in samples[trial]]

    def row(trial: Trial) -> list[str]:
        effect = Effect.between(rates(trial), rates(_START))
        cpu_seconds = statistics.median(sample.cpu_seconds for sample in samples[trial])
        return [
            *trial,
            f"{statistics.median(rates(trial)):.2f} ({min(rates(trial)):.2f} to {max(rates(trial)):.2f})",
            "" if trial == _START else f"{effect.ratio:.2f}{' (noise)' if effect.verdict == 'noise' else ''}",
            f"{delivered / 1e9 / cpu_seconds:.2f}",
            f"{sizes[trial[0]] / 1e6:.0f}",
        ]

    header = ["Layout", "Reader", "GB/s", "Times the first", "GB per CPU-second", "MB on disk"]
    return markdown.table(header, [row(trial) for trial in samples])


if __name__ == "__main__":
    sys.exit(main())
