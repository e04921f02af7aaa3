"""Emulated accelerators on one host. Time is only bounded from below, by what the model itself demands."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from child_process import wait_until
from command_line import run, started
from numbered_rows import ALL_IDS, numbered_table, write_table
from process_resources import children_of, is_running, needs_proc, thread_count

import headrace
from headrace.benchmark.page_cache import evict_from_page_cache
from headrace.latency import Latency


def checksum_of(ids):
    digest = headrace.Digest()
    digest.update(numbered_table(ids))
    return f"{digest.value:016x}"


@pytest.mark.parametrize("pacing", ["deadline", "blocking"])
def test_a_paced_run_lasts_its_steps(folder, pacing):
    result = headrace.bench(folder, batch_size=100, step_seconds=0.002, epochs=2, pacing=pacing)
    busy = 2 * len(ALL_IDS) / 100 * 0.002
    assert result.seconds >= busy
    assert (busy - 0.002) / result.seconds <= result.utilisation <= 1
    assert result.checksum == checksum_of(ALL_IDS * 2)
    for epoch in result.epochs:
        assert epoch.utilisation == pytest.approx(epoch.rows_per_second * 0.002 / 100, rel=1e-5)
    assert len(result.epochs) == 2


def test_a_missed_pass_mark_is_a_finding(folder):
    # No loader hands over a batch in a microsecond.
    options = ["bench", folder, "--step-seconds", 1e-6, "--batch-size", 500, "--epochs", 20]
    missed = run(*options)
    assert (missed.code, missed.err) == (1, "")
    assert "MISSES the pass mark of 70%" in missed.out
    assert run(*options, "--pass-mark", "0%").code == 0
    assert run("bench", folder, "--json").json()["passed"] is None


def test_where_the_pace_comes_from(folder):
    def pace(**options):
        result = headrace.bench(folder, epochs=2, **options)
        return result.batch_size, result.step_seconds

    assert pace(accelerator="mi355") == (18432, 0.0005625)
    assert pace(accelerator="b200", batch_size=6144) == (6144, 0.000375 / 2)
    assert pace(accelerator="b200", step_seconds=0.001) == (12288, 0.001)
    assert pace(accelerator="b200", step_seconds=0) == (12288, None)
    overrides = ["++workload.train.computation_time=0.002", "reader.batch_size=500"]
    assert pace(workload="dlrm", overrides=overrides, columns=["id"]) == (500, 0.002)


@needs_proc
def test_step_threads_change_no_value_and_end_with_the_run(folder):
    before = thread_count()
    for threads in (2, 7, "all"):
        assert headrace.bench(folder, batch_size=7, step_threads=threads).checksum == checksum_of(ALL_IDS)
    wait_until(lambda: thread_count() <= before)


def test_figures_agree_with_each_other(folder, io):
    result = headrace.bench(folder, batch_size=100, io=io, steps=25)
    assert (result.batches, result.wait_latency.count) == (25, 24)
    assert result.read_latency.count * result.mean_read_bytes == pytest.approx(result.bytes_read, rel=0.5)
    for latency in (result.read_latency, result.wait_latency):
        assert 0 <= latency.p50 <= latency.p90 <= latency.p99 <= latency.max <= result.seconds
    assert {"loop", "headrace-decode"} <= result.thread_cpu_seconds.keys()
    assert sum(map(sum, result.thread_cpu_seconds.values())) >= result.cpu_seconds * 0.999
    assert result.bytes_on_disk == sum(path.stat().st_size for path in folder.iterdir())


def test_the_loader_times_every_read_and_every_later_batch(any_folder, io):
    with headrace.Loader(any_folder, 100, io=io) as loader:
        batches = [*loader, *loader]
    stats = loader.stats()
    assert stats["read_latency"]["count"] == stats["read_requests"] > 0
    assert stats["read_latency"]["max"] > 0
    assert stats["wait_latency"]["count"] == len(batches) - 2


def test_percentiles_of_chained_histograms():
    assert Latency.of([(1, 50), (3, 9), (2, 30), (2, 10), (4, 1)]) == Latency(100, 1, 2, 3, 4)
    assert Latency.of([]).count == 0


def test_repeats_give_the_median_run(folder):
    result = headrace.bench(folder, repeats=3)
    lowest, median, highest = sorted(each.rows_per_second for each in result.runs)
    assert result.rows_per_second == median
    assert vars(result.spread["rows_per_second"]) == {"median": median, "lowest": lowest, "highest": highest}


def test_the_cache_is_measured(tmp_path):
    # Large enough that opening a file does not bring it all in.
    table = pa.table({"id": np.arange(10**6)})
    folder = tmp_path / "large"
    for name in ("a.arrow", "b.arrow"):
        write_table(folder / name, table)
    assert headrace.bench(folder, warm=True).cache == "warm"
    cold = headrace.bench(folder, cold=True, repeats=2, io="direct")
    if cold.bytes_from_disk == 0:
        pytest.skip("the temporary folder is not on a disk")
    assert [each.cache for each in cold.runs] == ["cold", "cold"]
    headrace.bench(folder, warm=True)
    evict_from_page_cache([max(folder.iterdir())])
    assert headrace.bench(folder).cache == "partly warm"


def test_accelerators_step_together_on_equal_shares(folder, tmp_path):
    earlier = children_of()
    options = ["--accelerators", 3, "--batch-size", 50, "--step-seconds", 0.001, "--pass-mark", 0]
    result = run("bench", folder, *options, "--epochs", 2, "--summary", tmp_path, "--json").json()
    each = result["accelerators"]
    shares = [ALL_IDS[start : start + 300] * 2 for start in (0, 300, 600)]
    assert [one["checksum"] for one in each] == list(map(checksum_of, shares))
    for total in ("rows", "batches", "bytes_read", "cpu_seconds", "peak_memory_bytes"):
        assert result[total] == sum(one[total] for one in each)
    assert result["wait_latency"]["max"] == max(one["wait_latency"]["max"] for one in each)
    assert set(children_of()) <= set(earlier)

    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [summary[key] for key in ("num_accelerators", "num_hosts", "epochs")] == [3, 1, 2]
    metric = summary["metric"]
    assert metric["train_au_meet_expectation"] == "success"
    rates = [percent / 100 * 3 * 50 / 0.001 for percent in metric["train_au_percentage"]]
    assert metric["train_throughput_samples_per_second"] == pytest.approx(rates, rel=1e-4)


def test_an_open_dataset_is_shared_out(folder):
    result = headrace.bench(headrace.open(folder).slice(100, 301), accelerators=2)
    expected = [checksum_of(range(100, 200)), checksum_of(range(200, 300))]
    assert [each.checksum for each in result.accelerators] == expected


def test_bad_data_in_one_share_stops_them_all(folder):
    earlier = children_of()
    path = max(folder.iterdir())
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\xff" * 4000)
    with pytest.raises(headrace.CorruptError, match=path.name):
        headrace.bench(folder, batch_size=10, accelerators=2)
    assert set(children_of()) <= set(earlier)


@needs_proc
@pytest.mark.parametrize("victim", ["child", "parent", "interrupt"])
def test_no_process_outlives_a_run(folder, victim):
    with started("bench", folder, "--accelerators", 2, "--step-seconds", 0.01, "--epochs", 10**9) as parent:
        wait_until(lambda: len(children_of(parent.pid)) == 2)
        children = children_of(parent.pid)
        tasks = [Path(f"/proc/{child}/task") for child in children]
        wait_until(lambda: all(len(list(each.iterdir())) > 4 for each in tasks))
        if victim == "child":
            os.kill(children[1], signal.SIGKILL)
            assert "accelerator 1 was killed" in parent.communicate()[1]
            assert parent.returncode == 2
        elif victim == "interrupt":
            parent.send_signal(signal.SIGINT)
            assert parent.communicate()[1] == "interrupted\n"
        else:
            parent.kill()
        wait_until(lambda: not any(map(is_running, children)))


def test_a_small_dataset_is_not_valid_for_mlperf(folder):
    assert "not a valid run" in run("bench", folder, "--workload", "dlrm", "--columns", "id").out
    assert headrace.bench(folder).large_enough_for_mlperf is None


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"accelerator": "a100"}, "b200"),
        ({"accelerator": "b200"}, "single step"),
        ({"accelerators": 0}, "accelerators"),
        ({"accelerators": 10**6}, "accelerators"),
        ({"step_seconds": -1}, "step_seconds"),
        ({"step_seconds": float("nan")}, "step_seconds"),
        ({"step_threads": 0}, "step_threads"),
        ({"pacing": "spin"}, "pacing"),
        ({"pass_mark": 70}, "pass_mark"),
        ({"batch_size": 0}, "batch_size"),
        ({"repeats": 0}, "repeats"),
        ({"cold": True, "warm": True}, "both"),
        ({"overrides": ["train.epochs=2"]}, "no workload"),
        ({"summary": "part-0000.parquet"}, "json"),
        ({"summary": "/no/such/folder/summary.json"}, "cannot be written"),
        ({"accelerators": 2, "prefetch": 0}, "prefetch"),
    ],
)
def test_bad_arguments(folder, options, words):
    with pytest.raises(headrace.Error, match=words):
        headrace.bench(folder, **options)
