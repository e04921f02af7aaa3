"""What a process holds, as Linux reports it."""

from contextlib import suppress
from pathlib import Path

import pytest

_PROC = Path("/proc/self")

needs_proc = pytest.mark.skipif(not _PROC.is_dir(), reason="needs Linux's /proc")


def thread_count():
    """Leaves out io_uring's workers, which the kernel retires in its own time."""
    count = 0
    for task in (_PROC / "task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):
            count += not (task / "comm").read_text().startswith("iou-")
    return count


def open_descriptors():
    """What each descriptor refers to."""
    targets = []
    for link in (_PROC / "fd").iterdir():
        with suppress(FileNotFoundError):
            targets.append(str(link.readlink()))
    return targets


def mappings_under(path):
    """The address ranges that map a file, or any file in a folder."""
    lines = [line for line in (_PROC / "maps").read_text().splitlines() if str(Path(path).resolve()) in line]
    return [range(*(int(address, 16) for address in line.split()[0].split("-"))) for line in lines]


def anonymous_bytes():
    """Resident memory, mapped file pages aside."""
    fields = dict(line.split(":", 1) for line in (_PROC / "status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) * 1024


def children_of(process="self"):
    lists = Path(f"/proc/{process}/task").glob("*/children")
    return [int(child) for path in lists for child in _text_or_nothing(path).split()]


def is_running(process):
    return _text_or_nothing(Path(f"/proc/{process}/stat")).rpartition(") ")[2][:1] not in ("", "Z")


def _text_or_nothing(path):
    with suppress(FileNotFoundError, ProcessLookupError):
        return path.read_text()
    return ""
