"""Our own Parquet encoder, against every reader."""

import ctypes
from random import Random

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from oracle import assert_same_rows, read_with_pyarrow, rows_of
from process_resources import mappings_under, needs_proc
from random_tables import random_table, random_table_of
from written_files import FIXED_WIDTH, IS_OLD_PYARROW, needs_recent_pyarrow, random_batches, write_shard

import headrace
from headrace.writing.settings import WriteSettings

MAPPED_DTYPES = ["i1", "u1", "f2", "i4", "u4", "f4", "i8", "u8", "f8", "M8[us]"]


def write_random(tmp_path, seed, vocabulary=FIXED_WIDTH):
    random = Random(seed)
    table = random_table(random, vocabulary)
    settings = WriteSettings(
        block_rows=random.choice([None, None, 7, 64, 1001]), dictionary=random.choice([None, None, False])
    )
    print(table.schema, settings)
    path = write_shard(tmp_path / "a.parquet", random_batches(random, table), settings)
    assert pq.read_metadata(path).created_by.startswith("headrace")
    return table, path


def has_null_list(array):
    return pa.types.is_fixed_size_list(array.type) and (array.null_count > 0 or has_null_list(array.values))


def read_with_headrace(path):
    return pa.Table.from_batches(map(pa.record_batch, headrace.Loader(path, 1000)))


@pytest.mark.parametrize("read", [read_with_headrace, read_with_pyarrow])
@pytest.mark.parametrize("seed", range(60))
def test_random_tables_come_back_with_their_types_and_bits(tmp_path, seed, read):
    table, path = write_random(tmp_path, seed)
    if (
        IS_OLD_PYARROW
        and read is read_with_pyarrow
        and any(map(has_null_list, table.to_batches()[0].columns))
    ):
        pytest.skip("pyarrow 17 cannot read a null fixed-size list from any Parquet file")
    found = read(path)
    assert found.schema == table.schema
    assert_same_rows(rows_of(found), rows_of(table))


@pytest.mark.parametrize("seed", range(100, 160))
def test_polars_reads_the_same_bits(tmp_path, seed):
    table, path = write_random(tmp_path, seed)
    assert_same_rows(rows_of(pl.read_parquet(path).to_arrow()), rows_of(pl.DataFrame(table).to_arrow()))


@pytest.mark.parametrize("seed", range(200, 240))
@needs_recent_pyarrow
def test_duckdb_reads_it_as_it_reads_pyarrows_file(tmp_path, seed):
    table, path = write_random(tmp_path, seed)
    pq.write_table(table, tmp_path / "peer.parquet")
    with duckdb.connect() as database:
        ours, peers = (
            pa.table(database.read_parquet(str(file))) for file in (path, tmp_path / "peer.parquet")
        )
    assert ours.schema == peers.schema
    assert_same_rows(rows_of(ours), rows_of(peers))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_small_integers_take_their_own_width(tmp_path, dtype):
    values = np.random.default_rng(0).integers(0, 2**16, (1001, 1003)).astype(dtype)
    with headrace.Writer(tmp_path / "out") as writer:
        writer.write({"tokens": values})
    (path,) = writer.files
    assert path.stat().st_size < 1.15 * values.nbytes
    tables = [read_with_headrace(path), read_with_pyarrow(path), pl.read_parquet(path).to_arrow()]
    for table in [*tables, pa.table(duckdb.read_parquet(str(path)))]:
        np.testing.assert_array_equal(table["tokens"].combine_chunks().flatten(), values.ravel(), strict=True)


@needs_proc
@pytest.mark.parametrize("nullable", [True, False])
@pytest.mark.parametrize("batch_size", [4096, 12288])
def test_the_loader_delivers_the_files_own_memory(tmp_path, nullable, batch_size):
    numbers = np.random.default_rng(0)
    rows = 3 * 12288
    columns = {dtype: np.frombuffer(numbers.bytes(rows * 8), dtype)[:rows] for dtype in MAPPED_DTYPES}
    schema = pa.schema(pa.field(dtype, pa.from_numpy_dtype(np.dtype(dtype)), nullable) for dtype in columns)
    with headrace.Writer(tmp_path / "out", schema=schema) as writer:
        writer.write(columns)
    delivered = 0
    for batch in headrace.Loader(tmp_path / "out", batch_size, io="mmap"):
        mappings = mappings_under(tmp_path / "out")
        for name, values in batch.items():
            assert any(values.ctypes.data in mapping for mapping in mappings), name
            assert values.ctypes.data % 64 == 0
            assert values.tobytes() == columns[name][delivered : delivered + batch_size].tobytes()
        delivered += batch.num_rows
    assert delivered == rows


def test_values_that_are_read_stay_where_they_land(tmp_path):
    with headrace.Writer(tmp_path / "out") as writer:
        writer.write({"x": np.arange(12288)})
    (batch,) = headrace.Loader(tmp_path / "out", 12288, io="pread")
    stored = writer.files[0].read_bytes()
    start = stored.index(batch["x"].tobytes())
    # A copy would have left the page's header behind.
    assert ctypes.string_at(batch["x"].ctypes.data - 8, 8) == stored[start - 8 : start]


def test_more_columns_than_one_system_call_takes(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**63, (900, 500))
    with headrace.Writer(tmp_path / "out") as writer:
        writer.write({f"c{i}": column for i, column in enumerate(values)})
    np.testing.assert_array_equal(read_with_pyarrow(writer.files[0]).columns, values)


def test_wide_rows_make_smaller_row_groups(tmp_path):
    with headrace.Writer(tmp_path / "out") as writer:
        writer.write({"image": np.zeros((300, 200_000), np.uint8)})
    footer = pq.read_metadata(writer.files[0])
    assert [footer.row_group(i).num_rows for i in range(footer.num_row_groups)] == [128, 128, 44]


def test_the_footer_is_under_half_of_pyarrows(tmp_path):
    schema = pa.schema((f"c{i}", pa.float32()) for i in range(50))
    batches = random_table_of(Random(0), schema, 2000).to_batches()
    ours, general = (
        pq.read_metadata(write_shard(tmp_path / layout, batches, WriteSettings(layout=layout, block_rows=50)))
        for layout in ("tuned", "general")
    )
    assert ours.serialized_size < general.serialized_size / 2


def test_a_null_in_a_required_element_is_refused(tmp_path):
    list_type = pa.list_(pa.field("item", pa.int32(), nullable=False), 2)
    column = pa.Array.from_buffers(list_type, 1, [None], children=[pa.array([1, None], pa.int32())])
    with pytest.raises(headrace.UsageError, match="column 'pair': it holds a null"):
        write_shard(tmp_path / "a.parquet", [pa.record_batch({"pair": column})], WriteSettings())
    assert list(tmp_path.iterdir()) == []
