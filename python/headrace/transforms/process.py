"""A forked process that runs a transform, for one thread of one loop.

A fork, unlike a new interpreter, takes lambdas and closures, starts in milliseconds and shares what the
program has loaded. The process never uses the engine's threads, and runs none of its parent's clean-up.
"""

from __future__ import annotations

import fcntl
import gc
import io
import os
import pickle
import random
import signal
import socket
import sys
import threading
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np
import numpy.random

from headrace.errors import Error, UsageError
from headrace.transforms.channel import Channel, EndedError
from headrace.transforms.run import Key

# Any later child closes these. While it held one, the other end would not see this process go.
_private_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()
_forking = threading.RLock()


class WorkerError(Exception):
    """The cause of an exception from another process. Its text is the traceback there."""


class TransformProcess:
    """A `Hand`. `kill` is for any thread, and the rest for one at a time."""

    def __init__(self, work: Callable[[Any, Key], Any]) -> None:
        self._parent = os.getpid()
        # Re-entrant, since the garbage collector may call `kill` anywhere.
        self._lock = threading.RLock()
        self._status: int | None = None
        self._child: int | None = None
        _flush_output()
        with _forking:
            self._connection, connection = socket.socketpair(type=socket.SOCK_SEQPACKET)
            self._lifeline, lifeline = socket.socketpair()
            _private_sockets.update([self._connection, self._lifeline])
            # The program may have given new sockets a timeout, which a slow step would outlast.
            for end in (self._connection, connection):
                end.settimeout(None)
            with connection, lifeline:
                # No handler may run in the child, and raise into the caller's code.
                blocked = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
                try:
                    self._child = os.fork()
                    if self._child == 0:
                        _live(work, connection, lifeline, blocked)
                finally:
                    signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        self._channel = Channel(self._connection)

    def begin(self, batch: Any, key: Key) -> Callable[[], Any]:
        self._channel.stage((batch, key))
        return self._finish

    def _finish(self) -> Any:
        try:
            self._channel.send()
            result, error, trace = self._channel.receive()
        except EndedError:
            raise self._death() from None
        if error is not None:
            raise error from WorkerError(f"in the transform's process:\n{trace}")
        return result

    def _death(self) -> Error:
        self._reap()
        if self._status is None or self._status >= 0:
            return Error(f"a transform's process exited with status {self._status}")
        cause = f"signal {-self._status} ({signal.strsignal(-self._status)})"
        hint = "the transform crashed: run it without transform_processes, under python -X faulthandler"
        if self._status == -signal.SIGKILL:
            hint = "memory may have run out: lower transform_processes or batch_size"
        return Error(f"a transform's process was ended by {cause}", hint)

    def kill(self) -> None:
        if os.getpid() == self._parent:
            with self._lock, suppress(ProcessLookupError):
                if self._child is not None:
                    os.kill(self._child, signal.SIGKILL)

    def _reap(self) -> None:
        with self._lock:
            self.kill()
            child, self._child = self._child, None
        if child is not None:
            with suppress(ChildProcessError):  # The program may ignore SIGCHLD, or wait for any child.
                self._status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    def close(self) -> None:
        if os.getpid() == self._parent and self._child is not None:
            self._reap()
        self._connection.close()
        self._lifeline.close()
        self._channel = Channel(self._connection)

    def __del__(self) -> None:
        with suppress(AttributeError, TypeError):  # It was never made, or the interpreter is ending.
            self.close()


def _live(
    work: Callable[[Any, Key], Any],
    connection: socket.socket,
    lifeline: socket.socket,
    blocked: set[int | signal.Signals],
) -> NoReturn:
    status = 1
    try:
        _private_sockets.update([connection, lifeline])
        _die_with(lifeline)
        _leave_the_program()
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
        channel = Channel(connection)
        with suppress(EndedError):
            while True:
                _answer(work, channel)
                _flush_output()
                channel.send()
        status = 0
    except BaseException:  # noqa: BLE001 (nothing may return to the parent's code)
        traceback.print_exc()
    finally:
        os._exit(status)


def _die_with(lifeline: socket.socket) -> None:
    """Has the kernel kill this process when the other end closes, as it does however the parent ends.

    PR_SET_PDEATHSIG would follow the thread that forked, and a watching thread would need the GIL.
    """
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _leave_the_program() -> None:
    # Collecting the parent's objects would run their finalisers, and copy the pages that they lie in.
    gc.freeze()
    _unlock_output()
    # Ctrl-C and a scheduler's warning reach every process, and are the parent's to act on.
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, lambda *_: None)
    if torch := sys.modules.get("torch"):
        # Its pool of threads does not survive a fork.
        torch.set_num_threads(1)


def _answer(work: Callable[[Any, Key], Any], channel: Channel) -> None:
    batch, key = channel.receive()
    try:
        _seed_global_generators(key)
        _stage_result(work(batch, key), channel)
    except BaseException as error:  # noqa: BLE001 (the loop raises it)
        channel.stage((None, _portable(error), traceback.format_exc().rstrip()))


def _stage_result(result: object, channel: Channel) -> None:
    try:
        channel.stage((result, None, None))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise UsageError(
            f"the transform's result cannot leave its process: {error}",
            "return what can be pickled, such as arrays in a tuple or a dictionary",
        ) from error


def _seed_global_generators(key: Key) -> None:
    """Or else every process would draw the same numbers, in every epoch."""
    seed, *place = key
    words = np.random.SeedSequence(seed, spawn_key=[*place, 0]).generate_state(6)
    for_python, _, for_torch = words.view(np.uint64).tolist()
    random.seed(for_python)
    np.random.seed(words[2:4])  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(for_torch)


def _portable(error: BaseException) -> BaseException:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:  # noqa: BLE001 (its own methods may raise anything)
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error


def _unlock_output() -> None:
    """Another thread may have been printing during the fork, and the stream's lock would stay held."""
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with suppress(AttributeError, OSError, ValueError):
            if type(buffer := stream.buffer) is io.BufferedWriter:  # type: ignore[union-attr]
                # In place, since log handlers hold the stream too.
                io.BufferedWriter.__init__(buffer, buffer.raw)


def _flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _start_afresh() -> None:
    global _forking  # noqa: PLW0603
    _forking = threading.RLock()
    for inherited in _private_sockets:
        inherited.close()


os.register_at_fork(after_in_child=_start_afresh)
