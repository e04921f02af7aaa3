"""What a run will download, cache and mix, worked out without reading the data."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

from headrace import _core, arguments
from headrace.dataset import as_dataset
from headrace.errors import UsageError
from headrace.locations import Filesystem
from headrace.order import Batching, LastBatch, Shuffle, order_settings
from headrace.stream import Sources, open_streams
from headrace.world import World


@dataclass(frozen=True)
class Shards:
    """A dataset that is only described.

    Args:
        count: How many files it has.
        rows: The rows of each.
        size: The bytes of each, or text such as "64MB".
        block_rows: The rows of a row group or other block. By default a file can only be read whole.
    """

    count: int
    rows: int
    size: int | str
    block_rows: int | None = None


@dataclass(frozen=True)
class Plan:
    """One epoch on one cluster. Bytes assume that every block has as many rows as the first."""

    nodes: int
    ranks: int
    global_batch_size: int
    lanes: int
    steps: int
    stream_rows: list[int]
    """What each stream gives the epoch."""
    data_bytes: int
    """What the epoch reads, counting each byte once."""
    node_bytes: list[int]
    """What each node downloads."""
    duplication: float
    """All downloads over `data_bytes`."""
    least_cache_bytes: int
    """With this much on each node, no node downloads anything twice in an epoch."""
    warm_cache_bytes: int
    """With this much, later epochs download nothing, unless a weight takes only a sample of a stream."""
    shuffle_window: int | None
    shards: int
    shards_per_batch: float
    """The expected number of distinct shards in a global batch."""
    ideal_shards_per_batch: float
    """The same under a shuffle of all rows, were the shards of one size."""
    is_estimate: bool
    """Whether the rows are not counted, so that they and the steps are estimates, before any `where`."""


def plan(
    source: Sources | Shards,
    *,
    nodes: int = 1,
    devices: int = 1,
    replicas: int = 1,
    batch_size: int = 1,
    columns: Iterable[str] | None = None,
    shuffle: Shuffle = True,
    seed: int = 0,
    shuffle_window: int | None = None,
    batching: Batching = "random",
    last_batch: LastBatch = "short",
    global_batch_size: int | None = None,
    lanes: int | None = None,
    split: str | None = None,
    format: str | None = None,
    filesystem: Filesystem = None,
) -> Plan:
    """Works out an epoch's downloads, cache, steps and shuffle quality. Only metadata is read.

    Args:
        source: Whatever a `Loader` takes, or `Shards` that describe a dataset.
        nodes: The machines, each with a cache of its own.
        devices: The processes on each.
        replicas: How many neighbouring processes share a rank, as under tensor or sequence parallelism.

    The other arguments are a `Loader`'s, except that rows are shuffled by default.
    """
    world, nodes_per_rank = _world_of(nodes, devices, replicas)
    settings = order_settings(
        batch_size=batch_size,
        shuffle=shuffle,
        seed=seed,
        shuffle_window=shuffle_window,
        batching=batching,
        last_batch=last_batch,
        global_batch_size=global_batch_size,
        lanes=lanes,
        world=world,
    )
    if isinstance(source, Shards):
        forecast = _forecast_described(source, settings)
    else:
        names = None if columns is None else arguments.listed_names(columns)
        _, streams = open_streams(
            source,
            lambda one: as_dataset(one, split=split, format=format, columns=names, filesystem=filesystem),
        )
        forecast = _core.forecast(streams, settings)

    order = forecast.order
    node_bytes = [size for size in forecast.node_bytes for _ in range(nodes_per_rank)]
    batch_rows = min(order.global_batch_size, sum(order.stream_rows))
    return Plan(
        nodes=nodes,
        ranks=world.size,
        global_batch_size=order.global_batch_size,
        lanes=order.lanes,
        steps=forecast.steps,
        stream_rows=order.stream_rows,
        data_bytes=forecast.bytes,
        node_bytes=node_bytes,
        duplication=sum(node_bytes) / forecast.bytes if forecast.bytes else 1.0,
        least_cache_bytes=forecast.least_cache_bytes,
        warm_cache_bytes=max(node_bytes),
        shuffle_window=order.shuffle_window or None,
        shards=forecast.shards,
        shards_per_batch=forecast.shards_per_batch,
        ideal_shards_per_batch=_ideal_shards(forecast.shards, sum(order.stream_rows), batch_rows),
        is_estimate=forecast.is_estimate,
    )


def _world_of(nodes: int, devices: int, replicas: int) -> tuple[World, int]:
    """With how many nodes each rank spans."""
    for name, count in (("nodes", nodes), ("devices", devices), ("replicas", replicas)):
        arguments.integer(name, count, range(1, 2**20))
    if nodes * devices % replicas or (devices % replicas and replicas % devices):
        raise UsageError(
            f"replicas must divide the {devices} devices of a node, or be whole nodes that divide {nodes}"
        )
    return World(0, nodes * devices // replicas, max(devices // replicas, 1)), max(replicas // devices, 1)


def _forecast_described(shards: Shards, settings: _core.LoaderSettings) -> _core.Forecast:
    rows = arguments.integer("the rows of a shard", shards.rows, range(1, 2**32))
    size = arguments.byte_size("the size of a shard", shards.size)
    return _core.forecast_described(
        arguments.integer("the number of shards", shards.count, range(1, 2**23)),
        rows,
        arguments.integer("the size of a shard", size, range(1, 2**39)),
        arguments.integer(
            "block_rows", rows if shards.block_rows is None else shards.block_rows, range(1, rows + 1)
        ),
        settings,
    )


def _ideal_shards(shards: int, rows: int, batch_rows: int) -> float:
    """A shard is missed if each of its rows is."""
    if rows == 0:
        return 0.0
    return min(shards * (1 - math.pow(1 - batch_rows / rows, rows / shards)), batch_rows)
