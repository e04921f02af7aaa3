"""Signals, abandonment, exit, fork, threads and descriptor limits."""

import gc
import os
import resource
import signal
import sys
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa
import pytest
from child_process import PATIENCE_SECONDS, result_of, run_in_child, started_in_child
from delivery import ids_of, load_ids
from loader_modes import IO_MODES
from numbered_rows import ALL_IDS, write_numbered_folder, write_table
from process_resources import mappings_under, needs_proc, open_descriptors, thread_count

import headrace

KEPT_UNTIL_EXIT = []


def live_iterator(folder, **options):
    iterator = iter(headrace.Loader(folder, 16, epochs=None, threads=3, **options))
    next(iterator)
    return iterator


def read_until_interrupted(folder):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
    iterator = live_iterator(folder, shuffle=True)
    try:
        print("reading", flush=True)
        deque(iterator, maxlen=0)  # A loop in C, which looks for no signal of its own accord.
    except KeyboardInterrupt:
        return load_ids(folder)
    return None


def test_ctrl_c_stops_the_loop_and_leaves_the_library_usable(folder):
    with started_in_child(read_until_interrupted, folder) as child:
        assert child.stdout.readline() == "reading\n"
        time.sleep(0.1)
        child.send_signal(signal.SIGINT)
        assert result_of(child) == ALL_IDS


def resources_left_by_abandoned_iterators(folder, io):
    def held():
        gc.collect()
        return {"threads": thread_count(), "descriptors": len(open_descriptors())}

    load_ids(folder, io=io)  # Whatever is set up once for the process is not a leak.
    before = held()
    for index in range(20):
        live_iterator(folder, io=io, shuffle=index % 2 == 0)

    # A thread that has been joined may stay listed for a moment.
    deadline = time.monotonic() + 5
    while True:
        left = {name: count - before[name] for name, count in held().items() if count > before[name]}
        if not left or time.monotonic() > deadline:
            return left, len(mappings_under(folder))
        time.sleep(0.01)


@needs_proc
@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
def test_abandoned_iterators_leak_nothing(any_folder, io):
    assert run_in_child(resources_left_by_abandoned_iterators, any_folder, io) == [{}, 0]


@needs_proc
def test_close_releases_the_files_of_a_live_iterator(any_folder, io):
    with headrace.Loader(any_folder, 16, epochs=None, io=io) as loader:
        iterator = iter(loader)
        next(iterator)
    loader.close()  # A second time, which is harmless.
    with pytest.raises((headrace.UsageError, StopIteration)):
        next(iterator)
    assert [target for target in open_descriptors() if str(any_folder) in target] == []
    assert mappings_under(any_folder) == []


def leave_iterator_alive(folder):
    iterator = live_iterator(folder)
    KEPT_UNTIL_EXIT.extend([iterator, next(iterator)])
    return "returned"


def leave_daemon_thread_reading(folder):
    threading.Thread(target=deque, args=(live_iterator(folder), 0), daemon=True).start()
    time.sleep(0.05)
    return "returned"


@pytest.mark.parametrize("leave", [leave_iterator_alive, leave_daemon_thread_reading])
@pytest.mark.parametrize("delegated", [False, True], ids=["native", "delegated"])
def test_interpreter_exits_cleanly_mid_epoch(tmp_path, leave, delegated):
    data_type = pa.decimal128(20, 2) if delegated else pa.int64()
    path = write_table(
        tmp_path / "rows.parquet", pa.table({"value": pa.array(ALL_IDS, data_type)}), [59] * 17
    )
    assert run_in_child(leave, path) == "returned"


def fork_mid_epoch(folder, io):
    """Returns the forked child's exit code and the rows that the parent went on to read."""
    dataset = headrace.open(folder)
    loader = headrace.Loader(dataset, 16, io=io, threads=3)
    iterator = iter(loader)
    first = next(iterator)
    child = os.fork()
    if child == 0:
        signal.alarm(PATIENCE_SECONDS // 2)  # A deadlocked child must not outlive the test.
        # The iterator's threads are gone: it may refuse or carry on, but not hang or lose rows.
        with suppress(headrace.UsageError):
            assert ids_of([first, *iterator]) == ALL_IDS
        assert dataset[500]["id"] == 500
        assert ids_of(loader) == load_ids(dataset, io=io) == ALL_IDS
        sys.exit(0)
    _, status = os.waitpid(child, 0)
    return os.waitstatus_to_exitcode(status), ids_of([first, *iterator])


def test_use_after_fork(folder, io):
    assert run_in_child(fork_mid_epoch, folder, io) == [0, ALL_IDS]


def test_threads_share_one_dataset(any_folder):
    dataset = headrace.open(any_folder)

    def read(seed):
        return sorted(load_ids(dataset, shuffle=True, seed=seed)), dataset[seed * 100]["id"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(8))) == [(ALL_IDS, seed * 100) for seed in range(8)]


@pytest.fixture(scope="module", params=[".parquet", ".arrow"])
def thousands_of_files(request, tmp_path_factory):
    return write_numbered_folder(tmp_path_factory.mktemp("many"), request.param, [[2]] * 2000)


def read_with_few_descriptors(folder):
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, hard_limit))
    dataset = headrace.open(folder, columns=["id"])
    readings = {"take": ids_of([dataset.take(list(range(len(dataset))))])}
    for io in IO_MODES:
        # Every batch is held, and a shuffled one draws on more files than may be open.
        loader = headrace.Loader(dataset, 500, io=io, shuffle=io != "mmap", threads=4)
        readings[io] = sorted(ids_of(list(loader)))
    return readings


def test_thousands_of_files_under_a_low_descriptor_limit(thousands_of_files):
    readings = run_in_child(read_with_few_descriptors, thousands_of_files)
    assert readings == {way: list(range(4000)) for way in ["take", *IO_MODES]}
