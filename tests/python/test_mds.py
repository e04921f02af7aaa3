"""Reading MDS."""

import itertools
import json
import pickle
import re
import shutil

import numpy as np
import pyarrow as pa
import pytest
from mds_files import COMPRESSORS, read_index, write_every_encoding, write_index, write_mds
from sample_files import SAMPLES, needs_samples

import headrace

COLUMNS = {"id": "int", "text": "str"}
RAW, ZIP = ("raw_data",), ("zip_data",)


def numbered(*counts, start=0, text="row {}"):
    ends = np.cumsum([start, *counts]).tolist()
    return [[{"id": n, "text": text.format(n)} for n in range(*span)] for span in itertools.pairwise(ends)]


def read(source, **options):
    return pa.Table.from_batches(pa.record_batch(batch) for batch in headrace.Loader(source, 50, **options))


def ids(source, **options):
    return read(source, columns=["id"], **options)["id"].to_pylist()


def change_byte(path, offset, change=1):
    data = bytearray(path.read_bytes())
    data[offset] ^= change
    path.write_bytes(data)


def edit_index(folder, shard, **changes):
    entries = read_index(folder)
    entries[shard] |= changes
    write_index(folder, entries)


@pytest.fixture
def mds(tmp_path):
    return write_mds(tmp_path / "mds", COLUMNS, numbered(30, 0, 45, 25))


@pytest.fixture(scope="module")
def large_shards():
    """One shard that is read as three blocks."""
    return numbered(3000, text="{:04}" + "x" * 4400)


def test_every_encoding_has_its_type(tmp_path, io):
    expected = write_every_encoding(tmp_path, [150, 0, 200, 7])
    assert read(tmp_path, io=io) == expected
    assert (
        pa.record_batch(headrace.open(tmp_path).take([356, 3, 3]))
        == expected.take([356, 3, 3]).to_batches()[0]
    )
    assert next(iter(headrace.Loader(tmp_path, 5)))["grid"].shape == (5, 2, 3)
    assert headrace.open(tmp_path).schema.field("png").metadata == {b"mds.encoding": b"png"}


@pytest.mark.parametrize("keep", [RAW, ZIP, RAW + ZIP])
@pytest.mark.parametrize("compression", [*COMPRESSORS, "zstd:7"])
def test_every_compression_in_either_copy(tmp_path, compression, keep):
    write_mds(tmp_path, COLUMNS, numbered(30, 70), compression, ["sha1"], keep)
    assert ids(tmp_path) == list(range(100))
    assert headrace.verify(tmp_path).ok


def test_the_order_and_the_state_are_the_same_for_either_copy(tmp_path, large_shards):
    shards = large_shards + numbered(40, start=3000)
    folders = [write_mds(tmp_path / keep[0], COLUMNS, shards, "snappy", keep=keep) for keep in (RAW, ZIP)]
    loaders = [headrace.Loader(folder, 16, shuffle=True, shuffle_window=256) for folder in folders]
    assert loaders[0].state_dict() == loaders[1].state_dict()
    assert [b["id"].tolist() for b in loaders[0]] == [b["id"].tolist() for b in loaders[1]]


@needs_samples("mds")
def test_the_sample_dataset(tmp_path):
    folder = SAMPLES / "mds" / "mosaic-mix"
    table = read(folder)
    assert table.schema == pa.schema({"dummy_text": pa.string(), "id": pa.int64()})
    assert table["id"].to_pylist() == list(
        range(1, 1 + sum(shard["samples"] for shard in read_index(folder)))
    )
    shutil.copytree(folder, tmp_path / "zstd", ignore=shutil.ignore_patterns("*.mds"))
    assert read(tmp_path / "zstd") == table


def test_a_large_raw_shard_is_read_by_range(tmp_path, large_shards, io):
    write_mds(tmp_path, COLUMNS, large_shards)
    assert headrace.inspect(tmp_path).blocks == 3
    assert read(tmp_path, io=io).to_pylist() == large_shards[0]
    assert sorted(ids(tmp_path, shuffle=True, io=io)) == list(range(3000))


@pytest.mark.parametrize("entry", [0, 1, 500, 1001, 3001])
def test_a_damaged_header_of_a_large_shard(tmp_path, large_shards, entry):
    change_byte(write_mds(tmp_path, COLUMNS, large_shards) / "shard.00000.mds", 4 * entry + 3, 0x40)
    with pytest.raises(headrace.CorruptError, match=r"shard\.00000\.mds: block [01]: "):
        ids(tmp_path)


def test_a_large_shard_of_fixed_size_samples(tmp_path):
    tokens = np.arange(1100 * 2048, dtype="int32").reshape(-1, 2048)
    rows = [{"id": number, "tokens": row} for number, row in enumerate(tokens)]
    write_mds(tmp_path, {"id": "uint16", "tokens": "ndarray:int32:2048"}, [rows])
    assert headrace.inspect(tmp_path).blocks == 2
    assert headrace.verify(tmp_path).ok
    for batch in headrace.Loader(tmp_path, 64, shuffle=True):
        assert np.array_equal(batch["tokens"], tokens[batch["id"]])


def test_rows_larger_than_a_block(tmp_path):
    rows = [{"blob": bytes([number]) * 12_000_000} for number in range(3)]
    write_mds(tmp_path, {"blob": "bytes"}, [rows])
    assert headrace.inspect(tmp_path).blocks == 3
    assert [batch["blob"][0].as_py() for batch in headrace.Loader(tmp_path, 1)] == [
        row["blob"] for row in rows
    ]


def test_opening_reads_no_shard(mds):
    for shard in mds.glob("*.mds"):
        shard.write_bytes(bytes(shard.stat().st_size))
    assert len(headrace.open(mds)) == 100
    assert headrace.inspect(mds).blocks == 4


def test_a_pickle_is_never_loaded(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "sprung").touch, ()

    stored = pickle.dumps(Trap())
    write_mds(tmp_path, {"object": "pkl"}, [[{"object": stored}]])
    assert headrace.open(tmp_path)[0] == {"object": stored}
    assert not (tmp_path / "sprung").exists()


def test_merged_indexes_and_folders_of_indexes(tmp_path):
    write_mds(tmp_path / "day=2", COLUMNS, numbered(10, 10))
    write_mds(tmp_path / "day=1", COLUMNS, numbered(5, start=20), "gz", keep=ZIP)
    assert ids(tmp_path) == [*range(20, 25), *range(20)]

    entries = []
    for part in ("day=2", "day=1"):
        for entry in read_index(tmp_path / part):
            for copy in filter(None, (entry["raw_data"], entry["zip_data"])):
                copy["basename"] = f"./{part}/{copy['basename']}"
            entries.append(entry)
    write_index(tmp_path, entries)
    assert read(tmp_path, columns=["id", "day"]).to_pydict() == {
        "id": list(range(25)),
        "day": [2] * 20 + [1] * 5,
    }


def test_a_split_must_be_named(tmp_path):
    write_mds(tmp_path / "train", COLUMNS, numbered(10))
    write_mds(tmp_path / "val", COLUMNS, numbered(3))
    assert len(headrace.open(tmp_path, split="val")) == 3
    with pytest.raises(headrace.UsageError, match="more than one split"):
        headrace.open(tmp_path)


def test_the_index_a_shard_or_a_glob_as_the_source(tmp_path):
    write_mds(tmp_path, COLUMNS, numbered(10, 10, 10), "zstd")
    for source in ("index.json", "*", "*.mds", "*.zstd", "shard.*"):
        assert ids(tmp_path / source) == list(range(30))
    for unwanted in tmp_path.glob("shard.00000.*"):
        unwanted.unlink()
    assert ids([tmp_path / "shard.00002.mds.zstd", tmp_path / "shard.00001.mds"]) == [
        *range(20, 30),
        *range(10, 20),
    ]


@pytest.mark.parametrize("style", [{"indent": 2}, {"separators": (",", ":")}, {"ensure_ascii": False}])
def test_an_index_as_other_tools_save_it(tmp_path, style):
    name = 'a "}] é\\'
    write_mds(tmp_path, {name: "int"}, [[{name: 1}], [{name: 2}]])
    index = {"version": 2, "note": ["shards", {"shards": [{}]}], "shards": read_index(tmp_path), "more": [{}]}
    (tmp_path / "index.json").write_text(json.dumps(index, **style), "utf-8-sig", newline="\r\n")
    assert read(tmp_path).to_pydict() == {name: [1, 2]}


@pytest.mark.parametrize("text", ["", "not JSON", '{"chunks": [{"a": 1}]}', '{"shards": [{"url": "a"}]}'])
def test_the_index_of_another_program_is_passed_over(folder, text):
    rows = len(headrace.open(folder))
    (folder / "index.json").write_text(text)
    assert len(headrace.open(folder)) == rows


def test_a_missing_shard(mds):
    (mds / "shard.00002.mds").unlink()
    with pytest.raises(
        headrace.StorageError, match=r"index\.json: a shard is missing: there is no shard\.00002\.mds"
    ):
        headrace.open(mds)


def test_a_shard_of_the_wrong_size(mds):
    with (mds / "shard.00002.mds").open("ab") as shard:
        shard.write(b"!")
    with pytest.raises(headrace.CorruptError, match=r"shard\.00002\.mds should have \d+ bytes, but has"):
        headrace.open(mds)


def test_shards_without_their_index(mds):
    index = mds / "index.json"
    index.write_bytes(index.read_bytes()[:-100])
    with pytest.raises(headrace.CorruptError, match=r"index\.json: it is not valid JSON.*after 3 shards"):
        headrace.open(mds)
    index.unlink()
    with pytest.raises(
        headrace.CorruptError, match=r"shard\.00000\.mds: the index\.json that lists it is missing"
    ):
        headrace.open(mds)


@pytest.mark.parametrize(
    "basename", ["../mds/shard.00000.mds", "a/../../x", "{}/shard.00000.mds", "", "a\0b"]
)
def test_a_basename_may_not_lead_outside(mds, basename):
    edit_index(mds, 0, raw_data=read_index(mds)[0]["raw_data"] | {"basename": basename.format(mds)})
    with pytest.raises(headrace.CorruptError, match="not within its folder"):
        headrace.open(mds)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"samples": 10**6}, "shard 2: 1000000 samples cannot lie in"),
        ({"samples": -1}, "shard 2: 'samples' is -1"),
        (
            {"samples": 44},
            "shard.00002.mds: block 0: column 'id': it holds 45 samples, but the index says 44",
        ),
        ({"version": 3}, "shard 2: it has version 3"),
        ({"format": "csv"}, "Streaming's format 'csv'"),
        ({"compression": "xz"}, "the compression 'xz' is unknown"),
        ({"column_sizes": [4, None]}, "column 'id' is said to take 4 bytes"),
        ({"column_sizes": [8]}, "differ in number"),
        ({"column_encodings": ["int", "ndarray:int7"]}, "invalid encoding 'ndarray:int7'"),
        ({"column_encodings": ["float64", "str"]}, "shard.00002.mds: column 'id' is float64"),
        ({"raw_data": {"basename": "shard.00000.mds", "bytes": 5000}}, "it lists shard.00000.mds twice"),
    ],
)
def test_a_wrong_index(mds, changes, message):
    edit_index(mds, 2, **changes)
    with pytest.raises(headrace.Error, match=re.escape(message)):
        ids(mds)


@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha256", "sha512", "sha3_256", "blake2b", "blake2s"])
def test_a_bad_hash(tmp_path, algorithm):
    write_mds(tmp_path, COLUMNS, numbered(10, 10), hashes=[algorithm])
    assert len(ids(tmp_path)) == 20
    change_byte(tmp_path / "shard.00001.mds", -1)
    with pytest.raises(
        headrace.CorruptError, match=rf"shard\.00001\.mds: .*its {algorithm} hash is \w+, but"
    ):
        ids(tmp_path)


def test_only_verify_hashes_a_shard_that_is_read_by_range(tmp_path, large_shards):
    write_mds(tmp_path, COLUMNS, large_shards, hashes=["md5", "sha1", "sha3_512"])
    assert headrace.verify(tmp_path).ok
    change_byte(tmp_path / "shard.00000.mds", -1)
    assert len(ids(tmp_path)) == 3000
    (finding,) = headrace.verify(tmp_path).findings
    assert finding.file.endswith("shard.00000.mds")
    assert finding.cause.startswith("its sha1 hash is")


def test_damage_names_the_sample(mds):
    shard = mds / "shard.00002.mds"
    change_byte(shard, int.from_bytes(shard.read_bytes()[4 + 4 * 7 :][:4], "little"))
    with pytest.raises(
        headrace.CorruptError, match=r"00002\.mds: .*sample 7 at byte \d+ has 18 bytes, but its values"
    ):
        ids(mds)


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_damaged_compression(tmp_path, compression):
    write_mds(tmp_path, COLUMNS, numbered(100), compression, keep=ZIP)
    change_byte(tmp_path / f"shard.00000.mds.{compression}", 1, 0x55)
    with pytest.raises(headrace.CorruptError, match=rf"mds\.{compression}: .* data is damaged"):
        ids(tmp_path)


@pytest.mark.parametrize(
    ("encoding", "values", "message"),
    [
        ("str_int", [1, 2**64], "sample 1: 18446744073709551616 does not fit in 64 bits"),
        ("str_float", [1.0, "one"], "sample 1: its text is not a number"),
        (
            "ndarray:int8",
            [np.ones(3, "int8")] * 300 + [np.ones((2, 2), "int8")],
            "sample 300: it is a 2-dimens",
        ),
        ("ndarray:int8", [b"\x04\x03ab"], "sample 0: the array's shape does not fit its 2 bytes"),
        ("list[png]", [b"\0\0\0\0\xff\xff\xff\xff"], "sample 0: the data ends too early"),
    ],
)
def test_a_value_that_does_not_fit_its_column(tmp_path, encoding, values, message):
    write_mds(tmp_path, {"value": encoding}, [[{"value": value} for value in values]])
    with pytest.raises(headrace.Error, match=re.escape(f"column 'value': {message}")):
        read(tmp_path)
