"""The arguments that decide which rows each batch holds, which loaders and plans share."""

from typing import Literal, TypeAlias

from headrace import _core, arguments
from headrace.errors import UsageError
from headrace.world import World

Shuffle: TypeAlias = bool | Literal["blocks"]
Batching: TypeAlias = Literal["random", "stratified", "per_stream", "device_per_stream"]
LastBatch: TypeAlias = Literal["short", "pad", "drop"]

SHUFFLES = {False: _core.Shuffle.NONE, True: _core.Shuffle.ROWS, "blocks": _core.Shuffle.BLOCKS}


def order_settings(
    *,
    batch_size: int,
    shuffle: Shuffle,
    seed: int,
    shuffle_window: int | None,
    batching: Batching,
    last_batch: LastBatch,
    global_batch_size: int | None,
    lanes: int | None,
    world: World,
) -> _core.LoaderSettings:
    if not isinstance(world, World):
        raise UsageError(f"world must be a headrace.World, not {world!r}")
    settings = _core.LoaderSettings()
    settings.batch_size = arguments.integer("batch_size", batch_size)
    settings.shuffle = arguments.choice("shuffle", shuffle, SHUFFLES)
    settings.seed = arguments.integer("seed", seed, range(2**64))
    settings.shuffle_window = arguments.optional_integer("shuffle_window", shuffle_window)
    settings.batching = arguments.member("batching", batching, _core.Batching)
    settings.last_batch = arguments.member("last_batch", last_batch, _core.LastBatch)
    settings.global_batch_size = arguments.optional_integer("global_batch_size", global_batch_size)
    settings.lanes = arguments.optional_integer("lanes", lanes)
    settings.set_world(world.rank, world.size, world.local_size)
    return settings
