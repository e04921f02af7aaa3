"""Random Parquet files from three writers read as pyarrow reads them."""

from functools import partial
from random import Random

import pyarrow as pa
import pytest
from delivery import ExpectedFile
from oracle import child_fields
from pyarrow import types
from random_files import write_duckdb_parquet, write_polars_parquet, write_pyarrow_parquet

WRITERS = {
    "pyarrow": (write_pyarrow_parquet, 200),
    "polars": (write_polars_parquet, 50),
    "duckdb-v1": (partial(write_duckdb_parquet, version="V1"), 25),
    "duckdb-v2": (partial(write_duckdb_parquet, version="V2"), 25),
}


def must_decode_natively(data_type):
    if types.is_nested(data_type):
        children = child_fields(data_type)
        return not types.is_map(data_type) and all(must_decode_natively(child.type) for child in children)
    families = (
        types.is_integer,
        types.is_floating,
        types.is_date,
        types.is_timestamp,
        types.is_fixed_size_binary,
    )
    others = (pa.bool_(), pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
    return data_type in others or any(is_member(data_type) for is_member in families)


@pytest.mark.parametrize(
    ("write", "seed"),
    [
        pytest.param(write, seed, id=f"{name}-{seed}")
        for name, (write, seed_count) in WRITERS.items()
        for seed in range(seed_count)
    ],
)
def test_random_file(tmp_path, write, seed):
    random = Random(seed)
    path = tmp_path / "random.parquet"
    write(random, path)
    expected = ExpectedFile(path)
    delegated = expected.assert_loaded_on_every_target(random)
    assert delegated <= {name for name, data_type in expected.columns if not must_decode_natively(data_type)}
