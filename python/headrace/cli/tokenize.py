"""Tokenize a column of text ahead of time, and with --seq-len pack it too.

Each document ends in EOS. Running the same command again completes an interrupted run.

examples:
  headrace tokenize 'c4/*.json.gz' c4-tokens --tokenizer openai-community/gpt2
  headrace tokenize raw megatron-data --tokenizer tokenizer.model --format megatron
  headrace tokenize raw packed --tokenizer tokenizer.json --seq-len 2048 --format mds
"""

from argparse import ArgumentParser, Namespace
from typing import get_args

from headrace.cli.job_options import add_job_options, describe_result, with_executor
from headrace.cli.keywords import keywords_of
from headrace.cli.open_options import add_skip_bad
from headrace.cli.outcome import Outcome
from headrace.cli.phrases import describe_skipped
from headrace.cli.source_options import (
    add_source,
    add_view_options,
    comma_separated,
    with_source,
)
from headrace.cli.terminal import progress_bar
from headrace.cli.write_options import add_caps
from headrace.commands.tokenize import tokenize
from headrace.pack import Layout, Method
from headrace.writing.settings import FORMATS


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser, format_option="--source-format")
    add = parser.add_argument
    add("out", metavar="OUT", help="the folder to write")
    add("--tokenizer", required=True, metavar="T", help="a file, a folder or a name on the Hugging Face Hub")
    add("--column", default="text", metavar="NAME", help="the column to tokenize (default: text)")
    add("--keep", type=comma_separated, default=[], metavar="A,B", help="other columns to write")
    add("--bos", type=token, metavar="TOKEN", help="yes, no (the default), an id or a special token")
    add("--eos", type=token, metavar="TOKEN", help="yes (the default), no, an id or a special token")
    add("--format", choices=FORMATS, help="the format to write (default: parquet)")
    add("--codec", metavar="NAME", help="the compression, as for convert (default: none)")
    add_caps(parser)
    add_view_options(parser)
    add_skip_bad(parser)
    add_job_options(parser)
    add = parser.add_argument_group("packing").add_argument
    add("--seq-len", type=int, metavar="L", help="pack into rows of this many tokens")
    add("--method", choices=get_args(Method), help="how rows are filled (default: best_fit)")
    add("--truncate", action="store_true", help="cut long documents off, instead of splitting them")
    add("--pad", type=token, metavar="TOKEN", help="an id or a special token (default: the tokenizer's)")
    add("--layout", choices=get_args(Layout), help="which arrays to write")


def token(text: str) -> bool | int | str:
    return int(text) if text.isdecimal() else {"yes": True, "no": False}.get(text, text)


def run(arguments: Namespace) -> Outcome:
    columns = list(dict.fromkeys([arguments.column, *arguments.keep]))
    keywords = with_source(with_executor(keywords_of(arguments)), "source_format", columns)
    with progress_bar("tokenizing") as progress:
        result = tokenize(**keywords, progress=progress)
    return Outcome(result, [describe_result(result) + describe_skipped(result.skipped_rows)])
