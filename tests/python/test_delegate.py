"""Parquet columns that pyarrow decodes fail as the engine's own do."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delivery import load_table, raises_naming
from numbered_rows import write_table

import headrace
from headrace import parquet_delegate

TABLE = pa.table({"amount": pa.array(range(5000), pa.decimal128(20, 2))})


@pytest.fixture
def path(tmp_path):
    options = {"compression": "none", "use_dictionary": False, "write_page_checksum": True}
    return write_table(tmp_path / "amounts.parquet", TABLE, **options)


def test_pyarrow_reads_through_the_engine(path):
    assert load_table(path).equals(TABLE)
    with headrace.Loader(path, 1000, io="pread") as loader:
        assert sum(batch.num_rows for batch in loader) == TABLE.num_rows
        stats = loader.stats()
    assert stats["delegated_columns"] == ["amount"]
    assert stats["bytes_read"] >= pq.read_metadata(path).row_group(0).column(0).total_compressed_size


def test_damage_is_corruption_with_a_place(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with raises_naming(headrace.CorruptError, "amounts.parquet", "row group 0", "'amount'", "checksum"):
        load_table(path)


def test_an_error_that_is_not_pyarrows_passes_through(path, monkeypatch):
    def run_out_of_memory(_metadata):
        raise MemoryError

    monkeypatch.setattr(parquet_delegate, "_parse", run_out_of_memory)
    with pytest.raises(MemoryError):
        load_table(path)
