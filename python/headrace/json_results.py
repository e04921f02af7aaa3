"""The results of commands, as JSON."""

import dataclasses
import json


def to_json(result: object) -> str:
    """Dataclasses become objects. Paths and Arrow types become strings."""
    return json.dumps(
        result,
        indent=2,
        allow_nan=False,
        default=lambda value: vars(value) if dataclasses.is_dataclass(value) else str(value),
    )
