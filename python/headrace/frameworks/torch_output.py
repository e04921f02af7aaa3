"""Batches as torch tensors, where they lie or on a device."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

from headrace import _core
from headrace.batch import Batch, TensorBatch
from headrace.errors import UsageError
from headrace.frameworks.output import Output
from headrace.units import describe_count

# As CUDA aligns its own allocations, which some kernels count on.
_ALIGNMENT = 256


class TorchBatch(TensorBatch):
    _device = torch.device("cpu")

    @functools.cached_property
    def is_real(self) -> torch.Tensor:
        return torch.arange(self.num_rows, device=self._device) < self.num_real_rows


class TorchOutput(Output):
    def configure(self, settings: _core.LoaderSettings) -> None:
        settings.expect_tensors(False)

    def convert(self, batches: Iterator[Batch]) -> Iterator[Any]:
        return map(functools.partial(TorchBatch.of, torch.from_numpy), batches)


class DeviceOutput(TorchOutput):
    """Sends a batch as one block for each type, of which its tensors are parts.

    torch recycles both the pinned blocks and the device's. A batch has arrived before the loop gets it, so
    the loop's stream waits for nothing.
    """

    sends = True

    def __init__(self, device: torch.device) -> None:
        self._asked_device = self._device = device
        self._stream: torch.cuda.Stream | None = None

    def receive(self, sent: Iterator[Any]) -> Iterator[Any]:
        if self._device.type == "cuda":
            # Without an index, "cuda" means the current device of this thread, not of those that send.
            loops_stream = torch.cuda.current_stream(self._asked_device)
            self._device = loops_stream.device
            # torch's allocator recycles memory only within a stream.
            if self._stream is None or self._stream.device != self._device:
                self._stream = torch.cuda.Stream(self._device)
            # A transform may read tensors that are still being made.
            self._stream.wait_stream(loops_stream)
        return map(self._claim, sent)

    def prepare_thread(self) -> None:
        # For good: going back to a new thread's default would start a context on the node's first GPU.
        if self._stream is not None:
            torch.cuda.set_stream(self._stream)

    def send(self, batch: Any) -> tuple[Any, list[torch.Tensor]]:
        """Also gives a tensor of each allocation on the device."""
        by_type: dict[torch.dtype, dict[int, torch.Tensor]] = {}
        allocations = []

        def collect(tensor: torch.Tensor) -> None:
            if tensor.is_cpu:
                by_type.setdefault(tensor.dtype, {})[id(tensor)] = tensor
            elif tensor.device == self._device and tensor.layout == torch.strided:
                allocations.append(tensor)

        self._map(collect, batch)
        moved: dict[int, torch.Tensor] = {}
        for tensors in by_type.values():
            parts = _send_block(list(tensors.values()), self._device)
            moved.update(zip(tensors, parts, strict=True))
            allocations.append(parts[0])
        if self._stream is not None:
            self._stream.synchronize()
        return self._map(lambda tensor: moved.get(id(tensor), tensor), batch), allocations

    def _claim(self, sent: tuple[Any, list[torch.Tensor]]) -> Any:
        batch, allocations = sent
        if self._stream is not None:
            # Otherwise the next copy could reuse a block while the step's kernels still read it.
            loops_stream = torch.cuda.current_stream(self._device)
            for tensor in allocations:
                tensor.record_stream(loops_stream)
        return batch

    def _map(self, function: Callable[[torch.Tensor], Any], value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return function(value)
        if isinstance(value, Mapping):
            mapped = copy.copy(value) if isinstance(value, dict) else {}
            mapped.update({key: self._map(function, item) for key, item in value.items()})
            if isinstance(value, TorchBatch):
                # `is_real` is among these once it has been read. Until then it is left to be made there.
                vars(mapped).update(self._map(function, vars(value)), _device=self._device)
            return mapped
        if isinstance(value, list | tuple):
            items = [self._map(function, item) for item in value]
            return getattr(value, "_make", type(value))(items)
        return value


def torch_output(device: object) -> Output:
    try:
        chosen = torch.device("cpu" if device is None else device)
    except (RuntimeError, TypeError) as error:
        raise UsageError(f"device must be one of torch's, not {device!r}: {error}") from None
    if chosen.type == "cuda" and (chosen.index or 0) >= (count := torch.cuda.device_count()):
        found = describe_count(count, "CUDA device") if count else "no CUDA device"
        raise UsageError(f"device is {device!r}, but torch finds {found}")
    return TorchOutput() if chosen.type == "cpu" else DeviceOutput(chosen)


def _send_block(tensors: list[torch.Tensor], device: torch.device) -> list[torch.Tensor]:
    """Starts to copy tensors of one type, in few calls, since each takes the GIL from the loop."""
    dtype, is_cuda = tensors[0].dtype, device.type == "cuda"
    tensors = [_without_gaps(tensor) for tensor in tensors]
    pieces: list[torch.Tensor] = []
    places = []
    for tensor in tensors:
        places.append(len(pieces))
        pieces.append(tensor if tensor.ndim == 1 else tensor.as_strided([tensor.numel()], [1]))
        if padding := -tensor.nbytes % _ALIGNMENT:
            pieces.append(_padding(dtype, padding // dtype.itemsize))
    lengths = [piece.numel() for piece in pieces]
    staged = torch.empty(sum(lengths), dtype=dtype, device="cpu", pin_memory=is_cuda)
    with torch.no_grad():
        torch.cat(pieces, out=staged)
    # Views would share one version counter, so that a write to one broke the backward pass of all.
    runs = staged.to(device, non_blocking=is_cuda).unsafe_split_with_sizes(lengths)
    return [
        runs[place] if tensor.ndim == 1 else runs[place].as_strided(tensor.shape, tensor.stride())
        for place, tensor in zip(places, tensors, strict=True)
    ]


def _without_gaps(tensor: torch.Tensor) -> torch.Tensor:
    """It keeps the order of its axes in memory, such as channels last, as with `Tensor.to`."""
    if tensor.layout != torch.strided:
        raise UsageError(
            f"a tensor of layout {tensor.layout} cannot be sent to a device",
            "return the plain tensors that it is made of, and put them together in the loop",
        )
    if tensor.is_contiguous() or tensor.stride() == torch.empty_like(tensor, device="meta").stride():
        return tensor
    return tensor.clone()


@functools.cache
def _padding(dtype: torch.dtype, length: int) -> torch.Tensor:
    return torch.zeros(length, dtype=dtype, device="cpu")
