"""The row groups and record batches that the engine encodes, against other libraries' readers."""

from decimal import Decimal
from random import Random

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from oracle import assert_same_rows, read_with_pyarrow, rows_of
from random_tables import PORTABLE_LEAVES, Vocabulary, random_table
from written_files import ANY_TYPE, needs_recent_pyarrow, random_batches, write_shard

import headrace
from headrace.writing.settings import IPC_CODECS, WriteSettings

PAGE_CODECS = ["none", "snappy", "lz4", "zstd", "gzip"]
PORTABLE = Vocabulary(PORTABLE_LEAVES, ["list", "large_list", "struct"])


def write_parquet(folder, seed, vocabulary):
    random = Random(seed)
    table = random_table(random, vocabulary)
    settings = WriteSettings(
        block_rows=random.choice([None, None, 301]),
        page_bytes=random.choice([None, None, 500]),
        codec=random.choice(PAGE_CODECS),
        dictionary=random.choice([None, True, False]),
    )
    print(table.schema, settings)
    batches = random_batches(random, table)
    ours = write_shard(folder / "ours.parquet", batches, settings)
    assert pq.read_metadata(ours).created_by.startswith("headrace")
    return ours, write_shard(folder / "peer.parquet", batches, WriteSettings(layout="general"))


def read_with_headrace(path):
    return pa.Table.from_batches(map(pa.record_batch, headrace.Loader(path, 1000)))


def read_with_polars(path):
    return pl.read_parquet(path).to_arrow()


def read_with_duckdb(path):
    return pa.table(duckdb.read_parquet(str(path)))


@pytest.mark.parametrize(
    ("read", "vocabulary", "seed"),
    [
        *((read_with_pyarrow, ANY_TYPE, seed) for seed in range(40)),
        *((read_with_headrace, ANY_TYPE, seed) for seed in range(40, 60)),
        *((read_with_polars, PORTABLE, seed) for seed in range(60, 80)),
        *((read_with_duckdb, PORTABLE, seed) for seed in range(80, 100)),
    ],
)
@needs_recent_pyarrow
def test_tuned_parquet_reads_as_pyarrows_file_does(tmp_path, read, vocabulary, seed):
    ours, peers = map(read, write_parquet(tmp_path, seed, vocabulary))
    assert ours.schema == peers.schema
    assert_same_rows(rows_of(ours), rows_of(peers))


@pytest.mark.parametrize("codec", PAGE_CODECS)
def test_long_runs_large_dictionaries_and_wide_decimals(tmp_path, codec):
    random = np.random.default_rng(0)
    rows = 70_000
    runs = np.repeat(random.integers(300, size=2000), random.choice([1, 7, 127, 128, 129, 300], 2000))[:rows]
    batch = pa.record_batch(
        {
            "runs": pa.array(runs, mask=runs % 5 == 0),
            "distinct": np.arange(rows).astype(str),
            "lists": pa.ListArray.from_arrays(np.append(np.sort(runs), rows).astype("i4"), runs.astype("i2")),
            "prompts": pa.array(["a" * 16, "a" * 17, "a" * 16 + "\0", "", "\0", "b" * 12]).take(runs % 6),
            "money": pa.array([Decimal(-(10**50)), None, Decimal(1)], pa.decimal256(60, 3)).take(runs % 3),
        }
    )
    settings = WriteSettings(block_rows=rows, codec=codec, dictionary=True)
    path = write_shard(tmp_path / "a.parquet", [batch], settings)
    assert pq.read_table(path).equals(pa.table(batch))


@pytest.mark.parametrize("period", [1, 3, 64, 67, 2047, 2048, 65535, 65536, 1 << 20])
def test_pyarrow_reads_snappy_copies_from_any_distance(tmp_path, period):
    random = np.random.default_rng(period)
    text = np.resize(random.integers(256, size=period, dtype="u1"), 1_200_000)
    text[random.integers(len(text), size=3000)] = 0
    batch = pa.record_batch({"bytes": [text.tobytes()]})
    path = write_shard(tmp_path / "a.parquet", [batch], WriteSettings(codec="snappy"))
    assert pq.read_table(path).equals(pa.table(batch))
    assert path.stat().st_size < (0.2 if period < 10_000 else 1.01) * len(text)


def test_a_dictionary_is_dropped_if_later_values_undo_it(tmp_path):
    batch = pa.record_batch({"id": np.maximum(np.arange(12288), 3000), "name": ["a"] * 12288})
    group = pq.read_metadata(write_shard(tmp_path / "a", [batch], WriteSettings())).row_group(0)
    assert [group.column(i).has_dictionary_page for i in range(2)] == [False, True]


@pytest.mark.parametrize("seed", range(30))
def test_pyarrow_and_polars_read_ipc(tmp_path, seed):
    random = Random(seed)
    table = random_table(random, PORTABLE)
    format = random.choice(["arrow", "arrow-stream"])
    settings = WriteSettings(format, block_rows=random.choice([None, 77]), codec=random.choice(IPC_CODECS))
    path = write_shard(tmp_path / "a", random_batches(random, table), settings)
    found = read_with_pyarrow(path)
    found.validate(full=True)
    assert found.schema == table.schema
    assert_same_rows(rows_of(found), rows_of(table))
    read = pl.read_ipc if format == "arrow" else pl.read_ipc_stream
    assert_same_rows(rows_of(read(path).to_arrow()), rows_of(pl.DataFrame(table).to_arrow()))


@pytest.mark.parametrize("codec", IPC_CODECS)
def test_ipc_holds_slices_of_unions(tmp_path, codec):
    codes = pa.array(np.arange(90) % 2, pa.int8())
    children = [pa.array([*range(89), None]), pa.array(np.arange(90).astype(str))]
    dense = pa.UnionArray.from_dense(codes, pa.array(np.arange(90, dtype="i4")), children)
    batch = pa.record_batch({"dense": dense, "sparse": pa.UnionArray.from_sparse(codes, children)})
    settings = WriteSettings("arrow", block_rows=25, codec=codec)
    whole = write_shard(tmp_path / "whole", [batch], settings)
    assert pa.ipc.open_file(whole).read_all().to_pylist() == batch.to_pylist()
    cut = write_shard(tmp_path / "cut", [batch[row : row + 1] for row in range(90)], settings)
    assert cut.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("format", ["arrow", "arrow-stream"])
@pytest.mark.parametrize("variable", ["ARROW_PRE_0_15_IPC_FORMAT", "ARROW_PRE_1_0_METADATA_VERSION"])
def test_ipc_ignores_pyarrows_variables(tmp_path, monkeypatch, format, variable):
    batches, settings = [pa.record_batch({"id": [1, 2, 3]})], WriteSettings(format)
    usual = write_shard(tmp_path / "usual", batches, settings)
    monkeypatch.setenv(variable, "1")
    assert write_shard(tmp_path / "set", batches, settings).read_bytes() == usual.read_bytes()


def test_ipc_refuses_a_row_that_outgrows_the_schemas_offsets(tmp_path):
    nulls = pa.Array.from_buffers(pa.null(), 2**31, [None])
    batch = pa.record_batch({"list": pa.LargeListArray.from_arrays([0, len(nulls)], nulls)})
    schema = pa.schema({"list": pa.list_(pa.null())})
    with pytest.raises(headrace.UsageError, match="column 'list' has a value too large"):
        write_shard(tmp_path / "a", [batch], WriteSettings("arrow"), schema)
