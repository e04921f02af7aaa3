"""What a loader's `output` and `device` do to its batches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, TypeAlias, get_args

from headrace import _core, arguments
from headrace.batch import Batch
from headrace.errors import UsageError
from headrace.world import World

OutputName: TypeAlias = Literal["numpy", "torch", "jax"]


class Output:
    """A batch goes through `convert`, any transform, `send` and `receive`. This one leaves it as it is."""

    sends = False
    """Whether batches go to a device, on threads and ahead of the loop."""
    world: World | None = None
    """That of a sharding, whose arrays have the same shape at every step."""

    def configure(self, settings: _core.LoaderSettings) -> None:
        """Tells the engine what the framework cannot hold."""

    def convert(self, batches: Iterator[Batch]) -> Iterator[Any]:
        return batches

    def prepare_thread(self) -> None:
        """Called before each transform and `send`, on their thread."""

    def send(self, batch: Any) -> Any:
        return batch

    def receive(self, sent: Iterator[Any]) -> Iterator[Any]:
        """Called on the loop's thread, before anything is sent."""
        return sent


def choose_output(name: OutputName, device: object, feature_major: set[str]) -> Output:
    arguments.one_of("output", name, get_args(OutputName))
    if name == "numpy":
        if device is not None:
            raise UsageError("NumPy arrays have no device", 'pass output="torch" or output="jax"')
        return Output()
    try:
        if name == "torch":
            from headrace.frameworks.torch_output import torch_output

            return torch_output(device)
        from headrace.frameworks.jax_output import jax_output

        return jax_output(device, feature_major)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise UsageError(
            f"output={name!r} needs {name}, which is not installed", f"pip install {name}"
        ) from None
