"""The promises of the order, over a thousand seeded mixes, worlds and settings."""

import random
from collections import Counter
from typing import NamedTuple

import pytest
from ranks import STREAM_SPAN, all_ids, global_batches, read_world, stream_of, write_stream

import headrace

METHODS = ["random", "stratified", "per_stream", "device_per_stream"]
RUNS_OF_EACH_METHOD = 300


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    """Several for each place in a mix."""
    chance = random.Random(0)

    def write(stream):
        layout = [
            [chance.randint(1, 9) for _ in range(chance.randint(1, 3))] for _ in range(chance.randint(1, 6))
        ]
        return write_stream(tmp_path_factory.mktemp("stream"), stream, layout)

    return [[write(stream) for _ in range(6)] for stream in range(4)]


class Run(NamedTuple):
    streams: list
    due: list  # What each stream gives an epoch, before rounding.
    worlds: list  # Two of (batch size, world size).
    options: dict


def divisors(number):
    return [divisor for divisor in range(1, number + 1) if number % divisor == 0]


def random_weights(chance, sizes):
    if chance.random() < 0.3:
        shares = [chance.uniform(0.05, 1) for _ in sizes]
        return [{"proportion": share} for share in shares], [
            sum(sizes) * share / sum(shares) for share in shares
        ]
    weights = [
        chance.choice(
            [
                {},
                {},
                {"repeat": chance.choice([2, 3, chance.uniform(0.5, 3)])},
                {"choose": chance.randint(1, 60)},
            ]
        )
        for _ in sizes
    ]
    return weights, [
        weight.get("choose", size * weight.get("repeat", 1))
        for weight, size in zip(weights, sizes, strict=True)
    ]


def random_run(datasets, method, seed):
    chance = random.Random(f"{method} {seed}")
    chosen = [chance.choice(choices) for choices in datasets[: chance.randint(1, 4)]]
    weights, due = random_weights(chance, [len(dataset) for dataset in chosen])
    global_batch_size = chance.choice([1, 2, 4, 6, 8, 12, 15, 24])
    lanes = chance.choice([lanes for lanes in divisors(global_batch_size) if lanes <= 6])
    worlds = []
    for _ in range(2):
        size = chance.choice([size for size in divisors(global_batch_size) if size <= 4])
        batch_sizes = divisors(global_batch_size // size)
        if method == "device_per_stream":  # Only these give one order in every world.
            batch_sizes = [rows for rows in batch_sizes if global_batch_size // lanes % rows == 0]
        worlds.append((chance.choice(batch_sizes), size))
    shuffle = chance.choice([False, "blocks", True, True])
    options = {
        "batching": method,
        "global_batch_size": global_batch_size,
        "lanes": lanes,
        "shuffle": shuffle,
        "shuffle_window": chance.choice([None, chance.randint(1, 30)]) if shuffle is True else None,
        "seed": seed,
        "last_batch": chance.choice(["short", "short", "pad", "drop"]),
        "threads": 1,
    }
    streams = [headrace.Stream(dataset, **weight) for dataset, weight in zip(chosen, weights, strict=True)]
    return Run(streams, due, worlds, options)


def check_batch_sizes(run, steps):
    batch_size = run.worlds[0][0]
    for step in steps:
        assert any(batch.ids for batch in step)
        for batch in step:
            assert batch.rows == (
                batch_size if run.options["last_batch"] == "pad" else max(len(batch.ids), 1)
            )
            assert run.options["last_batch"] != "drop" or len(batch.ids) == batch_size


def check_rows(run, steps):
    counts = Counter(all_ids(steps))
    for index, (stream, due) in enumerate(zip(run.streams, run.due, strict=True)):
        times = [counts.pop(index * STREAM_SPAN + row, 0) for row in range(len(stream.source))]
        assert max(times) < (due + 1) / len(times) + 1
        if run.options["last_batch"] != "drop":
            assert abs(sum(times) - due) < 1.001
            assert max(times) - min(times) <= 1
    assert not counts


def check_method(run, steps):
    method, size = run.options["batching"], run.options["global_batch_size"]
    for step, ids in zip(steps, global_batches(steps), strict=True):
        if method == "per_stream":
            assert len({batch.stream for batch in step}) == 1
        if method.endswith("per_stream"):
            assert all(str(stream_of(row)) == batch.stream for batch in step for row in batch.ids)
        if method == "stratified" and len(ids) == size:
            quotas = Counter(map(stream_of, ids))
            # A stream's due is rounded to rows, and then again when the tail is set aside.
            slack = 1 + 3 / (sum(run.due) // size or 1)
            assert all(
                abs(quotas[index] - size * due / sum(run.due)) < slack for index, due in enumerate(run.due)
            )


def fills_a_step(run):
    smallest = min(run.due) if run.options["batching"].endswith("per_stream") else sum(run.due) - len(run.due)
    return run.options["last_batch"] != "drop" or smallest > run.options["global_batch_size"]


@pytest.mark.parametrize("method", METHODS)
def test_every_world_sees_one_order_and_resumes_it(datasets, method):
    for seed in range(RUNS_OF_EACH_METHOD):
        run = random_run(datasets, method, seed)
        if not fills_a_step(run):
            run.options["last_batch"] = "short"
        print(seed, run)
        first_world, other_world = run.worlds
        steps, _ = read_world(run.streams, *first_world, epochs=2, **run.options)
        for epoch in (steps[: len(steps) // 2], steps[len(steps) // 2 :]):
            check_rows(run, epoch)
        check_batch_sizes(run, steps)
        check_method(run, steps)

        # A third of the runs stop at once, and so compare whole runs.
        stop = random.Random(seed).randint(0, len(steps)) if seed % 3 else 0
        _, state = read_world(run.streams, first_world[0], 1, epochs=2, steps_taken=stop, **run.options)
        rest, _ = read_world(run.streams, *other_world, epochs=2, state=state, **run.options)
        assert global_batches(rest) == global_batches(steps[stop:])
