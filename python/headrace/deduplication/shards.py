"""Writes kept rows in the input's format: as the stored records where there are any, or else from columns."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow as pa

from headrace import _core
from headrace.deduplication.sources import Rows, Source
from headrace.local_files import create_file
from headrace.views.steps import Where
from headrace.writing.formats import record_files
from headrace.writing.ordered_work import OrderedWork
from headrace.writing.series import ShardSeries
from headrace.writing.settings import FORMATS, IPC_CODECS, MDS_MOST_BYTES, WriteSettings
from headrace.writing.shard_draft import WrittenShard

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from headrace.jobs.unit import Unit

# The formats whose records can be copied, and the suffix of each.
_COPIED = {"jsonl": ".jsonl", "text": ".txt", "csv": ".csv", "tsv": ".tsv", "tfrecord": ".tfrecord"}
_WITH_HEADERS = ("csv", "tsv")
# A writer holds a block several times over, so one gets only about this much of the stored input.
_WITH_LARGE_BLOCKS = ("parquet", "arrow", "arrow-stream")
_BLOCK_BYTES = 4 << 20
_MOST_BLOCK_ROWS = 1 << 16
_WRAPPINGS = {"gzip": "gzip", "zlib": "gzip", "zstd": "zstd"}


@dataclass(frozen=True)
class ShardFormat:
    format: str
    codec: str | None
    copies_records: bool

    @classmethod
    def like(cls, source: Source, codec: str | None, *, annotate: bool) -> ShardFormat:
        """That of the first file. JSONL stands in for a format that cannot be written from columns."""
        stored = source.dataset.stored
        names = _core.format_names(stored)
        first = next((file for file, _, _ in _core.scan_extents(stored)), 0)
        name = names[first]
        copies = (
            name in _COPIED
            and len(set(names)) == 1
            and not stored.has_chosen_columns
            # Their values are in no record.
            and not _core.has_partitions(stored)
            and all(isinstance(step, Where) for step in source.dataset.steps)
            and (name == "jsonl" or not annotate)
        )
        if name in _COPIED:
            codec = codec or _WRAPPINGS.get(_core.record_file_start(stored, first)[0])
        else:
            name, stored_codec = _block_format(stored, name)
            codec = codec or stored_codec
        return cls(name if copies or name in FORMATS else "jsonl", codec, copies)

    @property
    def settings(self) -> WriteSettings:
        """Lines of any kind are compressed as JSONL is."""
        return WriteSettings(self.format if self.format in FORMATS else "jsonl", codec=self.codec)

    @property
    def suffix(self) -> str:
        suffix = self.settings.suffix
        return suffix if self.format in FORMATS else _COPIED[self.format] + suffix.removeprefix(".jsonl")

    @property
    def has_headers(self) -> bool:
        return self.copies_records and self.format in _WITH_HEADERS


def _block_format(stored: _core.Dataset, name: str) -> tuple[str, str | None]:
    """As a writer names it, and its first rows' codec."""
    if name not in ("parquet", "arrow") or stored.rows == 0:
        return name, None
    layout = _core.inspect(stored.slice(0, 1), None)
    name = "arrow-stream" if layout["formats"] == ["arrow stream"] else name
    codecs = max(layout["columns"], key=lambda column: column["stored_bytes"])["codecs"]
    known = ("snappy", "lz4", "zstd", "gzip", "brotli") if name == "parquet" else IPC_CODECS
    return name, next((codec for codec in known for found in codecs if found.startswith(codec)), None)


class Shard(Protocol):
    def write(self, rows: Rows, is_chosen: NDArray[np.bool_], additions: pa.RecordBatch | None) -> None:
        """`additions` has more columns for the rows that are chosen."""

    def commit(self) -> list[WrittenShard]: ...

    def abort(self) -> None: ...


class CopiedShard:
    def __init__(self, unit: Unit, format: ShardFormat, header: bytes) -> None:
        is_plain = format.codec in (None, "none")
        self._path = unit.next_shard()
        self._output = create_file(self._path, bypass_cache=True)
        self._files = record_files(format.settings)
        self._writer = self._files.start(self._output)
        self._joiner = _core.RecordJoiner(format.format != "tfrecord")
        self._work = OrderedWork(1 if is_plain else unit.threads, self._files.compress)
        self._rows = 0
        if header:
            self._submit(self._joiner.alone(header))

    def write(self, rows: Rows, is_chosen: NDArray[np.bool_], additions: pa.RecordBatch | None) -> None:
        self._submit(self._joiner.join(rows.native, is_chosen, additions))
        self._rows += int(np.count_nonzero(is_chosen))

    def commit(self) -> list[WrittenShard]:
        self._work.wait()
        self._writer.finish()
        self._output.commit()
        fingerprint = _core.fingerprint_file(os.fsencode(self._path), self._rows)
        return [WrittenShard(self._path, self._rows, self._output.size, fingerprint, None)]

    def abort(self) -> None:
        self._work.stop()
        self._output.discard()

    def _submit(self, block: _core.EncodedBlock) -> None:
        self._work.submit(block, lambda _, compressed: self._writer.append(compressed), deserves_thread=True)


class EncodedShard:
    def __init__(self, unit: Unit | None, format: ShardFormat, schema: pa.Schema, rows: int = 0) -> None:
        """`rows` are those of the unit's input. Without a unit, it only checks the schema."""
        settings = format.settings
        if unit and format.format in _WITH_LARGE_BLOCKS:
            block_rows = min(max(rows * _BLOCK_BYTES // max(unit.size, 1), 1), _MOST_BLOCK_ROWS)
            settings = dataclasses.replace(settings, block_rows=block_rows)
        self._schema = schema
        self._series = ShardSeries(
            lambda _: unit.next_shard() if unit else "",
            schema,
            settings,
            max_bytes=MDS_MOST_BYTES if format.format == "mds" else None,
            keep_empty=unit is not None and unit.index == 0,
            threads=unit.threads if unit else 1,
        )

    def write(self, rows: Rows, is_chosen: NDArray[np.bool_], additions: pa.RecordBatch | None) -> None:
        added = [] if additions is None else additions.columns
        own = rows.batch.select(self._schema.names[: len(self._schema) - len(added)])
        chosen = own if is_chosen.all() else own.filter(pa.array(is_chosen))
        self._series.write(pa.record_batch([*chosen.columns, *added], schema=self._schema))

    def commit(self) -> list[WrittenShard]:
        return self._series.commit()

    def abort(self) -> None:
        self._series.abort()
