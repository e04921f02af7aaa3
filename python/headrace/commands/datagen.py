"""Generates a benchmark workload's dataset."""

from __future__ import annotations

import dataclasses
import itertools
import numbers
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from headrace import arguments
from headrace.digests import digest
from headrace.errors import UsageError
from headrace.jobs.executors import Workforce
from headrace.jobs.plan import Plan
from headrace.jobs.runner import JobResult, run_job
from headrace.jobs.store import OutputStore, writing_to
from headrace.jobs.store_choice import open_store
from headrace.jobs.uploads import in_temporary_folder
from headrace.units import describe_count, describe_size
from headrace.workload import Workload, WorkloadSource, find_workload, host_memory, load_workload, valid_rows
from headrace.workload.rows import VALUES, Rows, file_sizes
from headrace.writing.settings import WriteSettings
from headrace.writing.shard import ShardFile

if TYPE_CHECKING:
    from headrace.commands import Progress
    from headrace.jobs.executors import ExecutorChoice
    from headrace.jobs.unit import Unit
    from headrace.locations import Filesystem

LAYOUTS = ("tuned", "reference")

_MAX_FILES = 100_000
_MAX_FILE_ROWS = 2**40
# Each worker holds a block, and may hold it again encoded.
_MAX_BLOCK_BYTES = 10**9
_MAX_TUNED_BLOCK_BYTES = 256 * 10**6
_MIN_TUNED_BLOCK_ROWS = 8192
# Far more than a format adds to the values, and to a file.
_MOST_GROWTH = 64
_FILE_BYTES = 1 << 16
_MIN_SAMPLE_ROWS = 2048
_MAX_SAMPLE_BYTES = 16 * 10**6


@dataclass(frozen=True)
class ValidSize:
    """The smallest dataset that MLPerf Storage accepts, for one accelerator on this host."""

    files: int
    """With as many rows in each as were generated."""
    rows: int
    stored_bytes: int
    """In the layout that was generated."""
    host_memory: int


@dataclass(frozen=True)
class GeneratedDataset(JobResult):
    settings: WriteSettings
    valid_size: ValidSize
    is_valid_size: bool


def datagen(
    workload: WorkloadSource,
    out: str | os.PathLike[str],
    *,
    files: int | None = None,
    rows_per_file: int | None = None,
    size_spread: float = 0.0,
    values: str = "random",
    seed: int = 0,
    overrides: Iterable[str] = (),
    format: str | None = None,
    layout: str = "tuned",
    block_rows: int | None = None,
    page_bytes: int | str | None = None,
    codec: str | None = None,
    dictionary: bool | None = None,
    filesystem: Filesystem = None,
    workers: int | None = None,
    executor: ExecutorChoice = None,
    progress: Progress | None = None,
) -> GeneratedDataset:
    """Writes `out/part-00000.parquet` and so on. The rows follow from the columns, `values` and `seed` alone.

    Args:
        workload: "dlrm", or the path of a DLIO workload file.
        out: A new or empty folder or URL, or one that the same call wrote to before, which is then completed.
        files: How many. This, `rows_per_file`, `format` and `codec` are by default the workload's.
        rows_per_file: The mean, if `size_spread` is given.
        size_spread: Files differ from the mean by up to this share of it, which is below 1.
        values: "random" for random bytes, or "skewed" for compressible data.
        seed: Chooses the rows.
        overrides: Changes to the workload, such as "++workload.dataset.num_files_train=8".
        format: Any that `Writer` takes, if it can hold the workload's columns.
        layout: "tuned" is the fastest to read. "reference" is what MLPerf Storage's generator writes.
        block_rows: Rows in a row group or record batch. By default a batch's, or else the reference's.
        page_bytes: The size of a Parquet page.
        codec: The compression.
        dictionary: Whether Parquet columns are dictionary-encoded.
        filesystem: A pyarrow or fsspec filesystem, which `out` is then a path of.
        workers: The most files to write at once.
        executor: "local" for threads, "processes", "slurm", a `Slurm`, "external" or an `Executor`.
        progress: Counts rows.
    """
    chosen = _with_arguments(
        workload,
        overrides,
        files=files,
        rows_per_file=rows_per_file,
        format=format,
        codec=codec,
        block_rows=block_rows,
    )
    arguments.one_of("values", values, VALUES)
    rows = Rows(
        chosen.columns, values, arguments.integer("seed", seed, range(2**64)), nullable=layout == "reference"
    )
    sizes = _checked_file_sizes(chosen, size_spread)
    settings = _write_settings(chosen, layout, page_bytes, dictionary)
    _check_block_size(chosen, min(settings.block_rows or 1, max(sizes)))

    job = _Generation(rows, settings, starts=[0, *itertools.accumulate(sizes)])
    recipe = {
        "columns": digest([(column.name, column.dtype, column.size) for column in chosen.columns]),
        "values": values,
        "seed": rows.seed,
        "files": len(sizes),
        "rows_per_file": sum(sizes) // len(sizes),
        "size_spread": float(size_spread),
        **dataclasses.asdict(settings),
        "layout": layout,
    }
    store = open_store(out, filesystem)
    # The estimate writes a sample, which for a small dataset is all of it. That also tries the format, before
    # workers elsewhere would.
    needs_estimate = Workforce(executor, workers).is_elsewhere or not _surely_fits(store, chosen, sizes)
    result = run_job(
        job,
        Plan("datagen", settings.suffix, recipe, sizes),
        store,
        workers=workers,
        executor=executor,
        progress=progress,
        estimate_bytes=job.estimate_bytes if needs_estimate else None,
    )
    valid = _valid_size(chosen, sizes, job.estimate_bytes() if result.pending else result.stored_bytes)
    return GeneratedDataset(
        **vars(result), settings=settings, valid_size=valid, is_valid_size=sum(sizes) >= valid.rows
    )


@dataclass(frozen=True)
class _Generation:
    rows: Rows
    settings: WriteSettings
    starts: list[int]
    """Each file's first row, and then the total."""

    def write_unit(self, unit: Unit) -> int:
        numbers = range(self.starts[unit.index], self.starts[unit.index + 1])
        with ShardFile(unit.next_shard(), self.rows.schema, self.settings) as shard:
            for batch in self.rows.batches(numbers, shard.block_rows):
                shard.write(batch)
                unit.advance(batch.num_rows)
                del batch
            unit.describe(shard.commit())
        return len(numbers)

    def estimate_bytes(self) -> int:
        """Writes a sample as the files will be written, and scales it up."""
        total = self.starts[-1]
        row_bytes = sum(column.row_bytes for column in self.rows.columns)
        most_rows = min(total // (len(self.starts) - 1), -(-_MAX_SAMPLE_BYTES // row_bytes))
        with (
            in_temporary_folder(),
            tempfile.TemporaryDirectory() as folder,
            ShardFile(f"{folder}/sample", self.rows.schema, self.settings) as shard,
        ):
            count = min(most_rows, shard.block_rows * -(-_MIN_SAMPLE_ROWS // shard.block_rows))
            shard.write(next(self.rows.batches(range(count), count)))
            return shard.commit()[0].bytes * total // count


def _with_arguments(source: WorkloadSource, overrides: Iterable[str], **given: object) -> Workload:
    """An argument outranks the workload's own setting, but may not contradict an override."""
    original = find_workload(source)
    workload = load_workload(original, overrides)
    given = {name: value for name, value in given.items() if value is not None}
    for name, value in given.items():
        if (overridden := getattr(workload, name)) not in (getattr(original, name), value):
            raise UsageError(f"{name} is {value!r}, but an override makes it {overridden!r}", "leave one out")
    return dataclasses.replace(workload, **given)  # type: ignore[arg-type]


def _surely_fits(store: OutputStore, workload: Workload, file_rows: list[int]) -> bool:
    with writing_to(store.name):
        free = store.free_bytes()
    values = sum(file_rows) * workload.row_bytes
    return free is None or free > (values + len(file_rows) * _FILE_BYTES) * _MOST_GROWTH


def _checked_file_sizes(workload: Workload, spread: object) -> list[int]:
    if not isinstance(spread, numbers.Real) or not 0 <= float(spread) < 1:
        raise UsageError(f"size_spread must be at least 0 and below 1, not {spread!r}")
    return file_sizes(
        arguments.integer("files", workload.files, range(1, _MAX_FILES + 1)),
        arguments.integer("rows_per_file", workload.rows_per_file, range(1, _MAX_FILE_ROWS + 1)),
        float(spread),
    )


def _write_settings(
    workload: Workload, layout: str, page_bytes: int | str | None, dictionary: bool | None
) -> WriteSettings:
    is_tuned = arguments.one_of("layout", layout, LAYOUTS) == "tuned"
    usual_block_rows = _tuned_block_rows(workload) if is_tuned else workload.reference_block_rows
    return WriteSettings(
        format=workload.format,
        layout="tuned" if is_tuned else "general",
        block_rows=usual_block_rows if workload.block_rows is None else workload.block_rows,
        page_bytes=None if page_bytes is None else arguments.byte_size("page_bytes", page_bytes),
        codec=workload.codec,
        dictionary=dictionary,
    )


def _tuned_block_rows(workload: Workload) -> int:
    """Whole batches, so that none straddles two blocks and has to be copied."""
    batch = workload.batch_size
    most_rows = max(1, _MAX_TUNED_BLOCK_BYTES // workload.row_bytes)
    batches = min(-(-_MIN_TUNED_BLOCK_ROWS // batch), most_rows // batch)
    return batches * batch or most_rows


def _check_block_size(workload: Workload, block_rows: int) -> None:
    if (size := block_rows * workload.row_bytes) > _MAX_BLOCK_BYTES:
        raise UsageError(
            f"a block of {describe_count(block_rows, 'row')} takes {describe_size(size)}, "
            f"and the limit is {describe_size(_MAX_BLOCK_BYTES)}",
            "ask for fewer rows in a block",
        )


def _valid_size(workload: Workload, file_rows: list[int], stored_bytes: int) -> ValidSize:
    memory = host_memory()
    rows = valid_rows(workload, memory=memory)
    files = -(-rows * len(file_rows) // sum(file_rows))
    return ValidSize(files, rows, stored_bytes * files // len(file_rows), memory)
