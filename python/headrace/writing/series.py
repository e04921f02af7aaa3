"""Rows in order, over as many files as the caps require."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from headrace import _core, arguments
from headrace.errors import UsageError
from headrace.local_files import TemporaryPath
from headrace.writing.settings import WriteSettings
from headrace.writing.shard_draft import ShardDraft, WrittenShard

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Self

_POSITIVE = range(1, 2**63)
# A smaller block takes less time to encode than to hand to another thread.
_LEAST_THREADED_BYTES = 64 << 10
# Rows are free once `write` returns, so it must wait for the blocks that share their memory. That costs less
# than copying them if there are this many for each thread.
_LEAST_BORROWED_BLOCKS = 4
# They mostly wait for the disk.
_LEAST_FINISHING_THREADS = 4
# A format may hold a shard in memory, and the wait at the end of a larger one is as nothing.
_MOST_OVERLAPPED_BYTES = 256 << 20


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> Any: ...


class ArrowBatch(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> Any: ...


def checked_caps(max_rows: object, max_bytes: object) -> tuple[int | None, int | None]:
    """`max_bytes` may be a size such as "512MB"."""
    size = None if max_bytes is None else arguments.byte_size("max_bytes", max_bytes)
    return (
        None if max_rows is None else arguments.integer("max_rows", max_rows, _POSITIVE),
        None if size is None else arguments.integer("max_bytes", size, _POSITIVE),
    )


class ShardSeries:
    """Writes `path_of(0)`, `path_of(1)` and so on, each whole or not at all. For one caller at a time.

    A shard ends where the next block would take it past a cap. Only a row that is too large to share a file
    can exceed `max_bytes`. Neither the batching of the rows nor `threads` changes a byte.
    No rows make no file, unless `keep_empty`. Leaving a `with` block aborts what is not committed.
    With `overlap_shards`, other threads finish shards, which may not be whole by the next call of `path_of`.
    """

    def __init__(
        self,
        path_of: Callable[[int], str | os.PathLike[str]],
        schema: ArrowSchema,
        settings: WriteSettings,
        *,
        max_rows: int | None = None,
        max_bytes: int | str | None = None,
        threads: int = 1,
        keep_empty: bool = False,
        overlap_shards: bool = False,
    ) -> None:
        # They import pyarrow and thread pools, which takes longer than all of Headrace.
        from headrace.writing.blocks import BlockCutter
        from headrace.writing.formats import encoder_for
        from headrace.writing.ordered_work import OrderedWork

        self._max_rows, self._max_bytes = checked_caps(max_rows, max_bytes)
        self._cutter = BlockCutter(schema, settings, self._max_rows, self._max_bytes)
        self._encoder = encoder_for(self._cutter.schema, settings)
        self._path_of = path_of
        self._suffix = settings.suffix
        self._keep_empty = keep_empty
        self._threads = 1 if self._encoder.only_copies else threads
        self._blocks = OrderedWork(self._threads, self._encoder.encode)
        finishers = max(threads, _LEAST_FINISHING_THREADS) if overlap_shards else 1
        self._endings = OrderedWork(finishers, ShardDraft.finish)
        self._draft: ShardDraft | None = None
        self._started_shards = 0
        self._shards: list[WrittenShard] = []
        self._is_open = True
        self.rows = 0
        """All that `write` has taken."""

    @property
    def schema(self) -> pa.Schema:
        """As it is stored."""
        return self._cutter.schema

    @property
    def given_schema(self) -> pa.Schema:
        """As rows must have it, encodings aside. It differs from `schema` only in units of time."""
        return self._cutter.given_schema

    @property
    def block_rows(self) -> int:
        return self._cutter.block_rows

    def write(self, data: ArrowBatch) -> None:
        """`data` is free once this returns. If its schema is refused, the series stays open."""
        self._check_open()
        batch = self._cutter.in_order(data)
        may_borrow = self._encoder.takes_slices and (
            self._threads == 1 or self._cutter.fills(batch, _LEAST_BORROWED_BLOCKS * self._threads)
        )
        self._cutter.add(batch, may_borrow=may_borrow)
        try:
            for block in self._cutter.full_blocks():
                is_large = _core.bytes_in_memory(block) >= _LEAST_THREADED_BYTES
                self._blocks.submit(block, self._place, deserves_thread=is_large)
            if may_borrow:
                self._blocks.wait()
        except BaseException:
            self.abort()
            raise
        self.rows += batch.num_rows

    def commit(self) -> list[WrittenShard]:
        """Returns once all the shards would survive a power cut."""
        self._check_open()
        try:
            for block in self._cutter.last_blocks():
                self._blocks.submit(block, self._place, deserves_thread=False)
            self._blocks.wait()
            if self._draft or self._keep_empty:
                self._finish(self._draft or self._start(), is_last=True)
            self._endings.wait()
            for folder in {
                shard.path.parent for shard in self._shards if not isinstance(shard.path, TemporaryPath)
            }:
                _core.sync_local(os.fsencode(folder))
        finally:
            self.abort()
        return self._shards

    def abort(self) -> None:
        """Removes the shards that are unfinished. Finished ones stay."""
        self._is_open = False
        self._blocks.stop()
        for draft in filter(None, [*self._endings.stop(), self._draft]):
            draft.discard()
        self._draft = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.abort()

    def _check_open(self) -> None:
        if not self._is_open:
            raise UsageError("the shard is closed: it was committed or aborted, or a write failed")

    def _place(self, block: _core.Batch, encoded: object) -> None:
        if self._draft and not self._has_room(self._draft, block, encoded):
            self._finish(self._draft)
        draft = self._draft or self._start()
        if draft.rows == 0 and block.num_rows > 1 and not self._has_room(draft, block, encoded):
            for half in self._cutter.halves(block):
                self._place(half, self._encoder.encode(half))
            return
        draft.writer.append(encoded)
        draft.rows += block.num_rows
        draft.bytes_in_memory += _core.bytes_in_memory(block)

    def _has_room(self, draft: ShardDraft, block: _core.Batch, encoded: object) -> bool:
        if self._max_rows is not None and draft.rows + block.num_rows > self._max_rows:
            return False
        return self._max_bytes is None or draft.writer.size_with(encoded) <= self._max_bytes

    def _start(self) -> ShardDraft:
        if self._max_bytes is not None and self._max_bytes <= self._encoder.empty_bytes:
            raise UsageError(
                f"max_bytes is {self._max_bytes:,}, but a file takes {self._encoder.empty_bytes:,} bytes "
                "before its first row",
                hint="give a larger size, such as '512MB'",
            )
        given = self._path_of(self._started_shards)
        path = given if isinstance(given, Path) else Path(given)
        self._started_shards += 1
        self._draft = ShardDraft(path, self._suffix, self._encoder)
        return self._draft

    def _finish(self, draft: ShardDraft, *, is_last: bool = False) -> None:
        self._endings.submit(draft, lambda _, shard: self._shards.append(shard), deserves_thread=not is_last)
        self._draft = None
        if draft.bytes_in_memory > _MOST_OVERLAPPED_BYTES:
            self._endings.wait()
