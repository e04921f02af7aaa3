"""A result under the keys of DLIO's summary.json, and in its units: percent, MiB and GiB."""

import json
import os
from pathlib import Path
from statistics import fmean, pstdev
from typing import Any

from headrace.benchmark.results import Benchmark
from headrace.errors import StorageError, UsageError
from headrace.local_files import expand_home, write_whole
from headrace.workload import Workload

_MIB = 2**20
_GIB = 2**30


def summary_path(location: str | os.PathLike[str]) -> Path:
    """Checked before the run, which may take hours."""
    if not isinstance(location, str | os.PathLike):
        raise UsageError(f"summary must be a path, not {location!r}")
    path = expand_home(location)
    if path.is_dir() or os.fspath(location).endswith("/"):
        path /= "summary.json"
    if path.suffix != ".json":
        raise UsageError(f"{path}: the summary's name must end in .json", hint="or give a folder that exists")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise StorageError(f"{path}: cannot be written", hint="give a file in a folder that you can write to")
    return path


def write_summary(result: Benchmark, workload: Workload | None, path: Path) -> None:
    write_whole(path, (json.dumps(_summary(result, workload), indent=2) + "\n").encode())


def _summary(result: Benchmark, workload: Workload | None) -> dict[str, Any]:
    # DLIO credits each row with all its columns, read or not.
    row_bytes = workload.row_bytes if workload else result.bytes_delivered / result.rows
    throughputs = [epoch.rows_per_second for epoch in result.epochs] or [result.rows_per_second]
    metric: dict[str, Any] = {
        "train_throughput_samples_per_second": throughputs,
        "train_throughput_mean_samples_per_second": fmean(throughputs),
        "train_throughput_stdev_samples_per_second": pstdev(throughputs),
        "train_io_mean_MB_per_second": fmean(throughputs) * row_bytes / _MIB,
        "train_io_stdev_MB_per_second": pstdev(throughputs) * row_bytes / _MIB,
    }
    if percentages := [100 * epoch.utilisation for epoch in result.epochs if epoch.utilisation is not None]:
        metric |= {
            "train_au_percentage": percentages,
            "train_au_mean_percentage": fmean(percentages),
            "train_au_stdev_percentage": pstdev(percentages),
            "train_au_meet_expectation": "success" if result.passed else "fail",
        }
    bytes_per_host = result.bytes_on_disk / len(result.hosts)
    return {
        "num_accelerators": len(result.accelerators),
        "num_hosts": len(result.hosts),
        "num_files_train": result.files,
        "num_samples_per_file": result.dataset_rows and result.dataset_rows // result.files,
        "host_memory_GB": [host.memory_bytes / _GIB for host in result.hosts],
        "data_size_per_host_GB": bytes_per_host / _GIB,
        "potential_caching": [int(host.memory_bytes > bytes_per_host) for host in result.hosts],
        "epochs": len(throughputs),
        "metric": metric,
    }
