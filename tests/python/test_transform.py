"""`transform=`: order, randomness, errors, state, and the life of its threads."""

import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from itertools import islice

import pytest
from child_process import PATIENCE_SECONDS, result_of, run_in_child, started_in_child, wait_until
from delivery import id_batches, raises_naming
from numbered_rows import ALL_IDS, write_numbered

import headrace

KEPT_UNTIL_EXIT = []


def ids(batch):
    return batch["id"].tolist()


def ids_and_draw(batch, rng):
    return ids(batch), int(rng.integers(2**62))


def transform_threads():
    return [thread for thread in threading.enumerate() if thread.name == "headrace-transform"]


@pytest.fixture(params=["counted", "unknown length"])
def source(request, folder):
    return headrace.open(folder, skip_bad=int(request.param != "counted"))


def test_calls_overlap_and_results_keep_their_order(folder):
    second_has_run = threading.Event()

    def first_waits_for_second(batch):
        if batch["id"][0] == 0:
            assert second_has_run.wait(PATIENCE_SECONDS)
        second_has_run.set()
        return ids(batch)

    loader = headrace.Loader(folder, 16, transform=first_waits_for_second, transform_threads=3)
    assert list(loader) == id_batches(headrace.Loader(folder, 16))


def test_any_callable_and_any_result(folder):
    assert list(next(iter(headrace.Loader(folder, 16, columns=["id"], transform=dict)))) == ["id"]
    assert list(headrace.Loader(folder, 600, transform=lambda _: None)) == [None, None]
    with raises_naming(headrace.UsageError, "transform", "function"):
        headrace.Loader(folder, 16, transform="decode")
    with raises_naming(headrace.UsageError, "transform_threads"):
        headrace.Loader(folder, 16, transform=ids, transform_threads=0)


def test_few_batches_run_ahead(folder):
    calls = []
    loader = headrace.Loader(folder, 16, transform=calls.append, transform_threads=3)
    batches = iter(loader)
    next(batches)
    wait_until(lambda: len(calls) >= 5)
    time.sleep(0.05)
    assert len(calls) == 1 + 3 + 1


def test_every_state_resumes_with_the_same_rows_and_draws(source):
    options = {"shuffle": True, "epochs": 2, "global_batch_size": 256, "transform": ids_and_draw}
    loader = headrace.Loader(source, 128, transform_threads=4, **options)
    states, whole = [loader.state_dict()], []
    for result in loader:
        whole.append(result)
        states.append(loader.state_dict())
    assert len({draw for _, draw in whole}) == len(whole) >= 16
    for received, state in enumerate(states):
        resumed = headrace.Loader(source, 128, transform_threads=1, **options)
        resumed.load_state_dict(state)
        assert list(resumed) == whole[received:]


def test_draws_follow_the_seed_and_the_place_on_any_world(source):
    def run(seed=0, world=None):
        options = {"global_batch_size": 128, "steps": 5, "seed": seed, "world": world}
        return list(headrace.Loader(source, 32, transform=ids_and_draw, **options))

    ranks = [run(world=headrace.World(rank, 2, 2)) for rank in range(2)]
    assert sorted(ranks[0] + ranks[1]) == sorted(run())
    assert not {draw for _, draw in run()} & {draw for _, draw in run(seed=1)}


@pytest.mark.parametrize("taken", [0, 1, 4, 7, 8, 9])
def test_loops_and_states_are_those_of_a_plain_loader(source, taken):
    def history(loader, read):
        events = []
        for move in (None, None, 5, None):
            batches = iter(loader)
            events += [[read(batch) for batch in islice(batches, taken)], loader.state_dict()]
            if move is not None:
                loader.set_epoch(move)
            del batches
            events.append(loader.state_dict())
        loader.close()
        return [*events, loader.state_dict()]

    plain = headrace.Loader(source, 256, shuffle=True, epochs=2)
    transformed = headrace.Loader(source, 256, shuffle=True, epochs=2, transform=ids, transform_threads=3)
    assert history(transformed, list) == history(plain, ids)


def test_a_state_may_be_loaded_after_iter_but_stops_a_running_loop(folder):
    loader = headrace.Loader(folder, 16, transform=ids)
    running = iter(loader)
    next(running)
    state = loader.state_dict()
    loader.load_state_dict(state)
    with raises_naming(headrace.UsageError, "stopped"):
        next(running)

    loader = headrace.Loader(folder, 16, transform=ids)
    superseded, fresh = iter(loader), iter(loader)
    loader.load_state_dict(state)
    with raises_naming(headrace.UsageError, "stopped"):
        next(superseded)
    assert next(fresh) == ALL_IDS[16:32]


def test_an_exception_arrives_in_its_turn_with_its_traceback(folder):
    def fail_on_third(batch):
        if batch["id"][0] == 32:
            raise ZeroDivisionError("mine")
        return ids(batch)

    loader = headrace.Loader(folder, 16, transform=fail_on_third, transform_threads=4)
    batches = iter(loader)
    assert next(batches) + next(batches) == ALL_IDS[:32]
    with pytest.raises(ZeroDivisionError, match="mine") as caught:
        next(batches)
    assert traceback.extract_tb(caught.value.__traceback__)[-1].name == "fail_on_third"
    with raises_naming(headrace.UsageError, "stopped"):
        next(batches)
    resumed = headrace.Loader(folder, 16)
    resumed.load_state_dict(loader.state_dict())
    assert ids(next(iter(resumed))) == ALL_IDS[32:48]


def test_stop_iteration_does_not_end_the_epoch_unseen(folder):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(headrace.Loader(folder, 16, transform=lambda _: next(iter(()))))


def test_an_error_of_the_engine_reaches_the_loop(tmp_path):
    paths = [write_numbered(tmp_path / f"{part}.parquet", range(100)) for part in range(2)]
    loader = headrace.Loader(tmp_path, 10, transform=ids)
    paths[1].unlink()
    with raises_naming(headrace.StorageError, "1.parquet"):
        list(loader)


def test_threads_end_with_the_loop(folder):
    loader = headrace.Loader(folder, 16, transform=ids, transform_threads=3)
    wait_until(lambda: not transform_threads())
    for _ in loader:
        assert len(transform_threads()) == 3
        break
    wait_until(lambda: not transform_threads())

    batches = iter(loader)
    next(batches)
    loader.close()
    assert not transform_threads()
    with pytest.raises(headrace.UsageError):
        next(batches)


def test_statistics_name_a_slow_transform(folder):
    loader = headrace.Loader(folder, 100, transform=lambda _: time.sleep(0.02), transform_threads=1)
    assert len(list(loader)) == 11
    assert loader.stats()["bottleneck"] == "transform"
    assert loader.stats()["seconds"]["transform"] >= 0.2


def wait_until_interrupted(folder):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
    release = threading.Event()

    def held(batch):
        if batch["id"][0] == 0:
            print("waiting", flush=True)
        release.wait()
        return ids(batch)

    batches = iter(headrace.Loader(folder, 16, transform=held))
    with suppress(KeyboardInterrupt):
        next(batches)
    release.set()
    return [row for rows in batches for row in rows]


def test_ctrl_c_stops_the_wait_and_loses_nothing(folder):
    with started_in_child(wait_until_interrupted, folder) as child:
        assert child.stdout.readline() == "waiting\n"
        time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        assert result_of(child) == ALL_IDS


def fork_and_exit_mid_epoch(folder):
    loader = headrace.Loader(folder, 16, transform=ids, transform_threads=3)
    batches = iter(loader)
    first = next(batches)
    state = loader.state_dict()
    child = os.fork()
    if child == 0:
        signal.alarm(PATIENCE_SECONDS // 2)  # A deadlocked child must not outlive the test.
        assert loader.state_dict() == state
        with pytest.raises(headrace.UsageError):
            next(batches)
        assert [row for rows in loader for row in rows] == ALL_IDS
        sys.exit(0)
    _, status = os.waitpid(child, 0)
    KEPT_UNTIL_EXIT.append(batches)
    return os.waitstatus_to_exitcode(status), first + next(batches)


def test_fork_and_exit_mid_epoch(folder):
    assert run_in_child(fork_and_exit_mid_epoch, folder) == [0, ALL_IDS[:32]]
