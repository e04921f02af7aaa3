"""The wheel, installed in plain virtual environments outside the checkout."""

import os
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from sample_files import SAMPLES

pytestmark = pytest.mark.timeout(900)

CHECKOUT = Path(__file__).resolve().parents[2]
FRAMEWORKS = {"torch": "torch==2.13.0", "jax": "jax", "tensorflow": "tensorflow-cpu"}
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
ADD_TWO_AND_TWO = {
    "torch": "import torch; assert torch.tensor([2, 2]).sum() == 4",
    "jax": "import jax; assert jax.numpy.array([2, 2]).sum() == 4",
    "tensorflow": "import tensorflow; assert tensorflow.reduce_sum([2, 2]) == 4",
}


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


def declared_bounds(name):
    (requirement,) = (
        found for found in map(Requirement, metadata.requires("headrace")) if found.name == name
    )
    return {bound.operator: bound.version for bound in requirement.specifier}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built in the folder of `make build`, so that nothing is compiled again."""
    folder = tmp_path_factory.mktemp("wheel")
    options = ["--no-build-isolation", "--no-deps", "--config-settings=build-dir=build/release"]
    run(sys.executable, "-m", "pip", "wheel", *options, "--wheel-dir", folder, CHECKOUT)
    (path,) = folder.glob("*.whl")
    return path


def test_the_wheel_holds_types_private_libraries_and_their_licences(wheel):
    with zipfile.ZipFile(wheel) as archive:
        paths = [Path(name) for name in archive.namelist()]
    assert len(paths) == len(set(paths))
    assert {Path("headrace/py.typed"), Path("headrace/_core.pyi")} <= set(paths)

    libraries = [path.name for path in paths if path.parent.name == "_libraries"]
    assert libraries
    assert all(name.startswith("headrace_") for name in libraries)
    licensed = {
        path.parts[3].removeprefix("lib") for path in paths if path.parts[1:3] == ("licenses", "bundled")
    }
    bundled = {name.removeprefix("headrace_lib").partition(".")[0] for name in libraries}
    assert bundled | {"zstd", "bzip2", "lz4-c", "xxhash"} <= licensed


@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_the_wheel_works_with_the_declared_versions(wheel, tmp_path, age):
    pyarrow, numpy = declared_bounds("pyarrow"), declared_bounds("numpy")
    versions = {
        "oldest": [f"pyarrow=={pyarrow['>=']}", f"numpy=={numpy['>=']}"],
        "newest": [f"pyarrow=={int(pyarrow['<']) - 1}.*"],
    }
    programs = install(tmp_path, wheel, *versions[age])
    run(programs / "python", "-c", READ_BACK, folder=tmp_path)
    assert "price" in run(programs / "headrace", "inspect", "rows.parquet", folder=tmp_path)


@pytest.fixture(scope="module")
def beside_frameworks(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("frameworks"), wheel, *FRAMEWORKS.values())


@pytest.mark.frameworks
@pytest.mark.parametrize("first", ["headrace", "framework"])
@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_it_works_beside_a_framework(beside_frameworks, tmp_path, framework, first):
    imported_first = "headrace" if first == "headrace" else framework
    program = [f"import {imported_first}", ADD_TWO_AND_TWO[framework], READ_BACK, "print('done')"]
    assert run(beside_frameworks / "python", "-c", "\n".join(program), folder=tmp_path) == "done\n"


@pytest.mark.frameworks
def test_mds_goes_to_and_from_mosaicml_streaming(beside_frameworks, tmp_path):
    pip = [sys.executable, "-m", "pip", "--python", beside_frameworks / "python", "install", "--no-compile"]
    # It declares the clients of every cloud, of which it needs none.
    run(*pip, "--no-deps", "mosaicml-streaming==0.13.0")
    run(*pip, "Brotli", "catalogue", "pillow", "python-snappy", "tqdm", "xxhash<4", "zstd")
    exchange = Path(__file__).with_name("streaming_exchange.py")
    assert run(beside_frameworks / "python", exchange, folder=tmp_path) == "done\n"


@pytest.mark.frameworks
def test_records_go_to_and_from_tensorflow_and_array_record(beside_frameworks, tmp_path):
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        beside_frameworks / "python",
        "install",
        "--no-compile",
        "array_record",
    )
    exchange = Path(__file__).with_name("tensorflow_exchange.py")
    assert run(beside_frameworks / "python", exchange, SAMPLES, folder=tmp_path) == "done\n"
