"""Generates a benchmark workload's dataset."""

from __future__ import annotations

import os
import shutil
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from headrace import _core, arguments
from headrace.commands import Progress
from headrace.commands.output_folder import OutputFolder, appearing_whole
from headrace.errors import StorageError, UsageError
from headrace.units import describe_size
from headrace.workload import Workload, find_workload

if TYPE_CHECKING:
    import pyarrow as pa

LAYOUTS = ("reference",)
FORMATS = ("parquet",)

_ROW_GROUP_ROWS = 8192
# Numbers of five digits sort as they count.
_MAX_FILES = 100_000
# A writer holds its file's whole footer, which for a full-size file takes over 100 MB.
_MAX_THREADS = 16
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class GeneratedDataset:
    folder: Path
    files: int
    rows: int
    stored_bytes: int
    kept_files: int
    """Those that an earlier run with the same settings had finished."""
    seconds: float


def datagen(
    workload: str,
    out: str | os.PathLike[str],
    *,
    files: int,
    rows_per_file: int,
    layout: str = "reference",
    format: str = "parquet",
    seed: int = 0,
    progress: Progress | None = None,
) -> GeneratedDataset:
    """Writes `out/part-00000.parquet` and so on, with random bytes for values.

    `out` is a new or empty folder, or one that the same call wrote to before, which is then completed.
    """
    start = time.perf_counter()
    arguments.choice("layout", layout, dict.fromkeys(LAYOUTS))
    arguments.choice("format", format, dict.fromkeys(FORMATS))
    files = arguments.integer("files", files, range(1, _MAX_FILES + 1))
    rows_per_file = arguments.integer("rows_per_file", rows_per_file, range(1, 2**63))
    seed = arguments.integer("seed", seed, range(2**64))
    if "://" in os.fspath(out):
        raise UsageError(f"{os.fspath(out)}: it is not a local folder", hint="generate locally, then upload")
    writer = _ReferenceWriter(find_workload(workload), rows_per_file, seed)
    recipe: dict[str, str | int] = {
        "workload": workload,
        "files": files,
        "rows_per_file": rows_per_file,
        "layout": layout,
        "format": format,
        "seed": seed,
    }
    path = Path(out).expanduser()
    try:
        folder = OutputFolder(path, [f"part-{index:05}.{format}" for index in range(files)], recipe)
        missing = set(folder.missing_files())
        if not folder.is_finished():
            _check_free_space(path, len(missing) * writer.estimate_file_bytes())
            with folder.unfinished():
                writer.write(
                    {index: file for index, file in enumerate(folder.files) if file in missing}, progress
                )
        stored_bytes = sum(file.stat().st_size for file in folder.files)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise StorageError(
            f"{path}: cannot write: {cause}", hint="put that right and run again; finished files are kept"
        ) from error
    return GeneratedDataset(
        folder=path,
        files=files,
        rows=files * rows_per_file,
        stored_bytes=stored_bytes,
        kept_files=files - len(missing),
        seconds=time.perf_counter() - start,
    )


class _ReferenceWriter:
    """Writes as MLPerf Storage's generator does: pyarrow's defaults, but no compression."""

    def __init__(self, workload: Workload, rows_per_file: int, seed: int) -> None:
        self._workload = workload
        self._rows_per_file = rows_per_file
        self._seed = seed
        self._stop = threading.Event()

    def estimate_file_bytes(self) -> int:
        """Scales up one row group. Its share of the footer is counted too, so this errs high."""
        import pyarrow as pa

        group = next(self._row_groups(0))
        sink = pa.MockOutputStream()
        self._write_groups(sink, iter([group]))
        return sink.size() * self._rows_per_file // group.num_rows

    def write(self, files: dict[int, Path], progress: Progress | None) -> None:
        from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

        rows_written = dict.fromkeys(files, 0)

        def counted_groups(index: int) -> Iterator[pa.RecordBatch]:
            for group in self._row_groups(index):
                if self._stop.is_set():
                    raise InterruptedError
                yield group
                rows_written[index] += group.num_rows

        def write_file(index: int) -> None:
            with appearing_whole(files[index]) as draft:
                self._write_groups(draft, counted_groups(index))

        pool = ThreadPoolExecutor(min(_core.available_cores(), _MAX_THREADS))
        try:
            running = {pool.submit(write_file, index) for index in files}
            while running:
                ended, running = wait(running, _POLL_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                if progress:
                    progress(sum(rows_written.values()), len(files) * self._rows_per_file)
        finally:
            self._stop.set()
            pool.shutdown(cancel_futures=True)

    def _schema(self) -> pa.Schema:
        import pyarrow as pa

        return pa.schema(
            [(column.name, pa.from_numpy_dtype(np.dtype(column.dtype))) for column in self._workload.columns]
        )

    def _row_groups(self, file_index: int) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa

        schema = self._schema()
        # NumPy keeps the raw stream the same in every release, which it does not promise for `Generator`.
        random = np.random.PCG64([self._seed, file_index])
        for start in range(0, self._rows_per_file, _ROW_GROUP_ROWS):
            rows = min(_ROW_GROUP_ROWS, self._rows_per_file - start)
            columns = []
            for data_type in schema.types:
                words = random.random_raw(-(-rows * data_type.bit_width // 64))
                columns.append(pa.Array.from_buffers(data_type, rows, [None, pa.py_buffer(words.data)]))
            yield pa.record_batch(columns, schema=schema)

    def _write_groups(self, sink: Path | pa.NativeFile, groups: Iterator[pa.RecordBatch]) -> None:
        import pyarrow.parquet as pq

        with pq.ParquetWriter(sink, self._schema(), compression="none") as writer:
            for group in groups:
                writer.write_batch(group)


def _check_free_space(folder: Path, needed: int) -> None:
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(nearest).free
    if needed > free:
        raise StorageError(
            f"{folder}: the files need about {describe_size(needed)}, but {describe_size(free)} is free",
            hint="ask for fewer files or fewer rows, or name a folder on a larger disk",
        )
