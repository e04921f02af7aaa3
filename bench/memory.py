"""Measures the peak anonymous memory of a fresh process that reads 1 GB, 10 GB or 30 GB."""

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
from bench.warming import Pages, keep_warm
from bench.workers import fresh_process
from headrace.benchmark.process_usage import anonymous_bytes

_LIMIT_BYTES = 512e6
# Of a 1 GB dataset. The last shows whether growth goes on, or a longer run only met a fuller queue.
_COPIES = (1, 10, 30)
_SAMPLE_SECONDS = 0.001
# Flat means that ten times the data adds no more than this to the peak.
_FLAT_GROWTH = 0.1


@dataclass(frozen=True)
class Peaks:
    columns: str
    shuffle: bool
    bytes_by_copies: dict[int, int]

    @property
    def growth(self) -> float:
        return self.bytes_by_copies[10] / self.bytes_by_copies[1] - 1


def main() -> int:
    options = new_parser(__doc__).parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    files = files_in(Datasets(options.data, gigabytes=1).reference())
    results = [
        Peaks(
            str(len(columns)) if columns else "all",
            shuffle,
            {copies: _peak(files, copies, columns, shuffle) for copies in _COPIES},
        )
        for columns in (None, READ_COLUMNS)
        for shuffle in (False, True)
    ]
    print(_as_markdown(results))
    if options.json:
        options.json.write_text(json.dumps(list(map(asdict, results)), indent=2))
    return 0


def _peak(files: list[Path], copies: int, columns: list[str] | None, shuffle: bool) -> int:
    keep_warm(files, Pages.SMALL)
    with tempfile.TemporaryDirectory(dir=files[0].parent.parent) as folder:
        for copy in range(copies):
            for path in files:
                Path(folder, f"{copy}-{path.name}").hardlink_to(path)
        peak, rows = _watch_epoch(Job(Path(folder), DLRM_BATCH_SIZE, columns), shuffle)
    expected_rows = copies * len(headrace.open(files))
    if rows != expected_rows:
        sys.exit(f"an epoch gave {rows} rows, not {expected_rows}")
    return peak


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
    header = ["Columns", "Order", *(f"Peak at {copies} GB" for copies in _COPIES), "Growth to 10 GB"]
    header += [f"Under {_LIMIT_BYTES / 1e6:.0f} MB", f"Flat (within {_FLAT_GROWTH:.0%})"]
    rows = [
        [
            peaks.columns,
            "shuffled" if peaks.shuffle else "unshuffled",
            *(f"{peak / 1e6:.0f} MB" for peak in peaks.bytes_by_copies.values()),
            f"{peaks.growth:+.0%}",
            markdown.met_or_missed(max(peaks.bytes_by_copies.values()) < _LIMIT_BYTES),
            markdown.met_or_missed(peaks.growth <= _FLAT_GROWTH),
        ]
        for peaks in results
    ]
    return markdown.table(header, rows)


if __name__ == "__main__":
    sys.exit(main())
