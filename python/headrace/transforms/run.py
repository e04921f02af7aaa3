"""The threads that transform one loop's batches.

The loop hands out a few turns. A thread takes the next turn and the next batch together, so turns are in the
order of batches. Each holds a bookmark, to which the engine returns when the loop is left.
"""

from __future__ import annotations

import atexit
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue
from typing import Any, Protocol, TypeAlias

from headrace import _core
from headrace.errors import UsageError
from headrace.frameworks.output import Output
from headrace.transforms.times import Times

Key: TypeAlias = tuple[int, ...]
"""The seed, and then a batch's place."""

# Beyond one for each thread, so that none idles behind a slow batch. Each holds a result, which may be large.
_SPARE_TURNS = 1

_live_runs: weakref.WeakSet[Run] = weakref.WeakSet()


class Hand(Protocol):
    """Makes one thread's calls: on that thread, or in a process of its own."""

    def begin(self, batch: Any, key: Key) -> Callable[[], Any]:
        """Gives what finishes the call. A process holds the batch no longer."""

    def kill(self) -> None:
        """Ends a call early, if it can. Any thread may ask."""

    def close(self) -> None: ...


def stopped_error() -> UsageError:
    return UsageError(
        "this iterator was stopped by a newer one, a change of position, an error, close() or a fork",
        "a loader runs one loop at a time; call iter() on it again",
    )


class _Turn:
    __slots__ = ("bookmark", "error", "finished", "is_finished", "on_cpu", "result", "starving", "working")

    bookmark: _core.Bookmark
    result: Any

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.starving = self.working = self.on_cpu = 0.0
        # Unlike an Event, a bare lock is left in no odd state by Ctrl-C.
        self.is_finished = False
        self.finished = threading.Lock()
        self.finished.acquire()


class Run:
    """The threads of one loop. They hold this, and not the iterator, whose end stops them."""

    def __init__(
        self,
        native: _core.Loader,
        batches: Iterator[Any],
        hands: Sequence[Hand],
        output: Output,
        times: Times,
    ) -> None:
        self._native = native
        self._batches = batches
        self._hands = hands
        self._output = output
        self._times = times
        self.received = native.bookmark()
        self.is_stopped = self._is_exhausted = False
        self._last_receipt: float | None = None
        self._process = os.getpid()
        # These two are re-entrant, since the garbage collector may call `stop` anywhere.
        self._position_lock = threading.RLock()
        self._open_turns: SimpleQueue[_Turn | None] = SimpleQueue()
        self._reading = threading.Lock()
        self._turns: deque[_Turn] = deque()
        self._threads = [
            threading.Thread(target=self._work, args=[hand], name="headrace-transform", daemon=True)
            for hand in hands
        ]
        for _ in range(len(hands) + _SPARE_TURNS):
            self._add_turn()
        _live_runs.add(self)

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def receive(self) -> Any:
        if self._is_exhausted:
            raise StopIteration
        with self._position_lock:
            if self.is_stopped or self._process != os.getpid():
                raise stopped_error()
            turn = self._turns[0]
        start = time.perf_counter()
        if not turn.is_finished:
            turn.finished.acquire()
        self._note_times(turn, start)
        with self._position_lock:
            if self.is_stopped:
                raise stopped_error()
            if turn.error is None:
                self._add_turn()
                self.received = self._turns.popleft().bookmark
                return turn.result
            if isinstance(turn.error, StopIteration):
                self.received = turn.bookmark
                self._is_exhausted = True
            self.stop()
        raise turn.error

    def stop(self) -> None:
        """Takes the engine back to what the loop has received."""
        with self._position_lock:
            if self.is_stopped:
                return
            self.is_stopped = True
            self._native.return_to(self.received)
            self._turns.clear()
            for hand in self._hands:
                hand.kill()
                self._open_turns.put(None)

    def join(self) -> None:
        for thread in self._threads:
            if thread.is_alive() and thread is not threading.current_thread():
                thread.join()

    def _add_turn(self) -> None:
        turn = _Turn()
        self._turns.append(turn)
        self._open_turns.put(turn)

    def _note_times(self, turn: _Turn, start: float) -> None:
        times, now = self._times, time.perf_counter()
        times.working += turn.working
        times.on_cpu += turn.on_cpu
        times.starving += turn.starving
        if self._last_receipt is None:
            times.first_waits += now - start
        else:
            times.later_waits += now - start
            times.running += now - self._last_receipt
        self._last_receipt = now
        times.advise(self._threads)

    def _work(self, hand: Hand) -> None:
        while self._take_turn(hand):
            pass
        hand.close()

    def _take_turn(self, hand: Hand) -> bool:
        with self._reading:
            turn = self._open_turns.get()
            if turn is None:
                return False
            start = time.perf_counter()
            try:
                batch = next(self._batches)
            except BaseException as error:  # noqa: BLE001 (the loop raises it)
                turn.error = error
            turn.bookmark = self._native.bookmark()
        arrival, cpu_start = time.perf_counter(), time.thread_time()
        if turn.error is None and not self.is_stopped:
            try:
                self._output.prepare_thread()
                finish = hand.begin(batch, turn.bookmark.batch_key())
                del batch
                turn.result = self._output.send(finish())
            except StopIteration as error:  # It would end the epoch unseen.
                turn.error = RuntimeError("the transform raised StopIteration")
                turn.error.__cause__ = error
            except BaseException as error:  # noqa: BLE001 (the loop raises it)
                turn.error = error
        turn.starving, turn.working = arrival - start, time.perf_counter() - arrival
        turn.on_cpu = time.thread_time() - cpu_start
        turn.is_finished = True
        turn.finished.release()
        return True


@atexit.register
def _end_runs() -> None:
    """A thread that finalisation ends within a library's native code aborts the process."""
    runs = list(_live_runs)
    for run in runs:
        run.stop()
    for run in runs:
        run.join()
