"""Rewrite a dataset in another format or layout, keeping the order of rows.

OUT is a new or empty folder outside the input.
Running the same command again completes an interrupted run.

examples:
  headrace convert data/clicks data/clicks-tuned
  headrace convert 'raw/*.parquet' english --format arrow --where "lang == 'en'"
"""

from argparse import ArgumentParser, Namespace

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
from headrace.cli.write_options import add_caps, add_write_options
from headrace.commands.convert import convert
from headrace.writing.settings import MEGATRON_DTYPES


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser, format_option="--source-format")
    add = parser.add_argument
    add("out", metavar="OUT", help="the folder to write")
    add_caps(parser)
    add_view_options(parser)
    add_columns(parser)
    add_skip_bad(parser)
    add_job_options(parser)
    add_write_options(parser)
    add("--token-dtype", choices=MEGATRON_DTYPES, help="the type of the ids in Megatron files")
    add = parser.add_argument_group("MDS").add_argument
    add("--hashes", type=_names, metavar="A,B", help="the hashes of each shard to store (default: xxh3_64)")
    add(
        "--encoding",
        action="append",
        metavar="COLUMN=NAME",
        help="a column's encoding, such as image=jpeg; may be repeated",
    )


def _names(text: str) -> list[str]:
    return text.split(",") if text else []


def run(arguments: Namespace) -> Outcome:
    keywords = with_source(with_executor(keywords_of(arguments)), "source_format")
    keywords["dtype"] = keywords.pop("token_dtype", None)
    if pairs := keywords.pop("encoding", None):
        keywords["encodings"] = dict(pair.rpartition("=")[::2] for pair in pairs)
    with progress_bar("converting") as progress:
        result = convert(**keywords, progress=progress)
    return Outcome(result, [describe_result(result) + describe_skipped(result.skipped_rows)])
