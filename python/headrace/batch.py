"""Batches. The type itself is native, and calls on this module for what is rare."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from headrace import _core, arguments
from headrace._core import Batch

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Batch", "Ragged", "TensorBatch"]


class Ragged(NamedTuple):
    """Lists of numbers, end to end. List `i` is `values[offsets[i] : offsets[i + 1]]`."""

    values: Any
    offsets: Any

    @property
    def lengths(self) -> Any:
        return self.offsets[1:] - self.offsets[:-1]


class TensorBatch(dict[str, Any]):
    """A batch of a framework's arrays. It is a real dictionary, which every trainer knows how to move."""

    num_rows: int
    num_real_rows: int
    stream: str | None
    is_real: Any

    @classmethod
    def of(cls, wrap: Callable[[Any], Any], batch: Batch) -> Self:
        tensors = cls()
        _core.fill_with_tensors(batch, tensors, wrap)
        tensors.num_rows = batch.num_rows
        tensors.num_real_rows = batch.num_real_rows
        tensors.stream = batch.stream
        return tensors


@dataclass
class _Exported:
    schema: object
    array: object

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema, self.array


def tensor_shape(extension_metadata: bytes, size: int) -> list[int]:
    """The shape of one row of an `arrow.fixed_shape_tensor` column, whose storage is a list of `size` values.

    It stays flat if the metadata is not understood, or if the dimensions are stored in another order.
    """
    try:
        description = json.loads(extension_metadata)
        shape = description["shape"]
        in_order = list(range(len(shape)))
        is_valid = (
            all(type(length) is int and 0 < length <= size for length in shape) and math.prod(shape) == size
        )
        return (
            list(shape) if is_valid and (description.get("permutation") or in_order) == in_order else [size]
        )
    except (ValueError, KeyError, TypeError):
        return [size]


def reduce(batch: Batch) -> tuple[object, ...]:
    import pyarrow as pa

    sink = pa.BufferOutputStream()
    write_batch(batch, sink)
    return read_batch, (sink.getvalue().to_pybytes(), batch.num_real_rows, batch.stream, False)


def write_batch(batch: Batch, sink: Any) -> None:
    """As an IPC stream, which leaves out the rest of the buffers that the batch is cut from."""
    import pyarrow as pa

    from headrace.to_pyarrow import as_record_batch

    record_batch = as_record_batch(_Exported(*_core.export_batch(batch)))
    with pa.ipc.new_stream(sink, record_batch.schema) as writer:
        writer.write_batch(record_batch)


def read_batch(stream: Any, real_rows: int, name: str | None, is_writable: bool) -> Batch:
    """A stream that is writable becomes the batch's own memory."""
    import pyarrow as pa

    rows = pa.ipc.open_stream(pa.py_buffer(stream)).read_next_batch()
    return _core.import_batch(rows, real_rows, arguments.optional_name("name", name), is_writable)
