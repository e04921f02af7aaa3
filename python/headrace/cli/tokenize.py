"""Tokenize a column of text ahead of time, and with --seq-len pack it too.

Each document ends in EOS. Running the same command again completes an interrupted run.

examples:
  headrace tokenize 'c4/*.json.gz' c4-tokens --tokenizer openai-community/gpt2
  headrace tokenize raw megatron-data --tokenizer tokenizer.model --format megatron
  headrace tokenize raw packed --tokenizer tokenizer.json --seq-len 2048 --format mds
"""

from argparse import ArgumentParser, Namespace
from typing import get_args

from headrace.cli.arguments import add_source, source_options
from headrace.cli.convert import add_caps, describe_conversion
from headrace.cli.job_options import add_job_options, job_options
from headrace.cli.open_options import add_skip_bad
from headrace.cli.outcome import Outcome
from headrace.cli.terminal import progress_bar
from headrace.cli.view_options import add_view_options, view_options
from headrace.commands.tokenize import tokenize
from headrace.pack import Layout, Method
from headrace.writing.settings import FORMATS


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser, format_option="--source-format")
    add = parser.add_argument
    add("out", metavar="OUT", help="the folder to write")
    add("--tokenizer", required=True, metavar="T", help="a file, a folder or a name on the Hugging Face Hub")
    add("--column", default="text", metavar="NAME", help="the column to tokenize (default: text)")
    add(
        "--keep",
        type=lambda names: names.split(","),
        default=[],
        metavar="A,B",
        help="other columns to write",
    )
    add("--bos", type=token, metavar="TOKEN", help="yes, no (the default), an id or a special token")
    add("--eos", type=token, metavar="TOKEN", help="yes (the default), no, an id or a special token")
    add("--format", choices=FORMATS, default="parquet", help="the format to write (default: parquet)")
    add("--codec", metavar="NAME", help="the compression, as for convert (default: none)")
    add_caps(parser)
    add_view_options(parser)
    add_skip_bad(parser)
    add_job_options(parser)
    add = parser.add_argument_group("packing").add_argument
    add("--seq-len", type=int, metavar="L", help="pack into rows of this many tokens")
    add(
        "--method",
        choices=get_args(Method),
        default="best_fit",
        help="how rows are filled (default: best_fit)",
    )
    add("--truncate", action="store_true", help="cut long documents off, instead of splitting them")
    add("--pad", type=token, metavar="TOKEN", help="an id or a special token (default: the tokenizer's)")
    add("--layout", choices=get_args(Layout), default="headrace", help="which arrays to write")


def token(text: str) -> bool | int | str:
    return int(text) if text.isdecimal() else {"yes": True, "no": False}.get(text, text)


def run(arguments: Namespace) -> Outcome:
    arguments.columns = list(dict.fromkeys([arguments.column, *arguments.keep]))
    source = source_options(arguments)
    names = ("tokenizer", "column", "keep", "bos", "eos", "seq_len", "method", "truncate", "pad", "layout")
    with progress_bar("tokenizing") as progress:
        result = tokenize(
            source["source"],
            arguments.out,
            **{
                name: getattr(arguments, name)
                for name in (*names, "format", "codec", "max_rows", "max_bytes")
            },
            split=source["split"],
            source_format=source["format"],
            progress=progress,
            **view_options(arguments),
            **job_options(arguments),
        )
    return Outcome(result, [describe_conversion(result)])
