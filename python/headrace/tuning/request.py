"""How the user asked for the tuning to be done. All of it is checked before the first trial."""

import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from headrace import arguments
from headrace.dataset import Location
from headrace.errors import StorageError, UsageError
from headrace.local_files import expand_home
from headrace.locations import Filesystem, Locations, locate
from headrace.tuning.comparison import Cache
from headrace.tuning.knobs import KNOBS
from headrace.tuning.sample import Limits
from headrace.tuning.target import Target
from headrace.workload import Workload

_CACHES: dict[str, list[Cache]] = {"warm": ["warm"], "cold": ["cold"], "both": ["warm", "cold"]}
_DURATION = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(s|sec|m|min|h)?\s*", re.IGNORECASE)
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600}
_LONGEST_SECONDS = 7 * 24 * 3600
_MOST_REPEATS = 1000
_DEFAULT_DISK_PER_SAMPLE = 16
_LEAST_DEFAULT_DISK = 1 << 30
_SCRATCH_HINT = "name a folder on the storage under test with --scratch"


@dataclass(frozen=True)
class Request:
    out: Path | None
    scratch: Path
    remote: Locations | None
    """The folder under test, if it is remote. `scratch` is then a local one to write the layouts in."""
    step_threads: int | Literal["all"]
    caches: list[Cache]
    settings: list[str]
    repeats: int
    limits: Limits
    seconds: float


def check_request(
    target: Target,
    *,
    out: Location | None,
    scratch: Location | None,
    filesystem: Filesystem = None,
    step_threads: int | Literal["all"],
    cache: str,
    settings: Sequence[str] | None,
    repeats: int,
    sample: int | str,
    time_budget: float | str,
    disk_budget: int | str | None,
) -> Request:
    if isinstance(settings, str) or (settings is not None and not settings):
        raise UsageError(f"settings must be a list of names, such as ['codec'], not {settings!r}")
    repeats = arguments.integer("repeats", repeats)
    if not 2 <= repeats <= _MOST_REPEATS:
        raise UsageError(
            f"repeats must be from 2 to {_MOST_REPEATS}, not {repeats}", "one repeat shows no noise"
        )
    chosen = [arguments.one_of("each of settings", name, KNOBS) for name in settings or KNOBS]
    if step_threads != "all":
        step_threads = arguments.integer("step_threads", step_threads, arguments.POSITIVE)
    caches = arguments.choice("cache", cache, _CACHES)
    is_plain = scratch is None or (filesystem is None and "://" not in os.fsdecode(scratch))
    remote = None if is_plain else locate(scratch, filesystem)
    if remote and not remote.stores:
        scratch, remote = remote.describe()[0], None
    if remote:
        if cache == "warm":
            raise UsageError(
                "remote files are never warm", "every trial downloads them, so leave the cache out"
            )
        caches, chosen = ["cold"], [name for name in chosen if name != "io"]
    folder = Path(tempfile.gettempdir()) if remote else _scratch_folder(scratch, target)
    sample_bytes = _size("sample", sample)
    return Request(
        out=None if out is None else _report_folder(out, target),
        scratch=folder,
        remote=remote,
        step_threads=step_threads,
        caches=caches,
        settings=chosen,
        repeats=repeats,
        limits=Limits(sample_bytes, _disk_bytes(disk_budget, sample_bytes, folder)),
        seconds=_seconds(time_budget),
    )


def _size(name: str, value: int | str) -> int:
    return arguments.integer(name, arguments.byte_size(name, value), arguments.POSITIVE)


def _seconds(budget: float | str) -> float:
    match = _DURATION.fullmatch(str(budget))
    seconds = float(match[1]) * _UNIT_SECONDS[(match[2] or "s")[0].lower()] if match else 0
    if not 0 < seconds <= _LONGEST_SECONDS:
        raise UsageError(
            f"the time budget must be a duration such as '90s' or '5m', up to a week, not {budget!r}"
        )
    return seconds


def _disk_bytes(budget: int | str | None, sample_bytes: int, scratch: Path) -> int:
    """Other work needs the disk too, so part of the free space is always left."""
    free = shutil.disk_usage(scratch).free
    if budget is None:
        return min(max(_DEFAULT_DISK_PER_SAMPLE * sample_bytes, _LEAST_DEFAULT_DISK), free // 2)
    return min(_size("the disk budget", budget), free * 9 // 10)


def _scratch_folder(scratch: Location | None, target: Target) -> Path:
    if scratch is not None:
        folder = expand_home(scratch).absolute()
    elif target.is_remote:
        raise UsageError("the source is remote, and nothing is written to a store unasked", _SCRATCH_HINT)
    elif target.root is None:
        folder = Path.cwd()
    else:
        # A link may lead to other storage.
        root = target.root.resolve()
        if root.is_mount():
            raise UsageError(
                f"{root} is a mount point, so no folder beside it is on its storage", _SCRATCH_HINT
            )
        folder = root.parent
    if not folder.is_dir():
        raise StorageError(f"{folder}: there is no such folder", _SCRATCH_HINT)
    return folder


def _report_folder(out: Location, target: Target) -> Path:
    folder = expand_home(out)
    sources = () if isinstance(target.rows, Workload) else target.rows.sources
    for source in map(Path, sources):
        if source.is_dir() and folder.resolve().is_relative_to(source.resolve()):
            raise UsageError(
                f"{folder}: the report would lie in the source", "name another folder with --out"
            )
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise StorageError(
            f"{nearest} is not a folder that the report can be written in", "name one with --out"
        )
    return folder
