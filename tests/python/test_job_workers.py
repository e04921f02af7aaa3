"""Workers that rebuild a job from its output folder, and share it with no leader."""

import dataclasses
import errno
import gzip
import itertools
import json
import os
import shlex
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from child_process import run_in_child
from command_line import run
from job_outputs import contents, dies_at_step, table_of
from small_tokenizers import sentence_piece
from sorting_job import Sorting

import headrace
from headrace.jobs import conversion, recipe

MAPS = """
import os

def keep(batch):
    if os.path.exists("broken") and batch["id"][0].as_py() > 0:
        raise ValueError("no \\x1b[31m good")
    return batch
"""
PACKAGES = ("headrace", "sorting_job")


@pytest.fixture(autouse=True)
def small_units(monkeypatch, tmp_path):
    monkeypatch.setattr(conversion, "_MOST_UNIT_SHARDS", 1)
    monkeypatch.setattr(recipe, "_PACKAGES", PACKAGES)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "worker_maps.py").write_text(MAPS)
    yield
    sys.modules.pop("worker_maps", None)


@pytest.fixture
def out(tmp_path):
    return tmp_path / 'it\'s an "out" $HOME é'


def prepare(folder, out, *options):
    """Gives the worker's arguments."""
    code, printed, errors = run("convert", folder, out, "--max-rows", 300, "--executor", "external", *options)
    assert code == 0, errors
    return shlex.split(printed)[1:]


def test_the_printed_command_does_the_job(folder, out, tmp_path):
    options = ["--where", "id > 5", "--map", "worker_maps:keep", "--columns", "id"]
    command = prepare(folder, out, *options)
    assert headrace.status(out).state == "waiting"
    assert run(*command, "--units", 1, "--json").json() == {
        "folder": str(out),
        "units": 1,
        "is_finished": False,
    }
    assert run(*command).out.endswith("is finished\n")
    assert run(*command).out.startswith("did 0 units")
    run("convert", folder, tmp_path / "local", "--max-rows", 300, *options)
    assert contents(out) == contents(tmp_path / "local")


def test_another_user_sees_how_far_a_job_has_come(folder, out, monkeypatch):
    run(*prepare(folder, out), "--units", 1)
    to_owner = headrace.status(out)

    def list_as_another(path, listdir=os.listdir):
        """Permissions do not bind the superuser."""
        if Path(path).is_relative_to(out / "_headrace" / "work"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", list_as_another)
    assert to_owner.done_share > 0
    assert headrace.status(out) == dataclasses.replace(to_owner, state="unfinished")
    assert "only its owner" in run("status", out).out


@pytest.mark.parametrize("options", [["--keep", "id", "--where", "id > 5"], ["--format", "megatron"]])
def test_workers_need_no_tokenizer_file(out, tmp_path, options):
    (model := tmp_path / "tokenizer.model").write_bytes(sentence_piece("bpe").serialized_model_proto())
    pq.write_table(pa.table({"id": range(90), "text": ["a few words", None, "more"] * 30}), "texts.parquet")
    options = ["--tokenizer", model, "--max-rows", 30, *options]
    assert run("tokenize", "texts.parquet", tmp_path / "local", *options).code == 0
    printed = run("tokenize", "texts.parquet", out, "--executor", "external", *options).out
    model.unlink()
    assert run(*shlex.split(printed)[1:]).out.endswith("is finished\n")
    assert contents(out) == contents(tmp_path / "local")


def test_every_kind_of_job_travels(folder, tmp_path):
    view = headrace.open(folder).slice(7, 900).where(pc.field("id").isin([8, 9, 700]))
    texts, tokenizer = tmp_path / "texts.jsonl.gz", sentence_piece("bpe")
    texts.write_bytes(gzip.compress(b'{"text": "a few words"}\n' * 50))
    jobs = {
        "ids": lambda out, **options: headrace.tokenize(
            texts, out, tokenizer=tokenizer, seq_len=8, **options
        ),
        "view": lambda out, **options: headrace.convert(view, out, format="mds", **options),
        "dlrm": lambda out, **options: headrace.datagen("dlrm", out, files=2, rows_per_file=8, **options),
    }
    for name, job in jobs.items():
        assert job(tmp_path / name, executor="external").pending
        headrace.work(tmp_path / name)
        job(tmp_path / f"{name}-local")
        assert contents(tmp_path / name) == contents(tmp_path / f"{name}-local")


def test_many_workers_do_each_unit_once(out, tmp_path):
    job = Sorting(parts=20, buckets=12, rows=100)
    job.run(out, executor="external")
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: headrace.work(out), range(6)))
    assert sum(result.units for result in results) == 32
    job.run(tmp_path / "local")
    assert contents(out) == contents(tmp_path / "local")


def test_a_stage_at_a_time(out):
    Sorting().run(out, executor="external")
    assert headrace.work(out, stage="scatter").units == 3
    assert "scatter 3/3, skipped 0/0, sort\n" in run("status", out).out
    assert headrace.status(out).done_share == 0.25
    with pytest.raises(headrace.UsageError, match="no stage 'other'"):
        headrace.work(out, stage="other")
    assert headrace.work(out, stage="sort").is_finished


def test_workers_in_an_object_store(s3):
    job, out = Sorting(parts=4), f"{s3.url}/out?region=us-east-1"
    assert out in job.run(out, executor="external").pending.worker_command
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: headrace.work(out), range(2)))
    assert table_of(out)["key"].to_pylist() == job.expected()
    assert headrace.status(out).state == "finished"


def kill_at_steps(whole, out):
    recipe._PACKAGES, whole, out = PACKAGES, Path(whole), Path(out)
    job = Sorting(parts=2, rows=10)
    job.run(whole)
    for step in itertools.count(0, 7):
        job.run(out, executor="external")
        if not dies_at_step(lambda: headrace.work(out, name="one"), step):
            break
        assert headrace.work(out, name="one").is_finished
        assert contents(out) == contents(whole), step
        shutil.rmtree(out)
    return step


def test_a_worker_killed_at_any_step_loses_nothing(tmp_path):
    assert run_in_child(kill_at_steps, tmp_path / "whole", tmp_path / "out") > 60


def test_a_dead_workers_unit_is_taken_over_after_its_silence(out):
    Sorting().run(out, executor="external")
    assert dies_at_step(lambda: headrace.work(out, name="lost", patience=1), 5)
    assert headrace.status(out).workers == 1
    with pytest.raises(headrace.UsageError, match="workers are writing to it"):
        Sorting().run(out)
    headrace.work(out, units=3)
    (failure,) = headrace.status(out).failures
    assert (failure.worker, failure.message) == ("lost", "the worker died")
    assert headrace.work(out).is_finished


def test_a_unit_that_kills_three_workers_halts_the_job(out):
    Sorting(parts=1).run(out, executor="external")
    for _ in range(3):
        assert dies_at_step(lambda: headrace.work(out, name="one"), 5)
    with pytest.raises(headrace.Error, match="unit 0 of scatter, on worker one: the worker died"):
        headrace.work(out, name="one")
    assert headrace.status(out).state == "failed"


def test_a_failure_halts_the_job_and_is_shown_with_its_traceback(folder, out):
    command = prepare(folder, out, "--map", "worker_maps:keep")
    Path("broken").touch()
    for code, printed, errors in (run(*command), run(*command), run("status", out)):
        assert code != 0
        assert "of convert, on worker" in printed + errors
        assert 'worker_maps.py", line 6, in keep' in printed + errors
        assert "\x1b" not in printed + errors
    Path("broken").unlink()
    assert run(*prepare(folder, out, "--map", "worker_maps:keep")).code == 0
    assert table_of(out) == table_of(folder)


def test_a_worker_imports_only_what_it_is_told_to(folder, out):
    prepare(folder, out, "--map", "worker_maps:keep")
    assert "maps its rows with worker_maps:keep" in run("work", out).err
    assert "not the function that the job was started with" in run("work", out, "--map", "json:dumps").err


@pytest.mark.parametrize(
    "value",
    [{"object": ["pathlib", "Path", {"dict": []}]}, {"object": ["headrace.jobs.slurm", "Path", []]}, {}],
)
def test_settings_that_name_other_classes_are_refused(folder, out, value):
    prepare(folder, out)
    next(out.rglob("job.json")).write_text(
        json.dumps({"version": headrace.__version__, "functions": [], "value": value})
    )
    with pytest.raises(headrace.CorruptError, match="settings are damaged"):
        headrace.work(out)


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_a_worker_opens_only_the_input_of_its_units(tmp_path, out, suffix):
    files = [tmp_path / f"in/day={day}/rows.{suffix}" for day in ("a", "b", "__HIVE_DEFAULT_PARTITION__")]
    for file in files:
        file.parent.mkdir(parents=True)
        pq.write_table(pa.table({"id": [1]}), file) if suffix == "parquet" else file.write_text('{"id": 1}\n')
    dataset = headrace.open(tmp_path / "in")
    text, _ = recipe.write_recipe(dataset)
    assert table_of(recipe.read_recipe(text, [])) == table_of(dataset)
    shutil.move(tmp_path / "in", out)
    restored = recipe.read_recipe(text, [])
    assert (restored.files, restored.schema) == (dataset.files, dataset.schema)
    assert restored.is_counted == dataset.is_counted


def test_changed_input_is_noticed(folder, out):
    prepare(folder, out)
    max(folder.iterdir()).touch()
    with pytest.raises(headrace.Error, match="changed"):
        headrace.work(out)


def test_what_cannot_travel_is_refused_before_anything_is_written(folder, out, s3):
    source = s3.upload(folder)
    login = "s3://{AWS_ACCESS_KEY_ID}:{AWS_SECRET_ACCESS_KEY}@".format(**s3.direct.environment)
    refused = [
        ("cannot import it", folder, out, {"map": lambda batch: batch}),
        ("holds credentials", source.replace("s3://", login), out, {}),
        ("holds credentials", folder, f"{s3.url}/out".replace("s3://", login), {}),
        ("filesystem object", folder, str(out), {"out_filesystem": fsspec.filesystem("memory")}),
    ]
    for cause, given, target, options in refused:
        with pytest.raises(headrace.UsageError, match=cause):
            headrace.convert(given, target, executor="external", **options)
    assert not out.exists()
    headrace.convert(source, out, executor="external")
    secret = s3.direct.environment["AWS_SECRET_ACCESS_KEY"].encode()
    assert not any(secret in data for data in contents(out).values() if data)
    assert headrace.work(out).is_finished


def test_usage_errors(folder, out, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for words, cause in [
        (["--partition", "cpu"], "--partition is an option of Slurm"),
        (["--executor", "slurm", "--sbatch=--array=1-9"], "is set by Headrace"),
        (["--executor", "slurm"], "there is no scontrol here"),
    ]:
        assert cause in run("convert", folder, out, *words).err
    assert "no job there is waiting for workers" in run("work", out).err
    assert not out.exists()
