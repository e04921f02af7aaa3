"""Counts a command's file operations from outside it, with strace."""

import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

_CALLS = "openat,read,pread64,mmap,getdents64"
_OPENED = re.compile(r"\d+ +openat\(.* = \d+<(.*)>$")
_USED = re.compile(r"\d+ +(\w+)\((?:NULL, (\d+), [^<]*)?\d+<([^>]*)>.* = (\w+)$")


def count_operations(
    command: Sequence[object], kind_of: Callable[[str], str | None]
) -> tuple[dict[str, Counter[str]], str]:
    """For each kind of file, its "opens", "reads", "bytes" and "listed bytes". Also gives its output."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with tempfile.NamedTemporaryFile("r") as trace:
        options = [
            "-f",
            "--seccomp-bpf",
            "-qq",
            "-z",
            "-y",
            "-s0",
            "-e",
            f"trace={_CALLS}",
            "-e",
            "signal=none",
        ]
        traced = ["strace", *options, "-o", trace.name, *map(str, command)]
        result = subprocess.run(traced, capture_output=True, text=True, check=False)
        if result.returncode:
            raise RuntimeError(result.stderr[-2000:])
        with Path(trace.name).open(errors="replace") as lines:
            for line in lines:
                if opened := _OPENED.match(line):
                    if kind := kind_of(opened[1]):
                        counts[kind]["opens"] += 1
                elif (used := _USED.match(line)) and (kind := kind_of(used[3])):
                    if used[1] == "getdents64":
                        counts[kind]["listed bytes"] += int(used[4])
                    else:
                        counts[kind].update(reads=1, bytes=int(used[2] or used[4]))
    return counts, result.stdout
