"""Runs a function on a loader's batches, on threads and ahead of the loop.

The loop hands out a few turns. A thread takes the next turn and the next batch together, so turns are in the
order of batches. Each holds a bookmark, to which the engine returns when the loop is left.
"""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from headrace import _core, arguments
from headrace.errors import UsageError

if TYPE_CHECKING:
    from numpy.random import Generator
    from typing_extensions import Self

# Beyond one for each thread, so that none idles behind a slow batch.
_SPARE_TURNS = 2
# As in the engine: a loop that waits for less than this share of its time is the bottleneck itself.
_WAITING_SHARE = 0.05

_live_runs: weakref.WeakSet[_Run] = weakref.WeakSet()


class Transformer:
    """A loader's transform. The engine is ahead while a loop runs, so `stop` before changing its position."""

    def __init__(self, native: _core.Loader, function: Callable[..., Any], threads: int) -> None:
        if not callable(function):
            raise UsageError(f"transform must be a function of a batch, not {function!r}")
        self._native = native
        self._function = function
        self._threads = arguments.integer("transform_threads", threads, range(1, 4097))
        self._times = _Times()
        self._loops = 0
        self._run: _Run | None = None

    def start(self, open_batches: Callable[[], Iterator[Any]]) -> Iterator[Any]:
        """`open_batches` starts the engine's loop, and gives an item for each of its batches."""
        self.stop()
        self.join()
        self._loops += 1
        return TransformedBatches(functools.partial(self._launch, open_batches(), self._loops))

    def _launch(self, batches: Iterator[Any], loop: int) -> _Run:
        if loop != self._loops:
            raise _stopped()
        self._run = _Run(self._native, self._function, batches, self._threads, self._times)
        return self._run

    def save_state(self) -> str:
        run = self._run
        return self._native.save_state() if run is None or run.is_stopped else run.received.state()

    def stop(self) -> None:
        if self._run is not None:
            self._run.stop()

    def join(self) -> None:
        """Waits for the calls that had begun before `stop`."""
        if self._run is not None:
            self._run.join()

    def add_statistics(self, stats: dict[str, Any]) -> None:
        """To the engine the threads are the loop, and their waits are its own."""
        times = self._times
        stats["seconds"] |= {"transform": times.working, "waiting": times.first_waits + times.later_waits}
        if times.later_waits <= _WAITING_SHARE * times.running:
            stats["bottleneck"] = "consumer"
        elif times.working > times.starving or stats["bottleneck"] == "consumer":
            stats["bottleneck"] = "transform"


class TransformedBatches:
    """Its threads start with the first `next`, so until then a state may be loaded, as for any iterator."""

    def __init__(self, launch: Callable[[], _Run]) -> None:
        self._launch = launch
        self._run: _Run | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._run is None:
            self._run = self._launch()
            self._run.start()
        return self._run.receive()

    def __del__(self) -> None:
        if self._run is not None:
            self._run.stop()


def takes_rng(function: Callable[..., Any]) -> bool:
    try:
        return "rng" in inspect.signature(function).parameters
    except ValueError:  # A built-in, such as dict.
        return False


def _generator_of(bookmark: _core.Bookmark) -> Generator:
    import numpy as np

    seed, *place = bookmark.batch_key()
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=place))


def _stopped() -> UsageError:
    return UsageError(
        "this iterator was stopped by a newer one, a change of position, an error, close() or a fork",
        "a loader runs one loop at a time; call iter() on it again",
    )


class _Times:
    """In seconds. The first two are summed over threads, and the others are the loop's."""

    working = starving = first_waits = later_waits = running = 0.0


class _Turn:
    __slots__ = ("bookmark", "error", "finished", "is_finished", "result", "starving", "working")

    bookmark: _core.Bookmark
    result: Any

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.starving = self.working = 0.0
        # Unlike an Event, a bare lock is left in no odd state by Ctrl-C.
        self.is_finished = False
        self.finished = threading.Lock()
        self.finished.acquire()


class _Run:
    """The threads of one loop. They hold this, and not the iterator, whose end stops them."""

    def __init__(
        self,
        native: _core.Loader,
        function: Callable[..., Any],
        batches: Iterator[Any],
        threads: int,
        times: _Times,
    ) -> None:
        self._native = native
        self._function = function
        self._takes_rng = takes_rng(function)
        self._batches = batches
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
            threading.Thread(target=self._work, name="headrace-transform", daemon=True)
            for _ in range(threads)
        ]
        for _ in range(threads + _SPARE_TURNS):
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
                raise _stopped()
            turn = self._turns[0]
        start = time.perf_counter()
        if not turn.is_finished:
            turn.finished.acquire()
        self._note_times(turn, start)
        with self._position_lock:
            if self.is_stopped:
                raise _stopped()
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
        """Takes the engine back to what the loop has received. Calls that have begun go on to their end."""
        with self._position_lock:
            if self.is_stopped:
                return
            self.is_stopped = True
            self._native.return_to(self.received)
            self._turns.clear()
            for _ in self._threads:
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
        times.starving += turn.starving
        if self._last_receipt is None:
            times.first_waits += now - start
        else:
            times.later_waits += now - start
            times.running += now - self._last_receipt
        self._last_receipt = now

    def _work(self) -> None:
        while self._take_turn():
            pass

    def _take_turn(self) -> bool:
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
        arrival = time.perf_counter()
        if turn.error is None and not self.is_stopped:
            try:
                turn.result = self._apply(batch, turn.bookmark)
            except BaseException as error:  # noqa: BLE001 (the loop raises it)
                turn.error = error
        turn.starving, turn.working = arrival - start, time.perf_counter() - arrival
        turn.is_finished = True
        turn.finished.release()
        return True

    def _apply(self, batch: Any, bookmark: _core.Bookmark) -> Any:
        try:
            if self._takes_rng:
                return self._function(batch, rng=_generator_of(bookmark))
            return self._function(batch)
        except StopIteration as error:  # It would end the epoch unseen.
            raise RuntimeError("the transform raised StopIteration") from error


@atexit.register
def _end_runs() -> None:
    """A thread that finalisation ends within a library's native code aborts the process."""
    runs = list(_live_runs)
    for run in runs:
        run.stop()
    for run in runs:
        run.join()
