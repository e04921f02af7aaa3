"""Benchmark workloads: the built-in ones, and those of DLIO's workload files."""

import os
from collections.abc import Iterable

from headrace.errors import UsageError, storage_errors
from headrace.local_files import expand_home
from headrace.workload.description import Accelerator, Column, Workload
from headrace.workload.dlio import apply_overrides, read_workload_file
from headrace.workload.dlrm import ACCELERATORS, DLRM
from headrace.workload.validity import host_memory, valid_rows

__all__ = [
    "ACCELERATORS",
    "DLRM",
    "WORKLOADS",
    "Accelerator",
    "Column",
    "Workload",
    "WorkloadSource",
    "find_workload",
    "host_memory",
    "load_workload",
    "valid_rows",
]

WORKLOADS = {DLRM.name: DLRM}

WorkloadSource = str | os.PathLike[str] | Workload


def load_workload(name_or_path: WorkloadSource, overrides: Iterable[str] = ()) -> Workload:
    """`overrides` are as DLIO takes them, such as "++workload.dataset.num_files_train=8"."""
    if isinstance(overrides, str) or not isinstance(overrides, Iterable):
        raise UsageError(f"overrides must be a list of KEY=VALUE strings, not {overrides!r}")
    return apply_overrides(find_workload(name_or_path), overrides)


def find_workload(name_or_path: WorkloadSource) -> Workload:
    if isinstance(name_or_path, Workload):
        return name_or_path
    if not isinstance(name_or_path, str | os.PathLike):
        raise UsageError(f"workload must be a name or a path, not {name_or_path!r}")
    if isinstance(name_or_path, str) and name_or_path in WORKLOADS:
        return WORKLOADS[name_or_path]
    path = expand_home(name_or_path)
    with storage_errors(path, "read"):
        is_there = path.exists()
    if not is_there:
        raise UsageError(
            f"{path}: there is no such workload or file",
            hint=f"name one of {', '.join(WORKLOADS)}, or a DLIO workload file",
        )
    return read_workload_file(path)
