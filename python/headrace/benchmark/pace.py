"""How many rows a step takes, and how long."""

from numbers import Real
from typing import NamedTuple

from headrace import arguments
from headrace.errors import UsageError
from headrace.workload import Accelerator, Workload, find_accelerator

DEFAULT_BATCH_SIZE = 8192

_SHORTEST_STEP_SECONDS = 1e-6
_LONGEST_STEP_SECONDS = 3600


class PackedDefaults(NamedTuple):
    """The run of MaxText's standalone loader. At the pass mark, loading hides behind the step."""

    steps: int = 1000
    batch_size: int = 32
    seq_len: int = 2048
    pass_mark: float = 0.99


PACKED = PackedDefaults()


class Pace(NamedTuple):
    batch_size: int
    step_seconds: float | None


def choose_pace(
    workload: Workload | None, accelerator: str | None, batch_size: int | None, step_seconds: float | None
) -> Pace:
    """What is given outranks the accelerator, which outranks the workload."""
    model: Accelerator | Workload | None = workload if accelerator is None else find_accelerator(accelerator)
    if batch_size is None:
        batch_size = model.batch_size if model else DEFAULT_BATCH_SIZE
    batch_size = arguments.integer("batch_size", batch_size, range(1, 2**63))
    if step_seconds is None and model and model.step_seconds:
        # Another batch size leaves the device's rows a second as they are.
        step_seconds = model.step_seconds * (batch_size / model.batch_size)
    if step_seconds is None or step_seconds == 0:
        return Pace(batch_size, None)
    return Pace(
        batch_size, number("step_seconds", step_seconds, _SHORTEST_STEP_SECONDS, _LONGEST_STEP_SECONDS)
    )


def number(name: str, value: object, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        raise UsageError(f"{name} must be a number from {least:g} to {most:g}, not {value!r}")
    return float(value)
