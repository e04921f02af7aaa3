"""Rewrites a dataset in another format or layout."""

from __future__ import annotations

import dataclasses
import time
from typing import TYPE_CHECKING

from headrace.dataset import as_dataset
from headrace.errors import storage_errors
from headrace.jobs.executors import Workforce
from headrace.jobs.overlap import refuse_overlap
from headrace.jobs.records import Records
from headrace.jobs.runner import JobResult, run_job
from headrace.jobs.store import writing_to
from headrace.jobs.store_choice import open_store
from headrace.writing.series import checked_caps
from headrace.writing.settings import WriteSettings

if TYPE_CHECKING:
    import os
    from collections.abc import Iterable, Mapping

    from headrace.commands import Progress
    from headrace.dataset import Condition, Dataset, MapFunction, Source
    from headrace.jobs.executors import ExecutorChoice
    from headrace.jobs.tokenizing import Tokenizing
    from headrace.locations import Filesystem

_DEFAULT_MAX_BYTES = 256 << 20


@dataclasses.dataclass(frozen=True)
class ConversionResult(JobResult):
    skipped_rows: int
    """The input's bad rows, which `skip_bad` passed over."""


def convert(
    source: Source | Dataset,
    out: str | os.PathLike[str],
    *,
    format: str = "parquet",
    max_rows: int | None = None,
    max_bytes: int | str | None = None,
    where: Condition | None = None,
    map: MapFunction | None = None,
    columns: Iterable[str] | None = None,
    split: str | None = None,
    source_format: str | None = None,
    filesystem: Filesystem = None,
    out_filesystem: Filesystem = None,
    layout: str = "tuned",
    block_rows: int | None = None,
    page_bytes: int | None = None,
    codec: str | None = None,
    dictionary: bool | None = None,
    hashes: Iterable[str] | None = None,
    encodings: Mapping[str, str] | None = None,
    dtype: str | None = None,
    workers: int | None = None,
    executor: ExecutorChoice = None,
    progress: Progress | None = None,
) -> ConversionResult:
    """Writes the rows, in order, to `out/part-00000.parquet` and so on. The same call again resumes.

    Args:
        source: A dataset, or whatever `headrace.open` takes.
        out: A new or empty folder or URL outside the input, or one that the same call wrote to before.
        format: Any that `Writer` takes.
        max_rows: The most rows in a shard.
        max_bytes: The largest shard, in bytes or as text such as "1GB". With neither cap, "256MB",
            or 64 MiB for MDS.
        where: Keep only these rows, as for `Dataset.where`.
        map: Then pass them through this, as for `Dataset.map`.
        columns: Then keep only these.
        split: As for `headrace.open`.
        filesystem: The source's, as for `headrace.open`.
        out_filesystem: That of `out`.
        source_format: The `format` of `headrace.open`.
        layout: This and the next seven are as for `Writer`.
        block_rows: Rows in a row group or record batch.
        page_bytes: The size of a Parquet page.
        codec: The compression.
        dictionary: Whether Parquet columns are dictionary-encoded.
        hashes: Those that MDS's index gives of each shard.
        encodings: MDS encodings, by column.
        dtype: That of Megatron's token ids.
        workers: How many work at once. It never changes a byte of the output, and nor does `executor`.
        executor: "local" for threads, "processes", "slurm", a `Slurm`, "external" or an `Executor`.
        progress: Told the input rows that are done.
    """
    settings = WriteSettings(
        format, layout, block_rows, page_bytes, codec, dictionary, hashes, encodings, dtype
    )
    converter = Converter(out, out_filesystem, settings, max_rows, max_bytes, workers, executor)
    dataset = as_dataset(
        source,
        split=split,
        format=source_format,
        filesystem=filesystem,
        columns=columns,
        where=where,
        map=map,
        full_schema=True,
    )
    return converter.run(dataset, progress)


class Converter:
    """Checks where and how to write. It is made before the input is opened, which may read all of that."""

    def __init__(
        self,
        out: str | os.PathLike[str],
        filesystem: Filesystem,
        settings: WriteSettings,
        max_rows: int | None,
        max_bytes: int | str | None,
        workers: int | None,
        executor: ExecutorChoice,
    ) -> None:
        self._start = time.perf_counter()
        self._store = open_store(out, filesystem)
        self._settings = settings
        self._max_rows, max_bytes = checked_caps(max_rows, max_bytes)
        self._max_bytes = settings.shard_bytes(self._max_rows, max_bytes)
        if self._max_rows is None and self._max_bytes is None:
            self._max_bytes = _DEFAULT_MAX_BYTES
        self._workers, self._executor = workers, executor
        self._cores = Workforce(executor, workers).own_cores

    def run(
        self, dataset: Dataset, progress: Progress | None, rewrite: Tokenizing | None = None
    ) -> ConversionResult:
        from headrace.jobs.conversion import Conversion

        store, settings = self._store, self._settings
        refuse_overlap(store.name, settings.suffix, dataset.sources, dataset.files)
        with writing_to(store.name):
            earlier = Records(store).labels()
        job = Conversion(dataset, settings, self._max_rows, self._max_bytes, self._cores, rewrite, earlier)
        result = run_job(
            job,
            job.plan(),
            store,
            workers=self._workers,
            executor=self._executor,
            progress=progress,
            start=self._start,
        )
        with storage_errors(store.name, "read"):
            skipped_rows = Records(store).skipped_rows() if dataset.stored.skip_bad else 0
        return ConversionResult(**vars(result), skipped_rows=skipped_rows)
