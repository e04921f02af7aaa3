"""Measures the peak anonymous memory of a fresh process that reads 1 GB, and of one that reads 10 GB."""

import json
import logging
import os
import sys
import tempfile
from concurrent.futures import wait
from dataclasses import asdict, dataclass
from pathlib import Path

import headrace
from bench import markdown, ours
from bench.arguments import new_parser
from bench.datasets import DLRM_BATCH_SIZE, READ_COLUMNS, Datasets, files_in
from bench.job import Job
from bench.workers import fresh_process
from headrace.benchmark.page_cache import load_into_page_cache
from headrace.benchmark.process_usage import anonymous_bytes

_LIMIT_BYTES = 512e6
_COPIES = 10
_SAMPLE_SECONDS = 0.001
# Flat means that ten times the data adds no more than this to the peak.
_FLAT_GROWTH = 0.1


@dataclass(frozen=True)
class Peaks:
    columns: str
    shuffle: bool
    small_bytes: int
    large_bytes: int

    @property
    def growth(self) -> float:
        return self.large_bytes / self.small_bytes - 1


def main() -> int:
    options = new_parser(__doc__).parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    small = Datasets(options.data, gigabytes=1).reference()
    load_into_page_cache(files_in(small))
    with tempfile.TemporaryDirectory(dir=options.data) as large:
        for copy in range(_COPIES):
            for path in files_in(small):
                Path(large, f"{copy}-{path.name}").hardlink_to(path)
        results = [
            _compare(small, Path(large), columns, shuffle)
            for columns in (None, READ_COLUMNS)
            for shuffle in (False, True)
        ]
    print(_as_markdown(results))
    if options.json:
        options.json.write_text(json.dumps(list(map(asdict, results)), indent=2))
    return 0


def _compare(small: Path, large: Path, columns: list[str] | None, shuffle: bool) -> Peaks:
    small_peak, small_rows = _watch_epoch(Job(small, DLRM_BATCH_SIZE, columns), shuffle)
    large_peak, large_rows = _watch_epoch(Job(large, DLRM_BATCH_SIZE, columns), shuffle)
    if large_rows != _COPIES * small_rows:
        sys.exit(f"{_COPIES} copies of {small_rows} rows gave {large_rows} rows")
    return Peaks(str(len(columns)) if columns else "all", shuffle, small_peak, large_peak)


def _watch_epoch(job: Job, shuffle: bool) -> tuple[int, int]:
    """The peak, with the interpreter and its imports, and the rows read."""
    with fresh_process() as process:
        pid = process.submit(os.getpid).result()
        rows = process.submit(_read_epoch, job, shuffle)
        # Sampled from outside, where the GIL cannot delay it.
        peak = 0
        while not wait([rows], _SAMPLE_SECONDS).done:
            peak = max(peak, anonymous_bytes(pid))
        return max(peak, anonymous_bytes(pid)), rows.result()


def _read_epoch(job: Job, shuffle: bool) -> int:
    digest = headrace.Digest()
    for batch in ours.open_loader(job, shuffle):
        digest.update(batch)
    return digest.rows


def _as_markdown(results: list[Peaks]) -> str:
    header = ["Columns", "Order", "Peak at 1 GB", f"At {_COPIES} GB", "Growth"]
    header += [f"Under {_LIMIT_BYTES / 1e6:.0f} MB", f"Flat (within {_FLAT_GROWTH:.0%})"]
    rows = [
        [
            peaks.columns,
            "shuffled" if peaks.shuffle else "unshuffled",
            f"{peaks.small_bytes / 1e6:.0f} MB",
            f"{peaks.large_bytes / 1e6:.0f} MB",
            f"{peaks.growth:+.0%}",
            markdown.met_or_missed(max(peaks.small_bytes, peaks.large_bytes) < _LIMIT_BYTES),
            markdown.met_or_missed(peaks.growth <= _FLAT_GROWTH),
        ]
        for peaks in results
    ]
    return markdown.table(header, rows)


if __name__ == "__main__":
    sys.exit(main())
