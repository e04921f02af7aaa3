"""Documents whose tokens say which document they are from, and packed rows taken apart again."""

import json
from itertools import groupby, islice

import numpy as np
import pyarrow as pa
from numbered_rows import write_table

import headrace

EOS = 1
DOCUMENT_SPAN = 10_000


def numbered_documents(lengths, first=1):
    """Token `j` of document `i` is `i * DOCUMENT_SPAN + j`."""
    return [
        list(range(number * DOCUMENT_SPAN, number * DOCUMENT_SPAN + length))
        for number, length in enumerate(lengths, first)
    ]


def write_documents(folder, documents, files=1, block_rows=50):
    for index, part in enumerate(np.array_split(np.arange(len(documents)), files)):
        table = pa.table({"tokens": pa.array([documents[i] for i in part], pa.list_(pa.int32()))})
        blocks = [block_rows] * (len(part) // block_rows) + [len(part) % block_rows]
        write_table(folder / f"{index:03}.parquet", table, blocks)
    return folder


def segments_of(tokens, segment_ids):
    pairs = zip(segment_ids.tolist(), tokens.tolist(), strict=True)
    return [[token for _, token in run] for number, run in groupby(pairs, lambda pair: pair[0]) if number]


def rows_of(batch):
    """Each real row as a list of segments."""
    real = batch.is_real
    return [segments_of(*row) for row in zip(batch["tokens"][real], batch["segment_ids"][real], strict=True)]


def read_rows(source, batch_size, **options):
    with headrace.Loader(source, batch_size, **options) as loader:
        return [row for batch in loader for row in rows_of(batch)]


def real_rows(batch):
    if "segment_ids" in batch:
        return [tuple(map(tuple, row)) for row in rows_of(batch)]
    return batch["id"][batch.is_real].tolist()


def run_world(
    source, size, global_batch_size, *, state=None, remix=False, steps_taken=None, micro=1, **options
):
    """The real rows of each global batch, and every rank's state after them."""
    ranks, states = [], []
    batch_size = global_batch_size // size // micro
    for rank in range(size):
        world = headrace.World(rank, size)
        with headrace.Loader(
            source, batch_size, world=world, global_batch_size=global_batch_size, **options
        ) as loader:
            if state is not None:
                loader.load_state_dict(state, remix=remix)
            batches = list(islice(loader, None if steps_taken is None else steps_taken * micro))
            assert all(batch.num_rows > 0 for batch in batches)
            ranks.append([real_rows(batch) for batch in batches])
            states.append(json.loads(json.dumps(loader.state_dict())))
    assert len({len(batches) for batches in ranks}) == 1, "the ranks took unequal steps"
    starts = range(0, len(ranks[0]), micro)
    return [
        [row for batches in ranks for batch in batches[at : at + micro] for row in batch] for at in starts
    ], states
