"""What each task must give, and who competes in it."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.matrix import ours
from bench.matrix.cell import Cell
from bench.matrix.job import HEAD_ROWS, LEAST_LABEL, Contender, Job, tokenizer_file
from bench.matrix.peers import (
    limits,
    text_jobs,
    with_duckdb,
    with_numpy,
    with_polars,
    with_pyarrow,
    with_streaming,
    with_tensorflow,
    with_webdataset,
)
from bench.matrix.peers.batching import in_batches
from bench.matrix.peers.staging import read_staged, write_staged

Peers = Callable[[Cell], Iterator[Contender]]

_TOKEN_FILES = ("npy", "megatron")


class Outcome(Enum):
    BATCHES = "batches, in order"
    SHUFFLED_BATCHES = "batches, in any order"
    FILES = "files in `job.out`"
    COUNT = "a number of rows"


class Task(NamedTuple):
    outcome: Outcome
    ours: Callable[[Job], Any]
    peers: Peers
    expected: Callable[[Job], Any] = lambda job: job.table
    """Something as long as the result. Of batches and files, the very table."""
    has_source: bool = True
    goal: float = 1
    """The ratio to the best peer."""


def _staged(library: str, read: Callable[..., Any], **options: Any) -> Contender:
    return Contender(library, partial(read_staged, partial(read, **options)))


def _batched(read: Callable[[Job], Iterable[Any]], job: Job) -> Iterator[Any]:
    return in_batches(read(job), job.batch_rows)


def _counted(read: Callable[[Job], Iterable[Any]], job: Job) -> int:
    return sum(map(rows_in, read(job)))


def rows_in(batch: Any) -> int:
    """Of a list of rows, Arrow data, a `Batch` or a dictionary of arrays or tensors."""
    if isinstance(batch, dict):
        column = next(iter(batch.values()))
        return int(column.nrows() if hasattr(column, "nrows") else len(column))
    return len(batch) if isinstance(batch, list) else int(batch.num_rows)


def _takes_rows_of(library: str, cell: Cell) -> bool:
    """pyarrow 27 refuses a line of JSON of 2 MB, whatever the size of its blocks."""
    return (library, cell.format.family, cell.shape) != ("pyarrow", "jsonl", "long-strings")


def _table_readers(cell: Cell, shuffle: bool = False) -> Iterator[Contender]:
    family = cell.format.family
    for library, module in (("pyarrow", with_pyarrow), ("polars", with_polars)):
        if family in module.READS and _takes_rows_of(library, cell):
            yield Contender(library, module.shuffled_by_file if shuffle else module.by_file, "by file")
    if family in _TOKEN_FILES:
        yield _staged("numpy", with_numpy.shuffled_by_file if shuffle else with_numpy.by_file)
    if not shuffle:
        yield from _queries("scan", cell)


def _queries(name: str, cell: Cell) -> Iterator[Contender]:
    """Each library's own way to ask it of a whole dataset."""
    for library, module, families in (
        # Its datasets do not know the extension .zst.
        ("pyarrow", with_pyarrow, () if cell.format.extension.endswith(".zst") else with_pyarrow.SCANS),
        ("polars", with_polars, with_polars.READS),
        ("duckdb", with_duckdb, () if cell.is_remote else with_duckdb.READS),
    ):
        if cell.format.family in families and hasattr(module, name) and _takes_rows_of(library, cell):
            yield Contender(library, getattr(module, name))


def _row_readers(cell: Cell, shuffle: bool = False) -> Iterator[Contender]:
    readers = {
        "mds": ("streaming", with_streaming.load),
        "tfrecord": ("tensorflow", with_tensorflow.load_tfrecord),
        "arrayrecord": ("tensorflow", with_tensorflow.load_array_record),
        "webdataset": ("webdataset", with_webdataset.load),
    }
    if cell.format.family in readers:
        yield _staged(*readers[cell.format.family], shuffle=shuffle)


def _limits(cell: Cell) -> Iterator[Contender]:
    if cell.is_remote:
        yield Contender("limit", limits.download, "server", is_limit=True)
    elif limits.is_one_stream(cell.format):
        yield Contender("limit", limits.decompress, "codec", is_limit=True)
    else:
        yield Contender("limit", limits.read_memory, "memory", is_limit=True)


def _loaders(cell: Cell, shuffle: bool = False) -> Iterator[Contender]:
    yield from (each._replace(run=partial(_batched, each.run)) for each in _table_readers(cell, shuffle))
    yield from _row_readers(cell, shuffle)
    yield from _limits(cell)


def _scanners(cell: Cell) -> Iterator[Contender]:
    yield from _table_readers(cell)
    yield from _row_readers(cell)
    yield from _limits(cell)


def _decoders(cell: Cell) -> Iterator[Contender]:
    return (each._replace(run=partial(_counted, each.run)) for each in _scanners(cell) if not each.is_limit)


def _random_access(cell: Cell) -> Iterator[Contender]:
    family, is_item = cell.format.family, cell.task == "item"
    if family in with_pyarrow.TAKES:
        yield Contender("pyarrow", with_pyarrow.item if is_item else with_pyarrow.take)
        yield Contender("polars", with_polars.item if is_item else with_polars.take)
    elif family == "arrayrecord":
        yield _staged(
            "tensorflow", with_tensorflow.array_record_item if is_item else with_tensorflow.take_array_record
        )
    elif family == "mds":
        yield _staged("streaming", with_streaming.take)
    else:
        yield _staged("numpy", with_numpy.take if family in _TOKEN_FILES else with_numpy.take_lines)


def _counters(cell: Cell) -> Iterator[Contender]:
    counters = {
        "mds": ("streaming", with_streaming.count),
        "tfrecord": ("tensorflow", with_tensorflow.count_tfrecord),
        "arrayrecord": ("tensorflow", with_tensorflow.count_array_record),
    }
    if cell.format.family in counters:
        yield _staged(*counters[cell.format.family])
    yield from _queries("count", cell)


def _row_writers(cell: Cell) -> Iterator[Contender]:
    writers = {
        "mds": ("streaming", with_streaming.write),
        "tfrecord": ("tensorflow", with_tensorflow.write),
        "arrayrecord": ("tensorflow", with_tensorflow.write),
        "webdataset": ("webdataset", with_webdataset.write),
        "megatron": ("numpy", with_numpy.write_megatron),
    }
    if cell.format.family in writers:
        library, write = writers[cell.format.family]
        yield Contender(library, partial(write_staged, write))


def _writers(cell: Cell) -> Iterator[Contender]:
    for library, module in (("pyarrow", with_pyarrow), ("polars", with_polars)):
        if cell.format.family in module.WRITES:
            yield Contender(library, module.write)
    yield from _row_writers(cell)


def _writers_of_rows(cell: Cell) -> Iterator[Contender]:
    if cell.format.family in with_pyarrow.WRITES:
        yield Contender("pyarrow", with_pyarrow.write_rows)
    yield from _row_writers(cell)


def _converters(cell: Cell) -> Iterator[Contender]:
    assert cell.target
    for library, module in (("pyarrow", with_pyarrow), ("polars", with_polars), ("duckdb", with_duckdb)):
        is_able = cell.format.family in module.READS and cell.target.family in module.WRITES
        if is_able and not (cell.is_remote and library == "duckdb"):
            yield Contender(library, module.convert)


def _only(library: str, run: Callable[[Job], Any]) -> Peers:
    return lambda _: iter([Contender(library, run)])


def _nobody(_: Cell) -> Iterator[Contender]:
    return iter(())


def _picked(job: Job) -> pa.Table:
    return job.table.take(job.picks().ravel())


def _filtered(job: Job) -> pa.Table:
    return job.table.filter(pc.field("label") >= LEAST_LABEL)


def _first_rows(job: Job) -> pa.Table:
    return job.table[:HEAD_ROWS]


def _first_of_each_text(job: Job) -> pa.Table:
    codes: Any = job.table["text"].combine_chunks().dictionary_encode()
    return job.table.take(np.unique(codes.indices, return_index=True)[1])


def _some_ids(job: Job) -> pa.Table:
    """The file's own library is slow, so it encodes the first rows, and the others are only counted."""
    owner = import_module("tokenizers").Tokenizer.from_file(str(tokenizer_file()))
    ids = [each.ids for each in owner.encode_batch_fast(job.table["text"][:200].to_pylist())]
    return pa.table({"tokens": pa.array(ids + [None] * (len(job.table) - len(ids)), pa.list_(pa.int32()))})


def _generated(job: Job) -> range:
    return range(job.generated_rows * job.cell.size.files)


_reading = partial(Task, Outcome.BATCHES, goal=2)
_shuffling = partial(Task, Outcome.SHUFFLED_BATCHES, peers=partial(_loaders, shuffle=True), goal=2)
_counting = partial(Task, Outcome.COUNT)
_writing = partial(Task, Outcome.FILES)

TASKS = {
    "load": _reading(ours.load, _loaders),
    "load-indexed": _reading(partial(ours.load, is_indexed=True), _loaders),
    "shuffle": _shuffling(partial(ours.load, shuffle=True)),
    "shuffle-indexed": _shuffling(partial(ours.load, shuffle=True, is_indexed=True)),
    "batches": _reading(ours.scan, _scanners),
    "where": _reading(ours.where, partial(_queries, "where"), _filtered),
    "item": _reading(ours.item, _random_access, _picked),
    "take": _reading(ours.take, _random_access, _picked),
    "len": _counting(ours.length, _counters),
    "write": _writing(ours.write, _writers, has_source=False),
    "write-rows": _writing(ours.write_rows, _writers_of_rows, has_source=False),
    "head": Task(Outcome.BATCHES, ours.head, partial(_queries, "head"), _first_rows),
    "inspect": _counting(ours.inspect, _counters),
    "index": _counting(ours.index, _counters),
    "verify": _counting(ours.verify, _decoders),
    "bench": _counting(ours.bench, _decoders),
    "plan": _counting(ours.plan, _nobody),
    "convert": _writing(ours.convert, _converters),
    "tokenize": _writing(ours.tokenize, _only("gigatoken", text_jobs.tokenize), _some_ids),
    "dedup": _writing(
        ours.dedup, _only("fastsketchlsh", partial(write_staged, text_jobs.dedup)), _first_of_each_text
    ),
    "dedup-exact": _writing(
        partial(ours.dedup, exact=True), _only("polars", with_polars.dedup_exactly), _first_of_each_text
    ),
    "datagen": _counting(ours.datagen, _only("pyarrow", with_pyarrow.datagen), _generated, has_source=False),
    "shell-head": _counting(ours.head_command, _only("polars", with_polars.head_command), _first_rows),
    "shell-inspect": _counting(ours.inspect_command, _only("polars", with_polars.inspect_command)),
    "shell-convert": _writing(ours.convert_command, _only("polars", with_polars.convert_command)),
}
