"""Accelerators on this host: one in this process, or each in a child.

A child reads its task from standard input and writes its report or its error to standard output. It exits
when standard input closes, so it cannot outlive the parent. At the first failure the parent kills the rest.
"""

from __future__ import annotations

import os
import pickle
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from headrace import _core
from headrace.benchmark.rank import Report, Task, run_rank
from headrace.errors import Error

if TYPE_CHECKING:
    from headrace.benchmark.cluster import Outcome
    from headrace.commands import Progress

_POLL_SECONDS = 0.1
# Unlike multiprocessing, this does not run the caller's script again, and leaves no helper process behind.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class OneHost:
    def __init__(self, accelerators: int, *, needs_fresh_process: bool) -> None:
        self.accelerators = self.sharing_cores = accelerators
        self.is_leader = True
        self._uses_children = needs_fresh_process or accelerators > 1

    def in_each_process(self, action: Callable[[], Outcome]) -> Outcome:
        return action()

    def on_each_host(self, action: Callable[[], Outcome]) -> list[Outcome]:
        return [action()]

    def run(self, task: Task, progress: Progress | None) -> list[Report]:
        if not self._uses_children:
            return [run_rank(task, 0, None, progress)]
        with ExitStack() as cleanup:
            barrier_file = os.memfd_create("headrace-barrier")
            cleanup.callback(os.close, barrier_file)
            _core.ProcessBarrier.create(barrier_file, self.accelerators)
            barrier = _core.ProcessBarrier(barrier_file)
            children = [_Child(rank, barrier_file, cleanup) for rank in range(self.accelerators)]
            running = cleanup.enter_context(selectors.DefaultSelector())
            for child in children:
                running.register(child.start(task), selectors.EVENT_READ, child)
            reports: dict[_Child, Report] = {}
            while len(reports) < len(children):
                for key, _ in running.select(_POLL_SECONDS):
                    reports[key.data] = key.data.report()
                    running.unregister(key.fileobj)
                if progress and task.steps:
                    progress(max(barrier.rounds - 1, 0), task.steps)
            return [reports[child] for child in children]


class _Child:
    def __init__(self, rank: int, barrier_file: int, cleanup: ExitStack) -> None:
        self._rank = rank
        self._barrier_file = barrier_file
        self._errors = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            pass_fds=[barrier_file],
        )
        cleanup.callback(self._stop)

    def start(self, task: Task) -> int:
        """Returns the descriptor that is readable once the child has ended."""
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):  # Its death is reported along with the results.
            pickle.dump((task, self._rank, self._barrier_file), self._process.stdin)
            self._process.stdin.flush()
        return self._process.stdout.fileno()

    def report(self) -> Report:
        assert self._process.stdout
        answer = self._process.stdout.read()
        if code := self._process.wait():
            self._errors.seek(0)
            last_words = self._errors.read().decode(errors="replace").splitlines()[-1:]
            cause = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
            raise Error(
                ": ".join([f"the process of accelerator {self._rank} {cause}", *last_words]),
                hint="if memory ran out, use fewer accelerators or a smaller memory budget",
            )
        outcome: Report | Exception = pickle.loads(answer)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _stop(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()


def serve() -> None:
    """A child's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    outcome: Report | Exception
    try:
        task, rank, barrier_file = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        outcome = run_rank(task, rank, _core.ProcessBarrier(barrier_file).wait, None)
    except (Error, OSError, MemoryError) as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)  # Finalising the interpreter would take a core from accelerators that are still running.


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
