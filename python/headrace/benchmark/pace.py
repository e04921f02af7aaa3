"""How many rows a step takes, and how long."""

from typing import NamedTuple

from headrace import arguments
from headrace.workload import ACCELERATORS, Accelerator, Workload

DEFAULT_BATCH_SIZE = 8192

_STEP_SECONDS = (1e-6, 3600)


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
    model: Accelerator | Workload | None = workload
    if accelerator is not None:
        model = arguments.choice("accelerator", accelerator, ACCELERATORS)
    if batch_size is None:
        batch_size = model.batch_size if model else DEFAULT_BATCH_SIZE
    batch_size = arguments.integer("batch_size", batch_size, arguments.POSITIVE)
    if step_seconds is None and model and model.step_seconds:
        # Another batch size leaves the device's rows a second as they are.
        step_seconds = model.step_seconds * (batch_size / model.batch_size)
    if step_seconds is None or step_seconds == 0:
        return Pace(batch_size, None)
    return Pace(batch_size, arguments.number("step_seconds", step_seconds, _STEP_SECONDS))
