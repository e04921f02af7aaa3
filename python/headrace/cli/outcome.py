"""What a subcommand hands back to be printed."""

import dataclasses
from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    SUCCESS = 0
    FINDING = 1
    COULD_NOT_RUN = 2


@dataclasses.dataclass(frozen=True)
class Outcome:
    result: object
    """Printed under --json."""
    lines: Iterable[str]
    """Printed otherwise."""
    exit_code: ExitCode = ExitCode.SUCCESS
