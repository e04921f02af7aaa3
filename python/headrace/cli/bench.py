"""Time the loader, alone or against emulated accelerators.

Each step reads every delivered byte. Times include opening the files.
Under mpirun, each rank is one accelerator. A missed pass mark exits with 1.

examples:
  headrace bench data/dlrm --workload dlrm --accelerator b200 --warm --epochs 10
  headrace bench c4/ --tokenizer tokenizer.model --seq-len 2048 --step-seconds 0.05
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from typing import get_args

from headrace.arguments import number
from headrace.benchmark.mpi import is_follower
from headrace.benchmark.pace import DEFAULT_BATCH_SIZE, PACKED
from headrace.benchmark.results import Pacing
from headrace.cache import DEFAULT_LIMIT, Cache
from headrace.cli.bench_text import describe_benchmark
from headrace.cli.keywords import Keywords, keywords_of
from headrace.cli.outcome import ExitCode, Outcome
from headrace.cli.source_options import (
    SHUFFLES,
    add_columns,
    add_source,
    with_source,
)
from headrace.cli.terminal import progress_bar
from headrace.commands.bench import bench
from headrace.errors import Error, UsageError
from headrace.loader import IoMode
from headrace.pack import Layout
from headrace.workload import ACCELERATORS, WORKLOADS


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    add = parser.add_argument_group("what to emulate").add_argument
    add("--workload", metavar="NAME", help=f"{', '.join(WORKLOADS)}, or a DLIO workload file")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="override the workload, as in DLIO")
    add("--accelerator", type=str.lower, choices=ACCELERATORS, help="gives the batch size and the step time")
    add("--accelerators", type=int, metavar="N", help="how many step together (default: 1, or MPI's ranks)")
    add("--step-seconds", type=float, metavar="S", help="any step time; 0 is unpaced")
    add("--step-threads", type=thread_count, metavar="N|all", help="read a batch (default: 1)")
    add("--pacing", choices=get_args(Pacing), help="blocking sleeps as DLIO does")
    add("--pass-mark", type=percentage, metavar="PERCENT", help="the utilisation to reach (default: 70)")
    add("--mpi", action=BooleanOptionalAction, help="join an MPI job (default: if under mpirun)")

    defaults = f"By default {PACKED.steps} steps of {PACKED.batch_size} rows, and a pass mark of 99."
    add = parser.add_argument_group("packed text", defaults).add_argument
    add("--tokenizer", metavar="NAME", help="a file, a folder or a Hub name; without one, ids are packed")
    add("--seq-len", type=int, metavar="N", help=f"tokens in a row (default: {PACKED.seq_len})")
    add("--layout", choices=get_args(Layout), help="a batch's arrays (default: headrace)")

    add_columns(parser)
    add = parser.add_argument_group("each accelerator's loader").add_argument
    add("--batch-size", type=int, metavar="N", help=f"rows in a batch (default: {DEFAULT_BATCH_SIZE})")
    add("--shuffle", nargs="?", choices=SHUFFLES, const="rows", help="what to shuffle; alone, rows")
    add("--seed", type=int, metavar="N", help="of the shuffle (default: 0)")
    add("--epochs", type=int, metavar="N", help="passes over the data (default: 1)")
    add("--steps", type=int, metavar="N", help="batches to take, in place of --epochs")
    add("--threads", type=int, metavar="N", help="decoding threads (default: its share of the cores)")
    add("--memory", metavar="SIZE", help="the loader's budget, such as 512MB")
    add("--prefetch", type=int, metavar="N", help="batches to decode ahead")
    add("--io", choices=get_args(IoMode), help="how files are read (default: auto)")
    add("--cache", metavar="DIR", help="keep downloads in this folder (default: keep none)")
    add("--cache-limit", metavar="SIZE", help=f"the most that it holds (default: {DEFAULT_LIMIT})")

    add = parser.add_argument_group("measuring").add_argument
    add("--cold", action="store_true", help="evict the files from the page cache before each run")
    add("--warm", action="store_true", help="first read the files into the page cache")
    add("--repeats", type=int, metavar="N", help="report the median run and the spread")
    add("--summary", metavar="PATH", help="write DLIO's summary.json to this file or folder")


def thread_count(text: str) -> int | str:
    return text if text == "all" else int(text)


def percentage(text: str) -> float:
    return number("--pass-mark", float(text.removesuffix("%")), (0, 100)) / 100


def _keywords(arguments: Namespace) -> Keywords:
    keywords: Keywords = keywords_of(arguments) | {"shuffle": SHUFFLES.get(arguments.shuffle)}
    keywords["overrides"] = keywords.pop("set")
    if "cache" in keywords:
        keywords["cache"] = Cache(keywords["cache"], keywords.pop("cache_limit", DEFAULT_LIMIT))
    elif "cache_limit" in keywords:
        raise UsageError("--cache-limit is given, but no --cache")
    return with_source(keywords)


def run(arguments: Namespace) -> Outcome:
    try:
        with progress_bar("reading") as progress:
            result = bench(**_keywords(arguments), progress=progress)
    except Error:
        _leave_unless_rank_zero()
        raise
    _leave_unless_rank_zero()
    code = ExitCode.FINDING if result.passed is False else ExitCode.SUCCESS
    return Outcome(result, describe_benchmark(result), code)


def _leave_unless_rank_zero() -> None:
    """Rank 0 has the same result or error. If this exit failed, mpirun could end it before it prints."""
    if is_follower():
        raise SystemExit(ExitCode.SUCCESS)
