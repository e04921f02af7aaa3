"""Batches. The type itself is native, and calls on this module for what is rare."""

import json
import math

from headrace import _core, arguments
from headrace._core import Batch

__all__ = ["Batch"]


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


def reduce(batch: Batch, real_rows: int) -> tuple[object, ...]:
    """Pickles through an IPC stream, which leaves out the rest of the buffers that the batch is cut from."""
    import pyarrow as pa

    record_batch = pa.record_batch(batch)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, record_batch.schema) as writer:
        writer.write_batch(record_batch)
    return _restore, (sink.getvalue().to_pybytes(), real_rows, batch.stream)


def _restore(stream: bytes, real_rows: int, name: str | None) -> Batch:
    import pyarrow as pa

    encoded = None if name is None else arguments.encoded_name("name", name)
    return _core.copy_batch(pa.ipc.open_stream(stream).read_next_batch(), real_rows, encoded)
