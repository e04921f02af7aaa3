"""The stages of `dedup`, and the first of them, `sign`. docs/dedup.md tells how they fit together."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from headrace import _core
from headrace.deduplication import report, summary
from headrace.deduplication.budget import BRIEF_SIGNATURE_BYTES, ROW_UNIT_MEMORY, Budget
from headrace.deduplication.confirming import Confirming
from headrace.deduplication.matching import Matching
from headrace.deduplication.ranks import check_rank_column, ranks_of
from headrace.deduplication.scratch import ScratchOutput
from headrace.deduplication.shards import EncodedShard, ShardFormat
from headrace.deduplication.sources import MOST_UNIT_BYTES, Pass, Source
from headrace.deduplication.verdicts import ANNOTATIONS
from headrace.deduplication.writing import UnitWriter, split_write
from headrace.digests import digest
from headrace.errors import UsageError
from headrace.jobs.dataset_input import describe_view, stamp_files
from headrace.jobs.plan import Plan
from headrace.jobs.stage import Json, Results, Stage, Task
from headrace.views import scan

if TYPE_CHECKING:
    from headrace.deduplication.settings import DedupSettings
    from headrace.jobs.unit import Unit

_DROP_HINT = "leave it out with columns="


@dataclass(frozen=True)
class Deduplication:
    source: Source
    references: Sequence[Source]
    settings: DedupSettings
    format: ShardFormat
    budget: Budget
    unit_bytes: int | None

    def check(self) -> None:
        """Refuses at the start what would otherwise fail in the last stage."""
        self.source.check_column()
        schema = self.source.dataset.schema
        if self.settings.rank_column:
            check_rank_column(schema, self.settings.rank_column)
        if self.settings.annotate and (taken := set(ANNOTATIONS.names) & set(schema.names)):
            raise UsageError(f"annotate adds the column {min(taken)!r}, which is there", _DROP_HINT)
        if not self.format.copies_records:
            EncodedShard(None, self.format, self.written_schema).abort()

    def is_brief(self) -> bool:
        """Whether the input is at most a large job's unit, with few signatures. A map may take any time."""
        if any(source.has_map for source in self._sources):
            return False
        datasets = [source.dataset.stored for source in self._sources]
        if sum(size for each in datasets for _, size, _ in _core.scan_extents(each)) > MOST_UNIT_BYTES:
            return False
        rows = sum(each.estimate_rows() for each in datasets)
        return rows * (self.settings.signing.bytes + _core.MEMBER_BYTES) <= BRIEF_SIGNATURE_BYTES

    def plan(self) -> Plan:
        references = [
            [describe_view(each.dataset), each.column, stamp_files(each.dataset)] for each in self.references
        ]
        settings = {
            **self.settings.describe(),
            "against": digest(references) if references else None,
            "codec": self.format.codec,
            "unit_bytes": self.unit_bytes,
            "signature_version": summary.VERSION,
        }
        return Plan(
            command="dedup",
            suffix=self.format.suffix,
            settings=settings | describe_view(self.source.dataset),
            inputs=stamp_files(self.source.dataset),
            beside=["removed", summary.NAME, *report.NAMES, *(["index"] if self.settings.save_index else [])],
            scratch_settings=asdict(self.budget),
            lasting_stages=["sign"],
        )

    def stages(self) -> Sequence[Stage]:
        matching = Matching(self.settings.signing.bands, self.budget)
        confirming = Confirming(self.settings, self.budget)
        split_last = partial(split_write, copies_records=self.format.copies_records)
        return [
            Stage("sign", self.split_sign, self.sign, weight=55),
            Stage("merge", matching.split_merge, matching.match, weight=3),
            Stage("match", matching.split_match, matching.match, weight=4),
            Stage("cluster", matching.split_cluster, matching.cluster, weight=2, most_units=1),
            Stage("gather", confirming.split_gather, confirming.gather, weight=2),
            Stage("confirm", confirming.split_confirm, confirming.confirm, weight=3),
            Stage("route", confirming.split_route, confirming.route, weight=1),
            Stage("write", split_last, lambda unit: UnitWriter(self, unit).write(), weight=30),
        ]

    def conclude(self, results: Results) -> dict[str, bytes]:
        files = [str(name) for name in self.file_names.to_pylist()]
        facts = summary.summarize(
            results, self.settings.describe(), files, len(files) - len(self.source.files)
        )
        text = json.dumps(facts, indent=1, ensure_ascii=False).encode() + b"\n"
        return {summary.NAME: text, **report.report_files(facts, results)}

    def split_sign(self, _: Results) -> list[Task]:
        own = self.source.units(self.unit_bytes, joins_files=not self.format.has_headers)
        tasks, first_file = [], 0
        for number, source in enumerate(self._sources):
            for size, stretches, _memory in own if source is self.source else source.units(self.unit_bytes):
                details = {"source": number, "first_file": first_file, "stretches": stretches}
                tasks.append(Task(size, details, ROW_UNIT_MEMORY))
            first_file += len(source.files)
        return tasks

    def sign(self, unit: Unit) -> Json:
        task, keep = unit.details, self.settings.keep
        source, is_reference = self._sources[task["source"]], task["source"] < len(self.references)
        stored = source.with_columns([source.column]) if is_reference else self._signed_columns
        reading = Pass(source, stored, unit)
        is_ranked = self.settings.rank_column and not is_reference
        without_text = 0
        with ScratchOutput(unit) as out:
            signer = _core.BlockSigner(
                self.settings.signing.native, keep == "longest" and not is_reference, out.sink
            )
            for rows in reading.rows(
                decodes=True, digests_records=self.format.copies_records and not is_reference
            ):
                if self.settings.annotate and self.format.copies_records and not is_reference:
                    # Lines are copied whole, with keys that the schema may not know of.
                    rows.native.refuse_keys(ANNOTATIONS.names, "which annotate adds", _DROP_HINT)
                texts = source.texts_of(rows.batch)
                if source.names:
                    signer.add_signed(texts)
                else:
                    ranks = ranks_of(rows.batch, keep) if is_ranked else None
                    selection = source.selection_of(rows.batch)
                    signer.add(texts, selection, ranks)
                    if texts.null_count and not is_reference:
                        without_text += (texts if selection is None else texts.filter(selection)).null_count
            blocks = signer.finish()
        skipped = 0 if is_reference else reading.skipped_rows
        unit.record_skipped(skipped, limit=stored.skip_bad)
        return {
            "file": out.name,
            "blocks": blocks,
            "is_reference": is_reference,
            "size": unit.size,
            "stretches": task["stretches"],
            "file_rows": [(task["first_file"] + file, rows) for file, rows in reading.file_rows.items()],
            "digest": reading.digest,
            "skipped": skipped,
            "without_text": without_text,
        }

    @cached_property
    def file_names(self) -> pa.Array[Any]:
        """Of the references and then the input."""
        names = (file for source in self._sources for file in source.files)
        return pa.array([name.encode(errors="backslashreplace") for name in names], pa.string())

    @property
    def written_schema(self) -> pa.Schema:
        schema = self.source.dataset.schema
        return pa.schema([*schema, *ANNOTATIONS], schema.metadata) if self.settings.annotate else schema  # type: ignore[arg-type]

    @property
    def written_columns(self) -> _core.Dataset:
        dataset = self.source.dataset
        return (
            self._signed_columns
            if self.format.copies_records
            else scan.needed_columns(dataset.stored, dataset.steps)
        )

    @property
    def _signed_columns(self) -> _core.Dataset:
        # Which rows are bad depends on the columns, and both passes must skip the same.
        if self.source.dataset.stored.skip_bad and not self.format.copies_records:
            return self.written_columns
        return self.source.with_columns([self.source.column, self.settings.rank_column or self.source.column])

    @property
    def _sources(self) -> list[Source]:
        return [*self.references, self.source]
