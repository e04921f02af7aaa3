"""Work that is done in parallel, and whose results are used in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class OrderedWork(Generic[_Item, _Result]):
    """Calls `work` on up to `threads` threads, and `use` on the caller's.

    It holds `threads + 1` items at most. A failure is raised by a later `submit` or by `wait`, in its turn.
    """

    def __init__(self, threads: int, work: Callable[[_Item], _Result]) -> None:
        self._threads = threads
        self._work = work
        self._pool = ThreadPoolExecutor(threads, "headrace-write")
        self._waiting: deque[tuple[_Item, Future[_Result], Callable[[_Item, _Result], None]]] = deque()

    def submit(self, item: _Item, use: Callable[[_Item, _Result], None], *, deserves_thread: bool) -> None:
        if self._threads > 1 and (deserves_thread or self._waiting) and (future := self._hand_over(item)):
            self._waiting.append((item, future, use))
            self.wait(leave=self._threads)
        else:
            self.wait()
            use(item, self._work(item))

    def wait(self, leave: int = 0) -> None:
        """Uses the results that are ready too."""
        while self._waiting and (len(self._waiting) > leave or self._waiting[0][1].done()):
            item, future, use = self._waiting[0]
            result = future.result()
            self._waiting.popleft()
            use(item, result)

    def stop(self) -> list[_Item]:
        """Drops what has not started, waits for the rest, and gives the items whose results were not used."""
        self._pool.shutdown(cancel_futures=True)
        unused = [item for item, _, _ in self._waiting]
        self._waiting.clear()
        return unused

    def _hand_over(self, item: _Item) -> Future[_Result] | None:
        """Pools take no work once the main thread has ended, but other threads and `atexit` go on."""
        try:
            return self._pool.submit(self._work, item)
        except RuntimeError as error:
            # After any other failure, the item may be in the pool's queue.
            if str(error) != "cannot schedule new futures after interpreter shutdown":
                raise
        return None
