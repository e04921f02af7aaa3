"""What a Slurm task runs: a worker, or the task that closes a chain."""

import dataclasses
import json
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

from headrace.errors import Error
from headrace.escaping import escape
from headrace.jobs.crew import Crew
from headrace.jobs.failure import Failure, last_lines
from headrace.jobs.output import complete_ending
from headrace.jobs.records import Records
from headrace.jobs.slurm import Chain, cancel_waiting_tasks
from headrace.jobs.store import writing_to
from headrace.jobs.store_choice import open_store
from headrace.jobs.worker import Shift, Worker

_MOST_IDLE_ROUNDS = 3


def main(orders: str) -> int:
    given = json.loads(orders)
    chain = Chain(**given["chain"])
    name = os.environ["SLURM_JOB_ID"]
    if given["stage"] is not None:
        name = f"{os.environ['SLURM_ARRAY_JOB_ID']}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    shift = Shift(name, given["stage"], threads=chain.threads, wave=given["wave"], logs=chain.logs)
    # Slurm sends this at a time limit, a preemption and a requeue.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with writing_to(chain.out):
            units = _run(chain, shift)
    except KeyboardInterrupt:
        return 128 + signal.SIGTERM
    except Error as error:
        print(f"error: {error}", *map(escape, error.log), sep="\n", file=sys.stderr)
        return 1
    if shift.stage is not None and not units:
        # The rest would find nothing either, and the next stage would wait for each to get its turn.
        cancel_waiting_tasks(os.environ["SLURM_ARRAY_JOB_ID"])
    log = Path(chain.logs, f"{name}.log")
    with suppress(OSError):
        if not log.stat().st_size:
            log.unlink()
    return 0


def _run(chain: Chain, shift: Shift) -> int:
    """Returns how many units it did."""
    records = Records.found_in(open_store(chain.out))
    crew = Crew.find(records)
    if records.endings():
        if shift.stage is None:
            complete_ending(records)
            if not chain.keeps_logs:
                shutil.rmtree(chain.logs, ignore_errors=True)
    elif crew and crew.slurm_name() == chain.name and not crew.halted_by():
        if shift.stage is not None:
            worker = Worker(crew, shift, chain.references)
            worker.work()
            return worker.units
        try:
            _go_on(chain, crew, shift)
        except Error as error:
            crew.halt(dataclasses.replace(Failure.of(error, "", shift.name), log=_latest_log(chain)))
            raise
    return 0


def _go_on(chain: Chain, crew: Crew, shift: Shift) -> None:
    """The chain has ended and the job has not: its tasks were killed, or ran out of time."""
    worker = Worker(crew, shift, chain.references)
    worker.halt_if_hopeless()
    if crew.halted_by():
        return
    done = worker.count_done()
    idle_rounds = chain.idle_rounds + 1 if done == tuple(chain.done_before) else 0
    if idle_rounds == _MOST_IDLE_ROUNDS:
        raise Error(
            f"{idle_rounds} rounds of Slurm tasks have ended without finishing a unit",
            f"if they ran out of time, give them more; their logs are in {chain.logs}",
        )
    left, present = worker.count_left(), worker.stages[done[0]]
    waves = [
        (stage, min(workers, max(left, 1)) if stage == present and left is not None else workers)
        for stage, workers in chain.waves
        if stage not in worker.stages[: done[0]]
    ]
    dataclasses.replace(
        chain, waves=waves, first_wave=shift.wave + 1, done_before=done, idle_rounds=idle_rounds
    ).submit()


def _latest_log(chain: Chain) -> list[str]:
    logs = [log for log in Path(chain.logs).glob("*_*.log") if log.stat().st_size]
    return last_lines(max(logs, key=lambda log: log.stat().st_mtime)) if logs else []
