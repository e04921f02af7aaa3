"""A loader's transform: who makes its calls, and how each loop's run starts and stops."""

from __future__ import annotations

import functools
import inspect
import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from headrace import _core, arguments
from headrace.errors import UsageError
from headrace.transforms.run import Hand, Key, Run, stopped_error
from headrace.transforms.times import Times

if TYPE_CHECKING:
    from typing_extensions import Self

    from headrace.frameworks.output import Output
    from headrace.transforms.process import TransformProcess


class Crew(NamedTuple):
    size: int
    are_processes: bool
    cores: int
    """This rank's share."""


def choose_crew(threads: object, processes: object, usual_threads: int, local_ranks: int) -> Crew:
    # A launcher may have bound the rank to its share of the cores already.
    cores = max(min(_core.available_cores(), (os.cpu_count() or 1) // local_ranks), 1)
    if processes is None or processes == 0:
        asked = arguments.optional_integer("transform_threads", threads, arguments.THREAD_COUNTS)
        return Crew(asked or usual_threads, are_processes=False, cores=cores)
    if threads is not None:
        raise UsageError(
            "transform_threads cannot be given with transform_processes", "leave one of them out"
        )
    if processes == "auto":
        return Crew(cores, are_processes=True, cores=cores)
    size = arguments.integer("transform_processes", processes, arguments.THREAD_COUNTS)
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
        self.times = Times(1 if self._crew.are_processes else min(crew.size, crew.cores))
        self._loops = 0
        self._run: Run | None = None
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
        from headrace.transforms.process import TransformProcess

        def work(batch: _core.Batch, key: Key) -> Any:
            return self._function.apply(next(self._output.convert(iter([batch]))), key)

        return [TransformProcess(work) for _ in range(self._crew.size)]

    def _launch(self, batches: Iterator[Any], processes: list[TransformProcess], loop: int) -> Run:
        if loop != self._loops:
            raise stopped_error()
        self._unlaunched.clear()
        hands: Sequence[Hand] = processes or [self._function] * self._crew.size
        self._run = Run(self._native, batches, hands, self._output, self.times)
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


class TransformedBatches:
    """Its threads start with the first `next`, so until then a state may be loaded, as for any iterator."""

    def __init__(self, launch: Callable[[], Run]) -> None:
        self._launch = launch
        self._run: Run | None = None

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

    def begin(self, batch: Any, key: Key) -> Callable[[], Any]:
        return functools.partial(self.apply, batch, key)

    def apply(self, batch: Any, key: Key) -> Any:
        return self._function(batch, rng=_generator_of(key)) if self._takes_rng else self._function(batch)

    def kill(self) -> None:
        """A call on a thread goes on to its end."""

    def close(self) -> None:
        """It holds nothing."""


def _generator_of(key: Key) -> object:
    seed, *place = key
    # NumPy keeps a named generator's bits, but may change which one is the default.
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=place)))
