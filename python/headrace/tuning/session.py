"""One run of the tuner, from the sample to the reports."""

from __future__ import annotations

import time
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from headrace.commands import Progress
from headrace.errors import UsageError
from headrace.tuning.comparison import Omission
from headrace.tuning.knobs import KNOBS
from headrace.tuning.machine import describe_machine
from headrace.tuning.notes import write_notes
from headrace.tuning.recommendation import recommend
from headrace.tuning.report import REPORT_NAMES, write_reports
from headrace.tuning.request import Request
from headrace.tuning.result import Budget, Subject, Tuning
from headrace.tuning.sample import Sample, sample_dataset, sample_workload
from headrace.tuning.shelf import Shelf
from headrace.tuning.sweep import Sweep
from headrace.tuning.target import Target
from headrace.tuning.trials import Trials
from headrace.tuning.workshop import OutOfTimeError, open_workshop
from headrace.workload import Workload

if TYPE_CHECKING:
    from headrace.tuning.mirror import Mirror


def run_session(target: Target, request: Request, progress: Progress | None) -> Tuning:
    started, start = datetime.now().astimezone(), time.monotonic()
    sample = _take_sample(target, request)

    def tick() -> None:
        if progress:
            # Whichever ends the run first: the work or the clock.
            by_clock = int((time.monotonic() - start) / request.seconds * trials.expected)
            progress(min(max(trials.done, by_clock), trials.expected), trials.expected)

    mirror = _mirror(request)
    with open_workshop(
        request.scratch, start + request.seconds, tick, mirror.clear if mirror else None
    ) as workshop:
        shelf = Shelf(sample, workshop, request.limits.disk_bytes, mirror)
        reading = {"shuffle": target.shuffle, "step_threads": request.step_threads}
        trials = Trials(shelf, target.loader_options() | reading, request.caches, request.repeats)
        trials.left_out += _ruled_out(sample, request)
        try:
            baseline = chosen = trials.time_baseline()
        except OutOfTimeError:
            raise UsageError(
                f"the time budget of {request.seconds:g} s ran out before the baseline was timed",
                hint="raise it, or give a smaller sample",
            ) from None
        sweep = Sweep(sample, trials, request.settings)
        if last_word := sweep.run():
            baseline, chosen = last_word.trials[0], last_word.simplest_of_fastest()

    columns = len(sample.shape.column_bytes)
    subject = Subject(
        source=target.name,
        values=target.values,
        source_rows=sample.source_rows,
        sample_rows=sample.rows,
        columns=columns,
        columns_read=len(target.columns) if target.columns else columns,
        batch_size=target.batch_size,
        shuffle=target.shuffle,
        step_threads=request.step_threads,
        checksum=trials.checksum,
    )
    every_trial = [baseline, *(trial for comparison in sweep.comparisons for trial in comparison.trials)]
    tuning = Tuning(
        started=started.isoformat(" ", "seconds"),
        subject=subject,
        machine=describe_machine(request.scratch, request.remote),
        caches=request.caches,
        repeats=request.repeats,
        budget=Budget(request.seconds, time.monotonic() - start, shelf.budget, shelf.peak_bytes),
        comparisons=sweep.comparisons,
        left_out=trials.left_out,
        notes=list(write_notes(subject, sample, every_trial)),
        recommendation=recommend(chosen, baseline, sample, target),
        reports=[],
    )
    if request.out is not None:
        tuning = replace(tuning, reports=[str(request.out / name) for name in REPORT_NAMES])
        write_reports(tuning, request.out)
    return tuning


def _mirror(request: Request) -> Mirror | None:
    if request.remote is None:
        return None

    from headrace.tuning.mirror import Mirror

    return Mirror(request.remote)


def _take_sample(target: Target, request: Request) -> Sample:
    if isinstance(target.rows, Workload):
        return sample_workload(target.rows, target.batch_size, request.limits, target.values or "random")
    return sample_dataset(
        target.rows,
        target.batch_size,
        request.limits,
        can_copy=bool(target.paths) and not target.rows.is_remote,
    )


def _ruled_out(sample: Sample, request: Request) -> list[Omission]:
    omissions = []
    if sample.shape.is_limited_by_disk(request.limits) and sample.rows < sample.source_rows:
        omissions.append(Omission("Part of the sample", "the disk budget must hold it in several layouts"))
    if "format" in request.settings and "aligned-parquet" not in sample.formats:
        omissions.append(Omission("Format: aligned Parquet", "it holds only columns of a fixed width"))
    unasked = [knob.title for name, knob in KNOBS.items() if name not in request.settings]
    if request.remote:
        unasked.remove(KNOBS["io"].title)
        omissions.append(Omission(KNOBS["io"].title, "it applies only to local files"))
    if unasked:
        omissions.append(Omission(", ".join(unasked), "not among the settings asked for"))
    return omissions
