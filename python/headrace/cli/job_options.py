"""The options and the summary that all jobs share."""

from argparse import ArgumentParser, Namespace
from typing import TypedDict

from headrace.cli.terminal import escape
from headrace.jobs.executors import EXECUTORS
from headrace.jobs.runner import JobResult
from headrace.units import describe_count, describe_size


class JobOptions(TypedDict):
    workers: int | None
    executor: str


def add_job_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--workers", type=int, metavar="N", help="how many work at once (default: one for each core)")
    add(
        "--executor", choices=EXECUTORS, default="local", help="what the workers are (default: local threads)"
    )


def job_options(arguments: Namespace) -> JobOptions:
    return {"workers": arguments.workers, "executor": arguments.executor}


def describe_result(result: JobResult) -> str:
    counts = f"{describe_count(result.files, 'file')}, {describe_count(result.rows, 'row')}"
    contents = f"{counts}, {describe_size(result.stored_bytes)}"
    if result.kept_files == result.files:
        return escape(f"{result.folder} already holds {contents}")
    kept = f" ({result.kept_files:,} kept from an earlier run)" if result.kept_files else ""
    return escape(f"wrote {contents} to {result.folder} in {result.seconds:.1f} s{kept}")
