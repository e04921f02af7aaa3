"""`transform_processes=`: what crosses between the processes, and how they end."""

import ctypes
import gc
import logging
import os
import random
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from child_process import result_of, run_in_child, started_in_child, wait_until
from delivery import raises_naming
from numbered_rows import ALL_IDS, write_table
from process_resources import children_of, is_running, open_descriptors
from test_transform import ids, ids_and_draw

import headrace
from headrace.transforms.times import Times

LARGE = 100_000


def segments():
    return Path("/proc/self/maps").read_text().count("memfd:headrace-transform")


def filled(batch):
    return np.full(LARGE, batch["id"][0]), batch["id"]


def test_results_and_states_are_those_of_threads(folder):
    def loader(**options):
        return headrace.Loader(folder, 256, shuffle=True, epochs=2, transform=ids_and_draw, **options)

    def history(one):
        return [(result, one.state_dict()) for result in one]

    expected = history(loader())
    assert history(loader(transform_processes=3)) == expected
    resumed = loader(transform_processes="auto")
    batches = iter(resumed)
    resumed.load_state_dict(expected[2][1])
    assert list(batches) == [result for result, _ in expected[3:]]


def test_a_lambda_runs_elsewhere_and_sees_the_program_as_its_loop_began(folder):
    scale = 1
    loader = headrace.Loader(folder, 600, transform=lambda _: (os.getpid(), scale), transform_processes=2)
    for scale in (2, 3):
        assert {(process != os.getpid(), seen) for process, seen in loader} == {(True, scale)}


def test_a_batch_crosses_both_ways_unchanged(tmp_path):
    rows = range(50)
    table = pa.table(
        {
            "masked": [None if row % 3 else row for row in rows],
            "flag": [row % 2 == 0 for row in rows],
            "blob": [bytes([row]) * 9000 for row in rows],
            "list": [[row] * (row % 4) for row in rows],
            "struct": [{"text": str(row)} for row in rows],
            "grid": pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(300.0).reshape(50, 2, 3)),
        }
    )
    source = [headrace.Stream(write_table(tmp_path / "rows.arrow", table), name="only")]

    def describe(batch):
        arrays = [
            (name, type(array), getattr(array, "shape", None), array.tolist())
            for name, array in batch.items()
        ]
        return arrays, batch.num_real_rows, batch.stream

    def overwrite(batch):
        batch["grid"][:] += 1
        return batch, describe(batch)

    def run(**options):
        loader = headrace.Loader(source, 12, last_batch="pad", transform=overwrite, **options)
        return [(describe(batch), seen) for batch, seen in loader]

    assert run(transform_processes=2) == run()


def test_results_stay_the_callers_and_hold_no_descriptor(folder):
    gc.collect()
    before = open_descriptors(), segments()
    with headrace.Loader(folder, 16, transform=filled, transform_processes=2) as loader:
        kept = list(loader)
    assert open_descriptors() == before[0]
    for large, _ in kept:
        large[:] += 1
    assert all((large == small[0] + 1).all() and large.flags.aligned for large, small in kept)
    labels = [small for _, small in kept]
    del kept, large
    assert segments() == before[1]
    assert np.concatenate(labels).tolist() == ALL_IDS


def test_shared_memory_is_used_in_place_and_again(folder):
    loader = headrace.Loader(folder, 16, transform=filled, transform_processes=1)
    addresses = [large.ctypes.data for large, _ in loader if not large.flags.owndata]
    assert len(addresses) > 60
    assert len(set(addresses)) <= 5


def test_a_transform_may_keep_its_batches_and_results_may_grow(tmp_path):
    path = write_table(tmp_path / "rows.arrow", pa.table({"id": np.arange(20 * 10_000)}))
    kept = []

    def all_so_far(batch):
        kept.append(batch["id"])
        return np.concatenate(kept)

    for result in headrace.Loader(path, 10_000, transform=all_so_far, transform_processes=1):
        assert np.array_equal(result, np.arange(len(result)))
    assert len(result) == 200_000


def fork_with_a_result(folder):
    batches = iter(headrace.Loader(folder, 16, transform=filled, transform_processes=1))
    first, _ = next(batches)
    waiting, done = os.pipe()
    if (child := os.fork()) == 0:
        os.close(done)
        os.read(waiting, 1)
        os._exit(int(first.any()))
    del first
    count = sum(1 for _ in batches)
    os.close(done)
    return count, os.waitpid(child, 0)[1]


def test_a_result_stays_valid_in_a_fork_of_the_loop(folder):
    assert run_in_child(fork_with_a_result, folder) == [(len(ALL_IDS) - 1) // 16, 0]


def test_global_generators_follow_the_batch(folder):
    def draws(processes):
        def draw(_):
            return random.random(), np.random.random()  # noqa: NPY002

        return list(headrace.Loader(folder, 256, epochs=2, transform=draw, transform_processes=processes))

    alone = draws(1)
    assert alone == draws(3)
    assert len({number for pair in alone for number in pair}) == 2 * len(alone)


class StubbornError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


class EndsOnArrival:
    def __reduce__(self):
        return next, (iter(()),)


def raising(error):
    raise error


@pytest.mark.parametrize(
    ("act", "kind", "message"),
    [
        (lambda: 1 // 0, ZeroDivisionError, "by zero"),
        (lambda: raising(StubbornError("cannot", "travel")), RuntimeError, "StubbornError: cannot travel"),
        (lambda: raising(StopIteration()), RuntimeError, "StopIteration"),
        (lambda: raising(SystemExit(3)), SystemExit, "3"),
        (threading.Lock, headrace.UsageError, "result cannot leave its process"),
        (lambda: os._exit(7), headrace.Error, "exited with status 7"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), headrace.Error, "ended by signal 9"),
    ],
)
def test_a_failure_arrives_in_its_turn_and_loses_nothing(folder, act, kind, message):
    def fail_on_third(batch):
        return act() if batch["id"][0] == 32 else ids(batch)

    loader = headrace.Loader(folder, 16, transform=fail_on_third, transform_processes=2)
    batches = iter(loader)
    assert next(batches) + next(batches) == ALL_IDS[:32]
    with pytest.raises(kind, match=message) as caught:
        next(batches)
    if not issubclass(kind, headrace.Error):
        assert "in fail_on_third" in "".join(traceback.format_exception(caught.value))
    resumed = headrace.Loader(folder, 16)
    resumed.load_state_dict(loader.state_dict())
    assert ids(next(iter(resumed))) == ALL_IDS[32:48]


def test_a_result_that_cannot_be_restored_does_not_end_the_epoch(folder):
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(headrace.Loader(folder, 16, transform=lambda _: EndsOnArrival(), transform_processes=1))


def load_with_a_timeout_on_sockets(folder):
    socket.setdefaulttimeout(1e-6)
    loader = headrace.Loader(
        folder, 600, transform=lambda batch: time.sleep(0.02) or ids(batch), transform_processes=1
    )
    return [row for rows in loader for row in rows]


def test_the_programs_timeout_for_sockets_does_not_apply(folder):
    assert run_in_child(load_with_a_timeout_on_sockets, folder) == ALL_IDS


def fork_while_a_thread_prints(folder):
    reading, writing = os.pipe()
    sys.stderr = os.fdopen(writing, "w")
    # It fills the pipe, and so keeps the stream's lock.
    printer = threading.Thread(target=sys.stderr.write, args=["x" * 2**21])
    os.register_at_fork(before=lambda: (printer.start(), os.read(reading, 1)))
    loader = headrace.Loader(folder, 600, transform=ids, transform_processes=1)
    rows = [row for rows in loader for row in rows]
    sys.stderr, printed = sys.__stderr__, sys.stderr
    threading.Thread(target=lambda: (printer.join(), printed.close())).start()
    while os.read(reading, 2**16):
        pass
    return rows


def test_a_thread_that_prints_during_the_fork_does_not_hang_the_process(folder):
    assert run_in_child(fork_while_a_thread_prints, folder) == ALL_IDS


def test_processes_end_with_the_loop_even_within_a_call(folder):
    others = children_of()

    def ours():
        return set(children_of()) - set(others)

    def stall(batch):
        time.sleep(1000 * batch["id"][0])

    loader = headrace.Loader(folder, 16, transform=stall, transform_processes=2)
    for _ in loader:
        assert len(ours()) == 2
        break
    wait_until(lambda: not ours())
    iter(loader)
    assert not ours()
    unstarted = iter(loader)
    loader.close()
    assert not ours()
    with pytest.raises(headrace.UsageError):
        next(unstarted)


def test_processes_outlast_the_thread_that_began_the_loop(folder):
    loops = []
    loader = headrace.Loader(folder, 600, transform=ids, transform_processes=2)
    thread = threading.Thread(target=lambda: loops.append(iter(loader)))
    thread.start()
    thread.join()
    assert [row for rows in loops[0] for row in rows] == ALL_IDS


def stall_with_the_gil(folder):
    def stall(_):
        os.write(1, b"%d\n" % os.getpid())
        ctypes.PyDLL(None).sleep(100)

    next(iter(headrace.Loader(folder, 16, transform=stall, transform_processes=2)))


def test_processes_die_with_a_killed_parent(folder):
    with started_in_child(stall_with_the_gil, folder) as child:
        processes = [int(child.stdout.readline()) for _ in range(2)]
        child.kill()
        wait_until(lambda: not any(map(is_running, processes)))


def signal_the_group(folder):
    os.setpgid(0, 0)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: print("warned", flush=True))
    batches = iter(headrace.Loader(folder, 16, transform=ids, transform_processes=2))
    received = list(islice(batches, 3))
    os.killpg(0, signal.SIGTERM)
    with suppress(KeyboardInterrupt):
        os.killpg(0, signal.SIGINT)
        time.sleep(100)
    return [row for rows in (*received, *batches) for row in rows]


def test_ctrl_c_and_a_handled_signal_are_left_to_the_parent(folder, capsys):
    with started_in_child(signal_the_group, folder) as child:
        assert result_of(child) == ALL_IDS
    assert "Traceback" not in capsys.readouterr().out


def test_bad_counts_are_refused(folder):
    with raises_naming(headrace.UsageError, "transform_processes"):
        headrace.Loader(folder, 16, transform=ids, transform_processes="many")
    with raises_naming(headrace.UsageError, "transform_threads", "transform_processes"):
        headrace.Loader(folder, 16, transform=ids, transform_threads=2, transform_processes=2)


@pytest.mark.parametrize(
    ("cores", "queueing", "is_advised"),
    [(1.2, 0.1, True), (7.5, 0, False), (0.1, 0, False), (1.2, 6.5, False)],
)
def test_threads_that_ask_for_about_one_core_are_told_of_processes_once(
    caplog, monkeypatch, cores, queueing, is_advised
):
    monkeypatch.setattr(Path, "read_text", lambda _: f"{cores * 1e10:.0f} {queueing * 1e10:.0f} 99\n")
    times = Times(usable_cores=8)
    times.running, times.later_waits, times.working, times.on_cpu = 10, 9, 80, 10 * cores
    with caplog.at_level(logging.WARNING, "headrace"):
        for _ in range(2):
            times.advise([threading.current_thread()])
    assert caplog.text.count("transform_processes") == is_advised
