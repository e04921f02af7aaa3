"""Sweeps the writer's and the loader's settings on real storage, and recommends the fastest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from collections.abc import Sequence

    from headrace.commands import Progress
    from headrace.dataset import Dataset, Location, Source
    from headrace.locations import Filesystem
    from headrace.order import Shuffle
    from headrace.tuning.result import Tuning
    from headrace.workload import WorkloadSource

DEFAULT_OUT = "tune-report"
DEFAULT_SAMPLE = "768MB"
DEFAULT_TIME_BUDGET = "10m"
DEFAULT_REPEATS = 5


def tune(
    source: Dataset | Source,
    *,
    out: Location | None = DEFAULT_OUT,
    scratch: Location | None = None,
    workload: WorkloadSource | None = None,
    columns: Sequence[str] | None = None,
    all_columns: bool = False,
    batch_size: int | None = None,
    shuffle: Shuffle | None = None,
    step_threads: int | Literal["all"] = 1,
    cache: Literal["warm", "cold", "both"] = "both",
    settings: Sequence[str] | None = None,
    repeats: int = DEFAULT_REPEATS,
    sample: int | str = DEFAULT_SAMPLE,
    time_budget: float | str = DEFAULT_TIME_BUDGET,
    disk_budget: int | str | None = None,
    values: Literal["random", "skewed"] | None = None,
    overrides: Sequence[str] = (),
    split: str | None = None,
    format: str | None = None,
    filesystem: Filesystem = None,
    progress: Progress | None = None,
) -> Tuning:
    """Rewrites a sample in many layouts, times the loader on each, and reports. The source is never changed.

    Args:
        source: A dataset, or a workload: "dlrm" or a DLIO workload file.
        out: The folder for tune.html, tune.json and tune.csv. `None` writes no report.
        scratch: A folder or URL on the storage under test. By default the folder that holds a local
            source, or for a workload the current one.
        workload: For a dataset, gives the defaults of `columns`, `batch_size` and `shuffle`.
        columns: Those that training reads. Every trial stores them all.
        all_columns: Read every column, whatever the workload says.
        batch_size: As for `Loader`.
        shuffle: As for `Loader`.
        step_threads: How many threads read each batch, as for `bench`.
        cache: Whether the files are in the page cache when they are read.
        settings: Sweep only these, such as `["format", "codec"]`.
        repeats: How often each trial is timed.
        sample: The size of the sample in memory, in bytes or as text such as "2GB".
        time_budget: Seconds, or text such as "5m".
        disk_budget: The most that the scratch folder may hold.
        values: Of a workload's rows. By default they are random.
        overrides: Of a workload, as DLIO takes them.
        split: As for `headrace.open`.
        format: As for `headrace.open`.
        filesystem: That of the source and of `scratch`, as for `headrace.open`.
        progress: Told how many passes are done, out of how many.
    """
    # Imported here, so that importing the package stays quick.
    from headrace.tuning.request import check_request
    from headrace.tuning.session import run_session
    from headrace.tuning.target import choose_target

    target = choose_target(
        source,
        workload=workload,
        overrides=overrides,
        values=values,
        columns=columns,
        all_columns=all_columns,
        batch_size=batch_size,
        shuffle=shuffle,
        split=split,
        format=format,
        filesystem=filesystem,
    )
    request = check_request(
        target,
        out=out,
        scratch=scratch,
        filesystem=filesystem,
        step_threads=step_threads,
        cache=cache,
        settings=settings,
        repeats=repeats,
        sample=sample,
        time_budget=time_budget,
        disk_budget=disk_budget,
    )
    return run_session(target, request, progress)
