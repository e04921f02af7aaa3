"""Decode every byte of a dataset, and list the files that are bad.

Checks each file's structure, page checksums and UTF-8, and that the files'
schemas agree. Exits with 1 if anything is wrong.

example:
  headrace verify 'data/clicks/*.parquet'
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from headrace.cli.keywords import keywords_of
from headrace.cli.outcome import ExitCode, Outcome
from headrace.cli.phrases import describe_contents
from headrace.cli.source_options import (
    add_source,
)
from headrace.cli.terminal import Style, progress_bar, styled
from headrace.commands.verify import Verification, verify
from headrace.escaping import escape
from headrace.units import describe_count


def add_arguments(parser: ArgumentParser) -> None:
    add_source(parser)


def run(arguments: Namespace) -> Outcome:
    with progress_bar("verifying") as progress:
        result = verify(**keywords_of(arguments), progress=progress)
    return Outcome(result, _lines(result), ExitCode.SUCCESS if result.ok else ExitCode.FINDING)


def _lines(result: Verification) -> Iterator[str]:
    for finding in result.findings:
        yield escape(str(finding))
    if result.ok:
        contents = describe_contents(result.files, result.rows, result.stored_bytes)
        yield f"{styled('ok:', Style.GREEN)} {contents} in {result.seconds:.1f} s"
    else:
        files = describe_count(result.files, "file")
        yield f"{styled('bad:', Style.RED)} {len(result.findings):,} of {files}"
