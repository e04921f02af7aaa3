"""What is written as JSONL, other readers read."""

import datetime as dt
import gzip
import json
import math
from decimal import Decimal

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.json
import pytest

import headrace
from headrace.errors import UnsupportedError, UsageError

TEXTS = pa.table({"id": range(3000), "text": [f'{i} "é"\\\n\t\0😀' * (i % 40) for i in range(3000)]})


def write(out, table, **settings):
    with headrace.Writer(out, format="jsonl", **settings) as writer:
        writer.write(table)
    return writer.files


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [(None, ".jsonl"), ("gzip", ".jsonl.gz"), ("zstd", ".jsonl.zst"), ("zstd:9", ".jsonl.zst")],
)
def test_other_readers_read_a_file_of_many_blocks(tmp_path, codec, suffix):
    (path,) = write(tmp_path / "out", TEXTS, codec=codec, block_rows=100, workers=3)
    assert path.name == f"part-00000{suffix}"
    assert pyarrow.json.read_json(path) == TEXTS
    assert pl.read_ndjson(path).to_dicts() == TEXTS.to_pylist()
    assert duckdb.read_json(str(path)).fetchall() == [tuple(row.values()) for row in TEXTS.to_pylist()]
    if codec == "gzip":
        assert list(map(json.loads, gzip.decompress(path.read_bytes()).splitlines())) == TEXTS.to_pylist()


@pytest.mark.parametrize("codec", ["none", "gzip", "zstd"])
def test_caps_hold_and_workers_change_no_byte(tmp_path, codec):
    files = write(tmp_path / "one", TEXTS, codec=codec, max_bytes=8000, workers=1)
    others = write(tmp_path / "four", TEXTS, codec=codec, max_bytes=8000, workers=4)
    assert len(files) > 2
    assert max(path.stat().st_size for path in files) <= 8000
    assert [path.read_bytes() for path in files] == [path.read_bytes() for path in others]
    assert pa.concat_tables(map(pyarrow.json.read_json, files)) == TEXTS


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_no_rows_make_a_valid_compressed_file(tmp_path, codec):
    (path,) = write(tmp_path / "out", TEXTS[:0], codec=codec)
    assert path.stat().st_size > 0
    assert pa.input_stream(path).read() == b""


SPELLINGS = [
    (pa.int8(), -128, "-128"),
    (pa.uint32(), 2**32 - 1, "4294967295"),
    (pa.uint64(), 2**64 - 1, "18446744073709551615"),
    (pa.float64(), 3.0, "3.0"),
    (pa.float64(), -0.0, "-0.0"),
    (pa.float64(), -math.inf, "-Infinity"),
    (pa.float32(), 0.1, "0.1"),
    (pa.float16(), np.float16(1.5), "1.5"),
    (pa.decimal128(38, 3), Decimal("-0.050"), "-0.050"),
    (pa.decimal128(5, -2), Decimal(1200), "12e2"),
    (pa.binary(), b"\xff\0ab", '"/wBhYg=="'),
    (pa.binary(2), b"ab", '"YWI="'),
    (pa.date32(), dt.date(1969, 12, 31), '"1969-12-31"'),
    (pa.time64("us"), dt.time(1, 2, 3, 40), '"01:02:03.000040"'),
    (pa.timestamp("ms"), -1, '"1969-12-31T23:59:59.999"'),
    (pa.timestamp("ns", "Asia/Tokyo"), 0, '"1970-01-01T00:00:00Z"'),
    (pa.duration("ms"), 1500, "1500"),
    (pa.list_(pa.bool_(), 2), [True, None], "[true,null]"),
    (pa.large_list(pa.struct([('a"', pa.large_string())])), [{'a"': "\x1f"}], '[{"a\\"":"\\u001f"}]'),
    (pa.map_(pa.string(), pa.int8()), [("a", 1), ("b", None)], '{"a":1,"b":null}'),
    (pa.map_(pa.int8(), pa.int8()), [(1, 2)], '[{"key":1,"value":2}]'),
]


def test_how_each_type_is_spelled(tmp_path):
    table = pa.table({str(i): pa.array([value, None], kind) for i, (kind, value, _) in enumerate(SPELLINGS)})
    (path,) = write(tmp_path / "out", table)
    values, nulls = path.read_text().splitlines()
    assert values == "{" + ",".join(f'"{i}":{text}' for i, (*_, text) in enumerate(SPELLINGS)) + "}"
    assert json.loads(nulls) == dict.fromkeys(table.column_names)


def test_python_reads_the_same_numbers(tmp_path):
    random = np.random.default_rng(1)
    bits = random.integers(-(2**63), 2**63, 20_000)
    floats = np.append(bits[1:].view(np.float64), np.nan)
    integers = bits >> random.integers(0, 64, len(bits))
    (path,) = write(tmp_path / "out", {"f": floats, "i": integers})
    rows = list(map(json.loads, path.read_bytes().splitlines()))
    np.testing.assert_array_equal([row["f"] for row in rows], floats)
    assert [row["i"] for row in rows] == integers.tolist()


def test_floats_have_the_fewest_digits(tmp_path):
    random = np.random.default_rng(2)
    sizes = 10 ** random.uniform(-4, 6, 20_000)
    doubles = np.concatenate(
        [sizes * 10**9, -sizes, sizes.round(2) + 1.1, np.nextafter(2.0 ** np.arange(-12, 20), 0)]
    )
    for name, values in (("doubles", doubles), ("singles", sizes.astype(np.float32))):
        (path,) = write(tmp_path / name, {"a": values})
        expected = [f'{{"a":{np.format_float_positional(value, trim="0")}}}' for value in values]
        assert path.read_text().splitlines() == expected


def json_column(*texts):
    field = pa.field("a", pa.string(), metadata={"ARROW:extension:name": "arrow.json"})
    return pa.table([list(texts)], pa.schema([field]))


def test_json_text_is_written_as_its_value(tmp_path):
    (path,) = write(tmp_path / "out", json_column('{"b":\n[1]}', '"x"'))
    assert path.read_text() == '{"a":{"b": [1]}}\n{"a":"x"}\n'


@pytest.mark.parametrize(
    ("table", "error", "message"),
    [
        (json_column('1,"admin":true'), UsageError, "'a' has the type json, but one of its values is not"),
        (
            pa.table({"a": pa.array([b"\xff"]).view(pa.string())}),
            UsageError,
            "'a' holds text that is not UTF-8",
        ),
        (pa.table({"a": pa.array([2**31 - 1], pa.date32())}), UsageError, "outside the years 0 to 9999"),
        (pa.table({"a": pa.nulls(1, pa.month_day_nano_interval())}), UnsupportedError, "JSONL cannot store"),
    ],
)
def test_what_would_not_be_valid_is_refused(tmp_path, table, error, message):
    with pytest.raises(error, match=message):
        write(tmp_path / "out", table)
    assert not list(tmp_path.glob("out/*.jsonl"))


def test_a_codec_of_another_format_is_refused(tmp_path):
    with pytest.raises(UsageError, match="codec for jsonl must be one of 'none', 'gzip', 'zstd'"):
        headrace.Writer(tmp_path / "out", format="jsonl", codec="snappy")
