"""Feeds emulated accelerators from warm DLRM files. Exits with 1 if a run delivers wrong data."""

import argparse
import json
import logging
import sys
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import pyarrow.parquet as pq

import headrace
from bench import machine, markdown
from bench.arguments import new_parser
from bench.datasets import READ_COLUMNS, Datasets, files_in
from bench.memory_rate import memory_read_rate
from bench.verify import WrongDataError
from headrace.benchmark.merge import spread
from headrace.benchmark.results import Spread
from headrace.workload import ACCELERATORS, DLRM

_TARGET_RATE = 15e9
_TARGET_SHARE_OF_MEMORY_RATE = 0.75
_STEP_THREADS: tuple[Literal[1, "all"], ...] = (1, "all")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Files:
    name: str
    layout: str
    format: str
    target_utilisation: float


_TUNED = (Files("tuned Parquet", "tuned", "parquet", 0.9), Files("Arrow IPC", "tuned", "arrow", 0.9))
_REFERENCE = Files("reference Parquet", "reference", "parquet", 0.7)


@dataclass(frozen=True)
class Grid:
    datasets: Datasets
    epochs: int
    repeats: int

    def paced(self, files: Files, accelerator: str) -> headrace.Benchmark:
        _log.info("measuring %s on %s", accelerator, files.name)
        folder = self._folder(files, ACCELERATORS[accelerator].batch_size)
        result = headrace.bench(
            folder,
            workload=DLRM,
            accelerator=accelerator,
            shuffle=False,  # Only then can pyarrow vouch for the checksum.
            epochs=self.epochs,
            repeats=self.repeats,
            warm=True,
        )
        return self._checked(result, files, tuple(READ_COLUMNS))

    def unpaced(self, files: Files, step_threads: Literal[1, "all"]) -> headrace.Benchmark:
        _log.info("measuring all columns of %s with step_threads=%s", files.name, step_threads)
        result = headrace.bench(
            self._folder(files, DLRM.batch_size),
            batch_size=DLRM.batch_size,
            step_threads=step_threads,
            epochs=self.epochs,
            repeats=self.repeats,
            warm=True,
        )
        return self._checked(result, files, None)

    def _folder(self, files: Files, batch_size: int) -> Path:
        return self.datasets.dlrm(files.layout, files.format, None if files is _REFERENCE else batch_size)

    def _checked(
        self, result: headrace.Benchmark, files: Files, columns: tuple[str, ...] | None
    ) -> headrace.Benchmark:
        expected = _checksum_by_pyarrow(self._folder(_REFERENCE, DLRM.batch_size), columns, self.epochs)
        for run in result.runs:
            if int(run.checksum, 16) != expected:
                raise WrongDataError(f"{files.name} gave checksum {run.checksum}, not {expected:016x}")
            if run.cache != "warm":
                _log.warning("%s was %s", files.name, run.cache)
        return result


def main() -> int:
    options = _parse_options()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    grid = Grid(Datasets(options.data, options.gigabytes), options.epochs, options.repeats)
    try:
        paced = [
            (files, grid.paced(files, accelerator))
            for files in (*_TUNED, _REFERENCE)
            for accelerator in ("b200", "mi355")
        ]
        unpaced = [(files, grid.unpaced(files, threads)) for files in _TUNED for threads in _STEP_THREADS]
    except WrongDataError as error:
        _log.error("%s", error)
        return 1
    epoch_bytes = unpaced[0][1].bytes_delivered // options.epochs
    memory_rate = spread([memory_read_rate(epoch_bytes) for _ in range(options.repeats)])

    legend = (
        f"Medians of {options.repeats} runs of {options.epochs} epochs over "
        f"{paced[0][1].dataset_rows:,} rows, with the lowest and highest. "
        f"All cores read memory at {_rates(memory_rate)} GB/s."
    )
    print(_paced_table(paced), _unpaced_table(unpaced, memory_rate), legend, machine.hardware(), sep="\n\n")
    if options.json:
        document = {
            "hardware": machine.hardware(),
            "versions": machine.versions(),
            "memory_read_bytes_per_second": asdict(memory_rate),
            "cases": [{"dataset": files.name, **asdict(result)} for files, result in (*paced, *unpaced)],
        }
        options.json.write_text(json.dumps(document, indent=2))
    return 0


def _parse_options() -> argparse.Namespace:
    parser = new_parser(__doc__)
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="runs of a case (default: 5)")
    parser.add_argument("--epochs", type=int, default=20, metavar="N", help="in a run (default: 20)")
    parser.add_argument("--gigabytes", type=float, default=1, help="size of each dataset (default: 1)")
    options = parser.parse_args()
    if min(options.repeats, options.epochs, options.gigabytes) <= 0:
        parser.error("--repeats, --epochs and --gigabytes must be positive")
    return options


@cache
def _checksum_by_pyarrow(folder: Path, columns: tuple[str, ...] | None, epochs: int) -> int:
    tables = [pq.read_table(path, columns=list(columns) if columns else None) for path in files_in(folder)]
    digest = headrace.Digest()
    for table in tables * epochs:
        digest.update(table)
    return digest.value


def _paced_table(cases: list[tuple[Files, headrace.Benchmark]]) -> str:
    rows = []
    for files, result in cases:
        utilisation = result.spread["utilisation"]
        rows.append(
            [
                f"{files.name}, {result.columns} columns",
                str(result.accelerator),
                f"{utilisation.median:.1%} ({utilisation.lowest:.1%} to {utilisation.highest:.1%})",
                _cores(result),
                f"{result.wait_latency.p99 * 1e3:.2f} ms",
                f"{files.target_utilisation:.0%}",
                markdown.met_or_missed(utilisation.median >= files.target_utilisation),
            ]
        )
    return markdown.table(["Files", "Accelerator", "AU", "Cores busy", "p99 wait", "Target", "Result"], rows)


def _unpaced_table(cases: list[tuple[Files, headrace.Benchmark]], memory_rate: Spread) -> str:
    target = min(_TARGET_RATE, _TARGET_SHARE_OF_MEMORY_RATE * memory_rate.median)
    rows = []
    for files, result in cases:
        rate = result.spread["delivered_bytes_per_second"]
        rows.append(
            [
                f"{files.name}, {result.columns} columns",
                str(result.step_threads),
                _rates(rate),
                f"{rate.median / memory_rate.median:.0%}",
                _cores(result),
                f"{target / 1e9:.1f}",
                markdown.met_or_missed(rate.median >= target),
            ]
        )
    header = ["Files", "Step threads", "GB/s", "Of memory's rate", "Cores busy", "Target", "Result"]
    return markdown.table(header, rows)


def _rates(rate: Spread) -> str:
    return f"{rate.median / 1e9:.1f} ({rate.lowest / 1e9:.1f} to {rate.highest / 1e9:.1f})"


def _cores(result: headrace.Benchmark) -> str:
    return f"{result.cpu_seconds / result.seconds:.2f}"


if __name__ == "__main__":
    sys.exit(main())
