"""Whichever storage operation fails, the result is right or the error is clear, and running again succeeds.

Where a case takes only every so many operations, a slow twin takes them all. `-s` shows the counts.
"""

from functools import partial

import pytest
from faults import subjects
from faults.disk import preloaded_process
from faults.store import fail_each_request
from faults.subjects import Asking, Caching, Downloading, Indexing, Job, Loading, RemoteJob, Taking
from faults.sweeps import check_order, cut_power, fail_each

READ_FAULTS = ["once", "stutter", "limited"]
WRITE_FAULTS = ["once", "outage", "full", "stutter", "limited"]
# With bad rows to skip, a loader scans. It must not take a failed read for one.
SCANNING = {"kind": ".jsonl.gz", "skip_bad": 9}
FORMATS = [".arrow", ".arrows", ".jsonl", ".csv", "mds", "tfrecord", "arrayrecord", "webdataset", "megatron"]


def job(start, **options):
    return partial(Job, start=partial(start, **options))


JOBS = {
    "Writer": job(subjects.write),
    "convert": job(subjects.convert),
    "repair": job(subjects.repair),
    "worker": job(subjects.convert_by_worker),
    "tokenize": job(subjects.tokenize),
    "datagen": job(subjects.datagen),
    "dedup": job(subjects.dedup),
    "brief dedup": job(subjects.dedup, unit_bytes=None),
    "incremental": job(subjects.dedup_incrementally),
    "other memory": job(subjects.dedup_with_other_memory),
}
SUBJECTS = JOBS | {
    "threads": job(subjects.convert, workers=3),
    "processes": job(subjects.convert, workers=2, executor="processes"),
    "command line": job(subjects.convert_by_command),
    "status": Asking,
    "remote Writer": partial(RemoteJob, start=subjects.write),
    "remote convert": partial(RemoteJob, start=subjects.convert),
    "remote tokenize": partial(RemoteJob, start=subjects.tokenize),
    "remote datagen": partial(RemoteJob, start=subjects.datagen),
    "remote dedup": partial(RemoteJob, start=subjects.dedup),
    "planned download": partial(Downloading, kind=".parquet"),
    "scanned download": partial(Downloading, **SCANNING),
}


def with_strides(strides):
    """Each subject with its stride, unless that is None, and as a slow case with none."""
    cases = [pytest.param(SUBJECTS[name], step, id=name) for name, step in strides.items() if step]
    whole = [name for name, step in strides.items() if step != 1]
    cases += [pytest.param(SUBJECTS[name], 1, id=f"{name}, all", marks=pytest.mark.slow) for name in whole]
    return pytest.mark.parametrize(("subject", "stride"), cases)


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    with preloaded_process(tmp_path_factory.mktemp("shim")) as process:
        yield process


@pytest.fixture
def sweep(process, tmp_path, request):
    def run(function, subject, *arguments, **options):
        found = process.submit(function, subject, tmp_path, *arguments, **options).result()
        print(f"\n{request.node.name}: {found.points} points, {found.trials} tried, {found.errors} errors")
        assert not found.problems, "\n".join(found.problems[:20])
        # Threads make the number of operations vary.
        assert found.trials >= max(found.chosen / 2, 1)
        return found

    return run


@pytest.mark.parametrize("options", [{}, SCANNING], ids=["planned", "scanned"])
def test_a_loader(sweep, io, options):
    assert sweep(fail_each, partial(Loading, io=io, **options), READ_FAULTS).errors > 10


@pytest.mark.parametrize("kind", FORMATS)
def test_a_loader_of_each_format(sweep, kind):
    assert sweep(fail_each, partial(Loading, kind=kind), READ_FAULTS).errors > 10


def test_a_loader_that_packs(sweep):
    assert sweep(fail_each, partial(Loading, is_packed=True), READ_FAULTS).errors > 10


@pytest.mark.parametrize("kind", [".parquet", ".jsonl"])
def test_taking_rows(sweep, kind):
    assert sweep(fail_each, partial(Taking, kind=kind), READ_FAULTS).errors > 10


@pytest.mark.parametrize("is_used", [False, True], ids=["new", "used"])
def test_the_node_cache(sweep, is_used):
    found = sweep(fail_each, partial(Caching, is_used=is_used), ["once", "stutter" if is_used else "outage"])
    assert 0 < found.errors < found.trials


def test_a_cache_whose_disk_fills_is_no_error(sweep):
    assert sweep(fail_each, partial(Caching, is_used=True), ["full"]).errors == 0


@pytest.mark.parametrize("is_beside", [False, True], ids=["apart", "beside"])
def test_indexing(sweep, is_beside):
    assert sweep(fail_each, partial(Indexing, is_beside=is_beside), WRITE_FAULTS).errors > 10


@with_strides(
    dict.fromkeys([*JOBS, "threads", "processes", "remote convert", "remote dedup"])
    | {"Writer": 7, "convert": 31, "repair": 83, "worker": 127, "tokenize": 61, "datagen": 53, "dedup": 293}
    | {"command line": 211, "status": 23, "brief dedup": 199, "remote Writer": 5}
)
def test_a_job(sweep, subject, stride):
    assert sweep(fail_each, subject, WRITE_FAULTS, stride).errors > 0


def test_a_writer_that_fails_at_its_last_step(sweep):
    assert sweep(fail_each, JOBS["Writer"], ["once", "full"], only="sync written/out").errors > 0


def test_the_reference_of_an_incremental_dedup(sweep):
    assert sweep(fail_each, JOBS["incremental"], ["once"], stride=11, only=" earlier").errors > 0


def test_a_spill(sweep):
    faults = ["once", "full", "stutter"]
    assert sweep(fail_each, job(subjects.dedup_spilling), faults, only="headrace-spill").errors > 0


@with_strides(
    dict.fromkeys(["scanned download", "remote Writer", "remote tokenize", "remote datagen", "remote dedup"])
    | {"planned download": 1, "remote convert": 67}
)
def test_requests_to_s3(sweep, minio, subject, stride):
    assert sweep(fail_each_request, subject, minio, stride).errors > 0


@pytest.mark.parametrize("name", [*JOBS, "index"])
def test_nothing_is_published_before_what_it_needs_is_durable(sweep, name):
    sweep(check_order, JOBS.get(name, partial(Indexing, is_beside=False)))


@with_strides(
    dict.fromkeys(JOBS) | {"Writer": 3, "tokenize": 23, "repair": 29, "dedup": 149, "brief dedup": 41}
)
def test_a_power_cut(sweep, subject, stride):
    sweep(cut_power, subject, stride)
