"""Runs a test module's function in a new interpreter, for tests of crashes, signals, limits and leaks."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

PATIENCE_SECONDS = 50

_PROGRAM = """
import importlib, json, sys
folder, module, function, arguments = sys.argv[1:]
sys.path.insert(0, folder)
print(json.dumps(getattr(importlib.import_module(module), function)(*json.loads(arguments))))
"""


@contextmanager
def started_in_child(function, *arguments, environment=None):
    """Arguments travel as JSON, and paths as strings."""
    call = [
        str(Path(__file__).parent),
        function.__module__,
        function.__name__,
        json.dumps(arguments, default=str),
    ]
    with subprocess.Popen(
        [sys.executable, "-X", "faulthandler", "-c", _PROGRAM, *call],
        env=os.environ | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def result_of(child):
    """Waits for a clean exit, and returns what the function returned."""
    try:
        output, errors = child.communicate(timeout=PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        child.send_signal(signal.SIGABRT)  # The fault handler prints where the child hung.
        output, errors = child.communicate()
    print(output[-200:], errors, sep="\n")
    assert child.returncode == 0
    assert "leaked" not in errors  # How the bindings report objects that outlive the interpreter.
    return json.loads(output.splitlines()[-1])


def run_in_child(function, *arguments, environment=None):
    with started_in_child(function, *arguments, environment=environment) as child:
        return result_of(child)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)
