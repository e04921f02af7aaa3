"""What a figure was measured on."""

import platform
import re
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa

import headrace
from bench.peers.read_ahead import CORES
from headrace.workload import host_memory


def hardware() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = host_memory()
    return (
        f"{model[1] if model else platform.machine()}, {CORES} cores, {memory / 1e9:.0f} GB, "
        f"{platform.system()} {platform.release()}"
    )


def versions() -> dict[str, str]:
    libraries = (headrace, pl, pa, duckdb)
    return {"Python": platform.python_version(), **{each.__name__: each.__version__ for each in libraries}}
