"""DuckDB at its best settings. It reads Arrow IPC only with an extension, so it sits out that case.

Tried and no faster: other batch sizes, more threads than cores, the external file cache.
"""

from functools import partial
from pathlib import Path

import duckdb

from bench.job import Batches, Job, Reader
from bench.peers.read_ahead import CORES
from bench.windows import Window

_Settings = dict[str, object]

_ALWAYS: _Settings = {"enable_progress_bar": False, "enable_external_file_cache": False}
_ONE_THREAD: _Settings = {"threads": 1, "read_ahead_depth": 0}
_ALL_CORES: _Settings = {"threads": CORES}
# To keep the order, a second thread needs room for all of a large row group while it waits for its turn.
_LARGE_BUFFER: _Settings = {
    **_ALL_CORES,
    "max_streaming_buffer_size": "512MB",
    "arrow_output_version": "1.4",
    "produce_arrow_string_view": True,
}


def _run(queries: list[str], job: Job, settings: _Settings) -> Batches:
    # A new database for each pass, so that nothing cached outlives it.
    with duckdb.connect() as database:
        for name, value in (_ALWAYS | settings).items():
            database.execute(f"SET {name} = {value!r}")
        for query in queries:
            yield from database.sql(query).to_arrow_reader(job.batch_size)


def _columns(job: Job) -> str:
    return ", ".join(job.columns or ["*"])


def _quoted(path: Path) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def _select(job: Job, settings: _Settings) -> Batches:
    query = f"SELECT {_columns(job)} FROM read_parquet([{', '.join(map(_quoted, job.files))}])"
    return _run([f"{query} LIMIT {job.batch_size}" if job.first_batch_only else query], job, settings)


def _shuffle_windows(job: Job, settings: _Settings) -> Batches:
    def query(window: Window) -> str:
        row_groups = " UNION ALL ".join(
            f"SELECT {_columns(job)}, hash(file_row_number, {index}, {window.seed}) AS shuffle_key"
            f" FROM read_parquet({_quoted(group.file)})"
            f" WHERE file_row_number BETWEEN {group.first_row} AND {group.first_row + group.rows - 1}"
            for index, group in enumerate(window.row_groups)
        )
        return f"SELECT * EXCLUDE (shuffle_key) FROM ({row_groups}) ORDER BY shuffle_key"

    return _run([query(window) for window in job.windows], job, settings | {"parquet_metadata_cache": True})


# DuckDB has no float16, and widening may change a NaN's payload.
_reader = partial(Reader, "duckdb", keeps_bits=False)

SELECT = _reader("1 thread", partial(_select, settings=_ONE_THREAD))
THREADED_SELECT = _reader("all cores", partial(_select, settings=_ALL_CORES))
BUFFERED_SELECT = _reader("all cores, large buffer", partial(_select, settings=_LARGE_BUFFER))
SHUFFLE = _reader("ORDER BY hash", partial(_shuffle_windows, settings=_ALL_CORES))
