"""Runs the `headrace` command: in this process, in a child, or in a child on a terminal."""

import io
import json
import os
import pty
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import NamedTuple

from headrace.cli import main


class Run(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        def refuse(constant):
            raise ValueError(f"{constant} is not JSON")

        return json.loads(self.out, parse_constant=refuse)


def run(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return Run(code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())


@contextmanager
def started(*arguments, **options):
    command = [sys.executable, "-m", "headrace", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **(pipes | options)) as child:
        try:
            yield child
        finally:
            child.kill()


@contextmanager
def started_on_terminal(*arguments, **environment):
    """Gives the child, and the pieces of text that it shows."""
    screen, terminal = pty.openpty()

    def shown():
        with suppress(OSError):  # How Linux says that the terminal has closed.
            while piece := os.read(screen, 1 << 16):
                yield piece.decode()

    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "", "COLUMNS": "80"} | environment
    with started(*arguments, stdout=terminal, stderr=terminal, env=environment) as child:
        os.close(terminal)
        yield child, shown()
    os.close(screen)


def run_on_terminal(*arguments, **environment):
    with started_on_terminal(*arguments, **environment) as (_, pieces):
        return "".join(pieces)
