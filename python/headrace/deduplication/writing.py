"""The stage `write`, which reads the input again. Its units are those that signed it."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

import numpy as np

from headrace import _core
from headrace.deduplication.budget import ENCODING_UNIT_MEMORY, ROW_UNIT_MEMORY
from headrace.deduplication.confirming import removals_by_block
from headrace.deduplication.numbering import Numbering
from headrace.deduplication.scratch import Block
from headrace.deduplication.shards import CopiedShard, EncodedShard, Shard
from headrace.deduplication.sources import Pass, Rows
from headrace.deduplication.summary import EXCERPT_CHARACTERS, Examples
from headrace.deduplication.verdicts import (
    FILTERED_OUT,
    REMOVED,
    JudgedBlock,
    Places,
    Verdicts,
    index_schema,
)
from headrace.errors import CorruptError
from headrace.jobs.stage import Json, Results, Task
from headrace.writing.series import ShardSeries
from headrace.writing.settings import WriteSettings

if TYPE_CHECKING:
    import pyarrow as pa

    from headrace.deduplication.job import Deduplication
    from headrace.jobs.unit import Unit

_REMOVED_SETTINGS = WriteSettings(layout="general", block_rows=1 << 16, codec="zstd")
_INDEX_SETTINGS = WriteSettings(block_rows=1 << 14, dictionary=False)


def split_write(results: Results, *, copies_records: bool) -> list[Task]:
    numbering = Numbering.of(results)
    removals = removals_by_block(results, numbering)
    (clustered,) = results["cluster"].results
    shown = Examples.of(results).rows()
    memory = ROW_UNIT_MEMORY if copies_records else ENCODING_UNIT_MEMORY
    tasks = []
    for signed, numbers in zip(results["sign"].results, numbering.unit_blocks, strict=True):
        if signed["is_reference"]:
            continue
        blocks = [numbering.blocks[number] for number in numbers]
        details = {
            "stretches": signed["stretches"],
            "digest": signed["digest"],
            "blocks": [(block, removals[block.first_row]) for block in blocks],
            "file_starts": [clustered["file"], *clustered["file_starts"]],
            "shown": [row for b in blocks for row in shown if b.first_row <= row < b.first_row + b.rows],
        }
        tasks.append(Task(signed["size"], details, memory))
    return tasks


class UnitWriter:
    """Writes a unit's shard, its part of the record of removals, and its part of the index."""

    def __init__(self, job: Deduplication, unit: Unit) -> None:
        self._job, self._unit, self._task = job, unit, unit.details
        self._places = Places(job.file_names, unit.scratch.read([self._task["file_starts"]]).view(np.int64))
        self._cleanup = ExitStack()
        self._removed: Counter[int] = Counter()
        self._filtered_out = 0
        self._texts: dict[int, str] = {}

    def write(self) -> Json:
        job, unit = self._job, self._unit
        copies = job.format.copies_records
        reading = Pass(job.source, job.written_columns, unit)
        with self._cleanup:
            shard = self._start_shard()
            blocks = self._judge_blocks()
            waiting = Verdicts(0, np.empty(0, np.int64), np.empty(0, np.float32))
            for rows in reading.rows(decodes=not copies, digests_records=copies):
                while len(waiting.keepers) < rows.count:
                    waiting = waiting.then(next(blocks, None) or self._fail_changed())
                verdicts, waiting = waiting.split(rows.count)
                self._write_rows(shard, rows, verdicts)
            if next(blocks, None) or len(waiting.keepers) or reading.digest != self._task["digest"]:
                self._fail_changed()
            written = shard.commit()
        unit.describe(written)
        unit.rows = sum(each.rows for each in written)
        return {
            "files": [(file, rows, self._removed[file]) for file, rows in reading.file_rows.items()],
            "filtered_out": self._filtered_out,
            "texts": list(self._texts.items()),
        }

    def _start_shard(self) -> Shard:
        job, stretches = self._job, self._task["stretches"]
        shard: Shard
        if job.format.copies_records:
            has_header = job.format.has_headers and stretches
            header = (
                _core.record_file_start(job.source.dataset.stored, stretches[0][0])[1] if has_header else b""
            )
            shard = CopiedShard(self._unit, job.format, header)
        else:
            rows = sum(Block(*block).rows for block, _ in self._task["blocks"])
            shard = EncodedShard(self._unit, job.format, job.written_schema, rows)
        self._cleanup.callback(shard.abort)
        return shard

    def _start_beside(
        self, folder: str, schema: pa.Schema, settings: WriteSettings, keep_empty: bool
    ) -> ShardSeries:
        name = f"{folder}/part-{self._unit.index:05d}.parquet"
        series = ShardSeries(lambda _: self._unit.file_beside(name), schema, settings, keep_empty=keep_empty)
        return self._cleanup.enter_context(series)

    def _judge_blocks(self) -> Iterator[Verdicts]:
        settings = self._job.settings
        removed = self._start_beside("removed", REMOVED, _REMOVED_SETTINGS, keep_empty=self._unit.index == 0)
        index = None
        if settings.save_index:
            index = self._start_beside(
                "index", index_schema(settings.signing), _INDEX_SETTINGS, keep_empty=False
            )
        for block, removals in self._task["blocks"]:
            judged = JudgedBlock(self._unit, settings.signing, Block(*block), removals)
            for batch in self._places.removals(judged.verdicts):
                removed.write(batch)
            if index:
                for batch in judged.index_rows(judged.verdicts.are_written(annotate=settings.annotate)):
                    index.write(batch)
            self._filtered_out += int(np.count_nonzero(judged.verdicts.keepers == FILTERED_OUT))
            yield judged.verdicts
        removed.commit()
        if index:
            index.commit()

    def _write_rows(self, shard: Shard, rows: Rows, verdicts: Verdicts) -> None:
        annotate = self._job.settings.annotate
        additions = self._places.annotations(verdicts) if annotate else None
        shard.write(rows, verdicts.are_written(annotate=annotate), additions)
        self._removed[rows.file] += int(np.count_nonzero(verdicts.keepers >= 0))
        shown, first = self._task["shown"], verdicts.first_row
        for row in shown[bisect.bisect_left(shown, first) : bisect.bisect_left(shown, first + rows.count)]:
            text = self._job.source.texts_of(rows.batch)[row - first].as_py() or ""
            text = text if isinstance(text, str) else text.decode(errors="replace")
            self._texts[row] = text[:EXCERPT_CHARACTERS]

    def _fail_changed(self) -> Verdicts:
        source = self._job.source
        files = list(dict.fromkeys(source.files[stretch[0]] for stretch in self._task["stretches"]))
        place = files[0] if len(files) == 1 else f"one of {files[0]} to {files[-1]}"
        cause = (
            "the map gives other rows than it did" if source.has_map else "it has changed since it was signed"
        )
        hint = "start again in an empty folder" + (
            ", with a map that repeats itself" if source.has_map else ""
        )
        raise CorruptError(f"{place}: {cause}", hint)
