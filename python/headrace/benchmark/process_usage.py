"""What a process has used of memory, the disk and the cores."""

import re
import resource
import time
from contextlib import suppress
from pathlib import Path

ENDED_THREADS = "ended threads"

_ANONYMOUS_KIB = re.compile(rb"\n(?:RssAnon|RssShmem|VmSwap):\s*(\d+)")


def anonymous_bytes(pid: int | str = "self") -> int:
    """To be sampled: the kernel's high-water mark counts mapped file pages, which are the page cache's."""
    return 1024 * sum(map(int, _ANONYMOUS_KIB.findall(Path(f"/proc/{pid}/status").read_bytes())))


def bytes_from_disk() -> int:
    return 512 * resource.getrusage(resource.RUSAGE_SELF).ru_inblock


class CpuMeter:
    """This process's CPU time since the meter was made."""

    def __init__(self) -> None:
        self._thread_starts = {thread: seconds for thread, _, seconds in _live_threads()}
        self._start = time.process_time()

    def read(self) -> tuple[float, dict[str, list[float]]]:
        """The seconds in all, and those of each thread that has run, under its name."""
        total = time.process_time() - self._start
        threads: dict[str, list[float]] = {}
        for thread, name, seconds in _live_threads():
            if used := seconds - self._thread_starts.get(thread, 0):
                threads.setdefault(name, []).append(used)
        unclaimed = total - sum(map(sum, threads.values()))
        return total, threads | ({ENDED_THREADS: [unclaimed]} if unclaimed > 0 else {})


def _live_threads() -> list[tuple[int, str, float]]:
    caller = Path("/proc/thread-self").readlink().name
    threads = []
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # It has just ended.
            name = "loop" if task.name == caller else (task / "comm").read_text(errors="replace").strip()
            # Linux's clock for a thread's CPU time, which unlike /proc counts nanoseconds and not ticks.
            clock = ~int(task.name) << 3 | 6
            threads.append((int(task.name), re.sub(r"-\d+$", "", name), time.clock_gettime(clock)))
    return sorted(threads)
