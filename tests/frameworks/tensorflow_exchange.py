"""Records from TensorFlow and array_record to Headrace and back.

test_packaging.py runs it where all are installed, with the folder of sample files, which need not exist.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import tensorflow as tf
from array_record.python.array_record_module import ArrayRecordReader, ArrayRecordWriter

import headrace

random = np.random.default_rng(5)
ROWS = [
    {
        "blob": b"\xff" + random.bytes(150_000 if number == 77 else int(random.integers(2000))),
        "id": (-7) ** (number % 23),
        "ids": random.integers(2 ** random.integers(1, 40), size=random.integers(300)).tolist(),
        "score": None if number % 3 else number / 4,
        "steps": [[number / 2] * (step % 3) for step in range(number % 5)],
        "text": "é, 語 " * (number % 40),
        "words": ["a", "", "bc"][: number % 4],
    }
    for number in range(1500)
]
SCHEMA = pa.schema(
    {
        "blob": pa.binary(),
        "id": pa.int64(),
        "ids": pa.list_(pa.int64()),
        "score": pa.float32(),
        "steps": pa.list_(pa.list_(pa.float32())),
        "text": pa.string(),
        "words": pa.list_(pa.string()),
    }
)
TABLE = pa.Table.from_pylist(ROWS, SCHEMA)


def feature(values, kind):
    if kind == pa.float32():
        return tf.train.Feature(float_list={"value": values})
    if kind == pa.int64():
        return tf.train.Feature(int64_list={"value": values})
    return tf.train.Feature(bytes_list={"value": list(map(tf.compat.as_bytes, values))})


def message_of(row, schema=SCHEMA):
    message = tf.train.SequenceExample()
    for name, kind in zip(schema.names, schema.types, strict=True):
        if row[name] is None:
            continue
        if not pa.types.is_list(kind):
            message.context.feature[name].CopyFrom(feature([row[name]], kind))
        elif pa.types.is_list(kind.value_type):
            steps = [feature(step, kind.value_type.value_type) for step in row[name]]
            message.feature_lists.feature_list[name].feature.extend(steps)
        else:
            message.context.feature[name].CopyFrom(feature(row[name], kind.value_type))
    return message


def table_of(source, **options):
    dataset = headrace.open(source, **options)
    return pa.Table.from_batches(dataset.batches(), dataset.schema)


def their_records(path):
    if "array_record" in path.name:
        return ArrayRecordReader(str(path)).read_all()
    compression = "GZIP" if path.suffix == ".gz" else ""
    return list(tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator())


def write_array_record(path, options, records):
    writer = ArrayRecordWriter(path, options)
    for record in records:
        writer.write(record)
    writer.close()


def we_read_theirs():
    records = [message.SerializeToString() for message in MESSAGES]
    for compression in ("", "GZIP", "ZLIB"):
        with tf.io.TFRecordWriter("theirs", compression) as writer:
            for record in records:
                writer.write(record)
        assert table_of("theirs") == TABLE, compression
    for codec in ("uncompressed", "zstd:3", "brotli:2", "snappy"):
        for groups in ("1", "7,pad_to_block_boundary", "400", "65536"):
            write_array_record("theirs", f"group_size:{groups},{codec}", records)
            assert table_of("theirs") == TABLE, (codec, groups)
            assert headrace.open("theirs")[1234] == ROWS[1234]
    write_array_record("none", "group_size:1", [])
    assert len(headrace.open("none")) == 0
    write_array_record("transposed", "group_size:9,transpose", records)
    try:
        table_of("transposed")
    except headrace.UnsupportedError as error:
        message = str(error)
    assert "it is transposed" in message


def they_read_ours():
    for format, codec in [
        ("tfrecord", None),
        ("tfrecord", "gzip"),
        ("arrayrecord", None),
        ("arrayrecord", "none"),
    ]:
        with headrace.Writer(
            f"{format}-{codec}", format=format, codec=codec, max_rows=900, block_rows=200
        ) as writer:
            writer.write(TABLE)
        records = [record for path in writer.files for record in their_records(path)]
        assert list(map(tf.train.SequenceExample.FromString, records)) == MESSAGES, (format, codec)
        # Its own parser is stricter than that of protocol buffers.
        parsed = tf.io.parse_example(
            records, {"ids": tf.io.RaggedFeature(tf.int64), "text": tf.io.FixedLenFeature([], tf.string)}
        )
        assert parsed["ids"].to_list() == TABLE["ids"].to_pylist()
        assert [text.decode() for text in parsed["text"].numpy()] == TABLE["text"].to_pylist()
        if format == "arrayrecord":
            reader = ArrayRecordReader(str(writer.files[0]))
            assert reader.writer_options_string().startswith("group_size:1,")
            assert reader.read([899, 77, 0]) == [records[899], records[77], records[0]]
        with headrace.Writer(f"empty-{format}-{codec}", format=format, codec=codec, schema=SCHEMA) as writer:
            pass
        assert their_records(writer.files[0]) == []


def values_in(feature):
    return list(getattr(feature, feature.WhichOneof("kind")).value)


def flat(value):
    if isinstance(value, list):
        return [item for inner in value for item in flat(inner)]
    return [value.encode() if isinstance(value, str) else value]


def we_read_the_samples(folder):
    for path in sorted(folder.glob("*record/*/*record*")):
        rows, records = table_of(path).to_pylist(), their_records(path)
        if list(rows[0]) == ["record"]:
            assert [row["record"] for row in rows] == records, path
            continue
        for row, message in zip(rows, map(tf.train.SequenceExample.FromString, records), strict=True):
            expected = {key: values_in(value) for key, value in message.context.feature.items()}
            for key, steps in message.feature_lists.feature_list.items():
                expected[key] = flat(list(map(values_in, steps.feature)))
            assert {key: flat(value) for key, value in row.items()} == expected, path


MESSAGES = list(map(message_of, ROWS))
we_read_theirs()
they_read_ours()
we_read_the_samples(Path(sys.argv[1]))
print("done")
