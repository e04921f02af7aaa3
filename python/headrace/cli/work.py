"""Take part in a job, on any machine and under any scheduler.

OUT is the output of a job that was started with --executor external.
Start any number of workers, at any time. Each does one unit at a time.

example:
  headrace convert raw tuned --executor external
  headrace work tuned
"""

import signal
from argparse import ArgumentParser, Namespace

from headrace.cli.keywords import keywords_of
from headrace.cli.outcome import Outcome
from headrace.commands.work import work
from headrace.escaping import escape
from headrace.units import describe_count


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("out", metavar="OUT", help="the job's output folder")
    add("--map", action="append", default=[], metavar="MODULE:FUNCTION", help="the job's, if it has one")
    add("--stage", metavar="NAME", help="leave once this stage has no unit left to take")
    add("--units", type=int, metavar="N", help="leave after this many units")
    add("--threads", type=int, metavar="N", help="how many a unit may use (default: 1)")
    add("--name", help="a worker that is restarted under its name takes its unit up at once")
    add(
        "--patience",
        type=int,
        metavar="SECONDS",
        help="of silence, after which others take its unit over (default: 60)",
    )


def run(arguments: Namespace) -> Outcome:
    keywords = keywords_of(arguments)
    keywords["maps"] = keywords.pop("map")
    # Schedulers stop a task with this. Taken as Ctrl-C, it frees the unit for others at once.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        result = work(**keywords)
    finally:
        signal.signal(signal.SIGTERM, earlier)
    state = "finished" if result.is_finished else "not finished yet"
    return Outcome(
        result, [escape(f"did {describe_count(result.units, 'unit')}; {result.folder} is {state}")]
    )
