"""Find the layout and loader settings that are fastest on this storage.

SRC is a dataset, of which a sample is rewritten, or a workload: dlrm or a DLIO file.
Each setting is changed alone, then the best are combined. The source is never changed.

examples:
  headrace tune data/clicks --columns label,price --batch-size 4096
  headrace tune dlrm --scratch /mnt/nvme --values skewed
"""

from argparse import ArgumentParser, Namespace

from headrace.cli.bench import thread_count
from headrace.cli.keywords import keywords_of
from headrace.cli.outcome import Outcome
from headrace.cli.source_options import (
    SHUFFLES,
    add_columns,
    add_source,
    with_source,
)
from headrace.cli.terminal import progress_bar
from headrace.commands.tune import DEFAULT_OUT, DEFAULT_REPEATS, DEFAULT_SAMPLE, DEFAULT_TIME_BUDGET, tune
from headrace.workload.rows import VALUES


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)
    add = parser.add_argument
    add("--out", default=DEFAULT_OUT, metavar="DIR", help="for the HTML, JSON and CSV (default: %(default)s)")
    add("--scratch", metavar="DIR|URL", help="the storage under test (default: beside the data, or here)")
    add("--values", choices=VALUES, help="of a workload: random bytes (default), or compressible data")

    add_columns(parser)
    add = parser.add_argument_group("how training reads").add_argument
    add("--workload", metavar="NAME", help="for a dataset: take the columns and batch size from this")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="override the workload, as in DLIO")
    add("--all-columns", action="store_true", help="read every column, not only the workload's")
    add("--batch-size", type=int, metavar="N", help="rows in a batch (default: as for bench)")
    add("--shuffle", nargs="?", choices=SHUFFLES, const="rows", help="what to shuffle; alone, rows")
    add("--step-threads", type=thread_count, metavar="N|all", help="read a batch (default: 1)")
    add("--cache", choices=("warm", "cold", "both"), help="the page cache (default: both)")

    add = parser.add_argument_group("how much to try").add_argument
    add("--settings", type=_names, metavar="A,B", help="sweep only these, such as format,codec,io")
    add("--repeats", type=int, default=DEFAULT_REPEATS, metavar="N", help="of a trial (default: %(default)s)")
    add("--sample", default=DEFAULT_SAMPLE, metavar="SIZE", help="its size in memory (default: %(default)s)")
    add(
        "--time-budget",
        default=DEFAULT_TIME_BUDGET,
        metavar="TIME",
        help="such as 90s (default: %(default)s)",
    )
    add("--disk-budget", metavar="SIZE", help="(default: 16 samples, and at most half the free space)")


def run(arguments: Namespace) -> Outcome:
    from headrace.cli.tune_text import describe_tuning

    keywords = keywords_of(arguments) | {"shuffle": SHUFFLES.get(arguments.shuffle)}
    keywords["overrides"] = keywords.pop("set")
    with progress_bar("tuning") as progress:
        result = tune(**with_source(keywords), progress=progress)
    return Outcome(result, describe_tuning(result))


def _names(text: str) -> list[str]:
    return [name.strip().lower().replace("_", "-") for name in text.split(",")]
