"""Rows with a column that outweighs the rest, which the threads share by blocks and not by columns."""

from itertools import islice

import numpy as np
import pyarrow as pa
import pytest
from delivery import load_ids, load_table, raises_naming, table_of
from numbered_rows import write_table

import headrace

BLOCK_ROWS = [1100, 3, 900, 1, 1200, 797]
ROWS = sum(BLOCK_ROWS)
FILES = [
    ("plain.parquet", {"compression": "none", "data_page_size": 20_000, "write_batch_size": 50}),
    ("snappy.parquet", {}),
    ("delta.parquet", {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}}),
    ("plain.arrow", {}),
    ("lz4.arrow", {"compression": "lz4"}),
]


@pytest.fixture(scope="module")
def table():
    def column(value_of, kind):
        # Only some blocks have nulls.
        return pa.array(
            [None if row > 2000 and row % 11 == 0 else value_of(row) for row in range(ROWS)], kind
        )

    return pa.table(
        {
            "id": np.arange(ROWS),
            "text": column(lambda row: f"{row:05}" * (row * 7 % 900), pa.string()),
            "large": column(lambda row: b"%05d" % row * (row % 40), pa.large_binary()),
            "same": column(lambda row: f"{row % 9:070}", pa.string()),
            "hash": column(lambda row: b"%064d" % row, pa.binary(64)),
            "tokens": column(lambda row: [row] * (row % 60), pa.list_(pa.int32())),
            "gaps": column(lambda row: [row, None if row < 50 else 0] * (row % 20), pa.list_(pa.int64())),
            "vector": pa.FixedSizeListArray.from_arrays(np.arange(ROWS * 20, dtype=np.float32), 20),
            "words": column(lambda row: [f"word {row}"] * (row % 16), pa.list_(pa.string())),
            "image": pa.array([{"bytes": b"%05d" % row * (row % 300), "size": row} for row in range(ROWS)]),
        }
    )


@pytest.fixture(scope="module", params=FILES, ids=[name for name, _ in FILES])
def path(request, tmp_path_factory, table):
    name, options = request.param
    return write_table(tmp_path_factory.mktemp("wide") / name, table, BLOCK_ROWS, **options)


def assert_rows(given, table, ids):
    assert given.cast(table.schema).equals(table.take(ids))


@pytest.mark.parametrize("batch_size", [7, 250, 1500])
@pytest.mark.parametrize("shuffle", [False, "blocks"])
def test_batches_that_span_blocks(path, table, batch_size, shuffle):
    ids = load_ids(path, batch_size, columns=["id"], shuffle=shuffle, threads=1)
    assert_rows(load_table(path, batch_size, shuffle=shuffle, threads=4), table, ids)


@pytest.mark.parametrize("options", [{}, {"shuffle_window": 700}, {"lanes": 2, "io": "pread"}], ids=str)
def test_a_shuffle_moves_wide_columns_as_it_does_narrow_ones(path, table, options):
    ids = load_ids(path, 50, columns=["id"], shuffle=True, **options)
    assert sorted(ids) == list(range(ROWS)) != ids
    first = headrace.Loader(path, 50, shuffle=True, threads=4, **options)
    batches = list(islice(first, 17))
    second = headrace.Loader(path, 50, shuffle=True, threads=1, **options)
    second.load_state_dict(first.state_dict())
    assert_rows(table_of([*batches, *second]), table, ids)


def test_streams_whose_offsets_differ_in_width(tmp_path, table):
    narrow = table.select(["id", "text"])
    wide = narrow.cast(pa.schema({"id": pa.int64(), "text": pa.large_string()}))
    paths = [
        write_table(tmp_path / f"{at}.arrow", each, BLOCK_ROWS) for at, each in enumerate([narrow, wide])
    ]
    mixed = load_table(list(map(headrace.Stream, paths)), shuffle=True)
    assert np.bincount(mixed["id"]).tolist() == [2] * ROWS
    assert_rows(mixed, wide, mixed["id"])


@pytest.mark.parametrize("suffix", ["npy", "bin"])
def test_a_batch_that_spans_mapped_blocks_of_tokens(tmp_path, suffix):
    tokens = np.arange(2_500_000, dtype=np.int32)
    if suffix == "npy":
        np.save(tmp_path / "tokens.npy", tokens.reshape(-1, 500))
        rows = pa.FixedSizeListArray.from_arrays(tokens, 500)
    else:
        rows = pa.ListArray.from_arrays(np.arange(1, 1581) ** 2 - 1, tokens)
        with headrace.Writer(tmp_path, format="megatron") as writer:
            writer.write(pa.table({"tokens": rows}))
    given = load_table(tmp_path, 700, io="mmap")["tokens"]
    assert given.combine_chunks().cast(rows.type).equals(rows)


def test_damage_at_the_start_of_a_block_comes_after_the_rows_before_it(tmp_path, table):
    path = write_table(tmp_path / "rows.arrow", table.select(["text"]), [3010, 991], compression="lz4")
    stored = bytearray(path.read_bytes())
    stored[stored.rindex(b"\x04\x22\x4d\x18")] = 0
    path.write_bytes(stored)
    batches = iter(headrace.Loader(path, 100, threads=4))
    assert_rows(table_of(islice(batches, 30)), table.select(["text"]), np.arange(3000))
    with raises_naming(headrace.Error, "record batch 1", "lz4"):
        next(batches)
