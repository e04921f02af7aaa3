"""A scratch folder, and a helper process that does each piece of work in it in a fresh child.

A child inherits nothing from the pass before it: no buffers, no memory of which blocks were cold. It can be
stopped at the deadline whatever it is doing. And since the helper removes the folder when its pipe closes,
nothing is left behind even if the tuner is killed.
"""

import multiprocessing
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import ParamSpec, TypeVar

from headrace.errors import Error, storage_errors

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_TICK_SECONDS = 0.2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class OutOfTimeError(Exception):
    """The deadline passed. The work was stopped, and may have left files in the folder."""


@dataclass
class Workshop:
    folder: Path
    deadline: float
    """On the clock of `time.monotonic`."""
    _helper: Connection
    _tick: Callable[[], None]

    def run(
        self, work: Callable[_Parameters, _Result], *args: _Parameters.args, **kwargs: _Parameters.kwargs
    ) -> _Result:
        """Calls `work` in a new process, and passes on what it returns or raises."""
        seconds = self.deadline - time.monotonic()
        if seconds <= 0:
            raise OutOfTimeError
        try:
            self._helper.send((pickle.dumps(partial(work, *args, **kwargs)), seconds))
            self._tick()
            while not self._helper.poll(_TICK_SECONDS):
                self._tick()
            outcome: _Result | Exception = self._helper.recv()
        except (EOFError, ConnectionError):
            raise Error("the process that runs the trials has died") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


@contextmanager
def open_workshop(
    parent: Path, deadline: float, tick: Callable[[], None], tidy: Callable[[], None] | None = None
) -> Iterator[Workshop]:
    """`tick` is called several times a second while work runs. The helper calls `tidy` at the end."""
    hint = "name a writable folder on the storage under test with --scratch"
    with storage_errors(parent, "make a scratch folder", hint):
        # Readers skip a folder whose name starts with a dot, so a dataset around it stays as it was.
        scratch = tempfile.TemporaryDirectory(prefix=".headrace-tune-", dir=parent)
    ours, theirs = multiprocessing.Pipe()
    with scratch as folder, _start_helper(theirs, folder), ours:
        theirs.close()
        ours.send(pickle.dumps(tidy))
        yield Workshop(Path(folder), deadline, ours, tick)


def _start_helper(connection: Connection, folder: str) -> "subprocess.Popen[bytes]":
    # Not multiprocessing's own server, which would run the caller's script again.
    program = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve(*sys.argv[1:3])"
    return subprocess.Popen(
        [sys.executable, "-c", program, str(connection.fileno()), folder, *sys.path],
        stdin=subprocess.DEVNULL,
        pass_fds=[connection.fileno()],
        # Out of reach of Ctrl-C, which is the tuner's to handle.
        start_new_session=True,
        # The helper forks, so it must have no threads.
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )


def serve(descriptor: str, folder: str) -> None:
    """The helper's whole life."""
    # Once for all the children, and outside their timings.
    import pyarrow.parquet  # noqa: F401

    # A batch scheduler signals every process of a job. This one stops when the tuner has.
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    pickled_tidy = pickle.dumps(None)
    with Connection(int(descriptor)) as tuner, suppress(EOFError, ConnectionError):
        # Unpickling it may start a client's threads, so that waits until the last fork.
        pickled_tidy = tuner.recv()
        while True:
            work, seconds = tuner.recv()
            tuner.send(_run_in_child(work, seconds, tuner))
    shutil.rmtree(folder, ignore_errors=True)
    try:
        if tidy := pickle.loads(pickled_tidy):
            tidy()
    except Error as error:
        sys.exit(f"warning: scratch files were left: {error}")


def _run_in_child(work: bytes, seconds: float, tuner: Connection) -> object:
    answer, answering = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_answer, args=(work, answering))
    child.start()
    answering.close()
    try:
        # The tuner says nothing while it waits, so its pipe is only ready once it has closed.
        return answer.recv() if answer in wait([answer, tuner], seconds) else OutOfTimeError()
    except EOFError:
        child.join()
        return Error(
            f"a trial's process died with exit code {child.exitcode}",
            hint="if it ran out of memory, give a smaller --sample",
        )
    finally:
        child.kill()
        child.join()
        answer.close()


def _answer(work: bytes, answering: Connection) -> None:
    try:
        answering.send(pickle.loads(work)())
    except Exception as error:  # noqa: BLE001
        answering.send(error)
