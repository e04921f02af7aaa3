"""Jobs of several stages."""

import itertools
import json
import shutil
import threading
import time
from pathlib import Path

import fsspec
import numpy as np
import pytest
from child_process import run_in_child
from job_outputs import InlineExecutor, contents, dies_at_step, table_of
from sorting_job import Sorting

import headrace
from headrace.jobs.stage import Stage, Task

JOB = Sorting()
STAGES = "data/_headrace/work/stages"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    JOB.run(folder, workers=1)
    return folder


def keys_of(source, **options):
    return table_of(headrace.open(source, **options))["key"].to_pylist()


def run_partly(out, units, job=JOB):
    with pytest.raises(KeyboardInterrupt):
        job.run(out, executor=InlineExecutor(units))


def test_the_data_lies_beside_the_other_files_and_is_opened_alone(whole):
    assert sorted(path.name for path in whole.iterdir()) == ["_headrace.data", "data", "least", "report.json"]
    assert keys_of(whole) == keys_of(whole / "data") == keys_of(f"{whole}/data/*.parquet") == JOB.expected()
    assert (whole / "least/1.txt").read_text() == str(JOB.keys(1).min())
    assert not (whole / "data/_headrace/work").exists()
    assert headrace.status(whole).state == headrace.status(whole / "data").state == "finished"


def test_costs_are_counted_for_each_unit(whole):
    costs = json.loads((whole / "report.json").read_text())
    assert [cost["written_files"] for cost in costs["scatter"]] == [2] * 3
    assert [(cost["opens"], cost["reads"]) for cost in costs["sort"]] == [(3, 3)] * 2


@pytest.mark.parametrize("executor", ["local", "processes"])
def test_workers_change_nothing(whole, out, executor):
    steps = []
    JOB.run(out, workers=3, executor=executor, progress=lambda done, total: steps.append(done / total))
    assert contents(out) == contents(whole)
    assert steps == sorted(steps)
    assert steps[-1] == 1


def test_a_remote_folder(tmp_path):
    filesystem = fsspec.filesystem("memory")
    JOB.run(str(tmp_path), filesystem)
    assert keys_of(str(tmp_path), filesystem=filesystem) == JOB.expected()
    assert not [name for name in filesystem.find(str(tmp_path)) if "/work/" in name]


@pytest.mark.parametrize("units", [2, 3, 4])
def test_a_second_run_does_only_what_is_left(whole, out, units):
    run_partly(out, units)
    for source in (out, out / "data"):
        with pytest.raises(headrace.CorruptError, match="not finished"):
            headrace.open(source)
    JOB.run(out, executor=(executor := InlineExecutor()))
    assert executor.units == 5 - units
    assert contents(out) == contents(whole)


def test_other_scratch_settings_start_again(whole, out):
    run_partly(out, 5, Sorting(buckets=4))
    JOB.run(out)
    assert contents(out) == contents(whole)
    Sorting(buckets=4).run(out, executor=InlineExecutor(0))


def test_other_settings_and_other_files_are_refused(whole, out):
    with pytest.raises(headrace.UsageError, match="rows was 3000 and is now 5"):
        Sorting(rows=5).run(whole)
    (out / "data").mkdir(parents=True)
    with pytest.raises(headrace.UsageError, match="other things, such as 'data'"):
        JOB.run(out)


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[-20] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("units", "file", "damage"),
    [
        (3, "scatter/scratch/1-", flip_a_bit),
        (3, "scatter/scratch/1-", Path.unlink),
        (3, "scatter/scratch/1-", lambda file: file.write_bytes(file.read_bytes()[:5000])),
        (3, "scatter/scratch/1-", lambda file: shutil.copy(file.with_name("0-"), file)),
        (2, "scatter/done/1,3000", flip_a_bit),
        (3, "scatter/results", flip_a_bit),
        (3, "sort/tasks", flip_a_bit),
        (3, "../beside/least%2F1.txt", Path.unlink),
    ],
)
def test_damaged_scratch_is_named_and_then_written_again(whole, out, units, file, damage):
    run_partly(out, units)
    damage(out / STAGES / file)
    with pytest.raises(headrace.CorruptError, match=file.rpartition("%2F")[2]):
        JOB.run(out)
    JOB.run(out, executor=InlineExecutor(3))
    assert contents(out) == contents(whole)


@pytest.mark.parametrize("lost", ["data/part-00001.parquet", "least/2.txt"])
def test_a_lost_file_is_noticed_and_restored(whole, out, lost):
    shutil.copytree(whole, out)
    (out / lost).unlink()
    assert headrace.status(out).state == "damaged"
    JOB.run(out)
    assert contents(out) == contents(whole)


def kill_at_every_step(whole, out):
    whole, out = Path(whole), Path(out)
    for step in itertools.count(0, 3):
        if not dies_at_step(lambda: JOB.run(out, workers=1), step):
            break
        try:
            assert keys_of(out) == JOB.expected()
        except headrace.Error:
            dies_at_step(lambda: JOB.run(out, workers=1), step * 7 % 60)
        JOB.run(out, workers=1)
        assert contents(out) == contents(whole), step
        shutil.rmtree(out)
    return step


def test_a_kill_in_any_stage_loses_nothing(whole, out):
    assert run_in_child(kill_at_every_step, whole, out) > 50


def test_any_range_of_a_large_file_reads_back(out):
    random = np.random.default_rng(0)
    data = random.integers(0, 256, (3 << 20) + 5, np.uint8)

    class Ranges(Sorting):
        def stages(self):
            return [Stage("ranges", lambda _: [Task(1)], self.ranges), *super().stages()]

        def ranges(self, unit):
            with unit.create_scratch() as file:
                for piece in np.split(data, [0, 7, 4096, 1 << 20, 2 << 20, 5 << 19]):
                    file.write(piece)
            with unit.scratch.open(file.name) as opened:
                ends = [
                    (0, 0),
                    (0, len(data)),
                    (4096, 8192),
                    *np.sort(random.integers(0, len(data), (20, 2))),
                ]
                for start, stop in ends:
                    assert np.array_equal(opened.read(int(start), int(stop - start)), data[start:stop])

    assert Ranges().run(out).rows == 9000


def test_units_at_work_stay_within_the_memory(out):
    room = threading.Semaphore(2)

    class Counted(Sorting):
        def scatter(self, unit):
            assert room.acquire(blocking=False)
            time.sleep(0.01)
            room.release()
            return super().scatter(unit)

    assert Counted(parts=8).run(out, workers=8, memory=25).rows == 24000
