"""Seeded files from pyarrow, polars and DuckDB. Each prints its choices, for a failing test to show."""

import functools
import io

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from oracle import read_with_pyarrow
from random_tables import ALL_LEAVES, PORTABLE_LEAVES, Vocabulary, random_table

PARQUET_CODECS = ["none", "snappy", "zstd", "gzip", "lz4", "brotli"]
ENCODINGS_OF_PHYSICAL_TYPE = {
    "BOOLEAN": ["PLAIN", "RLE"],
    "INT32": ["PLAIN", "RLE_DICTIONARY", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["PLAIN", "RLE_DICTIONARY", "DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT96": ["PLAIN", "RLE_DICTIONARY"],
    "FLOAT": ["PLAIN", "RLE_DICTIONARY", "BYTE_STREAM_SPLIT"],
    "DOUBLE": ["PLAIN", "RLE_DICTIONARY", "BYTE_STREAM_SPLIT"],
    "BYTE_ARRAY": ["PLAIN", "RLE_DICTIONARY", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
    "FIXED_LEN_BYTE_ARRAY": ["PLAIN", "RLE_DICTIONARY", "DELTA_BYTE_ARRAY", "BYTE_STREAM_SPLIT"],
}

_CODECS_OF_OTHER_WRITERS = ["uncompressed", *PARQUET_CODECS[1:]]
_OLDEST_VERSION = {"version": "1.0", "coerce_timestamps": "us", "allow_truncated_timestamps": True}
_CONTAINERS = ["list", "large_list", "fixed_size_list", "struct", "struct"]
_PYARROW_PARQUET = Vocabulary(ALL_LEAVES, [*_CONTAINERS, "list", "map"])
_PYARROW_IPC = Vocabulary(
    ALL_LEAVES, [*_CONTAINERS, "map", "list_view", "large_list_view", "run_end_encoded"]
)
_POLARS = Vocabulary([*PORTABLE_LEAVES, pa.dictionary(pa.int32(), pa.string())], _CONTAINERS)
# DuckDB writes wrong levels for a null fixed-size list.
_DUCKDB = Vocabulary(PORTABLE_LEAVES, ["list", "large_list", "struct", "map"])


def leaf_columns(table, **options):
    """The Parquet columns in which pyarrow would store the table."""
    sink = io.BytesIO()
    pq.ParquetWriter(sink, table.schema, **options).close()
    return list(pq.ParquetFile(sink).schema)


def encoding_options(encoding_of_path):
    """pyarrow's writer takes dictionary encoding by one argument and all the others by another."""
    others = {path: name for path, name in encoding_of_path.items() if name != "RLE_DICTIONARY"}
    return {
        "use_dictionary": [path for path in encoding_of_path if path not in others],
        "column_encoding": others,
    }


def _redrawn_until_pyarrow_reads_it(write):
    """About one draw in twenty has no oracle, and is drawn again.

    pyarrow cannot write string views inside a struct in several batches. It cannot read a delta-encoded
    column as a dictionary, a required fixed-size list under a null struct, or DuckDB's 33-bit deltas. And it
    loses rows of a few nested columns with tiny pages.
    """

    @functools.wraps(write)
    def write_readable(random, path, **options):
        for _ in range(5):
            try:
                write(random, path, **options)
                if read_with_pyarrow(path).num_rows == pq.read_metadata(path).num_rows:
                    return
            except (pa.ArrowException, OSError) as error:
                print(f"drawing again after: {error}")
        raise AssertionError("pyarrow read none of five random files")

    return write_readable


@_redrawn_until_pyarrow_reads_it
def write_pyarrow_parquet(random, path):
    table = random_table(random, _PYARROW_PARQUET)
    options = {
        "compression": random.choice(PARQUET_CODECS),
        **random.choice([{}, {}, _OLDEST_VERSION]),
        "data_page_version": random.choice(["1.0", "2.0"]),
        "data_page_size": random.choice([100, 500, 4096, None]),
        "write_batch_size": random.choice([5, 64, 1024]),
        "dictionary_pagesize_limit": random.choice(
            [64, 1000, None]
        ),  # A small one forces a fallback to PLAIN.
        "write_page_checksum": random.random() < 0.5,
        "write_page_index": random.random() < 0.3,
        "write_statistics": random.random() < 0.5,
        "store_schema": random.random() < 0.6,
        "store_decimal_as_integer": random.random() < 0.5,
        "use_deprecated_int96_timestamps": random.random() < 0.25,
        "use_compliant_nested_type": random.random() < 0.7,
    }
    leaves = leaf_columns(table, **options)
    options |= encoding_options(
        {leaf.path: random.choice(ENCODINGS_OF_PHYSICAL_TYPE[leaf.physical_type]) for leaf in leaves}
    )
    options["row_group_size"] = _random_block_size(random, table)
    _describe(table, options)
    pq.write_table(table, path, **options)


def write_polars_parquet(random, path):
    table = random_table(random, _POLARS)
    options = {
        "compression": random.choice(_CODECS_OF_OTHER_WRITERS),
        "statistics": random.random() < 0.5,
        "row_group_size": _random_block_size(random, table),
        "data_page_size": random.choice([100, 4096, None]),
    }
    _describe(table, options)
    pl.DataFrame(table).write_parquet(path, **options)


@_redrawn_until_pyarrow_reads_it
def write_duckdb_parquet(random, path, version):
    table = random_table(random, _DUCKDB)
    options = {
        "PARQUET_VERSION": version,
        "COMPRESSION": random.choice(_CODECS_OF_OTHER_WRITERS),
        "ROW_GROUP_SIZE": random.choice([2048, 100_000]),
        "DICTIONARY_SIZE_LIMIT": random.choice([0, 20, 5000]),
    }
    _describe(table, options)
    write_with_duckdb(path, table, options)


def write_with_duckdb(path, table, options):
    clauses = ", ".join(f"{name} {value}" for name, value in options.items())
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config={**offline, "threads": 1}) as connection:
        connection.register("source", table)
        connection.execute(f"COPY source TO ? (FORMAT parquet, {clauses})", [str(path)])


def write_pyarrow_ipc(random, path):
    table = random_table(random, _PYARROW_IPC)
    # The writer must rebase a slice's offsets and shift its bitmaps.
    table = table.slice(random.choice([0, random.randrange(table.num_rows)]))
    new_writer = random.choice([pa.ipc.new_file, pa.ipc.new_stream])
    options = {"compression": random.choice([None, None, "lz4", "zstd"])}
    block_size = _random_block_size(random, table)
    _describe(table, [new_writer.__name__, options, block_size])
    with new_writer(path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, block_size)


def write_polars_ipc(random, path):
    table = random_table(random, _POLARS)
    write = random.choice([pl.DataFrame.write_ipc, pl.DataFrame.write_ipc_stream])
    options = {
        "compression": random.choice(["uncompressed", "lz4", "zstd"]),
        "compat_level": random.choice([pl.CompatLevel.oldest(), pl.CompatLevel.newest()]),
    }
    _describe(table, [write.__name__, options])
    write(pl.DataFrame(table), path, **options)


def _random_block_size(random, table):
    return table.num_rows // random.choice([1, 2, 3, 7, 20]) + random.randint(1, 3)


def _describe(table, options):
    print(f"writing {table.num_rows} rows with {options}")
    for field in table.schema:
        print(f"  {field}")
