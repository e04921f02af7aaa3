"""Loaders inside a torch DataLoader.

The first worker runs the whole loop, and the others deliver nothing: the engine has its own threads, and
several copies of it would each decode and download the same blocks. A worker has only a copy of the loader,
which may go at the end of the loop or outlast a `set_epoch`. So the copies leave each other a note of where
the next loop starts.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import pickle
import sys
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from typing_extensions import Self


class Position(NamedTuple):
    state: str
    is_spent: bool
    """Whether the next loop starts at the epoch after it."""


class Note(NamedTuple):
    number: int = 0
    """It rises with each loop and each change of position, which silences a worker that is still running."""
    position: Position | None = None
    is_from_worker: bool = False


def worker_id() -> int | None:
    data = sys.modules.get("torch.utils.data")
    worker = None if data is None else data.get_worker_info()
    return None if worker is None else int(worker.id)


def open_noticeboard(loader_type: type) -> Noticeboard | None:
    """Makes loaders iterable datasets, if torch is in use."""
    data = sys.modules.get("torch.utils.data")
    if data is None:
        return None
    data.IterableDataset.register(loader_type)
    return Noticeboard(os.memfd_create("headrace-position"), os.getpid())


class Noticeboard:
    """One note, in a file without a name that a process shares with its workers."""

    def __init__(self, descriptor: int, owner: int) -> None:
        self._descriptor = descriptor
        self._owner = owner
        weakref.finalize(self, os.close, descriptor).atexit = False

    @property
    def is_for_this_process(self) -> bool:
        return os.getpid() == self._owner or worker_id() == 0

    def read(self) -> Note:
        with self._locked() as note:
            return note

    def post(self, position: Position | None) -> int:
        with self._locked() as note:
            self._write(Note(note.number + 1, position, os.getpid() != self._owner))
            return note.number + 1

    def update(self, number: int, position: Position) -> None:
        with self._locked() as note:
            if note.number == number:
                self._write(note._replace(position=position))

    @contextlib.contextmanager
    def _locked(self) -> Iterator[Note]:
        fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
        try:
            written = os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0)
            yield pickle.loads(written) if written else Note()
        finally:
            fcntl.lockf(self._descriptor, fcntl.LOCK_UN)

    def _write(self, note: Note) -> None:
        # Unpickling stops before whatever is left of a longer note.
        os.pwrite(self._descriptor, pickle.dumps(note), 0)

    def __reduce__(self) -> tuple[object, ...]:
        from multiprocessing.reduction import DupFd

        return _inherit_noticeboard, (DupFd(self._descriptor), self._owner)


def _inherit_noticeboard(duplicate: Any, owner: int) -> Noticeboard:
    return Noticeboard(duplicate.detach(), owner)


class WorkerLoop:
    """The first worker's loop, which keeps the note up to date."""

    def __init__(self, batches: Iterator[Any], save_state: Callable[[], str], board: Noticeboard) -> None:
        self._batches = batches
        self._save_state = save_state
        self._board = board
        self._number = board.post(Position(save_state(), is_spent=True))
        self._has_ended = False

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self._has_ended:
            raise StopIteration
        try:
            return _with_own_arrays(next(self._batches))
        except StopIteration:
            self._has_ended = True
            raise
        finally:
            self._board.update(self._number, Position(self._save_state(), is_spent=True))

    # A StatefulDataLoader restores even a loop that had ended, and reads ahead in it before the next.
    def state_dict(self) -> dict[str, bool]:
        return {"has_ended": self._has_ended}

    def load_state_dict(self, state: Mapping[str, bool]) -> None:
        self._has_ended = state["has_ended"]


def _with_own_arrays(batch: Any) -> Any:
    """A pyarrow array would be pickled with all the buffer that it is cut from, which many batches share."""
    arrow = sys.modules.get("pyarrow")
    if arrow is not None and isinstance(batch, dict):
        for name, column in batch.items():
            if isinstance(column, arrow.Array):
                batch[name] = arrow.concat_arrays([column])
    return batch
