"""pyarrow."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.json
import pyarrow.parquet as pq

from bench.matrix.job import HEAD_ROWS, LEAST_LABEL, Job
from bench.matrix.peers.batching import from_files, permutation
from bench.peers.read_ahead import CORES, read_ahead
from headrace.workload import DLRM

READS = ("parquet", "arrow", "arrow-stream", "jsonl", "csv")
SCANS = ("parquet", "arrow", "jsonl", "csv")
TAKES = ("parquet", "arrow")
WRITES = ("parquet", "arrow", "arrow-stream")

_REMOTE_THREADS = 16
_CSV_VALUES = pyarrow.csv.ConvertOptions(strings_can_be_null=True, null_values=[""])
# Hugging Face datasets writes streams in batches of this many.
_STREAM_BATCH_ROWS = 1000
_MOST_BLOCK_BYTES = 16 << 20


def threads(job: Job) -> int:
    return _REMOTE_THREADS if job.server else CORES


def text_block_bytes(job: Job) -> int:
    """A block must hold the longest row."""
    return 16 << 20 if job.cell.shape == "long-strings" else 4 << 20


def _open(job: Job, path: str) -> Any:
    return job.filesystem.open_input_file(path) if job.server else pa.memory_map(path)


def _read_file(job: Job, path: str) -> pa.Table:
    format, use_threads = job.cell.format, job.cell.size.files < CORES
    # One request is the quickest way to a small object.
    is_whole = job.server and job.cell.size.files > CORES
    file: Any = pa.BufferReader(_open(job, path).read_buffer()) if is_whole else _open(job, path)
    if format.family == "parquet":
        return pq.ParquetFile(file, pre_buffer=not is_whole and bool(job.server)).read(
            use_threads=use_threads
        )
    if format.family in ("arrow", "arrow-stream"):
        return (pa.ipc.open_file if format.family == "arrow" else pa.ipc.open_stream)(file).read_all()
    if format.codec != "none":
        file = pa.CompressedInputStream(file, format.codec)  # type: ignore[arg-type]
    if format.family == "csv":
        reading = pyarrow.csv.ReadOptions(use_threads=use_threads, block_size=text_block_bytes(job))
        return pyarrow.csv.read_csv(file, reading, convert_options=_CSV_VALUES)
    return pyarrow.json.read_json(
        file, pyarrow.json.ReadOptions(use_threads, block_size=text_block_bytes(job))
    )


def by_file(job: Job) -> Iterator[Any]:
    return read_ahead(partial(_read_file, job), job.list_files(), threads(job))


def shuffled_by_file(job: Job) -> Iterator[Any]:
    def read(path: str) -> pa.Table:
        table = _read_file(job, path)
        return table.take(permutation(len(table)))

    return read_ahead(read, job.list_files(), threads(job))


def _dataset(job: Job) -> Any:
    formats: dict[str, Any] = {
        "jsonl": ds.JsonFileFormat(read_options=pyarrow.json.ReadOptions(block_size=text_block_bytes(job))),
        "csv": ds.CsvFileFormat(
            convert_options=_CSV_VALUES,
            read_options=pyarrow.csv.ReadOptions(block_size=text_block_bytes(job)),
        ),
    }
    family = job.cell.format.family
    return ds.dataset(job.source, format=formats.get(family, family), filesystem=job.filesystem)


def scan(job: Job) -> Iterable[Any]:
    batches: Iterable[Any] = _dataset(job).to_batches(fragment_readahead=2 * threads(job))
    return batches


def where(job: Job) -> Iterable[Any]:
    batches: Iterable[Any] = _dataset(job).to_batches(filter=pc.field("label") >= LEAST_LABEL)
    return batches


def head(job: Job) -> Iterator[Any]:
    yield _dataset(job).head(HEAD_ROWS, batch_readahead=0, fragment_readahead=0)


def count(job: Job) -> int:
    rows: int = _dataset(job).count_rows()
    return rows


def take(job: Job) -> Iterator[pa.Table]:
    """Parquet is decoded a row group at a time, and nothing is kept from call to call. Arrow is mapped."""
    opened = read_ahead(partial(_open, job), job.list_files(), threads(job))
    if job.cell.format.family == "parquet":
        files = list(map(pq.ParquetFile, opened))
        blocks = [(file, number) for file in files for number in range(file.num_row_groups)]
        sizes = [file.metadata.row_group(number).num_rows for file, number in blocks]

        def take_from(block: int, rows: Any) -> pa.Table:
            file, number = blocks[block]
            return file.read_row_group(number).take(rows)
    else:
        batches = [batch for file in opened for batch in pa.ipc.open_file(file).read_all().to_batches()]
        sizes = list(map(len, batches))

        def take_from(block: int, rows: Any) -> pa.Table:
            batch = batches[block]
            return pa.table(batch.slice(rows[0], 1) if len(rows) == 1 else batch.take(rows))

    starts = np.cumsum([0, *sizes])
    return (from_files(picks, starts, take_from) for picks in job.picks())


def item(job: Job) -> Iterator[Any]:
    return (table.to_pylist() for table in take(job))


def _write_file(job: Job, number: int, part: pa.Table, as_users_do: bool = False) -> None:
    format = job.written
    codec: Any = None if format.codec == "none" else format.codec
    with job.filesystem.open_output_stream(job.out_file(number), compression=None) as file:
        if format.family == "parquet":
            tuned: dict[str, Any] = {"use_dictionary": False, "write_statistics": False}
            block_rows = max(1, _MOST_BLOCK_BYTES * len(part) // part.nbytes)
            pq.write_table(
                part, file, block_rows, compression=codec or "none", **({} if as_users_do else tuned)
            )
            return
        is_file = format.family == "arrow"
        options = pa.ipc.IpcWriteOptions(compression=codec, use_threads=job.cell.size.files < CORES)
        with (pa.ipc.new_file if is_file else pa.ipc.new_stream)(
            file, part.schema, options=options
        ) as writer:
            writer.write_table(part, 65536 if is_file else _STREAM_BATCH_ROWS)


def write_all(job: Job, parts: Iterable[pa.Table], as_users_do: bool = False) -> None:
    make_out(job)
    numbered = enumerate(parts)
    for _ in read_ahead(lambda each: _write_file(job, *each, as_users_do), numbered, threads(job)):
        pass


def make_out(job: Job) -> None:
    if not job.server:
        job.filesystem.create_dir(job.out)


def write(job: Job, as_users_do: bool = False) -> None:
    write_all(job, job.parts(), as_users_do)


def write_rows(job: Job) -> None:
    write_all(job, [pa.Table.from_pylist(list(job.rows_until_deadline(job.table)), job.table.schema)])


def convert(job: Job) -> None:
    write_all(job, by_file(job))


def datagen(job: Job) -> int:
    """NumPy's random bytes, as the DLRM table's columns."""
    files = job.cell.size.files
    rows, random = job.generated_rows, np.random.default_rng(0)
    types = {column.name: np.dtype(column.dtype) for column in DLRM.columns}

    def generate(_: int) -> pa.Table:
        return pa.table(
            {name: np.frombuffer(random.bytes(rows * each.itemsize), each) for name, each in types.items()}
        )

    write_all(job, map(generate, range(files)))
    return rows * files
