"""Nodes of real processes, one for each rank, with a cache for each node."""

import multiprocessing
import os
import resource
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import headrace


@dataclass(frozen=True)
class RankResult:
    batches: list[list[int]]
    """The `id` of each real row."""
    peak_memory: int


def _read(source: Any, epoch: int, options: dict[str, Any]) -> RankResult:
    with headrace.Loader(source, **options) as loader:
        loader.set_epoch(epoch)
        batches = [batch["id"][batch.is_real].tolist() for batch in loader]
    return RankResult(batches, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)


def _start(environment: Mapping[str, str], memory_cap: int | None) -> None:
    os.environ.update(environment)
    if memory_cap:
        resource.setrlimit(resource.RLIMIT_DATA, (memory_cap, memory_cap))


@dataclass(frozen=True)
class Cluster:
    devices: int
    processes: Sequence[ProcessPoolExecutor]

    def read(
        self, source: Any, caches: Path, cache_limit: int | str = "4GB", epoch: int = 0, **options: Any
    ) -> list[RankResult]:
        """All ranks run at once, and never hear of one another."""
        results = []
        for rank, process in enumerate(self.processes):
            world = headrace.World(rank, len(self.processes), self.devices)
            cache = headrace.Cache(caches / f"node-{rank // self.devices}", cache_limit)
            results.append(process.submit(_read, source, epoch, options | {"world": world, "cache": cache}))
        return [result.result() for result in results]


@contextmanager
def running_cluster(
    nodes: int, devices: int, environment: Mapping[str, str], memory_cap: int | None = None
) -> Iterator[Cluster]:
    """The cap is on what each process allocates, thread stacks included."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["headrace", "pyarrow.fs"])
    with ExitStack() as stack:
        processes = [
            stack.enter_context(ProcessPoolExecutor(1, context, _start, (dict(environment), memory_cap)))
            for _ in range(nodes * devices)
        ]
        yield Cluster(devices, processes)
