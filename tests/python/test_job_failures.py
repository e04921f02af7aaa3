"""Jobs that are killed, interrupted or out of space."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from child_process import PATIENCE_SECONDS, run_in_child
from command_line import run, started, started_on_terminal
from job_outputs import contents, dies_at_step, table_of
from numbered_rows import write_table

import headrace
from headrace.jobs import conversion

# A map that crawls while the file "slow" exists, and that dies while "deadly" does.
SLOW_MAP = """
import multiprocessing, os, pathlib, time

def crawl(batch):
    if batch["id"][0].as_py() > 0 and os.path.exists("slow"):
        pathlib.Path(f"worker-{os.getpid()}").touch()
        time.sleep(0.2)
    if multiprocessing.parent_process() and os.path.exists("deadly"):
        os._exit(9)
    return batch
"""


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def convert_and_die(source, out, step, options):
    return dies_at_step(lambda: headrace.convert(source, out, **options), step)


def kill_at_every_step(source, scratch, is_repair):
    conversion._MOST_UNIT_SHARDS = 2
    options = {"max_rows": 200, "where": "id > 450", "workers": 2}
    whole, out = Path(scratch, "whole"), Path(scratch, "out")
    headrace.convert(source, whole, **options)
    for step in itertools.count():
        if is_repair:
            shutil.copytree(whole, out)
            (out / "part-00001.parquet").unlink()
        if not convert_and_die(source, out, step, options):
            break
        try:
            assert table_of(out) == table_of(whole)
        except headrace.Error:
            # The run that resumes is killed too, at another step.
            convert_and_die(source, out, step * 7 % 40, options)
        headrace.convert(source, out, **options)
        assert contents(out) == contents(whole), step
        shutil.rmtree(out)
    return step


@pytest.mark.parametrize("is_repair", [False, True])
def test_a_kill_at_any_step_loses_nothing(folder, tmp_path, is_repair):
    assert run_in_child(kill_at_every_step, folder, tmp_path, is_repair) > 20


@pytest.fixture
def slow_command(tmp_path, out, monkeypatch):
    """Two units, each of which would take half a minute."""
    block = pa.table({"id": np.ones(1 << 20, np.int8)})
    write_table(
        tmp_path / "long.parquet", pa.concat_tables([pa.table({"id": np.zeros(1, np.int8)}), *[block] * 20])
    )
    (tmp_path / "slow_map.py").write_text(SLOW_MAP)
    (tmp_path / "slow").touch()
    monkeypatch.chdir(tmp_path)
    return ["convert", "long.parquet", out, "--map", "slow_map:crawl", "--max-rows", 17 << 20, "--workers", 2]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def workers():
    return [int(path.name.partition("-")[2]) for path in Path().glob("worker-*")]


def is_alive(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def finish(command):
    Path("slow").unlink()
    with started(*command) as child:
        assert child.wait(PATIENCE_SECONDS) == 0


@pytest.mark.parametrize("executor", ["local", "processes"])
def test_ctrl_c_stops_units_midway(slow_command, out, executor):
    with started(*slow_command, "--executor", executor, start_new_session=True) as child:
        wait_until(workers)
        os.killpg(child.pid, signal.SIGINT)
        assert child.communicate(timeout=PATIENCE_SECONDS) == ("", "interrupted\n")
    assert child.returncode == 130
    assert not any(map(is_alive, workers()))
    assert (headrace.status(out).state, headrace.status(out).done_units) == ("stopped", 0)
    assert not list(out.rglob("*shard*"))


def test_a_kill_in_the_middle_of_a_shard_leaves_no_worker_lock_or_draft(slow_command, out, tmp_path):
    with started(*slow_command, "--executor", "processes") as child:
        wait_until(lambda: len(workers()) == 2 and headrace.status(out).done_share > 0)
        assert headrace.status(out).state == "running"
        child.kill()
    assert list(out.rglob("*.draft"))
    wait_until(lambda: not any(map(is_alive, workers())))
    assert headrace.status(out).state == "stopped"
    finish(slow_command)
    with started(*[tmp_path / "whole" if part == out else part for part in slow_command]) as child:
        assert child.wait(PATIENCE_SECONDS) == 0
    assert contents(out) == contents(tmp_path / "whole")


def test_a_dead_worker_is_one_line(slow_command):
    Path("deadly").touch()
    with started(*slow_command, "--executor", "processes") as child:
        error, hint = child.communicate(timeout=PATIENCE_SECONDS)[1].splitlines()
    assert child.returncode == 2
    assert error.endswith("a worker died")
    assert "run again" in hint


def test_progress_shows_on_a_terminal(slow_command):
    with started_on_terminal(*slow_command) as (_, pieces):
        assert any("converting [" in piece for piece in pieces)


@pytest.fixture
def noise(tmp_path):
    """Six megabytes that cannot be compressed."""
    values = np.random.default_rng(3).integers(2**63, size=750_000)
    return write_table(tmp_path / "noise.arrow", pa.table({"value": values}))


def run_out_of_space(source, out, whole, make_room):
    command = ["convert", source, out, "--max-rows", 4000]
    failed = run(*command)
    assert failed.code == 2
    assert not [*out.glob("part-*"), *out.rglob("*.draft")]
    assert headrace.status(out).state == "stopped"
    make_room()
    assert run(*command).code == 0
    headrace.convert(source, whole, max_rows=4000)
    assert contents(out) == contents(whole)
    return failed.err


def fill_a_small_disk(source, disk, whole):
    ballast = Path(disk, "ballast")
    ballast.write_bytes(bytes(5 << 20))
    return run_out_of_space(source, Path(disk, "out"), Path(whole), ballast.unlink)


def test_a_full_disk(noise, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"', disk]
    if not shutil.which("unshare") or subprocess.run([*mount, "true"], check=False).returncode != 0:
        pytest.skip("a small file system cannot be mounted here")
    program = "import sys, test_job_failures; print(test_job_failures.fill_a_small_disk(*sys.argv[1:]))"
    command = [*mount, sys.executable, "-c", program, noise, disk, tmp_path / "whole"]
    error, hint = subprocess.check_output(command, cwd=Path(__file__).parent, text=True).strip().splitlines()
    assert "No space left on device" in error
    assert "again" in hint


def exceed_a_file_size_limit(source, out, whole):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    return run_out_of_space(
        source, Path(out), Path(whole), lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    )


def test_a_write_that_fails_midway(noise, out, tmp_path):
    error, hint = run_in_child(exceed_a_file_size_limit, noise, out, tmp_path / "whole").splitlines()
    assert "File too large" in error
    assert "again" in hint
