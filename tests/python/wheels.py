"""Builds the wheel, and installs it in plain virtual environments outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
NO_CLOUD_OR_DEVICE = {"JAX_PLATFORMS": "cpu", "NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true"}

# Every codec, so that the bundled libraries run, and a decimal, which pyarrow decodes for the engine.
READ_BACK = """
import decimal, sys, headrace, pyarrow as pa, pyarrow.parquet as pq
assert headrace.__file__.startswith(sys.prefix)
ids = range(1000)
table = pa.table({"id": ids, "text": list(map(str, ids)), "price": list(map(decimal.Decimal, ids))})
for codec in ("snappy", "gzip", "brotli", "zstd", "lz4"):
    pq.write_table(table, "rows.parquet", compression=codec)
    batches = [pa.record_batch(batch) for batch in headrace.Loader("rows.parquet", 300)]
    assert pa.Table.from_batches(batches).to_pydict() == table.to_pydict()
    assert next(iter(headrace.Loader("rows.parquet", 300)))["id"].sum() == sum(range(300))
"""


def run(*command, folder=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(
        command, cwd=folder, env=environment | NO_CLOUD_OR_DEVICE, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def install(folder, *requirements):
    """Makes a virtual environment, and returns its folder of programs."""
    programs = folder / "venv" / "bin"
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    run(
        sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-compile", *requirements
    )
    return programs


def build_wheel(folder):
    """Built in the folder of `make build`, so that nothing is compiled again."""
    options = ["--no-build-isolation", "--no-deps", "--config-settings=build-dir=build/release"]
    run(sys.executable, "-m", "pip", "wheel", *options, "--wheel-dir", folder, CHECKOUT)
    (path,) = folder.glob("*.whl")
    return path
