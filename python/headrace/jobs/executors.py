"""Who does a job's units."""

from __future__ import annotations

import os
import signal
import threading
from contextlib import nullcontext
from typing import TYPE_CHECKING, TypeAlias

from headrace import _core, arguments

if TYPE_CHECKING:
    from collections.abc import Callable
    from concurrent.futures import Executor
    from contextlib import AbstractContextManager

ExecutorChoice: TypeAlias = "Executor | str | None"

_MAX_WORKERS = 1024
# Each worker holds its own buffers, and more than this seldom write any faster.
_MAX_DEFAULT_WORKERS = 16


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


EXECUTORS: dict[object, Callable[[int], Executor]] = {"local": _threads, "processes": _processes}


class Workforce:
    """A checked executor and worker count. A job with few units may spread them over `own_cores`."""

    def __init__(self, executor: ExecutorChoice, workers: int | None) -> None:
        if workers is not None:
            workers = arguments.integer("workers", workers, range(1, _MAX_WORKERS + 1))
        self._start: Callable[[int], AbstractContextManager[Executor]]
        if executor is not None and not isinstance(executor, str) and hasattr(executor, "submit"):
            # The caller's executor stays open, and knows its own size.
            self._start = lambda _: nullcontext(executor)
            self.most_at_once = workers or _MAX_WORKERS
            self.own_cores = 1
        else:
            self._start = arguments.choice("executor", executor or "local", EXECUTORS)
            self.most_at_once = workers or min(_core.available_cores(), _MAX_DEFAULT_WORKERS)
            self.own_cores = min(self.most_at_once, _core.available_cores())

    def start(self, units: int) -> AbstractContextManager[Executor]:
        return self._start(max(1, min(self.most_at_once, units)))
