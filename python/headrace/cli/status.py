"""Show how far a job has come.

OUT is the folder that the job writes. Exits with 1 if the job is stopped
or its output is damaged, and so has to be run again.

example:
  headrace status data/clicks-tuned
"""

from argparse import ArgumentParser, Namespace

from headrace.cli.outcome import ExitCode, Outcome
from headrace.cli.tables import labelled
from headrace.commands.status import status
from headrace.units import describe_count, describe_size

_REMEDIES = {
    "stopped": "; run the same command again to resume",
    "damaged": "; a shard is missing or has changed size, and running the same command again restores it",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the job's output folder")


def run(arguments: Namespace) -> Outcome:
    result = status(arguments.out)
    counts = f"{describe_count(result.files, 'file')}, {describe_count(result.rows, 'row')}"
    units = f"{result.done_units:,} of {describe_count(result.units, 'unit')}"
    lines = labelled(
        {
            "job": result.command or "",
            "state": result.state + _REMEDIES.get(result.state, ""),
            "done": f"{result.done_share:.0%}, {units}",
            "written": f"{counts}, {describe_size(result.stored_bytes)}",
            "settings": ", ".join(f"{name}={value}" for name, value in result.settings.items()),
        }
    )
    return Outcome(result, lines, ExitCode.FINDING if result.state in _REMEDIES else ExitCode.SUCCESS)
