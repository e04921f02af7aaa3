"""The order in which MosaicML Streaming's own planner deals samples to a cluster, with its default shuffle.

Usage: python -m bench.peers.streaming_planner JOBS_AS_JSON

For each job it saves an array of shard numbers by node, step and slot, with -1 for padding. Streaming
downloads whole shards, so a node fetches at least the shards that it is dealt.
"""

import importlib
import json
import sys
from typing import Any

import numpy as np

from tests.python.streaming_peer import import_streaming


def deal(streaming: Any, job: dict[str, Any]) -> None:
    dataset = streaming.StreamingDataset(
        streams=[streaming.Stream(local=folder) for folder in job["folders"]],
        batch_size=job["batch_size"],
        batching_method=job["batching"],
        shuffle=job["shuffle"],
    )
    world = importlib.import_module("streaming.base.world").World(job["nodes"], job["devices"], 1, 0)
    # What starting an epoch does, in a world of this size.
    dataset._resume(world, 0)
    generate_work = importlib.import_module("streaming.base.batching").generate_work
    samples = generate_work(job["batching"], dataset, world, 0, 0)
    samples = (
        samples[:, :, 0].transpose(0, 2, 1, 3).reshape(job["nodes"], -1, job["devices"] * job["batch_size"])
    )
    shards = np.searchsorted(np.cumsum(dataset.samples_per_shard), samples, side="right")
    np.save(job["output"], np.where(samples < 0, -1, shards))


if __name__ == "__main__":
    package = import_streaming()
    for one in json.loads(sys.argv[1]):
        deal(package, one)
