"""Time the loader on a dataset.

The consumer reads every delivered byte and does nothing else.
Times include opening the files.

example:
  headrace bench data/dlrm --workload dlrm --shuffle rows --epochs 3
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import get_args

from headrace.cli.arguments import add_columns, add_source, source_options
from headrace.cli.outcome import Outcome
from headrace.cli.tables import labelled
from headrace.cli.terminal import progress_bar
from headrace.commands.bench import DEFAULT_BATCH_SIZE, Benchmark, IoMode, Shuffle, bench
from headrace.units import describe_count, describe_size
from headrace.workload import WORKLOADS

_SHUFFLES: dict[str, Shuffle] = {"none": False, "blocks": "blocks", "rows": True}


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    add = parser.add_argument
    add("--workload", metavar="NAME", help=f"take the columns and batch size from: {', '.join(WORKLOADS)}")
    add_columns(parser)
    add("--batch-size", type=int, metavar="N", help=f"rows in a batch (default: {DEFAULT_BATCH_SIZE})")
    add(
        "--shuffle",
        nargs="?",
        choices=_SHUFFLES,
        const="rows",
        default="none",
        help="what to shuffle; alone, rows",
    )
    add("--seed", type=int, default=0, metavar="N", help="of the shuffle (default: 0)")
    add("--epochs", type=int, default=1, metavar="N", help="passes over the data (default: 1)")
    add("--threads", type=int, metavar="N", help="decoding threads (default: by the usable cores)")
    add("--memory", metavar="SIZE", help="the loader's budget, such as 512MB")
    add("--prefetch", type=int, metavar="N", help="batches to decode ahead")
    add("--io", choices=get_args(IoMode), default="auto", help="how files are read (default: auto)")
    add("--cold", action="store_true", help="first evict the files from the page cache")


def run(arguments: Namespace) -> Outcome:
    with progress_bar("reading") as progress:
        result = bench(
            **source_options(arguments),
            workload=arguments.workload,
            columns=arguments.columns,
            batch_size=arguments.batch_size,
            shuffle=_SHUFFLES[arguments.shuffle],
            seed=arguments.seed,
            epochs=arguments.epochs,
            threads=arguments.threads,
            memory=arguments.memory,
            prefetch=arguments.prefetch,
            io=arguments.io,
            cold=arguments.cold,
            progress=progress,
        )
    return Outcome(result, _lines(result))


def _lines(result: Benchmark) -> Iterator[str]:
    delivered = f"{describe_size(result.bytes_delivered)} in {describe_count(result.columns, 'column')}"
    read = f"{describe_size(result.bytes_read)}; {describe_size(result.bytes_from_disk)} from disk"
    batches = f"{result.rows:,} in {describe_count(result.batches, 'batch')}"
    stages = ", ".join(f"{stage} {seconds:.2f} s" for stage, seconds in result.stage_seconds.items())
    return labelled(
        {
            "delivered": f"{result.delivered_bytes_per_second / 1e9:.3g} GB/s  ({delivered})",
            "read": f"{result.read_bytes_per_second / 1e9:.3g} GB/s  ({read})",
            "rows": f"{result.rows_per_second:,.0f} rows/s  ({batches})",
            "per CPU-second": f"{result.delivered_bytes_per_cpu_second / 1e9:.3g} GB delivered",
            "time": f"{result.seconds:.3f} s  ({result.cpu_seconds:.3f} s of CPU)",
            "first batch": f"{result.first_batch_seconds * 1000:,.1f} ms",
            "peak memory": describe_size(result.peak_memory_bytes),
            "bottleneck": f"{result.bottleneck}  ({stages})",
            "checksum": result.checksum,
        }
    )
