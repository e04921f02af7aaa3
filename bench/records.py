"""Time reading and writing TFRecord and ArrayRecord, beside TensorFlow and array_record.

Usage: python -m bench.records TEXTS, where TEXTS is any source with a `text` column.
bench/records-requirements.txt lists the peers. They read the files that they wrote, and so does Headrace.
"""

import argparse
import importlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import headrace
from bench.markdown import table as markdown

os.environ |= {"NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true", "TF_CPP_MIN_LOG_LEVEL": "2"}
tf: Any = importlib.import_module("tensorflow")
array_record: Any = importlib.import_module("array_record.python.array_record_module")

FILES = 4
CORES = len(os.sched_getaffinity(0))


class Layout(NamedTuple):
    name: str
    format: str
    codec: str
    peer_options: str


LAYOUTS = [
    Layout("TFRecord", "tfrecord", "none", ""),
    Layout("TFRecord, gzip", "tfrecord", "gzip", "GZIP"),
    Layout("ArrayRecord, raw", "arrayrecord", "none", "group_size:1,uncompressed"),
    Layout("ArrayRecord, zstd", "arrayrecord", "zstd", "group_size:1,zstd:3"),
    Layout("ArrayRecord, zstd, groups of 65,536", "arrayrecord", "", "group_size:65536,zstd:3"),
]


class Timing(NamedTuple):
    cpu: float
    wall: float


def make_tables(texts: str, megabytes: int) -> dict[str, pa.Table]:
    dataset = headrace.open(texts, columns=["text"])
    text = pa.Table.from_batches(dataset.batches())
    text = text[: int(len(text) * min(1, megabytes * 1e6 / text.nbytes))].combine_chunks()
    random = np.random.default_rng(0)
    # Ids are about as frequent as words are.
    ids = np.exp(random.uniform(0, np.log(50_000), megabytes * 250_000)).astype(np.int64)
    bounds = np.unique(np.r_[0, random.integers(len(ids), size=len(ids) // 600)]).astype(np.int32)
    documents = pa.ListArray.from_arrays(pa.array(bounds, pa.int32()), pa.array(ids, pa.int64()))
    rows = megabytes * 1000
    clicks = {f"id{n:02}": random.integers(2 ** (4 + n), size=rows) for n in range(26)}
    dense = {f"x{n:02}": random.random(rows, np.float32) for n in range(13)}
    return {
        "text": text,
        "tokens": pa.table({"ids": documents}),
        "clicks": pa.table({**clicks, **dense}),
    }


def serialise(table: pa.Table) -> Iterator[bytes]:
    """One message is filled again for each row, to spare making one."""
    message = tf.train.Example()
    lists = []
    for field in table.schema:
        kind = "bytes" if field.type == pa.string() else "float" if field.type == pa.float32() else "int64"
        lists.append(getattr(message.features.feature[field.name], f"{kind}_list").value)
    for batch in table.to_batches(1024):
        columns = [c.cast(pa.binary()) if c.type == pa.string() else c for c in batch.columns]
        rows: Any = zip(*(column.to_numpy(zero_copy_only=False) for column in columns), strict=True)
        for row in rows:
            for values, value in zip(lists, row, strict=True):
                values[:] = value.tolist() if isinstance(value, np.ndarray) else [value]
            yield message.SerializeToString()


def parts_of(table: pa.Table) -> list[pa.Table]:
    rows = -(-len(table) // FILES)
    return [table[start : start + rows] for start in range(0, len(table), rows)]


def peer_writes(parts: Sequence[Iterable[bytes]], layout: Layout, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    start = tf.io.TFRecordWriter if layout.format == "tfrecord" else array_record.ArrayRecordWriter
    for number, records in enumerate(parts):
        path = folder / f"{number}.{layout.format}"
        writer = start(str(path), layout.peer_options)
        for record in records:
            writer.write(record)
        writer.close()
        # As Headrace does.
        with path.open("rb") as file:
            os.fsync(file)


def headrace_writes(table: pa.Table, layout: Layout, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    rows = len(parts_of(table)[0])
    with headrace.Writer(folder, format=layout.format, codec=layout.codec, max_rows=rows) as writer:
        writer.write(table)


def total_of(column: Any) -> int:
    """The bytes of text, or the sum of integers. Floats count as their number."""
    if isinstance(column, np.ndarray):
        return int(column.sum()) if column.dtype == np.int64 else len(column)
    if column.type == pa.string():
        return total_of(pc.binary_length(column).to_numpy().astype(np.int64))
    return total_of((column.flatten() if pa.types.is_list(column.type) else column).to_numpy())


def headrace_reads(folder: Path, batch_rows: int) -> int:
    return sum(total_of(column) for batch in headrace.Loader(folder, batch_rows) for column in batch.values())


def peer_reads(folder: Path, batch_rows: int, layout: Layout, parse: Any) -> int:
    files = sorted(map(str, folder.glob("[!_]*")))
    if layout.format == "tfrecord":
        records = tf.data.TFRecordDataset(files, layout.peer_options, buffer_size=1 << 20)
        batches = records.batch(batch_rows).map(parse, num_parallel_calls=CORES).prefetch(2)
        return sum(int(total) for total in batches)
    total = 0
    for file in files:
        reader = array_record.ArrayRecordReader(file)
        # A group that is read in parts is decompressed for each.
        step = 65536 if "65536" in layout.peer_options else batch_rows
        for start in range(0, reader.num_records(), step):
            total += int(parse(reader.read(start, min(start + step, reader.num_records()))))
    return total


def parser_of(schema: pa.Schema) -> Callable[[Any], Any]:
    kinds = {pa.string(): tf.string, pa.int64(): tf.int64, pa.float32(): tf.float32}
    features = {
        field.name: tf.io.FixedLenFeature([], kinds[field.type])
        if field.type in kinds
        else tf.io.RaggedFeature(tf.int64)
        for field in schema
    }

    def total(values: Any) -> Any:
        if values.dtype == tf.float32:
            return tf.size(values, tf.int64)
        values = tf.strings.length(values) if values.dtype == tf.string else getattr(values, "values", values)
        return tf.reduce_sum(tf.cast(values, tf.int64))

    parse = tf.function(
        lambda records: tf.add_n(list(map(total, tf.io.parse_example(records, features).values()))),
        input_signature=[tf.TensorSpec([None], tf.string)],
    )
    return lambda records: parse(tf.convert_to_tensor(records))


def timed(action: Callable[[], object], repeats: int, expected: object = None) -> Timing:
    timings = []
    for _ in range(repeats):
        cpu, wall = time.process_time(), time.perf_counter()
        result = action()
        timings.append(Timing(time.process_time() - cpu, time.perf_counter() - wall))
        if result != expected:
            raise SystemExit(f"{action} gave {result}, not {expected}")
    return min(timings)


def ratios(ours: Timing, peer: Timing) -> str:
    return f"{peer.cpu / ours.cpu:.1f}x, {peer.wall / ours.wall:.1f}x"


def compare(name: str, table: pa.Table, folder: Path, repeats: int) -> Iterator[list[str]]:
    cpu, wall = time.process_time(), time.perf_counter()
    parts = [list(serialise(part)) for part in parts_of(table)]
    serialising = Timing(time.process_time() - cpu, time.perf_counter() - wall)
    megabytes = sum(len(record) for part in parts for record in part) / 1e6
    expected = sum(total_of(column.combine_chunks()) for column in table.columns)
    batch_rows = max(256, int(len(table) * 4 / megabytes))
    parse = parser_of(table.schema)
    ours, theirs = folder / "ours", folder / "theirs"
    for layout in LAYOUTS:
        storing = timed(partial(peer_writes, parts, layout, theirs), 1)
        reading = timed(partial(headrace_reads, theirs, batch_rows), repeats, expected)
        peer = timed(partial(peer_reads, theirs, batch_rows, layout, parse), repeats, expected)
        row = [name, layout.name, f"{megabytes / reading.cpu:,.0f}", ratios(reading, peer)]
        if not layout.codec:
            yield [*row, "", ""]
            continue
        writing = timed(partial(headrace_writes, table, layout, ours), 1)
        timed(partial(peer_reads, ours, batch_rows, layout, parse), 1, expected)
        whole = Timing(serialising.cpu + storing.cpu, serialising.wall + storing.wall)
        yield [*row, f"{megabytes / writing.cpu:,.0f}", ratios(writing, whole)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts")
    parser.add_argument("--megabytes", type=int, default=100, help="about how large each dataset is")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--only", choices=["text", "tokens", "clicks"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rows = [
            row
            for name, table in make_tables(arguments.texts, arguments.megabytes).items()
            if arguments.only in (None, name)
            for row in compare(name, table, Path(folder), arguments.repeats)
        ]
    print("MB of records per CPU-second, and Headrace's ratio to the peer in CPU time and in wall time\n")
    print(markdown(["Rows", "Files", "Read", "Ratio", "Write", "Ratio"], rows))
    print(f"\nTensorFlow {tf.__version__}, array_record {version('array_record')}, {CORES} cores")


if __name__ == "__main__":
    main()
