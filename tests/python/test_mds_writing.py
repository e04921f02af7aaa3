"""Writing MDS."""

import datetime as dt
import hashlib
import json
import math
import re

import numpy as np
import pyarrow as pa
import pytest
from command_line import run
from job_outputs import contents, convert_partly, table_of
from mds_files import read_index, write_every_encoding

import headrace

WORDS = pa.table({"id": range(1000), "text": [f"row {number} " * (number % 9) for number in range(1000)]})


def write(out, table, **options):
    with headrace.Writer(out, format="mds", **options) as writer:
        writer.write(table)
    return out


def encodings_of(folder):
    shard = read_index(folder)[0]
    return dict(zip(shard["column_names"], shard["column_encodings"], strict=True))


def samples_in(shard):
    data = shard.read_bytes()
    return data[int.from_bytes(data[4:8], "little") :]


def test_mds_to_mds_keeps_every_encoding_and_byte(tmp_path):
    table = write_every_encoding(tmp_path / "in", [300])
    headrace.convert(tmp_path / "in", tmp_path / "out", format="mds", block_rows=70)
    assert table_of(tmp_path / "out") == table
    assert encodings_of(tmp_path / "out") == encodings_of(tmp_path / "in")

    # Floats as text have more than one spelling.
    columns = [name for name in table.column_names if name != "str_float"]
    write_every_encoding(tmp_path / "exact", [300], columns=columns)
    headrace.convert(tmp_path / "exact", tmp_path / "same", format="mds")
    assert samples_in(tmp_path / "same/part-00000.mds") == samples_in(tmp_path / "exact/shard.00000.mds")


def test_encodings_outlive_a_trip_through_parquet(tmp_path):
    write_every_encoding(tmp_path / "in", [20])
    headrace.convert(tmp_path / "in", tmp_path / "parquet")
    headrace.convert(tmp_path / "parquet", tmp_path / "out", format="mds")
    assert encodings_of(tmp_path / "out") == encodings_of(tmp_path / "in")


def test_each_type_gets_its_encoding(tmp_path):
    grids = np.arange(24, dtype="float32").reshape(4, 2, 3)
    table = pa.table(
        {
            "flag": [True, False, True, True],
            "large": pa.array(list("abcd"), pa.large_string()),
            "coded": pa.array(list("xyxy")).dictionary_encode(),
            "digest": pa.array([b"ab"] * 4, pa.binary(2)),
            "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(grids),
            "tokens": pa.array([[1], [2, 3], [], [4]], pa.large_list(pa.uint16())),
            "meta": [{"tags": ['"\n\\\0é'], "score": score} for score in (1.0, None, -math.inf, 2.5)],
        }
    )[1:]
    found = table_of(write(tmp_path, table))
    assert list(encodings_of(tmp_path).values()) == [
        *("uint8", "str", "str", "bytes", "ndarray:float32:2,3", "ndarray:uint16", "json")
    ]
    assert found["tensor"].to_pylist() == grids[1:].tolist()
    assert list(map(json.loads, found["meta"].to_pylist())) == table["meta"].to_pylist()
    same = ["flag", "large", "coded", "digest", "tokens"]
    assert found.select(same).to_pydict() == table.select(same).to_pydict()


def test_encodings_can_be_chosen(tmp_path):
    table = pa.table({"day": [dt.date(1970, 1, 3)], "image": [b"\xff"], "maybe": pa.nulls(1, pa.int8())})
    encodings = {"day": "int32", "image": "jpeg", "maybe": "json"}
    assert table_of(write(tmp_path, table, encodings=encodings)).to_pylist() == [
        {"day": 2, "image": b"\xff", "maybe": "null"}
    ]
    assert encodings_of(tmp_path) == encodings


def test_an_encoding_gives_way_when_a_map_changes_the_type(tmp_path):
    field = pa.field("image", pa.int32(), metadata={"mds.encoding": "jpeg"})
    assert encodings_of(write(tmp_path, pa.table([[1]], pa.schema([field])))) == {"image": "int32"}


@pytest.mark.parametrize("codec", ["zstd", "zstd:19", "gzip", "gz:1", "brotli", "bz2", "snappy"])
def test_compression_and_hashes(tmp_path, codec):
    write(tmp_path, WORDS, codec=codec, max_rows=400, hashes=["sha256", "md5"])
    assert table_of(tmp_path) == WORDS
    for entry in read_index(tmp_path):
        stored = (tmp_path / entry["zip_data"]["basename"]).read_bytes()
        assert len(stored) < entry["raw_data"]["bytes"] / 2
        assert entry["hashes"] == ["md5", "sha256"]
        assert entry["zip_data"]["hashes"] == {
            name: hashlib.new(name, stored).hexdigest() for name in entry["hashes"]
        }


def test_shards_are_hashed_by_default(tmp_path):
    shard = write(tmp_path, WORDS) / "part-00000.mds"
    shard.write_bytes(shard.read_bytes().replace(b"row 998", b"row 889"))
    with pytest.raises(headrace.CorruptError, match="its xxh3_64 hash is"):
        table_of(tmp_path)


def test_the_caps(tmp_path):
    by_rows = read_index(write(tmp_path / "rows", WORDS, max_rows=300))
    assert [entry["samples"] for entry in by_rows] == [300, 300, 300, 100]
    sizes = [
        entry["raw_data"]["bytes"] for entry in read_index(write(tmp_path / "bytes", WORDS, max_bytes=8000))
    ]
    assert 5000 < min(sizes[:-1]) <= max(sizes) <= 8000
    assert table_of(tmp_path / "bytes") == WORDS


def test_no_rows(tmp_path):
    assert table_of(write(tmp_path, WORDS[:0])) == WORDS[:0]


def test_the_index_comes_last_and_a_job_resumes(tmp_path):
    source = write(tmp_path / "in", WORDS)
    options = {"format": "mds", "max_rows": 7, "codec": "zstd", "where": "id >= 300"}
    headrace.convert(source, tmp_path / "whole", **options)
    assert table_of(tmp_path / "whole") == WORDS[300:]

    out = tmp_path / "out"
    convert_partly(source, out, **options)
    assert not (out / "index.json").exists()
    for lost in ("UNFINISHED.mds.zstd", "index.json", "part-00040.mds.zstd"):
        (out / lost).unlink()
        assert headrace.convert(source, out, **options).kept_files > 0
        assert contents(out) == contents(tmp_path / "whole")


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"a": [1, None]}, {}, "column 'a': it holds nulls, which MDS cannot store"),
        ({"a": [[1, None]]}, {}, "column 'a': it holds nulls"),
        ({"a": [dt.date.max]}, {}, "column 'a': MDS has no encoding for date32"),
        ({"a": [{"data": [1.0], "shape": [2]}]}, {}, "shape does not fit its 1 values"),
        ({"a": [1]}, {"encodings": {"a": "int32"}}, "the encoding 'int32' cannot hold int64"),
        ({"a": [1]}, {"encodings": {"b": "int"}}, "names the column 'b'"),
        ({"a": [b""]}, {"encodings": {"a": "jpg"}}, "column 'a': the encoding 'jpg' is unknown"),
        ({"a": [1]}, {"encodings": "int"}, "encodings must map column names"),
        ({"a": [1]}, {"hashes": ["crc"]}, "a hash must be"),
        ({"a": [1]}, {"codec": "lz4"}, "codec for mds must be"),
        ({"a": [1]}, {"codec": "zstd:23"}, "no level '23'"),
        ({"a": [1]}, {"max_bytes": "5GB"}, "smaller than 4 GiB"),
    ],
)
def test_refusals_leave_nothing(tmp_path, columns, options, message):
    with pytest.raises(headrace.Error, match=re.escape(message)):
        write(tmp_path, pa.table(columns), **options)
    assert not contents(tmp_path)


def test_the_command(tmp_path):
    source = write(tmp_path / "in", WORDS)
    options = ["--format=mds", "--codec=zstd:7", "--hashes=sha1,xxh64", "--encoding=id=str_int"]
    assert run("convert", source, tmp_path / "out", *options).code == 0
    (entry,) = read_index(tmp_path / "out")
    assert (entry["compression"], entry["hashes"]) == ("zstd:7", ["sha1", "xxh64"])
    assert entry["column_encodings"] == ["str_int", "str"]
    assert run("verify", tmp_path / "out").code == 0
    assert "hashes is a setting of MDS" in run("convert", source, tmp_path / "other", "--hashes=sha1").err
