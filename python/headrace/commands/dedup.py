"""Removes duplicate and nearly duplicate documents."""

from __future__ import annotations

import dataclasses
import time
from typing import TYPE_CHECKING, Any

from headrace import arguments
from headrace.dataset import as_dataset
from headrace.deduplication.budget import USUAL_MEMORY, Budget, checked_memory, memory_for_units
from headrace.deduplication.settings import DedupSettings, checked_keep, checked_signing, checked_threshold
from headrace.jobs.executors import Workforce
from headrace.jobs.overlap import refuse_overlap
from headrace.jobs.records import Records
from headrace.jobs.runner import JobResult, run_job
from headrace.jobs.store_choice import open_store

if TYPE_CHECKING:
    import os
    from collections.abc import Iterable, Sequence

    from headrace.commands import Progress
    from headrace.dataset import Condition, Dataset, Location, MapFunction, Source
    from headrace.jobs.executors import ExecutorChoice
    from headrace.locations import Filesystem


@dataclasses.dataclass(frozen=True)
class DedupResult(JobResult):
    documents: int
    """The rows of the input that passed the filters."""
    duplicates: int
    """Those that were removed, or annotated as duplicates."""
    without_text: int
    """Those that were kept unseen, since their text is null or missing."""
    skipped_rows: int
    """The bad ones that the dataset's `skip_bad` allowed."""


def dedup(
    source: Source | Dataset,
    out: str | os.PathLike[str],
    *,
    column: str = "text",
    columns: Iterable[str] | None = None,
    exact: bool = False,
    preset: str = "safe",
    ngram: int | None = None,
    bands: int | None = None,
    rows: int | None = None,
    threshold: float | None = None,
    normalize: str | Iterable[str] | None = None,
    transitive: bool | None = None,
    keep: str = "first",
    annotate: bool = False,
    against: Location | Dataset | Sequence[Location | Dataset] | None = None,
    against_column: str | None = None,
    save_index: bool = False,
    where: Condition | None = None,
    map: MapFunction | None = None,
    codec: str | None = None,
    split: str | None = None,
    source_format: str | None = None,
    filesystem: Filesystem = None,
    out_filesystem: Filesystem = None,
    memory: int | str | None = None,
    unit_bytes: int | str | None = None,
    shuffle_bytes: int | str | None = None,
    workers: int | None = None,
    executor: ExecutorChoice = None,
    progress: Progress | None = None,
) -> DedupResult:
    """Writes the kept rows to `out/data/`, in order and in the input's format. The same call again resumes.

    Args:
        source: A dataset, or whatever `headrace.open` takes.
        out: A new or empty folder or URL outside the input, or one that the same call wrote to before.
        column: Holds the texts. A row with a null there is kept.
        columns: Read and write only these, among them `column`.
        exact: Remove only identical texts: byte for byte, unless `normalize` is given.
        preset: "safe", or "datatrove" for its normalisation and transitive clusters.
        ngram: The words in a shingle. By default 5.
        bands: By default 14.
        rows: The hashes in a band. By default 8.
        threshold: The least estimated Jaccard similarity of a removed row to its keeper. By default 0.7.
        normalize: The differences to ignore, of "case", "punctuation", "symbols", "digits" and "marks", or
            "none". By default the first two.
        transitive: Keep one row of each chain of candidates, however unlike its ends are.
        keep: "first", "longest", "max:COLUMN" or "min:COLUMN".
        annotate: Keep every row, and add columns that name its keeper.
        against: Also remove what resembles a row of these: earlier outputs, or any datasets.
        against_column: Holds their texts, if not `column`.
        save_index: Store the signatures in `out/index/`, so that a run against `out` need not read its data.
        where: Deduplicate and write only these rows, as for `Dataset.where`.
        map: Then pass them through this, as for `Dataset.map`. It sees each row twice.
        codec: The output's compression, if not the input's.
        split: As for `headrace.open`.
        source_format: The `format` of `headrace.open`.
        filesystem: The source's, as for `headrace.open`.
        out_filesystem: That of `out`.
        memory: The most for this process to use, or each worker of a cluster, such as "4GB".
        unit_bytes: The stored input of a unit, and so of a shard. By default it follows from the data.
        shuffle_bytes: The most entries that a unit of the shuffle holds. By default it follows from `memory`.
        workers: How many work at once. Neither this, `memory` nor `executor` changes a byte of the output.
        executor: As for `convert`.
        progress: Told how much of the work is done.
    """
    # These import pyarrow, which takes longer than all of Headrace.
    from headrace.deduplication import sources, summary
    from headrace.deduplication.job import Deduplication
    from headrace.deduplication.references import open_reference
    from headrace.deduplication.shards import ShardFormat

    start = time.perf_counter()
    arguments.encoded_name("column", column)
    settings = DedupSettings(
        signing=checked_signing(preset, exact, ngram, bands, rows, normalize),
        threshold=checked_threshold(preset, exact, threshold, transitive),
        column=column,
        keep=checked_keep(keep),
        annotate=bool(annotate),
        save_index=bool(save_index),
    )
    store = open_store(out, out_filesystem)
    memory = checked_memory(memory)
    if slurm := Workforce(executor, workers).slurm:
        memory = checked_memory(memory or slurm.memory_bytes())
        executor = slurm.with_memory(memory or USUAL_MEMORY)
    budget = Budget.of(memory, shuffle_bytes)
    if unit_bytes is not None:
        unit_bytes = arguments.integer(
            "unit_bytes", arguments.byte_size("unit_bytes", unit_bytes), arguments.POSITIVE
        )

    dataset = as_dataset(
        source,
        split=split,
        format=source_format,
        columns=columns,
        filesystem=filesystem,
        where=where,
        map=map,
    )
    own = sources.Source(dataset, column)
    given: Any = [] if against is None else against if isinstance(against, list | tuple) else [against]
    opened = (open_reference(each, against_column or column, settings.signing) for each in given)
    references = [each for each in opened if each]
    format = ShardFormat.like(own, codec, annotate=settings.annotate)
    if not format.copies_records:
        own = sources.Source(dataset.with_full_schema(), column)
    job = Deduplication(own, references, settings, format, budget, unit_bytes)
    job.check()

    for each in (own, *references):
        refuse_overlap(store.name, format.suffix, each.dataset.sources, each.files)
    result = run_job(
        job,
        job.plan(),
        store,
        workers=workers,
        executor=executor,
        progress=progress,
        memory=memory_for_units(memory),
        is_brief=(memory, unit_bytes, shuffle_bytes) == (None, None, None) and job.is_brief(),
        start=start,
    )
    counts = [0] * 4
    if not result.pending:
        with Records(store).reading(store.folder / summary.NAME) as stored:
            counts = [int(stored[name]) for name in ("documents", "duplicates", "without_text", "skipped")]
    documents, duplicates, without_text, skipped_rows = counts
    return DedupResult(
        **vars(result),
        documents=documents,
        duplicates=duplicates,
        without_text=without_text,
        skipped_rows=skipped_rows,
    )
