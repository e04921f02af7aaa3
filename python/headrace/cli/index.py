"""Count a dataset's files once, so that opening it takes no request for each.

Files without a row count, such as JSONL, are read whole, and their schema is
learned from every row.

The index lies beside the data or, if that is read-only, in your cache folder.
Run this again whenever a file is added, removed or changed.

examples:
  headrace index s3://logs/clicks
  headrace index 'data/clicks/*.parquet' --out clicks.index
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from headrace.cli.keywords import keywords_of
from headrace.cli.open_options import add_format_options
from headrace.cli.outcome import Outcome
from headrace.cli.phrases import describe_contents
from headrace.cli.terminal import progress_bar
from headrace.commands.index import Indexing, index
from headrace.escaping import escape


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SRC", help="a folder, or a glob in quotes")
    add("--out", metavar="FILE", help="write the index here, to be given to headrace.open as index=")
    add("--format", metavar="NAME", help="the files' format, if it is not to be recognised")
    add_format_options(parser)


def run(arguments: Namespace) -> Outcome:
    with progress_bar("indexing") as progress:
        result = index(**keywords_of(arguments), progress=progress)
    return Outcome(result, _lines(result))


def _lines(result: Indexing) -> Iterator[str]:
    yield f"{describe_contents(result.files, result.rows, result.stored_bytes)} in {result.seconds:.1f} s"
    if result.index is None:
        yield "nothing to write: a manifest lists them all"
        return
    yield f"wrote {escape(result.index)}"
    if not result.is_beside_data:
        yield "it does not lie beside the data, so each node needs a copy"
