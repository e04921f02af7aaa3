"""Describes what the figures were measured on."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

import headrace
from headrace import _core
from headrace.locations import Locations
from headrace.tuning.result import Machine
from headrace.workload import host_memory


def describe_machine(scratch: Path, remote: Locations | None) -> Machine:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    return Machine(
        processor=model[1] if model else platform.machine(),
        cores=_core.available_cores(),
        memory_bytes=host_memory(),
        system=f"{platform.system()} {platform.release()}",
        scratch=remote.describe()[0] if remote else str(scratch),
        file_system="a remote store, read without a cache" if remote else _file_system_of(scratch),
        versions={"headrace": headrace.__version__, "pyarrow": version("pyarrow")},
    )


def _file_system_of(folder: Path) -> str:
    device = folder.stat().st_dev
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace")
    mount = re.search(rf"^\d+ \d+ {os.major(device)}:{os.minor(device)} .*? - (\S+)", mounts, re.MULTILINE)
    return mount[1] if mount else "an unknown file system"
