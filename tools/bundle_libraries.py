"""Copy MODULE into FOLDER, with its shared LIBRARIES under private file and symbol names.

Usage: bundle_libraries.py FOLDER MODULE LIBRARY...

Private file names stop the dynamic loader from reusing another package's copy of a library. Private symbol
names stop a copy that was loaded with RTLD_GLOBAL from overriding ours.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

PRIVATE_PREFIX = "headrace_"
LIBRARY_FOLDER = "_libraries"
START_UP_OR_CPP_RUNTIME = re.compile(r"_init$|_fini$|_Z[A-Z]*?(S[tabsiod]|9__gnu_cxx)")
TOOL_PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])


def run(*command: str | Path) -> str:
    environment = {**os.environ, "PATH": TOOL_PATH}
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def own_symbols(library: Path) -> set[str]:
    """Weak symbols count, because vtables and inline functions get overridden too."""
    rows = (line.split() for line in run("nm", "--dynamic", "--defined-only", library).splitlines())
    names = {name.partition("@")[0] for _, kind, name in rows if kind != "A"}
    return {name for name in names if not START_UP_OR_CPP_RUNTIME.match(name)}


def bundle(folder: Path, module: Path, *libraries: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / LIBRARY_FOLDER).mkdir(parents=True)
    by_soname = {run("patchelf", "--print-soname", library).strip(): library for library in libraries}

    search_paths = {Path(shutil.copy(module, folder)): f"$ORIGIN/{LIBRARY_FOLDER}"}
    for soname, library in by_soname.items():
        copy = folder / LIBRARY_FOLDER / (PRIVATE_PREFIX + soname)
        shutil.copyfile(library, copy)
        run("patchelf", "--set-soname", copy.name, copy)
        search_paths[copy] = "$ORIGIN"

    symbols = sorted({symbol for library in libraries for symbol in own_symbols(library)})
    replacements = [word for name in by_soname for word in ("--replace-needed", name, PRIVATE_PREFIX + name)]
    with tempfile.NamedTemporaryFile("w") as renames:
        renames.writelines(f"{symbol} {PRIVATE_PREFIX}{symbol}\n" for symbol in symbols)
        renames.flush()
        for copy, search_path in search_paths.items():
            run("patchelf", "--rename-dynamic-symbols", renames.name, copy)
            run("patchelf", *replacements, copy)
            run("patchelf", "--force-rpath", "--set-rpath", search_path, copy)


if __name__ == "__main__":
    bundle(*map(Path, sys.argv[1:]))
