"""Encodes blocks in parallel, and places them in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

_Block = TypeVar("_Block")
_Encoded = TypeVar("_Encoded")


class OrderedWork:
    """Holds at most `threads + 1` blocks. With one thread, all runs in the caller's.

    A failure is raised by a later `submit` or by `wait`, and nothing is placed after it.
    """

    def __init__(self, threads: int) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self._threads = threads
        self._encoders = ThreadPoolExecutor(threads, "headrace-encode")
        self._placer = ThreadPoolExecutor(1, "headrace-write")
        self._placements: deque[Future[None]] = deque()

    def submit(
        self, block: _Block, encode: Callable[[_Block], _Encoded], place: Callable[[_Block, _Encoded], None]
    ) -> None:
        if self._threads == 1:
            place(block, encode(block))
            return
        self.wait(leave=self._threads)
        encoding = self._encoders.submit(encode, block)
        previous = self._placements[-1] if self._placements else None

        def place_in_turn() -> None:
            if previous:
                previous.result()
            place(block, encoding.result())

        self._placements.append(self._placer.submit(place_in_turn))

    def wait(self, leave: int = 0) -> None:
        while len(self._placements) > leave:
            self._placements.popleft().result()

    def stop(self) -> None:
        """Drops what has not started, and waits for the rest."""
        self._placer.shutdown(wait=False, cancel_futures=True)
        self._encoders.shutdown(cancel_futures=True)
        self._placer.shutdown()
        self._placements.clear()
