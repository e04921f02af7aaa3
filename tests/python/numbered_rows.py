"""Small datasets whose rows carry their own position, so that order, loss and repeats are plain to see."""

from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SUFFIXES = [".parquet", ".arrow", ".arrows"]

# The rows in each block of each file. Uneven on purpose, with an empty block and an empty file.
LAYOUT = [[100, 37, 1, 212], [64, 0, 64], [], [5], [300, 17, 203]]
BLOCKS = [range(*ends) for ends in pairwise([0, *accumulate(size for file in LAYOUT for size in file)])]
ALL_IDS = list(range(BLOCKS[-1].stop))


def numbered_table(ids):
    """Every column is a function of `id`, so a row put together from two rows is noticed."""
    ids = np.asarray(ids, np.int64)
    return pa.table(
        {
            "id": ids,
            "price": pa.array(ids.astype(np.float32) / 4, mask=ids % 7 == 3),
            "text": pa.array([f"row {row}" for row in ids], pa.string()),
            "tokens": pa.array([[row] * (row % 4) for row in ids.tolist()], pa.list_(pa.int32())),
        }
    )


def write_table(path, table, block_sizes=None, **options):
    """Writes row groups or record batches of the given sizes, in the format that the suffix names."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        writer = pq.ParquetWriter(path, table.schema, **options)
    else:
        new_writer = pa.ipc.new_file if path.suffix == ".arrow" else pa.ipc.new_stream
        writer = new_writer(path, table.schema, options=pa.ipc.IpcWriteOptions(**options))
    with writer:
        for start, stop in pairwise(
            [0, *accumulate([table.num_rows] if block_sizes is None else block_sizes)]
        ):
            if path.suffix == ".parquet":
                writer.write_table(table[start:stop], row_group_size=max(stop - start, 1))
            else:
                columns = [column.combine_chunks() for column in table[start:stop].columns]
                writer.write_batch(pa.record_batch(columns, schema=table.schema))
    return path


def write_numbered(path, ids):
    return write_table(path, numbered_table(ids))


def write_numbered_folder(folder, suffix, layout=LAYOUT):
    start = 0
    for index, block_sizes in enumerate(layout):
        stop = start + sum(block_sizes)
        write_table(folder / f"part-{index:04}{suffix}", numbered_table(range(start, stop)), block_sizes)
        start = stop
    return folder
