"""Rewrite a dataset in another format or layout, keeping the order of rows.

OUT is a new or empty folder outside the input.
Running the same command again completes an interrupted run.

examples:
  headrace convert data/clicks data/clicks-tuned
  headrace convert 'raw/*.parquet' english --format arrow --where "lang == 'en'"
"""

from argparse import ArgumentParser, Namespace

from headrace.cli.arguments import add_columns, add_source, source_options
from headrace.cli.job_options import add_job_options, describe_result, job_options
from headrace.cli.open_options import add_skip_bad
from headrace.cli.outcome import Outcome
from headrace.cli.terminal import progress_bar
from headrace.cli.view_options import add_view_options, view_options
from headrace.cli.write_options import add_write_options, write_options
from headrace.commands.convert import ConversionResult, convert
from headrace.units import describe_count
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


def add_caps(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-rows", type=int, metavar="N", help="the most rows in a shard")
    add("--max-bytes", metavar="SIZE", help="the largest shard (default: 256MB, unless --max-rows is given)")


def _names(text: str) -> list[str]:
    return text.split(",") if text else []


def run(arguments: Namespace) -> Outcome:
    source = source_options(arguments)
    with progress_bar("converting") as progress:
        result = convert(
            source["source"],
            arguments.out,
            max_rows=arguments.max_rows,
            max_bytes=arguments.max_bytes,
            columns=arguments.columns,
            split=source["split"],
            source_format=source["format"],
            hashes=arguments.hashes,
            encodings=arguments.encoding and dict(pair.rpartition("=")[::2] for pair in arguments.encoding),
            dtype=arguments.token_dtype,
            progress=progress,
            **view_options(arguments),
            **write_options(arguments),
            **job_options(arguments),
        )
    return Outcome(result, [describe_conversion(result)])


def describe_conversion(result: ConversionResult) -> str:
    skipped = f"; skipped {describe_count(result.skipped_rows, 'bad row')}" if result.skipped_rows else ""
    return describe_result(result) + skipped
