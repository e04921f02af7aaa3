"""Watches another process's memory.

The kernel's own high-water mark counts mapped file pages, which cost nothing: they are the page cache. So
anonymous memory is sampled, from outside, where the GIL cannot delay it.
"""

import re
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

_INTERVAL_SECONDS = 0.001


def anonymous_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", status, re.MULTILINE)))


def peak_anonymous_bytes(pid: int, until: Future[Any]) -> int:
    peak = 0
    while not wait([until], _INTERVAL_SECONDS).done:
        peak = max(peak, anonymous_bytes(pid))
    return max(peak, anonymous_bytes(pid))
