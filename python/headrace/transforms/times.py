"""Where a transform's time goes, and what that says about the bottleneck."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# As in the engine: a loop that waits for less than this share of its time is the bottleneck itself.
_WAITING_SHARE = 0.05
# Threads that a loop has waited on for this long, and that asked for under this share of their cores, but
# used at least half of one, most likely queue for the GIL.
_PATIENCE_SECONDS = 5.0
_BUSY_SHARE = 0.75

_log = logging.getLogger("headrace")


class Times:
    """In seconds. The first three are summed over threads, and the others are the loop's."""

    working = on_cpu = starving = first_waits = later_waits = running = 0.0

    def __init__(self, usable_cores: int) -> None:
        self._usable_cores = usable_cores
        self._has_advised = usable_cores < 2

    def add_to(self, stats: dict[str, Any]) -> None:
        """To the engine the threads are the loop, and their waits are its own."""
        stats["seconds"] |= {"transform": self.working, "waiting": self.first_waits + self.later_waits}
        if self.later_waits <= _WAITING_SHARE * self.running:
            stats["bottleneck"] = "consumer"
        elif self.working > self.starving or stats["bottleneck"] == "consumer":
            stats["bottleneck"] = "transform"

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
