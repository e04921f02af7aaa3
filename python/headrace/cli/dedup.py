"""Remove duplicate and nearly duplicate documents.

Kept rows go to OUT/data/, in order and in the input's format. OUT/removed/ names each removed row's keeper.
Running the same command again completes an interrupted run.

examples:
  headrace dedup 'crawl/*.jsonl.zst' clean
  headrace dedup crawl/june june --against may --keep max:score --where "lang == 'en'"
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from headrace.cli.job_options import add_job_options, describe_result, with_executor
from headrace.cli.keywords import keywords_of
from headrace.cli.open_options import add_skip_bad
from headrace.cli.outcome import Outcome
from headrace.cli.phrases import describe_skipped
from headrace.cli.source_options import (
    add_columns,
    add_source,
    add_view_options,
    with_source,
)
from headrace.cli.terminal import progress_bar
from headrace.commands.dedup import dedup
from headrace.deduplication.settings import FOLDS, PRESETS
from headrace.units import describe_count


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser, format_option="--source-format")
    add = parser.add_argument
    add("out", metavar="OUT", help="the folder to write")
    add("--column", default="text", metavar="NAME", help="the column of texts (default: text)")
    add("--keep", metavar="RULE", help="first (default), longest, max:COLUMN or min:COLUMN")
    add("--annotate", action="store_true", help="keep every row, and add columns that name its keeper")
    add("--codec", metavar="NAME", help="the output's compression (default: the input's)")
    add("--memory", metavar="SIZE", help="the most for this process, or each worker of a cluster, to use")
    add_columns(parser)
    add_skip_bad(parser)
    add_view_options(parser)
    add_job_options(parser)

    add = parser.add_argument_group("what counts as a duplicate").add_argument
    add("--exact", action="store_true", help="only identical texts")
    add("--threshold", type=float, metavar="S", help="the least similarity to a kept text (default: 0.7)")
    add("--ngram", type=int, metavar="N", help="words in a shingle (default: 5)")
    add("--bands", type=int, metavar="N", help="MinHash bands (default: 14)")
    add("--rows", type=int, metavar="N", help="hashes in a band (default: 8)")
    add("--normalize", metavar="A,B", help=f"none, or any of {', '.join(FOLDS)} (default: the first two)")
    add("--transitive", action=BooleanOptionalAction, help="keep one text of each chain of candidates")
    add("--preset", choices=PRESETS, help="datatrove: all normalisation, and transitive")

    add = parser.add_argument_group("incremental runs").add_argument
    add("--against", action="append", metavar="SRC", help="also remove what resembles this; may be repeated")
    add("--against-column", metavar="NAME", help="its column of texts, if that is another")
    add("--save-index", action="store_true", help="store the signatures, for faster runs against OUT")

    add = parser.add_argument_group("units of work").add_argument
    add("--unit-bytes", metavar="SIZE", help="the input of each shard (default: 32MB to 256MB)")
    add("--shuffle-bytes", metavar="SIZE", help="what a unit of the shuffle holds (default: by --memory)")


def run(arguments: Namespace) -> Outcome:
    keywords = with_source(with_executor(keywords_of(arguments)), "source_format")
    with progress_bar("deduplicating") as progress:
        result = dedup(**keywords, progress=progress)
    if result.pending:
        return Outcome(result, [describe_result(result)])
    share = result.duplicates / max(result.documents, 1)
    verb = "marked" if arguments.annotate else "removed"
    found = f"{verb} {result.duplicates:,} of {describe_count(result.documents, 'document')} ({share:.1%})"
    if result.without_text:
        found += f"; kept {describe_count(result.without_text, 'row')} with no {arguments.column!r}"
    return Outcome(result, [found + describe_skipped(result.skipped_rows), describe_result(result)])
