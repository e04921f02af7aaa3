"""Passes objects between two processes, through shared memory that has no name.

The two ends speak in turn. Each has a few segments that it writes and the other reads:

    byte 0      whether the reader still holds it
    byte 64     how many parts follow, and the size of each, as int64
    then        the pickle, and each buffer that it left out, at multiples of 64

A socket carries only the segment's number and, the first time, its descriptor. The reader uses large buffers
where they lie, and the segment is written again once nothing refers to them.
"""

from __future__ import annotations

import io
import itertools
import mmap
import os
import pickle
import socket
import sys
import weakref
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from headrace import _core
from headrace.batch import Batch, read_batch, write_batch

_Bytes: TypeAlias = npt.NDArray[np.uint8]

# The last is always copied from, so a reader may keep all that it gets.
_SEGMENTS = 6
# Below this a buffer is copied, so that a kept label does not hold a batch of images.
_LEAST_LENT_BYTES = 64 * 1024
_ALIGNMENT = 64
_FREE, _HELD, _GIVEN_UP = range(3)

_forks = 0


class Channel:
    """One end. For one thread at a time."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._written: dict[int, _Bytes] = {}
        self._read: dict[int, _Bytes] = {}
        self._staged: tuple[int, list[int]] = 0, []

    def stage(self, value: object) -> None:
        """Copies the value, which may then be dropped before `send`."""
        parts = _Packer.parts_of(value)
        table = np.array([len(parts), *(sum(map(len, pieces)) for pieces in parts)], np.int64)
        *starts, end = _starts_of(table[1:].tolist())
        segment = self._take_segment(end)
        segment[_ALIGNMENT : _ALIGNMENT + table.nbytes] = table.view(np.uint8)
        for start, pieces in zip(starts, parts, strict=True):
            for piece, at in zip(pieces, itertools.accumulate(map(len, pieces), initial=start), strict=False):
                segment[at : at + len(piece)] = piece
        segment[0] = _HELD

    def _take_segment(self, size: int) -> _Bytes:
        number = next(n for n in range(_SEGMENTS) if n not in self._written or self._written[n][0] != _HELD)
        segment = self._written.get(number)
        self._staged = number, []
        if segment is None or segment[0] == _GIVEN_UP or len(segment) < size:
            # Pages cost nothing until they are touched, and the next value may be larger.
            capacity = 2 * size + mmap.PAGESIZE
            descriptor = os.memfd_create("headrace-transform")
            self._staged = number, [descriptor]
            os.ftruncate(descriptor, capacity)
            segment = self._written[number] = _core.map_shared(descriptor, capacity)
        return segment

    def send(self) -> None:
        number, descriptors = self._staged
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, np.intc(one).tobytes()) for one in descriptors]
        try:
            # A program may have restored SIGPIPE's default, which ends it.
            self._connection.sendmsg([bytes([number])], rights, socket.MSG_NOSIGNAL)
        except ConnectionError:
            raise EndedError from None
        finally:
            for descriptor in descriptors:
                os.close(descriptor)

    def receive(self) -> Any:
        segment, may_lend = self._await_segment()
        count = int(segment[_ALIGNMENT:][:8].view(np.int64)[0])
        sizes = segment[_ALIGNMENT + 8 :][: 8 * count].view(np.int64).tolist()
        # Every slice of this refers to it.
        loan = np.frombuffer(segment.data, np.uint8)
        parts = [loan[start : start + size] for start, size in zip(_starts_of(sizes), sizes, strict=False)]
        stream, *buffers = (
            part if may_lend and len(part) >= _LEAST_LENT_BYTES else part.copy() for part in parts
        )
        weakref.finalize(loan, _give_back, segment, os.getpid(), _forks).atexit = False
        return pickle.loads(stream.data, buffers=buffers)

    def _await_segment(self) -> tuple[_Bytes, bool]:
        try:
            note, descriptors, flags, _ = socket.recv_fds(self._connection, 1, 1)
        except ConnectionError:
            raise EndedError from None
        if not note:
            raise EndedError
        if flags & socket.MSG_CTRUNC:
            raise OSError("shared memory could not be received: the process has too many open files")
        for descriptor in descriptors:
            try:
                self._read[note[0]] = _core.map_shared(descriptor, os.fstat(descriptor).st_size)
            finally:
                os.close(descriptor)
        return self._read[note[0]], note[0] < _SEGMENTS - 1


class EndedError(Exception):
    """The other end has gone."""


def _starts_of(sizes: Sequence[int]) -> list[int]:
    """Of each part, and then the end."""
    padded = (-(-size // _ALIGNMENT) * _ALIGNMENT for size in (_ALIGNMENT, 8 + 8 * len(sizes), *sizes))
    return list(itertools.accumulate(padded))[1:]


def _give_back(segment: _Bytes, process: int, forks: int) -> None:
    # After a fork, a child may still hold what this process has dropped.
    if process == os.getpid():
        segment[0] = _FREE if forks == _forks else _GIVEN_UP


def _count_fork() -> None:
    global _forks  # noqa: PLW0603
    _forks += 1


os.register_at_fork(before=_count_fork)


class _Pieces(list[_Bytes]):
    """A file that keeps what is written to it, uncopied."""

    closed = False

    def write(self, piece: Any) -> None:
        self.append(np.frombuffer(piece, np.uint8))


class _Packer(pickle.Pickler):
    """Leaves out the bytes of NumPy and pyarrow arrays, as any pickler can, and of batches and tensors."""

    @classmethod
    def parts_of(cls, value: object) -> list[list[_Bytes]]:
        stream = io.BytesIO()
        buffers: list[pickle.PickleBuffer] = []
        packer = cls(stream, 5, buffer_callback=buffers.append)
        packer._scattered = {}
        packer.dump(value)
        return [
            packer._scattered.get(id(buffer)) or [np.frombuffer(buffer.raw(), np.uint8)]
            for buffer in (pickle.PickleBuffer(stream.getvalue()), *buffers)
        ]

    _scattered: dict[int, _Pieces]
    """What each empty buffer stands for."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Batch):
            stand_in = pickle.PickleBuffer(bytearray())
            pieces = self._scattered[id(stand_in)] = _Pieces()
            write_batch(value, pa.PythonFile(pieces, mode="w"))  # type: ignore[arg-type]
            return read_batch, (stand_in, value.num_real_rows, value.stream, True)
        torch = sys.modules.get("torch")
        if torch is not None and type(value) is torch.Tensor and _is_plain(value):
            # It keeps its order in memory, such as channels last.
            axes = sorted(range(value.ndim), key=lambda axis: -value.stride(axis))
            dense = value.permute(axes).contiguous()
            stored = dense.as_strided([dense.numel()], [1]).view(torch.uint8).numpy()
            return _tensor_of, (pickle.PickleBuffer(stored), value.dtype, tuple(dense.shape), axes)
        return NotImplemented


def _is_plain(tensor: Any) -> bool:
    is_special = tensor.is_quantized or tensor.is_nested or tensor.is_conj() or tensor.is_neg()
    is_dense = tensor.is_cpu and tensor.layout == sys.modules["torch"].strided and not is_special
    return is_dense and tensor.numel() > 0 and not tensor.requires_grad and not vars(tensor)


def _tensor_of(stored: _Bytes, dtype: Any, shape: tuple[int, ...], axes: list[int]) -> Any:
    import torch

    return torch.from_numpy(stored).view(dtype).view(shape).permute(np.argsort(axes).tolist())
