"""Ways to look at, and to interrupt, a job's output."""

import itertools
import os
import signal
import sys
import tempfile
import threading
from concurrent.futures import Executor, Future
from unittest import mock

import pyarrow as pa
import pytest

import headrace
from headrace.jobs.local_store import LocalStore

CHANGES = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"}


def contents(folder):
    """Every name in and below the folder, with the bytes of the files."""
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def table_of(source):
    dataset = source if isinstance(source, headrace.Dataset) else headrace.open(source)
    return pa.Table.from_batches(dataset.batches(), dataset.schema)


class InlineExecutor(Executor):
    """Does units in the caller's thread, and counts them. Past `limit` it acts as Ctrl-C."""

    def __init__(self, limit=None):
        self.limit = limit
        self.units = 0

    def submit(self, function, /, *arguments):
        if self.units == self.limit:
            raise KeyboardInterrupt
        self.units += 1
        future = Future()
        future.set_result(function(*arguments))
        return future


def convert_partly(source, out, units=2, **options):
    with pytest.raises(KeyboardInterrupt):
        headrace.convert(source, out, executor=InlineExecutor(units), **options)


def dies_at_step(action, step):
    """Whether a child, killed just before its `step`th change to the file system, died before it finished."""
    if (child := os.fork()) == 0:
        steps = itertools.count()

        def kill_at_step(event, arguments):
            is_reading = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if event in CHANGES and not is_reading and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill_at_step)
        action()
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


class Gate:
    """A map that holds its job up, once the job's schema is known, until it is opened."""

    def __init__(self):
        self.reached = threading.Event()
        self.opened = threading.Event()

    def __call__(self, batch):
        if threading.current_thread().name.startswith("headrace-job"):
            self.reached.set()
            assert self.opened.wait(30)
        return batch


def fail_to_publish(monkeypatch, folder, code):
    """Permissions do not bind the superuser."""

    def publish(store, path, data, original=LocalStore.publish):
        if path.parent == folder:
            raise OSError(code, os.strerror(code))
        original(store, path, data)

    monkeypatch.setattr(LocalStore, "publish", publish)
    monkeypatch.setattr(tempfile, "TemporaryFile", mock.Mock(side_effect=OSError(code, os.strerror(code))))
