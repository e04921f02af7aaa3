"""Runs a function on a loader's batches, on threads and ahead of the loop.

The loop hands out a few turns. A thread takes the next turn and the next batch together, so turns are in the
order of batches. Each holds a bookmark, to which the engine returns when the loop is left. With
processes, each thread has one of its own, which makes its calls.
"""

from __future__ import annotations

import atexit
import functools
import inspect
import logging
import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from headrace import _core, arguments
from headrace.errors import UsageError

if TYPE_CHECKING:
    from typing_extensions import Self

    from headrace.frameworks.output import Output
    from headrace.transform_process import TransformProcess

_Key: TypeAlias = tuple[int, ...]

# Beyond one for each thread, so that none idles behind a slow batch. Each holds a result, which may be large.
_SPARE_TURNS = 1
# As in the engine: a loop that waits for less than this share of its time is the bottleneck itself.
_WAITING_SHARE = 0.05
# Threads that a loop has waited on for this long, and that asked for under this share of their cores, but
# used at least half of one, most likely queue for the GIL.
_PATIENCE_SECONDS = 5.0
_BUSY_SHARE = 0.75

_log = logging.getLogger("headrace")
_live_runs: weakref.WeakSet[_Run] = weakref.WeakSet()


class Crew(NamedTuple):
    size: int
    are_processes: bool
    cores: int
    """This rank's share."""


def choose_crew(threads: object, processes: object, usual_threads: int, local_ranks: int) -> Crew:
    # A launcher may have bound the rank to its share of the cores already.
    cores = max(min(_core.available_cores(), (os.cpu_count() or 1) // local_ranks), 1)
    if processes is None or processes == 0:
        size = (
            usual_threads
            if threads is None
            else arguments.integer("transform_threads", threads, arguments.THREAD_COUNTS)
        )
        return Crew(size, are_processes=False, cores=cores)
    if threads is not None:
        raise UsageError(
            "transform_threads cannot be given with transform_processes", "leave one of them out"
        )
    size = (
        cores
        if processes == "auto"
        else arguments.integer("transform_processes", processes, arguments.THREAD_COUNTS)
    )
    return Crew(size, are_processes=True, cores=cores)


class Transformer:
    """A loader's transform, and the sending of its results to a device.

    The engine is ahead while a loop runs, so `stop` before changing its position.
    """

    def __init__(
        self, native: _core.Loader, function: Callable[..., Any] | None, output: Output, crew: Crew
    ) -> None:
        if not (function is None or callable(function)):
            raise UsageError(f"transform must be a function of a batch, not {function!r}")
        self._native = native
        self._function = _Function(function)
        self._output = output
        self._crew = crew._replace(are_processes=False) if function is None else crew
        self._times = _Times(1 if self._crew.are_processes else min(crew.size, crew.cores))
        self._loops = 0
        self._run: _Run | None = None
        self._unlaunched: weakref.WeakSet[TransformProcess] = weakref.WeakSet()

    def start(self) -> Iterator[Any]:
        self.stop()
        self.join()
        self._loops += 1
        # Now the engine has no threads, which might hold a lock that a child needs.
        processes = self._fork() if self._crew.are_processes else []
        self._unlaunched.update(processes)
        batches = self._native.start() if processes else self._output.convert(self._native.start())
        return TransformedBatches(functools.partial(self._launch, batches, processes, self._loops))

    def _fork(self) -> list[TransformProcess]:
        from headrace.transform_process import TransformProcess

        def work(batch: _core.Batch, key: _Key) -> Any:
            return self._function.apply(next(self._output.convert(iter([batch]))), key)

        return [TransformProcess(work) for _ in range(self._crew.size)]

    def _launch(self, batches: Iterator[Any], processes: list[TransformProcess], loop: int) -> _Run:
        if loop != self._loops:
            raise _stopped()
        self._unlaunched.clear()
        hands: Sequence[_Function | TransformProcess] = processes or [self._function] * self._crew.size
        self._run = _Run(self._native, batches, hands, self._output.send, self._times)
        return self._run

    def save_state(self) -> str:
        run = self._run
        return self._native.save_state() if run is None or run.is_stopped else run.received.state()

    def stop(self) -> None:
        if self._run is not None:
            self._run.stop()

    def join(self) -> None:
        """Waits for the calls that had begun before `stop`."""
        for process in self._unlaunched:
            process.close()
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


class _Function:
    """Makes calls on the thread itself, where a `TransformProcess` makes them elsewhere."""

    def __init__(self, function: Callable[..., Any] | None) -> None:
        self._function: Callable[..., Any] = (lambda batch: batch) if function is None else function
        try:
            self._takes_rng = "rng" in inspect.signature(self._function).parameters
        except ValueError:  # A built-in, such as dict.
            self._takes_rng = False

    def begin(self, batch: Any, key: _Key) -> Callable[[], Any]:
        return functools.partial(self.apply, batch, key)

    def apply(self, batch: Any, key: _Key) -> Any:
        return self._function(batch, rng=_generator_of(key)) if self._takes_rng else self._function(batch)

    def kill(self) -> None:
        """A call on a thread goes on to its end."""

    def close(self) -> None:
        """It holds nothing."""


def _generator_of(key: _Key) -> object:
    import numpy as np

    seed, *place = key
    # NumPy keeps a named generator's bits, but may change which one is the default.
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=place)))


def _stopped() -> UsageError:
    return UsageError(
        "this iterator was stopped by a newer one, a change of position, an error, close() or a fork",
        "a loader runs one loop at a time; call iter() on it again",
    )


class _Times:
    """In seconds. The first three are summed over threads, and the others are the loop's."""

    working = on_cpu = starving = first_waits = later_waits = running = 0.0

    def __init__(self, usable_cores: int) -> None:
        self._usable_cores = usable_cores
        self._has_advised = usable_cores < 2

    def advise(self, threads: Sequence[threading.Thread]) -> None:
        if self._has_advised or self.later_waits < _PATIENCE_SECONDS:
            return
        self._has_advised = True
        cores = self.on_cpu / (self.first_waits + self.running)
        is_bottleneck = (
            self.later_waits > 4 * _WAITING_SHARE * self.running and self.working > 4 * self.starving
        )
        if is_bottleneck and 0.5 < cores < _BUSY_SHARE * self._usable_cores * _share_granted(threads):
            _log.warning(
                "the loop waits for its transform, whose threads use only %.1f of %d cores. It seems to "
                'hold the GIL: try transform_processes="auto"',
                cores,
                self._usable_cores,
            )


def _share_granted(threads: Sequence[threading.Thread]) -> float:
    """Of the time that they were ready to run, how much they ran, or 0 if the kernel does not say.

    A busy machine leaves a thread ready. One that waits for the GIL is asleep.
    """
    try:
        lines = [Path(f"/proc/self/task/{thread.native_id}/schedstat").read_text() for thread in threads]
    except OSError:
        return 0
    running, queueing = (sum(int(line.split()[field]) for line in lines) for field in (0, 1))
    return running / max(running + queueing, 1)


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


class _Run:
    """The threads of one loop. They hold this, and not the iterator, whose end stops them."""

    def __init__(
        self,
        native: _core.Loader,
        batches: Iterator[Any],
        hands: Sequence[_Function | TransformProcess],
        send: Callable[[Any], Any],
        times: _Times,
    ) -> None:
        self._native = native
        self._batches = batches
        self._hands = hands
        self._send = send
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

    def _work(self, hand: _Function | TransformProcess) -> None:
        while self._take_turn(hand):
            pass
        hand.close()

    def _take_turn(self, hand: _Function | TransformProcess) -> bool:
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
                finish = hand.begin(batch, turn.bookmark.batch_key())
                del batch
                turn.result = self._send(finish())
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
