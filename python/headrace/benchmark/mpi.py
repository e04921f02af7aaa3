"""Accelerators as the ranks of an MPI job.

A collective call hangs unless every rank makes it. So whatever can fail runs between two of them, and a rank
that has failed says so in its next, where the others are waiting.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from headrace.benchmark.rank import Report, Task, host_name, run_rank
from headrace.errors import Error, UsageError

if TYPE_CHECKING:
    from headrace.benchmark.cluster import Outcome
    from headrace.commands import Progress

# Open MPI's, and that of MPICH, Intel MPI and Slurm's PMI-2.
_SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE")
# MPI waits by spinning, which would take a core from the loader. So a longer wait is slept through.
_SPIN_SECONDS = 30e-6
_NAP_SECONDS = 20e-6


def launched_ranks() -> int:
    """How many processes mpirun started, or 1."""
    sizes = (os.environ.get(name, "") for name in _SIZE_VARIABLES)
    return next((int(size) for size in sizes if size.isdecimal()), 1)


def is_follower() -> bool:
    """Whether this process has joined an MPI job in which another speaks for it."""
    mpi = sys.modules.get("mpi4py.MPI")
    return mpi is not None and mpi.COMM_WORLD.rank > 0


class _OtherRankFailedError(Exception):
    """Ends this rank's loop. The cause comes with the results."""


class MpiJob:
    def __init__(self) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise UsageError(
                f"running under MPI needs mpi4py and an MPI library: {str(error).splitlines()[0]}",
                hint="pip install 'headrace[mpi]' on every host",
            ) from error
        self._world = MPI.COMM_WORLD
        self._any = MPI.BOR, MPI.BYTE
        self.accelerators = self._world.size
        self.is_leader = self._world.rank == 0
        if launched_ranks() not in (1, self.accelerators):
            raise UsageError(
                f"mpirun started {launched_ranks()} processes, but mpi4py sees {self.accelerators}",
                hint="use the mpirun of the MPI library that mpi4py loads",
            )
        place = (host_name(), os.sched_getaffinity(0))
        places = self._world.allgather(place)
        self._hosts = [host for host, _ in places]
        self.sharing_cores = places.count(place)

    def in_each_process(self, action: Callable[[], Outcome]) -> Outcome:
        outcome = self._attempt(action)
        self._share(outcome if isinstance(outcome, Exception) else None)
        assert not isinstance(outcome, Exception)
        return outcome

    def on_each_host(self, action: Callable[[], Outcome]) -> list[Outcome]:
        is_first_on_host = self._hosts.index(host_name()) == self._world.rank
        outcomes = self._share(self._attempt(action) if is_first_on_host else None)
        return [outcome for outcome in outcomes if outcome is not None]

    def run(self, task: Task, progress: Progress | None) -> list[Report]:
        sizes = set(self._world.allgather((task.share_rows, task.batch_size, task.steps)))
        if len(sizes) > 1:
            raise UsageError(
                "the ranks differ in their rows, batch size or steps",
                hint="give every rank the same options and the same files",
            )
        outcome = self._attempt(lambda: run_rank(task, self._world.rank, self._meet, progress))
        if not isinstance(outcome, _OtherRankFailedError):
            with suppress(_OtherRankFailedError):
                self._meet(has_failed=isinstance(outcome, Exception))
        return self._share(outcome)

    def _meet(self, has_failed: bool = False) -> None:
        operation, datatype = self._any
        mine, anyone = bytes([has_failed]), bytearray(1)
        meeting = self._world.Iallreduce((mine, datatype), (anyone, datatype), operation)
        stop_spinning = time.perf_counter() + _SPIN_SECONDS
        while not meeting.Test():
            if time.perf_counter() > stop_spinning:
                time.sleep(_NAP_SECONDS)
        if anyone[0]:
            raise _OtherRankFailedError

    def _attempt(self, action: Callable[[], Outcome]) -> Outcome | Exception:
        try:
            return action()
        except Exception as error:  # noqa: BLE001
            return error
        except BaseException:  # noqa: BLE001
            # An interrupt may have come in the middle of a collective call, which cannot be taken back.
            self._world.Abort(130)

    def _share(self, outcome: Outcome | Exception) -> list[Outcome]:
        """Every rank's outcome, unless one is an error."""
        sent = outcome
        if isinstance(outcome, Exception) and not isinstance(outcome, Error | _OtherRankFailedError):
            sent = Error(f"{type(outcome).__name__}: {outcome}")  # Not every exception can be pickled.
        outcomes = self._world.allgather(sent)
        for rank, error in enumerate(outcomes):
            if isinstance(error, Error):
                is_everywhere = all(str(other) == str(error) for other in outcomes)
                place = "" if is_everywhere else f"rank {rank} on {self._hosts[rank]}: "
                cause = outcome if isinstance(outcome, Exception) else None
                raise type(error)(f"{place}{error}", error.hint) from cause
        return outcomes
