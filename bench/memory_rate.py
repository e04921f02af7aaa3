"""How fast all the cores together read memory, with the checksum that a benchmark's step uses."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import headrace

_PASSES = 4


def memory_read_rate(size: int) -> float:
    """In bytes a second. A buffer of a dataset's size gets as much help from the caches as the dataset."""
    cores = os.sched_getaffinity(0)
    parts = np.array_split(np.ones(size, np.uint8), len(cores))
    ready = threading.Barrier(len(cores))

    def read(core: int, part: memoryview) -> tuple[float, float]:
        os.sched_setaffinity(0, {core})  # Of this thread alone.
        digest = headrace.Digest()
        ready.wait()
        start = time.perf_counter()
        for _ in range(_PASSES):
            digest.update_bytes(part)
        return start, time.perf_counter()

    with ThreadPoolExecutor(len(cores)) as pool:
        starts, ends = zip(*pool.map(read, cores, (part.data for part in parts)), strict=True)
    return float(_PASSES * size / (max(ends) - min(starts)))
