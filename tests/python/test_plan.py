"""A plan says what the loader then does."""

import numpy as np
import pytest
from child_process import run_in_child
from command_line import run
from delivery import raises_naming
from ranks import global_batches, read_world, write_stream

import headrace
from headrace import Shards, Stream

SHARDS = Shards(2000, 1000, 64_000_000)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """A row's shard is its id over 50."""
    return write_stream(tmp_path_factory.mktemp("rows"), 0, [[25, 25]] * 120)


@pytest.mark.parametrize(
    "order",
    [{"shuffle": False}, {"shuffle": "blocks"}, {"shuffle": True}, {"shuffle": True, "shuffle_window": 100}],
    ids=str,
)
def test_steps_and_shuffle_quality_are_the_loaders(dataset, order):
    plan = headrace.plan(dataset, nodes=2, devices=2, batch_size=16, **order)
    batches = global_batches(read_world(dataset, 16, 4, **order)[0])
    assert plan.steps == len(batches)
    assert plan.shards_per_batch == pytest.approx(
        np.mean([len({row // 50 for row in ids}) for ids in batches]), rel=0.25
    )
    assert plan.shards_per_batch <= plan.ideal_shards_per_batch * 1.05


@pytest.mark.parametrize("method", ["random", "stratified", "per_stream", "device_per_stream"])
def test_only_border_blocks_are_downloaded_twice(dataset, method):
    streams = [Stream(dataset, proportion=share) for share in (0.2, 0.3, 0.5)]
    plan = headrace.plan(streams, nodes=4, devices=8, batch_size=4, batching=method)
    assert plan.stream_rows == [3600, 5400, 9000]
    assert 1 <= plan.duplication < 1.02


def test_shared_lanes_and_replicas_cost_what_they_must():
    assert headrace.plan(SHARDS, nodes=4, devices=8).duplication == pytest.approx(1, abs=0.002)
    assert headrace.plan(SHARDS, nodes=3, batch_size=4, lanes=4).duplication == pytest.approx(1.5, abs=0.002)
    assert headrace.plan(SHARDS, nodes=4, devices=8, replicas=4).duplication == pytest.approx(1, abs=0.002)
    assert headrace.plan(SHARDS, nodes=4, devices=8, replicas=16).duplication == pytest.approx(2, abs=0.002)
    with raises_naming(headrace.UsageError, "replicas"):
        headrace.plan(SHARDS, nodes=4, devices=8, replicas=3)


def test_the_least_cache_is_a_few_shards_a_lane():
    plan = headrace.plan(SHARDS, nodes=4, devices=8, batch_size=4)
    assert 8 * 64e6 <= plan.least_cache_bytes <= 8 * 4 * 64e6
    assert plan.warm_cache_bytes == pytest.approx(500 * 64e6, rel=0.01)


def memory_to_plan_a_billion_rows():
    import resource

    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    plan = headrace.plan(Shards(125_000, 8000, "64MB"), nodes=64, devices=8, batch_size=4)
    return plan.stream_rows, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024


def test_a_billion_rows_take_no_memory_for_each():
    rows, memory = run_in_child(memory_to_plan_a_billion_rows)
    assert rows == [10**9]
    assert memory < 50e6


def test_tiny_blocks_and_windows_are_not_listed_one_by_one():
    shards = headrace.Shards(64, 2**31, "100GB", block_rows=1)
    assert headrace.plan(shards, lanes=8, batch_size=64, shuffle_window=8).shards_per_batch >= 1


def test_the_command_takes_data_or_a_description(folder):
    described = run(
        "plan", "--shards", 2000, "--rows-per-shard", 1000, "--shard-size", 64_000_000, "--nodes", 4, "--json"
    )
    assert described.json() == vars(headrace.plan(SHARDS, nodes=4))
    mixed = run("plan", folder, folder, "--proportions", "3,1", "--devices", 2, "--batch-size", 8)
    assert "(1,505 + 501) in 126 steps of 16" in mixed.out


@pytest.mark.parametrize(
    "arguments",
    [[], ["--shards", 3], ["x", "--shards", 3], ["x", "--proportions", "1,2"], ["x", "--block-rows", 3]],
)
def test_the_command_refuses_half_a_description(arguments):
    refused = run("plan", *arguments)
    assert refused.code == 2
    assert "SRC" in refused.err
