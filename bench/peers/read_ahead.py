"""Parallel reading for libraries that release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from bench.job import Batches

CORES = len(os.sched_getaffinity(0))

Task = TypeVar("Task")


def read_ahead(read: Callable[[Task], object], tasks: Iterable[Task], threads: int) -> Batches:
    """Like `map`, on a pool. Unlike `Executor.map`, it holds only a few results at a time."""
    if threads == 1:
        yield from map(read, tasks)
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[object]] = deque()
        for task in tasks:
            pending.append(pool.submit(read, task))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
