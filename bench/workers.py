"""A long-lived process for each library and environment.

polars fixes its thread count when it is imported, and no library should pay for another's threads or heap.
An idle worker is blocked on a pipe.
"""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import TypeVar
from unittest.mock import patch

from bench.job import Job, Reader
from bench.timing import background_load, settle

Outcome = TypeVar("Outcome")


def fresh_process(pinned: bool = False) -> ProcessPoolExecutor:
    cores = os.sched_getaffinity(0)
    set_affinity = partial(os.sched_setaffinity, 0, {max(cores)} if pinned else cores)
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=set_affinity)


class Workers:
    def __init__(self) -> None:
        self._processes: dict[object, ProcessPoolExecutor] = {}

    def process(self, key: object, pinned: bool = False) -> ProcessPoolExecutor:
        if key not in self._processes:
            self._processes[key] = fresh_process(pinned)
        return self._processes[key]

    def run(self, task: Callable[[Reader, Job], Outcome], reader: Reader, job: Job) -> Outcome:
        """Runs the task in the reader's process, and returns when that process is idle again."""
        process = self.process((reader.library, reader.environment, reader.pinned), reader.pinned)
        # The process starts with its first task, and inherits the environment of that moment.
        with patch.dict(os.environ, reader.environment):
            outcome = process.submit(task, reader, job).result()
        process.submit(settle).result()
        return outcome

    def retire_restless(self) -> None:
        """Ends the processes that never rest. polars keeps a timer for each query that it has run."""
        loads = {key: process.submit(background_load, 0.1) for key, process in self._processes.items()}
        for key, load in loads.items():
            if load.result() > 0.01:
                self._processes.pop(key).shutdown()

    def close(self) -> None:
        for process in self._processes.values():
            process.shutdown()
