"""What the tests of writing share."""

import pyarrow as pa
import pytest
from random_tables import ALL_LEAVES, INTEGERS, Vocabulary

from headrace.writing.shard import ShardFile

# The oldest pyarrow that is supported can neither read nor write a null fixed-size list in Parquet, reads the
# large types in a map as small ones, and repeats each column chunk's offsets after its pages.
IS_OLD_PYARROW = pa.__version__.startswith("17.")
needs_recent_pyarrow = pytest.mark.skipif(IS_OLD_PYARROW, reason="pyarrow 17 is no oracle here")

# The formats that hold any table, and whose files stand alone.
FORMATS = ("parquet", "arrow", "arrow-stream")

FIXED_WIDTH = Vocabulary(
    [
        *INTEGERS,
        *(pa.bool_(), pa.int8(), pa.uint8(), pa.float16(), pa.float32(), pa.float64()),
        *(pa.binary(1), pa.binary(5), pa.date32(), pa.time32("ms"), pa.time64("ns"), pa.duration("us")),
        *(pa.timestamp("ms"), pa.timestamp("us", "UTC"), pa.timestamp("ns", "Europe/Paris")),
    ],
    ["fixed_size_list"],
)
ANY_TYPE = Vocabulary(ALL_LEAVES, ["list", "large_list", "struct", "map", "list_view", "run_end_encoded"])


def write_shard(path, batches, settings, schema=None):
    with ShardFile(path, schema or batches[0].schema, settings) as shard:
        for batch in batches:
            shard.write(batch)
        shard.commit()
    return path


def random_batches(random, table):
    """The table's rows in slices of uneven sizes, some of them empty."""
    cuts = sorted(random.choices(range(table.num_rows + 1), k=random.randint(1, 9)))
    (batch,) = table.to_batches()
    return [batch[start:stop] for start, stop in zip([0, *cuts], [*cuts, table.num_rows], strict=True)]
