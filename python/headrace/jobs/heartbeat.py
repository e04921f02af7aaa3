"""Shows that a run or a worker is alive, where there is no lock to show it. It keeps nobody out."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import PurePath

from headrace.errors import Error
from headrace.jobs.store import OutputStore

BEAT_PREFIX = "alive-at="
_BEAT_SECONDS = 10
_SILENT_SECONDS = 30


class Heartbeat:
    """Keeps one empty file, whose name holds a recent time. A thread renews it."""

    def __init__(
        self,
        store: OutputStore,
        name_now: Callable[[], PurePath],
        seconds: float,
        stale: Iterable[PurePath] = (),
    ) -> None:
        self._store = store
        self._name_now = name_now
        self._files = set(stale)
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self.beat()
        self._thread = threading.Thread(
            target=self._keep_beating, args=[seconds], name="headrace-heartbeat", daemon=True
        )
        self._thread.start()

    @property
    def closed(self) -> bool:
        return self._stop.is_set()

    def beat(self) -> None:
        with self._lock:
            file = self._name_now()
            self._files.add(file)
            self._store.touch([file])
            self._store.remove(self._files - {file})
            self._files = {file}

    def close(self) -> None:
        self._stop.set()
        # A writer that was abandoned is closed by whichever thread collects it.
        if threading.current_thread() is not self._thread:
            self._thread.join()
        with suppress(OSError, Error):
            self._store.remove(self._files)

    def _keep_beating(self, seconds: float) -> None:
        while not self._stop.wait(seconds):
            with suppress(OSError, Error):
                self.beat()


def start_beating(store: OutputStore, folder: PurePath) -> Heartbeat:
    """For the run that holds `folder`."""
    stale = [folder / name for name in store.names(folder) if name.startswith(BEAT_PREFIX)]
    return Heartbeat(store, lambda: folder / f"{BEAT_PREFIX}{time.time_ns()}", _BEAT_SECONDS, stale)


def is_beating(store: OutputStore, folder: PurePath) -> bool:
    times = [name.removeprefix(BEAT_PREFIX) for name in store.names(folder) if name.startswith(BEAT_PREFIX)]
    return any(text.isdecimal() and time.time() - int(text) / 1e9 < _SILENT_SECONDS for text in times)
