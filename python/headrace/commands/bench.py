"""Times the loader against emulated accelerators, whose step reads every byte it is given."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING, Literal, get_args

from headrace import _core, arguments
from headrace.benchmark.dlio_summary import summary_path
from headrace.benchmark.mpi import MpiJob, launched_ranks
from headrace.benchmark.pace import PACKED, Pace, choose_pace
from headrace.benchmark.rank import Task, check_steps, steps_in_epoch
from headrace.benchmark.results import Benchmark, Pacing
from headrace.commands.bench_runs import BenchPlan, run_plan
from headrace.dataset import Dataset, Source, as_dataset
from headrace.errors import UsageError
from headrace.order import Shuffle
from headrace.pack import Layout, Pack, TokenizerSource
from headrace.units import describe_count
from headrace.workload import DLRM, load_workload

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from headrace.benchmark.cluster import Cluster
    from headrace.cache import CacheChoice
    from headrace.commands import Progress
    from headrace.loader import IoMode
    from headrace.locations import Filesystem
    from headrace.workload import Workload, WorkloadSource

__all__ = ["Benchmark", "bench"]

_ACCELERATORS_ON_A_HOST = range(1, 257)
_STEP_THREADS = range(1, 1025)


def bench(
    source: Dataset | Source,
    *,
    workload: WorkloadSource | None = None,
    overrides: Iterable[str] = (),
    accelerator: str | None = None,
    accelerators: int | None = None,
    step_seconds: float | None = None,
    step_threads: int | Literal["all"] = 1,
    pacing: Pacing = "deadline",
    pass_mark: float | None = None,
    tokenizer: TokenizerSource | None = None,
    seq_len: int | None = None,
    layout: Layout | None = None,
    columns: Sequence[str] | None = None,
    batch_size: int | None = None,
    shuffle: Shuffle | None = None,
    seed: int = 0,
    epochs: int | None = None,
    steps: int | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    prefetch: int | None = None,
    io: IoMode = "auto",
    cache: CacheChoice = False,
    cold: bool = False,
    warm: bool = False,
    repeats: int = 1,
    summary: str | os.PathLike[str] | None = None,
    mpi: bool | None = None,
    split: str | None = None,
    format: str | None = None,
    filesystem: Filesystem = None,
    progress: Progress | None = None,
) -> Benchmark:
    """Times the loader, alone or against emulated accelerators.

    Arguments that are not listed are the `Loader`'s, and apply to each accelerator's.

    Args:
        workload: "dlrm" or a DLIO workload file. It gives the defaults of `columns`, `batch_size`, `epochs`,
            `shuffle`, `step_seconds` and `pass_mark`.
        overrides: Of the workload, as DLIO takes them.
        accelerator: A name, such as "b200", which gives the defaults of `batch_size` and `step_seconds`.
        accelerators: How many step together, each in a process of its own and on an equal share of the rows.
        step_seconds: How long a step takes. With none, or 0, the run is unpaced.
        step_threads: How many threads read a batch, each taking whole columns.
        pacing: "deadline" models an asynchronous device. "blocking" sleeps through each step, as DLIO does.
        pass_mark: The utilisation to reach, from 0 to 1.
        tokenizer: With this or `seq_len`, the loader packs, as a `Pack` of these, `layout` and the one column
            in `columns`. The defaults are then 1000 steps of 32 rows of 2048 tokens, and a pass mark of 0.99.
        cache: Unlike the loader's, it is off by default, so that the store is what is measured.
        cold: Before each run, evict the files from the page cache.
        warm: Read the files into the page cache, and again before any run by which they have left it.
        repeats: How many runs to take the median of.
        summary: A file or folder to write DLIO's summary.json to.
        mpi: Whether each rank of an MPI job is an accelerator; by default, if mpirun started several. Every
            rank then makes this call, and gets the same result.
    """
    cluster = _choose_cluster(accelerators, mpi, cold=cold)

    def make_plan() -> BenchPlan:
        _check_runs(cluster, accelerators, repeats, io, cold=cold, warm=warm)
        chosen = _choose_workload(workload, overrides)
        usual = chosen or DLRM
        wanted = chosen.read_columns if columns is None and chosen else columns
        rows, length, mark = batch_size, steps, usual.passing_utilisation
        make_pack = _choose_pack(tokenizer, seq_len, layout, columns, chosen or accelerator)
        if make_pack:
            wanted, mark = [make_pack().column], PACKED.pass_mark
            rows = PACKED.batch_size if batch_size is None else batch_size
            length = PACKED.steps if steps is None and epochs is None else steps
        pace = choose_pace(chosen, accelerator, rows, step_seconds)
        open_dataset = partial(
            as_dataset, source, split=split, format=format, columns=wanted, filesystem=filesystem, cache=cache
        )
        dataset = open_dataset()
        if dataset.is_remote and (cold or warm):
            raise UsageError(
                "cold and warm are states of the page cache, which remote files are not in",
                hint="every run downloads all that it reads, unless it is given a cache",
            )
        is_counted = dataset.is_counted and not dataset.steps and not make_pack
        share_rows = _share_rows(len(dataset), pace.batch_size, cluster.accelerators) if is_counted else None
        passes = usual.epochs if epochs is None else arguments.integer("epochs", epochs)
        cores = max(1, _core.available_cores() // cluster.sharing_cores)
        readers = cores if step_threads == "all" else step_threads
        task = Task(
            open_dataset=open_dataset,
            make_pack=make_pack,
            accelerators=cluster.accelerators,
            share_rows=share_rows,
            batch_size=pace.batch_size,
            steps=_count_steps(share_rows, pace, passes, length),
            step_seconds=pace.step_seconds,
            pacing=arguments.one_of("pacing", pacing, get_args(Pacing)),
            step_threads=arguments.integer("step_threads", readers, _STEP_THREADS),
            loader_options={
                "shuffle": (chosen.shuffle if chosen else False) if shuffle is None else shuffle,
                "seed": seed,
                "epochs": passes,
                "threads": cores if threads is None and cluster.sharing_cores > 1 else threads,
                "memory": memory,
                "prefetch": prefetch,
                "io": io,
                "cache": cache,
            },
        )
        return BenchPlan(
            task=task,
            dataset=dataset,
            workload=chosen,
            accelerator=accelerator,
            repeats=repeats,
            cold=cold,
            warm=warm,
            pass_mark=arguments.number("pass_mark", mark if pass_mark is None else pass_mark, (0, 1)),
            summary=summary_path(summary) if summary is not None and cluster.is_leader else None,
        )

    return run_plan(cluster.in_each_process(make_plan), cluster, progress)


def _choose_cluster(accelerators: int | None, mpi: bool | None, *, cold: bool) -> Cluster:
    if launched_ranks() > 1 if mpi is None else mpi:
        return MpiJob()

    from headrace.benchmark.one_host import OneHost

    count = 1 if accelerators is None else accelerators
    # A process reads a block directly the first time it finds it cold, and through the cache after that.
    return OneHost(
        arguments.integer("accelerators", count, _ACCELERATORS_ON_A_HOST), needs_fresh_process=cold
    )


def _check_runs(
    cluster: Cluster, accelerators: int | None, repeats: int, io: IoMode, *, cold: bool, warm: bool
) -> None:
    arguments.integer("repeats", repeats, arguments.POSITIVE)
    if cold and warm:
        raise UsageError("a run cannot be both cold and warm")
    if accelerators not in (None, cluster.accelerators):
        raise UsageError(
            f"accelerators is {accelerators!r}, but MPI has {describe_count(cluster.accelerators, 'rank')}",
            hint="under mpirun each rank is one accelerator, so leave the number out",
        )
    if isinstance(cluster, MpiJob) and cold and repeats > 1 and io == "auto":
        raise UsageError(
            "under MPI a cold run cannot be repeated, since the loader caches blocks that it meets again",
            hint="start mpirun once for each run, or choose an I/O mode other than auto",
        )


def _choose_workload(workload: WorkloadSource | None, overrides: Iterable[str]) -> Workload | None:
    if workload is None and overrides:
        raise UsageError("overrides are given, but no workload")
    return None if workload is None else load_workload(workload, overrides)


def _choose_pack(
    tokenizer: TokenizerSource | None,
    seq_len: int | None,
    layout: Layout | None,
    columns: Sequence[str] | None,
    model: Workload | str | None,
) -> Callable[[], Pack] | None:
    """Each run makes its own, so that loading the tokenizer is timed."""
    if tokenizer is None and seq_len is None:
        if layout is not None:
            raise UsageError("a layout is given, but nothing is packed", "give a tokenizer or seq_len")
        return None
    if model is not None:
        raise UsageError("workloads and named accelerators are not for packed text", "give step_seconds")
    names = [None] if columns is None else arguments.listed_names(columns)
    if len(names) != 1:
        raise UsageError(f"one column is packed, but {len(names)} are given")
    length = PACKED.seq_len if seq_len is None else seq_len
    return partial(Pack, tokenizer, length, names[0], layout=layout or "headrace")


def _share_rows(rows: int, batch_size: int, accelerators: int) -> int:
    """Several accelerators get whole batches, so that batches keep lining up with the files' blocks."""
    share = rows // accelerators
    if share == 0:
        whom = "to time" if accelerators == 1 else f"for some of the {accelerators} accelerators"
        raise UsageError(f"there are no rows {whom}", hint="give a dataset that has more rows")
    return share if accelerators == 1 or share < batch_size else share - share % batch_size


def _count_steps(rows: int | None, pace: Pace, epochs: int, steps: int | None) -> int | None:
    if steps is None:
        if rows is None:
            return None
        steps = epochs * steps_in_epoch(rows, pace.batch_size)
    steps = arguments.integer("steps", steps)
    check_steps(steps, pace)
    return steps
