"""What a subcommand hands back to be printed."""

import dataclasses
import json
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


def to_json(result: object) -> str:
    """Dataclasses become objects. Paths and Arrow types become strings."""
    return json.dumps(
        result,
        indent=2,
        allow_nan=False,
        default=lambda value: vars(value) if dataclasses.is_dataclass(value) else str(value),
    )
