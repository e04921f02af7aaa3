"""Rows in order, over as many files as the caps require."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from headrace import _core, arguments
from headrace.errors import UsageError
from headrace.writing.ordered_work import OrderedWork
from headrace.writing.settings import COMPANIONS, WriteSettings

if TYPE_CHECKING:
    import pyarrow as pa
    from typing_extensions import Self

    from headrace.writing.encoder import Encoder, FileEncoder

_POSITIVE = range(1, 2**63)


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> Any: ...


class ArrowBatch(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> Any: ...


@dataclass(frozen=True)
class WrittenShard:
    path: Path
    rows: int
    bytes: int
    fingerprint: int
    mds_entry: dict[str, Any] | None


@dataclass
class _Draft:
    path: Path
    output: _core.OutputFile
    companions: list[_core.OutputFile]
    encoder: FileEncoder[Any]
    rows: int = 0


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
    `bypass_cache` keeps the files out of the page cache, unless there is encoding to do while the disk works.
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
        bypass_cache: bool = False,
    ) -> None:
        # It imports pyarrow, which takes longer than all of Headrace.
        from headrace.writing.blocks import BlockCutter

        self._max_rows, self._max_bytes = checked_caps(max_rows, max_bytes)
        self._cutter = BlockCutter(schema, settings, self._max_rows, self._max_bytes)
        self._encoder = _choose_encoder(self._cutter.schema, settings)
        self._path_of = path_of
        self._companions = COMPANIONS.get(settings.suffix, ())
        self._keep_empty = keep_empty
        self._bypass_cache = bypass_cache and self._encoder.only_copies
        threads = 1 if self._encoder.only_copies else threads
        self._may_borrow = threads == 1 and self._encoder.takes_slices
        self._work = OrderedWork(threads)
        self._draft: _Draft | None = None
        self._is_open = True
        self.rows = 0
        """All that `write` has taken."""
        self.shards: list[WrittenShard] = []
        """Those that are finished."""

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

    @property
    def bytes(self) -> int:
        """Written so far. Rows that wait for their block to fill are not counted."""
        draft = self._draft
        return sum(shard.bytes for shard in self.shards) + (draft.output.size if draft else 0)

    def write(self, data: ArrowBatch) -> None:
        """`data` is free once this returns. If its schema is refused, the series stays open."""
        self._check_open()
        rows = self._cutter.add(data, may_borrow=self._may_borrow)
        try:
            for block in self._cutter.full_blocks():
                self._work.submit(block, self._encoder.encode, self._place)
        except BaseException:
            self.abort()
            raise
        self.rows += rows

    def commit(self) -> list[WrittenShard]:
        self._check_open()
        try:
            for block in self._cutter.last_blocks():
                self._work.submit(block, self._encoder.encode, self._place)
            self._work.wait()
            if self._draft or self._keep_empty:
                self._finish(self._draft or self._start())
        finally:
            self.abort()
        return self.shards

    def abort(self) -> None:
        """Removes the unfinished shard. Finished ones stay."""
        self._is_open = False
        self._work.stop()
        if draft := self._draft:
            self._draft = None
            for output in (draft.output, *draft.companions):
                output.discard()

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
        draft.encoder.append(encoded)
        draft.rows += block.num_rows

    def _has_room(self, draft: _Draft, block: _core.Batch, encoded: object) -> bool:
        if self._max_rows is not None and draft.rows + block.num_rows > self._max_rows:
            return False
        return self._max_bytes is None or draft.encoder.fits(encoded, self._max_bytes)

    def _start(self) -> _Draft:
        if self._max_bytes is not None and self._max_bytes <= self._encoder.empty_bytes:
            raise UsageError(
                f"max_bytes is {self._max_bytes:,}, but a file takes {self._encoder.empty_bytes:,} bytes "
                "before its first row",
                hint="give a larger size, such as '512MB'",
            )
        path = Path(self._path_of(len(self.shards)))
        output = _core.create_local_file(os.fsencode(path), self._bypass_cache)
        companions = [
            _core.create_local_file(os.fsencode(path.with_suffix(suffix)), False)
            for suffix in self._companions
        ]
        self._draft = _Draft(path, output, companions, self._encoder.start(output, *companions))
        return self._draft

    def _finish(self, draft: _Draft) -> None:
        entry = draft.encoder.finish()
        for output in (*draft.companions, draft.output):
            output.commit()
        self._draft = None
        fingerprint = _core.fingerprint_file(os.fsencode(draft.path), draft.rows)
        self.shards.append(WrittenShard(draft.path, draft.rows, draft.output.size, fingerprint, entry))


def _choose_encoder(schema: pa.Schema, settings: WriteSettings) -> Encoder[Any]:
    if settings.format == "parquet":
        from headrace.writing.parquet import ParquetEncoder

        return ParquetEncoder(schema, settings)
    if settings.format == "mds":
        from headrace.writing.mds import MdsEncoder

        return MdsEncoder(schema, settings)
    if settings.format == "jsonl":
        from headrace.writing.record_files import RecordFileEncoder

        return RecordFileEncoder(_core.JsonlEncoder(schema).encode, settings)
    if settings.format == "tfrecord":
        from headrace.writing.record_files import RecordFileEncoder

        return RecordFileEncoder(_core.ExampleEncoder(schema).to_tfrecord, settings)
    if settings.format == "arrayrecord":
        from headrace.writing.arrayrecord import ArrayRecordEncoder

        return ArrayRecordEncoder(schema, settings)
    if settings.format == "webdataset":
        from headrace.writing.webdataset import WebDatasetEncoder

        return WebDatasetEncoder(schema)
    if settings.format == "megatron":
        from headrace.writing.megatron import MegatronEncoder

        return MegatronEncoder(schema, settings)
    from headrace.writing.ipc import IpcEncoder

    return IpcEncoder(schema, settings)
