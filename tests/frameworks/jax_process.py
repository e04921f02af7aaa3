"""One of two JAX processes with two CPU devices each. It prints its part of each global batch."""

import json
import sys

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import headrace

address, url, order, rank = sys.argv[1:]
jax.config.update("jax_num_cpu_devices", 2)
# Gloo would listen on the machine's own address, and not on loopback.
jax.config.update("jax_cpu_collectives_implementation", None)
jax.distributed.initialize(
    address, 2, int(rank), coordinator_bind_address=address, cluster_detection_method="deactivate"
)
mesh = Mesh(np.reshape(jax.devices(), (2, 2)), ("data", "model"))


def own_rows(batch):
    """Each real row that this process holds, with its place in the global batch."""
    assert batch["id"].shape == (64,)
    return {
        (ids.index[0].start + place, row)
        for ids, is_real in zip(batch["id"].addressable_shards, batch.is_real.addressable_shards, strict=True)
        for place, row in enumerate(np.asarray(ids.data)[np.asarray(is_real.data)].tolist())
    }


seen = {}
# Each process has half of the first axis, and all of the second.
for axis, rows in (("data", 32), ("model", 64)):
    sharding = NamedSharding(mesh, PartitionSpec(axis))
    loader = headrace.Loader(url, rows, columns=["id"], output="jax", device=sharding, **json.loads(order))
    batches = [sorted(own_rows(batch)) for batch in loader]
    seen[axis] = {"world": [loader.world.rank, loader.world.size], "batches": batches}
print(json.dumps(seen))
