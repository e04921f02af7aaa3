"""Each encoding, codec and bit width by name, so that none depends on the luck of a seed."""

from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delivery import ExpectedFile, load_table
from numbered_rows import numbered_table, write_table
from random_files import (
    ENCODINGS_OF_PHYSICAL_TYPE,
    PARQUET_CODECS,
    encoding_options,
    leaf_columns,
    write_with_duckdb,
)
from random_tables import random_table_of

TYPES_OF_PHYSICAL_TYPE = {
    "BOOLEAN": [pa.bool_()],
    "INT32": [pa.int8(), pa.uint16(), pa.int32()],
    "INT64": [pa.int64()],
    "INT96": [pa.timestamp("ns")],
    "FLOAT": [pa.float32()],
    "DOUBLE": [pa.float64()],
    "BYTE_ARRAY": [pa.string(), pa.large_binary()],
    "FIXED_LEN_BYTE_ARRAY": [pa.float16(), pa.binary(5)],
}

each_page_version = pytest.mark.parametrize("page_version", ["1.0", "2.0"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "encoded.parquet"


def write_encoded(path, table, encoding, **options):
    paths = [leaf.path for leaf in leaf_columns(table)]
    write_table(path, table, **encoding_options(dict.fromkeys(paths, encoding)), **options)
    assert encoding in pq.read_metadata(path).row_group(0).column(0).encodings


def assert_decoded_natively(path):
    assert ExpectedFile(path).assert_loaded_on_every_target(Random(path.stat().st_size)) == set()


@each_page_version
@pytest.mark.parametrize(
    ("physical_type", "encoding"),
    [(physical, encoding) for physical, names in ENCODINGS_OF_PHYSICAL_TYPE.items() for encoding in names],
)
def test_encoding(path, physical_type, encoding, page_version):
    fields = [
        field
        for leaf in TYPES_OF_PHYSICAL_TYPE[physical_type]
        for field in (
            pa.field(f"required {leaf}", leaf, nullable=False),
            pa.field(f"optional {leaf}", leaf),
            pa.field(f"repeated {leaf}", pa.list_(leaf)),
        )
    ]
    write_encoded(
        path,
        random_table_of(Random(f"{physical_type} {encoding} {page_version}"), pa.schema(fields), 700),
        encoding,
        data_page_version=page_version,
        max_rows_per_page=300,
        use_deprecated_int96_timestamps=True,
    )
    assert_decoded_natively(path)


@each_page_version
@pytest.mark.parametrize("codec", PARQUET_CODECS)
def test_codec_with_checksums(path, codec, page_version):
    table = numbered_table(range(2000))
    write_table(path, table, compression=codec, data_page_version=page_version, write_page_checksum=True)
    assert_decoded_natively(path)


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_every_delta_bit_width(path, dtype):
    numbers = np.random.default_rng(0)
    columns = {
        f"width {width}": np.cumsum(numbers.integers(0, 2**width, 300, dtype), dtype=dtype)
        for width in range(np.iinfo(dtype).bits + 1)
    }
    write_encoded(path, pa.table(columns), "DELTA_BINARY_PACKED")
    assert_decoded_natively(path)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32])
def test_duckdb_deltas_wider_than_their_type(path, dtype):
    """DuckDB packs 32-bit deltas in 33 bits. It and polars read them; pyarrow cannot."""
    table = pa.table({"value": np.random.default_rng(0).integers(0, 2**32, 500).astype(dtype)})
    write_with_duckdb(path, table, {"PARQUET_VERSION": "V2", "DICTIONARY_SIZE_LIMIT": 0})
    assert load_table(path).equals(table)


@pytest.mark.parametrize("width", range(18))
def test_every_dictionary_index_width(path, width):
    numbers = np.random.default_rng(width)
    entries = numbers.integers(0, 2**64, 2**width // 2 + 1, np.uint64)
    values = np.concatenate([entries, numbers.choice(entries, 500)])
    table = pa.table({"wide": values, "narrow": values.astype(np.uint32)})
    write_encoded(path, table, "RLE_DICTIONARY")
    assert_decoded_natively(path)


@each_page_version
def test_chunk_that_falls_back_from_dictionary_to_plain(path, page_version):
    options = {"dictionary_pagesize_limit": 500, "write_batch_size": 50, "data_page_version": page_version}
    write_encoded(path, numbered_table(range(1000)), "RLE_DICTIONARY", **options)
    assert_decoded_natively(path)


def test_values_larger_than_a_page(path):
    blobs = [b"", np.random.default_rng(0).bytes(3_000_000), None, b"x"]
    write_table(
        path, pa.table({"blob": blobs, "ids": [[1], None, list(range(30_000)), []]}), data_page_size=1000
    )
    assert_decoded_natively(path)


def test_rare_types_are_delegated_beside_native_ones(path):
    rare = {
        "decimal": pa.array([1, None, 3], pa.decimal128(20, 2)),
        "map": pa.array([[("a", 1)], None, []], pa.map_(pa.string(), pa.int8())),
        "json": pa.array(["{}", None, "[1]"], pa.json_()),
        "uuid": pa.array([bytes(16), None, bytes(range(16))], pa.uuid()),
        "null": pa.nulls(3),
    }
    write_table(path, pa.table({"id": [0, 1, 2], **rare}), [2, 1])
    assert ExpectedFile(path).assert_loaded_on_every_target(Random(0)) == set(rare)
