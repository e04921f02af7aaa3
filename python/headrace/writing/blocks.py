"""Cuts the rows that arrive into the blocks that are stored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa

from headrace import _core
from headrace.errors import UsageError
from headrace.writing.settings import WriteSettings
from headrace.writing.stored_types import stored_field

if TYPE_CHECKING:
    from headrace.writing.series import ArrowBatch, ArrowSchema

_NO_LIMIT = 2**63 - 1
# A DLRM batch. A loader maps any batch that lies inside one block, and most batch sizes divide this.
_TUNED_ROWS = 12288
_TUNED_BYTES = 32 << 20
# pyarrow's row group, and the record batch of its Feather files.
_GENERAL_PARQUET_ROWS = 1 << 20
_GENERAL_IPC_ROWS = 1 << 16
_GENERAL_BYTES = 64 << 20
# Lines keep no trace of their blocks, so those can be small enough to stay in the cache.
_LINES_BYTES = 2 << 20
# Well within 32-bit offsets.
_MOST_BYTES = 1 << 30
# A shard ends with a whole block, so this many to a shard fill at least three quarters of it.
_LEAST_BLOCKS_IN_SHARD = 4


def check_names(given: Sequence[str], expected: Sequence[str]) -> None:
    """In any order."""
    if given == expected:
        return
    if extra := Counter(given) - Counter(expected):
        raise UsageError(
            f"column {next(iter(extra))!r} is not in the output's schema",
            hint="every write needs the same columns",
        )
    if missing := Counter(expected) - Counter(given):
        raise UsageError(
            f"column {next(iter(missing))!r} is missing, but the output's schema has it",
            hint="every write needs the same columns; give None for a missing value",
        )


class BlockCutter:
    def __init__(
        self, schema: "ArrowSchema", settings: WriteSettings, max_rows: int | None, max_bytes: int | None
    ) -> None:
        given = pa.schema(schema)  # type: ignore[arg-type]
        self._names = given.names
        if not self._names:
            raise UsageError("there are no columns to write", "check that the input is not empty")
        name, count = Counter(self._names).most_common(1)[0]
        if count > 1:
            raise UsageError(f"{count} columns are named {name!r}", hint="give each a name of its own")
        self.block_rows, self._block_bytes = _block_limits(given, settings, max_bytes)
        self._shard_rows = max_rows or _NO_LIMIT
        self._builder = _core.BlockBuilder(given, self.block_rows, self._block_bytes, self._shard_rows)
        self.given_schema = expanded = pa.schema(self._builder)  # type: ignore[arg-type]
        self.schema = pa.schema(map(stored_field, expanded), expanded.metadata)  # type: ignore[arg-type]
        self._needs_cast = self.schema != expanded

    def in_order(self, data: "ArrowBatch") -> _core.Batch | pa.RecordBatch:
        """With the schema's columns in the schema's order."""
        # A wide batch takes a fraction of a millisecond to pass through pyarrow, with the GIL held.
        batch = data if isinstance(data, _core.Batch | pa.RecordBatch) else pa.record_batch(data)
        names = list(batch) if isinstance(batch, _core.Batch) else batch.schema.names
        if names == self._names:
            return batch
        check_names(names, self._names)
        return pa.record_batch(batch).select(self._names)

    def fills(self, batch: _core.Batch | pa.RecordBatch, blocks: int) -> bool:
        """Whether it makes about that many blocks, or more."""
        if batch.num_rows >= blocks * min(self.block_rows, self._shard_rows):
            return True
        size = (
            _core.bytes_in_memory(batch) if isinstance(batch, _core.Batch) else batch.get_total_buffer_size()
        )
        if size < blocks * self._block_bytes:
            return False
        try:
            # That was quick, but counted all of the buffers that a slice lies in.
            return isinstance(batch, _core.Batch) or batch.nbytes >= blocks * self._block_bytes
        except pa.ArrowTypeError:
            # Older releases cannot measure views. Those are copied anyway, as they are expanded.
            return False

    def add(self, batch: _core.Batch | pa.RecordBatch, *, may_borrow: bool) -> None:
        """Takes all the rows, whose columns are `in_order`, or none. `full_blocks` must be used up next."""
        self._builder.add(batch, may_borrow)

    def full_blocks(self) -> Iterator[_core.Batch]:
        return map(self._as_stored, iter(self._builder.next, None))

    def last_blocks(self) -> Iterator[_core.Batch]:
        return map(self._as_stored, iter(self._builder.flush, None))

    def halves(self, block: _core.Batch) -> list[_core.Batch]:
        halver = _core.BlockBuilder(self.schema, -(-block.num_rows // 2), _NO_LIMIT, _NO_LIMIT)
        halver.add(block, False)
        return [*iter(halver.next, None), *iter(halver.flush, None)]

    def _as_stored(self, block: _core.Batch) -> _core.Batch:
        if not self._needs_cast:
            return block
        try:
            return _core.import_batch(pa.record_batch(block).cast(self.schema), block.num_rows)
        except pa.ArrowException as error:
            raise UsageError(f"a date or time does not fit the unit that is stored: {error}") from error


def _block_limits(schema: pa.Schema, settings: WriteSettings, max_bytes: int | None) -> tuple[int, int]:
    """The most rows, and the most bytes in memory."""
    if settings.block_rows is not None:
        return settings.block_rows, _MOST_BYTES
    if settings.format == "jsonl":
        rows, size = _TUNED_ROWS, _LINES_BYTES
    elif settings.layout == "tuned":
        rows, size = _TUNED_ROWS, _TUNED_BYTES
    else:
        rows = _GENERAL_PARQUET_ROWS if settings.format == "parquet" else _GENERAL_IPC_ROWS
        size = _GENERAL_BYTES
    if max_bytes is not None:
        size = min(size, -(-max_bytes // _LEAST_BLOCKS_IN_SHARD))
    fitting = max(1, size // max(1, _core.least_row_bytes(schema)))
    # A power of two, so that batches still divide it.
    return (rows if rows <= fitting else 1 << (fitting.bit_length() - 1)), size
