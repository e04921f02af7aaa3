"""The `headrace` command.

A subcommand is a module with `add_arguments(parser)` and `run(arguments)`. Its docstring is its help.
An option is named as the keyword of the command's function, which has its default.
"""

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import headrace
from headrace.cli.hints import with_options
from headrace.cli.outcome import ExitCode, Outcome
from headrace.cli.terminal import Style, styled
from headrace.errors import CorruptError, Error, UsageError
from headrace.escaping import escape
from headrace.json_results import to_json
from headrace.remote.credentials import redacted

_COMMANDS = (
    *("inspect", "head", "verify", "index", "plan", "bench", "tune"),
    *("convert", "tokenize", "dedup", "datagen", "status", "work"),
)
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` it is the whole program."""
    if argv is not None:
        return _run(argv)
    # Nearly all objects are those of modules, which the collector would search again and again, and at exit.
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    code = _run(sys.argv[1:])
    gc.freeze()
    return code


def _run(argv: Sequence[str]) -> int:
    arguments = argparse.Namespace()
    try:
        _parse(argv, arguments)
        outcome: Outcome = arguments.run(arguments)
        _print_result(to_json(outcome.result) if arguments.json else "\n".join(outcome.lines))
        return outcome.exit_code
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except CorruptError as error:
        hint = error.hint or "`headrace verify` lists every bad file"
        _print_error(str(error), with_options(hint, arguments), error.log)
        return ExitCode.FINDING
    except Error as error:
        hint = error.hint or f"see `headrace {arguments.command} --help`"
        _print_error(str(error), with_options(hint, arguments), error.log)
        return ExitCode.COULD_NOT_RUN
    except (OSError, MemoryError) as error:
        _print_error(str(error) or "out of memory", "check the free space, memory and permissions")
        return ExitCode.COULD_NOT_RUN
    except Exception as error:  # noqa: BLE001
        _print_error(
            f"{type(error).__name__}: {error}",
            "this is a bug in Headrace; calling the command's Python function gives a traceback to report",
        )
        return ExitCode.COULD_NOT_RUN


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(redacted(message), hint=f"see `{self.prog} --help`")


def _parse(argv: Sequence[str], arguments: argparse.Namespace) -> None:
    # To import every command would take longer than most need to run.
    parser = make_parser(argv[:1] if argv and argv[0] in _COMMANDS else _COMMANDS)
    for word in parser.parse_known_args(argv, arguments)[1]:
        # argparse takes positional arguments only up to the first option, but overrides may stand anywhere.
        if word.startswith("-") or "overrides" not in arguments:
            raise UsageError(redacted(f"unrecognized arguments: {word}"))
        arguments.overrides = [*arguments.overrides, word]


def make_parser(commands: Sequence[str] = _COMMANDS) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="headrace",
        description="Look at, prepare and time the datasets that Headrace loads.",
        epilog="Exit codes: 0 success, 1 bad data or a missed pass mark, 2 could not run.",
    )
    parser.add_argument("--version", action="version", version=f"headrace {headrace.__version__}")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for name in commands:
        command = importlib.import_module(f"headrace.cli.{name}")
        description = command.__doc__ or ""
        subparser = subparsers.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            # An abbreviation in a script would break when a later option shares it.
            allow_abbrev=False,
        )
        command.add_arguments(subparser)
        subparser.add_argument("--json", action="store_true", help="print the result as JSON")
        subparser.set_defaults(run=command.run)
    return parser


def _print_result(text: str) -> None:
    encoding = sys.stdout.encoding
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError:
        # Python flushes again at exit, and would print that failure in its own way.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _print_error(message: str, hint: str, log: Sequence[str] = ()) -> None:
    for line in log:
        print(styled(f"  {escape(line)}", Style.DIM, sys.stderr), file=sys.stderr)
    print(styled("error:", Style.RED, sys.stderr), escape(message), file=sys.stderr)
    print(styled("hint:", Style.CYAN, sys.stderr), escape(hint), file=sys.stderr)
