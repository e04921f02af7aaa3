"""Runs every rank of a world in this process, over streams whose ids say which stream a row is from."""

import json
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numbered_rows import write_table

import headrace

STREAM_SPAN = 1_000_000


class Delivered(NamedTuple):
    ids: list  # Of the real rows.
    rows: int
    stream: str | None


def stream_of(row):
    return row // STREAM_SPAN


def write_stream(folder, stream, layout, suffix=".arrow"):
    """`layout` has the rows of each block of each file."""
    start = stream * STREAM_SPAN
    for index, blocks in enumerate(layout):
        ids = np.arange(start, start := start + sum(blocks))
        write_table(folder / f"{index:05}{suffix}", pa.table({"id": ids}), blocks)
    return headrace.open(folder)


def read_rank(source, batch_size, world, *, state=None, remix=False, steps_taken=None, **options):
    """A rank's batches, step by step, and its state after them."""
    with headrace.Loader(source, batch_size, world=world, **options) as loader:
        if state is not None:
            loader.load_state_dict(state, remix=remix)
        per_step = loader.global_batch_size // world.size // batch_size
        batches = [
            Delivered(batch["id"][batch.is_real].tolist(), batch.num_rows, batch.stream)
            for batch in islice(loader, None if steps_taken is None else steps_taken * per_step)
        ]
        if state is None and steps_taken is None:
            assert len(batches) == len(loader)
        assert len(batches) % per_step == 0
        steps = [batches[start : start + per_step] for start in range(0, len(batches), per_step)]
        return steps, json.loads(json.dumps(loader.state_dict()))


def read_world(source, batch_size, size, **options):
    """Each step's batches over all ranks, which must take equal steps; and the state that all end in."""
    ranks = [read_rank(source, batch_size, headrace.World(rank, size), **options) for rank in range(size)]
    assert all(state == ranks[0][1] for _, state in ranks)
    steps = zip(*(steps for steps, _ in ranks), strict=True)
    return [[batch for batches in step for batch in batches] for step in steps], ranks[0][1]


def global_batches(steps):
    return [[row for batch in step for row in batch.ids] for step in steps]


def all_ids(steps):
    return [row for ids in global_batches(steps) for row in ids]
