"""Who does a job's units."""

from __future__ import annotations

import os
import signal
import threading
from contextlib import nullcontext
from typing import TYPE_CHECKING, TypeAlias

from headrace import _core, arguments
from headrace.jobs.slurm import Slurm

if TYPE_CHECKING:
    from collections.abc import Callable
    from concurrent.futures import Executor
    from contextlib import AbstractContextManager

ExecutorChoice: TypeAlias = "Executor | Slurm | str | None"

_MAX_WORKERS = 1024
# Each worker holds its own buffers, and more than this seldom write any faster.
_MAX_DEFAULT_WORKERS = 16
_MAX_SLURM_WORKERS = 1_000_000
_DEFAULT_SLURM_WORKERS = 64


def _threads(workers: int) -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(workers, thread_name_prefix="headrace-job")


def _processes(workers: int) -> Executor:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # The other ways to start leave a helper process and named semaphores, and run the caller's script again.
    return ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), initializer=_follow_parent)


def _follow_parent() -> None:
    """Leaves Ctrl-C to the parent, and ends this process when the parent ends."""
    import multiprocessing

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


_POOLS: dict[object, Callable[[int], Executor]] = {"local": _threads, "processes": _processes}
EXECUTOR_NAMES = ("local", "processes", "slurm", "external")


class Workforce:
    """A checked executor and worker count. A job with few units may spread them over `own_cores`."""

    def __init__(self, executor: ExecutorChoice, workers: int | None) -> None:
        if not (isinstance(executor, Slurm) or hasattr(executor, "submit")):
            arguments.one_of("executor", executor or "local", EXECUTOR_NAMES)
        self.slurm = executor if isinstance(executor, Slurm) else Slurm() if executor == "slurm" else None
        self.is_elsewhere = self.slurm is not None or executor == "external"
        """Whether the workers are processes that rebuild the job for themselves."""
        self.is_own_threads = executor in (None, "local")
        most = _MAX_SLURM_WORKERS if self.is_elsewhere else _MAX_WORKERS
        workers = arguments.optional_integer("workers", workers, range(1, most + 1))
        self._start: Callable[[int], AbstractContextManager[Executor]]
        if self.is_elsewhere:
            self.most_at_once = workers or _DEFAULT_SLURM_WORKERS
            self.own_cores = self.slurm.cpus_per_task if self.slurm else 1
        elif executor is not None and not isinstance(executor, str | Slurm):
            # The caller's executor stays open, and knows its own size.
            self._start = lambda _: nullcontext(executor)
            self.most_at_once = workers or _MAX_WORKERS
            self.own_cores = 1
        else:
            self._start = _POOLS[executor or "local"]
            self.most_at_once = workers or min(_core.available_cores(), _MAX_DEFAULT_WORKERS)
            self.own_cores = min(self.most_at_once, _core.available_cores())

    def start(self, units: int) -> AbstractContextManager[Executor]:
        return self._start(max(1, min(self.most_at_once, units)))
