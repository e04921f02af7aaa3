"""`bench` under MPICH. Its forking launcher and shared-memory transport open no network socket."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import Run, run

LAUNCHER = Path(sys.executable).with_name("mpiexec.gforker")
BENCH = [sys.executable, "-m", "headrace", "bench"]

pytestmark = pytest.mark.skipif(not LAUNCHER.exists(), reason="needs the mpich package")


def mpirun(*arguments):
    settings = {"UCX_TLS": "self,sm", "MPIR_CVAR_CH4_NETMOD": "ucx", "MPIEXEC_TIMEOUT": "60"}
    command = [LAUNCHER, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, check=False)
    return Run(done.returncode, done.stdout, done.stderr)


def test_ranks_give_the_result_of_as_many_children(folder, tmp_path):
    options = [folder, "--batch-size", 50, "--step-seconds", 0.001, "--pass-mark", 0, "--json"]
    ranks = mpirun("-n", 3, *BENCH, *options, "--repeats", 2, "--warm", "--summary", tmp_path)
    assert (ranks.code, ranks.err) == (0, "")
    result, expected = ranks.json(), run("bench", *options, "--accelerators", 3).json()
    for key in ("checksum", "rows", "batches", "bytes_delivered"):
        assert result[key] == expected[key]
    assert [each["rank"] for each in result["accelerators"]] == [0, 1, 2]
    assert (len(result["hosts"]), len(result["runs"]), result["cache"]) == (1, 2, "warm")
    assert json.loads((tmp_path / "summary.json").read_text())["num_accelerators"] == 3


def test_one_slow_rank_holds_up_the_other(folder):
    options = [*BENCH, folder, "--batch-size", 50, "--json", "--step-seconds"]
    ranks = mpirun("-n", 1, *options, 0.001, ":", "-n", 1, *options, 0.02)
    assert ranks.code == 1
    assert ranks.json()["accelerators"][0]["seconds"] >= 5 * 0.02


def test_bad_data_on_one_rank_stops_them_all(folder):
    path = max(folder.iterdir())
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\xff" * 4000)
    ranks = mpirun("-n", 2, *BENCH, folder, "--batch-size", 10)
    assert (ranks.code, ranks.out, ranks.err.count("error:")) == (1, "", 1)
    assert ranks.err.startswith("error: rank 1 on ")
    assert path.name in ranks.err


@pytest.mark.parametrize(
    ("difference", "words"),
    [(["--columns", "cost"], "rank 1 on"), (["--epochs", 2], "differ"), (["--accelerators", 5], "2 ranks")],
)
def test_ranks_that_disagree_do_not_hang(folder, difference, words):
    ranks = mpirun("-n", 1, *BENCH, folder, ":", "-n", 1, *BENCH, folder, *difference)
    assert (ranks.code, ranks.out, ranks.err.count("error:")) == (2, "", 1)
    assert words in ranks.err


def test_without_mpi4py(folder, monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "4")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    assert "headrace[mpi]" in run("bench", folder).err
    assert run("bench", folder, "--no-mpi").code == 0
