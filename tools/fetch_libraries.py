"""Unpack pinned conda-forge packages, and their licences, into PREFIX. Needs no root and no conda.

Usage: fetch_libraries.py PREFIX [PINS]. By default the packages are the engine's C and C++ libraries.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler

PINS = Path(__file__).with_name("native_libraries.txt")


async def install(prefix: Path, pins: Path = PINS) -> None:
    specs = [line for line in pins.read_text().splitlines() if line and not line.startswith("#")]
    channel = rattler.Channel(os.environ.get("HEADRACE_CONDA_CHANNEL", "conda-forge"))
    # recursive=False keeps conda's own libstdc++ and libgcc out of the link path.
    found = await rattler.Gateway().query([channel], ["linux-64"], specs, recursive=False)
    records = []
    for spec in map(rattler.MatchSpec, specs):
        matches = [record for subdir in found for record in subdir if spec.matches(record)]
        if not matches:
            sys.exit(f"{channel.name} has no package matching {spec}")
        records.append(matches[0])
    packages = prefix / "packages"
    await rattler.install(records, prefix, cache_dir=packages, show_progress=False)
    for licences in packages.glob("*/info/licenses"):
        name = licences.parents[1].name.rsplit("-", 2)[0]
        shutil.copytree(licences, prefix / "licenses" / name, dirs_exist_ok=True)


if __name__ == "__main__":
    asyncio.run(install(*map(Path, sys.argv[1:])))
    os._exit(0)  # py-rattler's worker threads can abort an interpreter that is shutting down.
