"""Show how far a job has come.

OUT is the folder that the job writes. Exits with 1 if the job has stopped
or failed, or its output is damaged, and so has to be run again.

example:
  headrace status data/clicks-tuned
"""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

from headrace.cli.outcome import ExitCode, Outcome
from headrace.cli.phrases import describe_contents
from headrace.cli.tables import labelled
from headrace.cli.terminal import progress_bar
from headrace.commands.status import JobStatus, status
from headrace.escaping import escape
from headrace.jobs.standing import poll_seconds, tell_share
from headrace.units import describe_count

_REMEDIES = {
    "stopped": "; run the same command again to resume",
    "failed": "; put the cause right, and run the same command again to resume",
    "damaged": "; a shard is missing or has changed size, and running the same command again restores it",
}
_NOTES = {
    "waiting": " for workers, which `headrace work` starts",
    "unfinished": "; only its owner can see whether workers are at it",
    **_REMEDIES,
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the job's output folder")
    parser.add_argument("--follow", action="store_true", help="wait until the job has ended")


def run(arguments: Namespace) -> Outcome:
    result, start = status(arguments.out), time.monotonic()
    if arguments.follow:
        with progress_bar(result.command or "") as progress:
            while result.state in ("running", "queued", "waiting", "unfinished"):
                tell_share(progress, result.done_share)
                time.sleep(2 * poll_seconds(time.monotonic() - start))
                result = status(arguments.out)
    return Outcome(
        result, _describe(result), ExitCode.FINDING if result.state in _REMEDIES else ExitCode.SUCCESS
    )


def _describe(result: JobStatus) -> Iterator[str]:
    units = f"{result.done_units:,} of {describe_count(result.units, 'unit')}"
    stages = (
        stage.name if stage.units is None else f"{stage.name} {stage.done_units:,}/{stage.units:,}"
        for stage in result.stages
    )
    yield from labelled(
        {
            "job": result.command or "",
            "state": result.state + _NOTES.get(result.state, ""),
            "done": f"{result.done_share:.0%}" + ("" if result.stages else f", {units}"),
            "stages": ", ".join(stages),
            "workers": f"{result.workers:,}" if result.workers else "",
            "slurm": result.slurm_name or "",
            "written": describe_contents(result.files, result.rows, result.stored_bytes),
            "settings": ", ".join(f"{name}={value}" for name, value in result.settings.items()),
        }
    )
    for failure in result.failures:
        yield ""
        yield escape(str(failure.as_error()))
        yield from (f"  {escape(line)}" for line in failure.log)
        if failure.hint:
            yield escape(f"hint: {failure.hint}")
