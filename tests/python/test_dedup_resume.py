"""The output of `dedup` is the same whoever does the work, and however often it is stopped."""

import itertools
import os
import resource
import shutil

import pytest
from child_process import run_in_child
from duplicates import OUT_OF_CORE, crawl, ids_of, write_jsonl
from job_outputs import InlineExecutor, contents, dies_at_step

import headrace
from headrace.jobs import brief_stages

SMALL = {"bands": 4, "rows": 4, "save_index": True, **OUT_OF_CORE}
STAGES = ["sign", "merge", "match", "cluster", "gather", "confirm", "route", "write"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("crawl"), crawl(count=600), files=2)


@pytest.fixture(scope="module")
def whole(source, tmp_path_factory):
    headrace.dedup(source, out := tmp_path_factory.mktemp("whole"), workers=1, **SMALL)
    return out


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def results_in(out):
    """The report has timings."""
    return {name: data for name, data in contents(out).items() if not name.startswith("report.")}


class StopsAt(InlineExecutor):
    def __init__(self, stage):
        super().__init__()
        self.stage = stage

    def submit(self, function, /, unit):
        if unit.stage == self.stage:
            raise KeyboardInterrupt
        return super().submit(function, unit)


def run_until(stage, source, out):
    with pytest.raises(KeyboardInterrupt):
        headrace.dedup(source, out, executor=StopsAt(stage), **SMALL)


@pytest.mark.parametrize(
    "options",
    [
        {"workers": 7},
        {"workers": 3, "executor": "processes"},
        {"shuffle_bytes": None},
        {"shuffle_bytes": 20_000, "memory": "400MB"},
    ],
)
def test_workers_and_memory_change_nothing(source, whole, out, options):
    headrace.dedup(source, out, **(SMALL | options))
    assert results_in(out) == results_in(whole)
    assert not list(out.rglob("work"))


@pytest.mark.parametrize("room", [0, 3000, brief_stages.MOST_HELD_BYTES])
def test_a_brief_job_stores_no_stage_and_gives_the_same(source, out, tmp_path, monkeypatch, room):
    monkeypatch.setattr(brief_stages, "MOST_HELD_BYTES", room)
    stored_stages = []

    def look(*_):
        stored_stages.extend(out.glob("data/_headrace/work/stages/*"))

    headrace.dedup(source, out, progress=look, save_index=True)
    assert not stored_stages
    headrace.dedup(source, tmp_path / "stored", executor=InlineExecutor(), save_index=True)
    assert results_in(out) == results_in(tmp_path / "stored")


def test_signatures_outlast_a_change_of_memory(source, whole, out):
    run_until("write", source, out)
    headrace.dedup(source, out, executor=StopsAt("sign"), **(SMALL | {"shuffle_bytes": None}))
    assert results_in(out) == results_in(whole)


def test_kills_in_every_stage(source, whole, out):
    step, killed_in = 1, set()
    while dies_at_step(lambda: headrace.dedup(source, out, workers=2, **SMALL), step):
        begun = {folder.parent.name for folder in out.glob("data/_headrace/work/stages/*/done")}
        stage = max(begun, key=STAGES.index, default=None)
        stage = stage or any(out.glob("data/_headrace/plan/command=*"))
        # Runs grow slowly until one reaches a new stage, so that none passes through a whole stage.
        step = step + 2 if stage in killed_in else 1
        killed_in.add(stage)
        if "write" in killed_in:
            headrace.dedup(source, out, **SMALL)
    assert killed_in >= set(STAGES) - {"cluster", "route"}
    assert results_in(out) == results_in(whole)


@pytest.mark.parametrize(("stage", "reader"), list(itertools.pairwise(STAGES)))
def test_damaged_scratch_is_named_and_then_written_again(source, whole, out, stage, reader):
    run_until(reader, source, out)
    file = max(
        out.glob(f"data/_headrace/work/stages/{stage}/scratch/*"), key=lambda file: file.stat().st_size
    )
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    with pytest.raises(
        headrace.CorruptError, match=f"{stage}/scratch/{file.name}: this scratch file is damaged"
    ):
        headrace.dedup(source, out, **SMALL)
    headrace.dedup(source, out, **SMALL)
    assert results_in(out) == results_in(whole)


def test_changed_input_is_detected(source, tmp_path, out):
    file = shutil.copytree(source, tmp_path / "in") / "01.jsonl"
    run_until("write", file.parent, out)
    before, text = file.stat(), file.read_text()
    # In a place that the fingerprint does not sample.
    middle = text.index('"text": "', len(text) * 5 // 11) + 9
    file.write_text(text[:middle] + "X" + text[middle + 1 :])
    with pytest.raises(headrace.UsageError, match=r"01\.jsonl has changed"):
        headrace.dedup(file.parent, out, **SMALL)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(headrace.CorruptError, match=r"01\.jsonl: it has changed since it was signed"):
        headrace.dedup(file.parent, out, **SMALL)


def dedup_with_few_files(source, out):
    resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
    return headrace.dedup(source, out, unit_bytes=20, shuffle_bytes=6000, bands=2, workers=2).rows


def test_few_files_are_open_at_once(tmp_path, out):
    source = write_jsonl(tmp_path / "in", [{"text": str(n % 40)} for n in range(60)], files=60)
    assert run_in_child(dedup_with_few_files, source, out) == 40


def test_an_object_store(source, whole, s3):
    options = SMALL | {"unit_bytes": "200KB", "shuffle_bytes": None}
    headrace.dedup(remote := s3.upload(source), first := f"{s3.url}/first", **options)
    assert ids_of(first) == ids_of(whole)
    assert headrace.dedup(remote, f"{s3.url}/second", against=first, bands=4, rows=4).rows == 0
