"""Slurm as an executor: its options, and the commands that talk to it.

A run is a chain of job arrays, a wave for each stage, and one task that looks at the result. Each depends
on the end of those before it, however they ended. Any worker can take any step, so a wave first finishes what
the last one left, and the closing task submits another chain if that is not enough.
"""

from __future__ import annotations

import dataclasses
import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from headrace import arguments
from headrace.errors import Error, UsageError
from headrace.local_files import expand_home

# These make the chain, and find its jobs and logs.
_OWN_OPTIONS = re.compile(
    r"--(array|dependency|job-name|output|error|chdir|wrap|wait|quiet|test-only)(=.*)?|-[adJoeDWQ].*"
)
# sbatch takes the first of these for options too. A user's defaults for the rest would hide our jobs.
_OWN_VARIABLES = re.compile(r"SBATCH_(ARRAY_INX|ERROR|WAIT)|(SQUEUE|SCANCEL)_.*")
_PATIENCE_SECONDS = 300
# Python would import from the working directory first, and that may be a downloaded dataset.
_TASK_PROGRAM = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from headrace.jobs.slurm_task import main; sys.exit(main(sys.argv[1]))"
)


@dataclass(frozen=True)
class Slurm:
    """An `executor`. `workers` is then the most tasks at once, each of which does one unit at a time."""

    partition: str | None = None
    time: str | None = None
    """A task's limit, such as "2:00:00". Other tasks go on from where it stopped."""
    mem: str | None = None
    """A task's memory, such as "4G"."""
    cpus_per_task: int = 1
    account: str | None = None
    qos: str | None = None
    options: Sequence[str] = ()
    """More for sbatch, such as "--constraint=avx2"."""
    max_array_size: int | None = None
    """By default the cluster's. More workers take several arrays."""
    logs: str | os.PathLike[str] | None = None
    """A folder that every node can write. By default one in ~/.local/state, removed on success."""
    detach: bool = False
    """Return once the job is submitted."""

    def __post_init__(self) -> None:
        arguments.integer("cpus_per_task", self.cpus_per_task, arguments.THREAD_COUNTS)
        arguments.optional_integer("max_array_size", self.max_array_size, range(1, 2**31))
        if isinstance(self.options, str):
            raise UsageError("options must be a list of sbatch's options, not one string")
        for option in self.options:
            if not option.startswith("-"):
                raise UsageError(f"{option!r} is not an option of sbatch", "write it as --name=value")
            if _OWN_OPTIONS.fullmatch(option):
                raise UsageError(f"sbatch's {option} is set by Headrace", "leave it out")
            if option.startswith(("--cluster=", "--clusters=", "-M")):
                raise UsageError(
                    f"with {option}, only sbatch would know where the tasks are",
                    "name one cluster in SLURM_CLUSTERS, which all of Slurm's commands follow",
                )

    def sbatch_options(self) -> list[str]:
        names = ("partition", "time", "mem", "cpus_per_task", "account", "qos")
        values = {name.replace("_", "-"): getattr(self, name) for name in names}
        return [f"--{name}={value}" for name, value in values.items() if value is not None] + list(
            self.options
        )

    def memory_bytes(self) -> int | None:
        """That of `mem`, which counts megabytes unless it says otherwise."""
        size = re.fullmatch(r"([1-9]\d*)([KMGT]?)B?", str(self.mem).upper())
        return int(size[1]) << 10 * (1 + "KMGT".index(size[2] or "M")) if size else None

    def with_memory(self, size: int) -> Slurm:
        """Unless the user has asked for some."""
        is_given = self.mem is not None or any(re.match("--mem(=|-per-)", option) for option in self.options)
        return self if is_given else dataclasses.replace(self, mem=f"{-(-size >> 20)}M")

    def log_folder(self, job_name: str) -> Path:
        home = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
        return expand_home(Path(self.logs or Path(home, "headrace"), job_name)).absolute()


@dataclass(frozen=True)
class Chain:
    """All that its tasks know. They get it on their command line, never from the output folder."""

    name: str
    out: str
    references: list[str]
    """Of the map functions."""
    waves: list[tuple[str, int]]
    """For each stage that has one, its name and its workers."""
    options: list[str]
    threads: int
    array_size: int
    logs: str
    keeps_logs: bool
    first_wave: int = 1
    done_before: tuple[int, int] = (0, 0)
    """How far the job had come when this was submitted."""
    idle_rounds: int = 0
    """How many chains in a row have ended without a unit done."""

    def submit(self) -> None:
        """All of it or nothing."""
        if "\\" in self.logs:
            raise UsageError(
                f"{self.logs}: Slurm cannot log to a path with a backslash", "give another with --logs"
            )
        Path(self.logs).mkdir(0o777 if self.keeps_logs else 0o700, parents=True, exist_ok=True)
        submitted: list[str] = []
        try:
            for wave, (stage, workers) in enumerate(self.waves, self.first_wave):
                earlier = list(submitted)
                for first in range(0, workers, self.array_size):
                    array = f"--array=0-{min(self.array_size, workers - first) - 1}"
                    submitted.append(self._sbatch([array], earlier, wave, stage))
            self._sbatch([], submitted, self.first_wave + len(self.waves), None)
        except BaseException:
            if submitted:
                with suppress(Error):
                    _run(["scancel", *submitted])
            raise

    def _sbatch(self, options: list[str], after: list[str], wave: int, stage: str | None) -> str:
        orders = json.dumps({"chain": dataclasses.asdict(self), "wave": wave, "stage": stage})
        command = shlex.join([sys.executable, "-c", _TASK_PROGRAM, orders])
        script = f"#!/bin/sh\nexec {command}\n"
        log = f"{self.logs.replace('%', '%%')}/{'%j' if stage is None else '%A_%a'}.log"
        fixed = ["--parsable", f"--job-name={self.name}", f"--output={log}", "--open-mode=append"]
        dependency = [f"--dependency=afterany:{':'.join(after)}"] if after else []
        printed = _run(
            ["sbatch", "--requeue", "--ntasks=1", *self.options, *fixed, *options, *dependency], script
        )
        return printed.split()[-1].partition(";")[0]


def array_size_limit() -> int:
    found = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", _run(["scontrol", "show", "config"]))
    return max(min(map(int, found), default=1000), 1)


def is_queued(job_name: str) -> bool | None:
    """Whether any job of that name waits or runs. Nothing if Slurm cannot be asked from here."""
    with suppress(Error):
        printed = _run(["squeue", "--noheader", "--all", "--format=%i", f"--name={job_name}"])
        # Asked about another cluster, it may name that on a line of its own.
        return any(line.strip()[:1].isdecimal() for line in printed.splitlines())
    return None


def cancel(job_name: str) -> None:
    with suppress(Error):
        _run(["scancel", f"--name={job_name}"])


def cancel_waiting_tasks(array: str) -> None:
    with suppress(Error):
        _run(["scancel", "--state=PENDING", array])


def _run(command: Sequence[str], text: str = "") -> str:
    program, *words = command
    environment = {name: value for name, value in os.environ.items() if not _OWN_VARIABLES.fullmatch(name)}
    if "SBATCH_CLUSTERS" in environment:
        environment["SLURM_CLUSTERS"] = environment["SBATCH_CLUSTERS"]
    try:
        result = subprocess.run(
            [program, *words],
            input=os.fsencode(text),
            capture_output=True,
            env=environment,
            timeout=_PATIENCE_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise UsageError(
            f"there is no {program} here", "run this on a login node of a Slurm cluster"
        ) from None
    except subprocess.TimeoutExpired:
        raise Error(f"{program} did not answer", "run again once Slurm does") from None
    if result.returncode:
        lines = result.stderr.decode(errors="replace").splitlines()
        cause = "; ".join(line.removeprefix(f"{program}: ").removeprefix("error: ") for line in lines)
        raise UsageError(f"{program} failed: {cause}", "check the Slurm options, or ask for fewer workers")
    return result.stdout.decode(errors="replace")
