"""`headrace tune` on real files. Which trial wins depends on timing, so no test here depends on it."""

import csv
import dataclasses
import json
import os
import signal
import subprocess
import sys
import time
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import run, started

import headrace
from headrace.tuning.knobs import KNOBS
from headrace.tuning.recommendation import recommend
from headrace.tuning.report import write_reports
from headrace.tuning.sample import Limits, sample_dataset, sample_workload
from headrace.tuning.shelf import Shelf
from headrace.tuning.target import choose_target
from headrace.tuning.workshop import OutOfTimeError, open_workshop

AWKWARD = '=1+1 <script>alert("it\'s")<\\script> $HOME é'
QUICK = {"batch_size": 500, "repeats": 2, "cache": "warm", "out": None}
ROOMY = Limits(1 << 30, 1 << 34)
WORKLOAD = """
dataset:
  format: parquet
  num_files_train: 2
  num_samples_per_file: 1000
  parquet:
    columns: [{name: a, dtype: float32, read: true}, {name: b, dtype: int8, read: false}]
reader: {batch_size: 250}
"""


def write_clicks(folder, files=2, rows=2000, text=False, **options):
    folder.mkdir(parents=True)
    for index in range(files):
        ids = np.arange(rows) + index * rows
        columns = {"id": ids, "price": (ids % 7).astype(np.float32)}
        table = pa.table(columns | ({"note": list(map(str, ids))} if text else {}))
        pq.write_table(table, folder / f"{index}.parquet", row_group_size=400, **options)
    return folder


def contents(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


def target_of(source, **options):
    names = ("workload", "values", "columns", "batch_size", "shuffle", "split", "format")
    return choose_target(source, **(dict.fromkeys(names) | {"overrides": (), "all_columns": False} | options))


def shell(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": path}, capture_output=True)


@pytest.fixture(scope="module", autouse=True)
def _short_repeats():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("headrace.tuning.trials._MOST_WARM_EPOCHS", 2)
        patch.setattr("headrace.tuning.trials._MOST_COLD_PASSES", 1)
        yield


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return tmp_path_factory.mktemp("tune")


@pytest.fixture(scope="module")
def tuned(place):
    """Every setting, warm and cold, on a folder with an awkward name."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(place)
        before = contents(write_clicks(place / AWKWARD))
        tuning = headrace.tune(AWKWARD, columns=["price"], batch_size=500, repeats=2)
    assert contents(place / AWKWARD) == before
    return tuning


def test_every_setting_is_swept_alone(tuned):
    singles = {each.setting: each for each in tuned.comparisons if each.stage == "single"}
    assert list(singles) == list(KNOBS)
    assert tuned.left_out == []
    for name, comparison in singles.items():
        reference, *others = (trial.setup for trial in comparison.trials)
        assert all(KNOBS[name].set(reference, KNOBS[name].get(setup)) == setup for setup in others)
    assert [trial.files for trial in singles["files"].trials] == [2, 1, 4, 8]
    assert [trial.files for trial in singles["spread"].trials] == [2, 2]


def test_the_formats_are_compared_with_the_files_as_they_are(tuned, place):
    (combined,) = (each for each in tuned.comparisons if each.stage == "combined")
    baseline, *others = combined.trials
    assert baseline.stored_bytes == sum(path.stat().st_size for path in (place / AWKWARD).iterdir())
    assert baseline.description == "Parquet, row groups of 400 rows, snappy, dictionary, 2 files"
    assert [trial.label for trial in others] == [
        "pyarrow's Parquet",
        "aligned Parquet",
        "IPC file",
        "IPC stream",
    ]
    assert all(len(trial.caches[cache].repeats) == 2 for trial in others for cache in ("warm", "cold"))
    assert tuned.subject.checksum == headrace.bench(place / AWKWARD, columns=["price"]).checksum


@pytest.mark.usefixtures("tuned")
def test_only_the_reports_are_left(place):
    assert {path.name for path in place.iterdir()} == {AWKWARD, "tune-report"}
    assert {path.name for path in (place / "tune-report").iterdir()} == {"tune.html", "tune.json", "tune.csv"}


def test_json_and_csv_hold_every_trial(tuned, place):
    document = json.loads((place / "tune-report/tune.json").read_text())
    trials = [trial for comparison in document["comparisons"] for trial in comparison["trials"]]
    with (place / "tune-report/tune.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(trials) == sum(len(comparison.trials) for comparison in tuned.comparisons)
    assert [float(row["read_p99_seconds"]) for row in rows] == [
        trial["caches"][cache]["figures"]["read_p99_seconds"]["median"]
        for trial in trials
        for cache in ("warm", "cold")
    ]
    assert {row["source"] for row in rows} == {f"'{AWKWARD}"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.texts += [data] if data.strip() else []


def test_the_page_is_self_contained_and_shows_names_as_text(tuned, place):
    page = Page(place / "tune-report/tune.html")
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img"}
    assert page.links == ["#use"]
    assert AWKWARD in page.texts
    assert {comparison.title for comparison in tuned.comparisons} <= set(page.texts)
    assert page.texts[-1] == tuned.recommendation.loader_call


def test_a_name_that_is_not_utf8_can_be_reported(tuned, tmp_path):
    subject = dataclasses.replace(tuned.subject, source=os.fsdecode(b"caf\xe9"))
    write_reports(dataclasses.replace(tuned, subject=subject), tmp_path)
    assert "caf\\udce9" in Page(tmp_path / "tune.html").texts


@pytest.mark.parametrize(("name", "index"), [(AWKWARD, 1), ("-dash", 2), ("plain", 3), ("plain", 4)])
def test_the_recommended_commands_run_and_give_the_trial(tuned, tmp_path, monkeypatch, name, index):
    monkeypatch.chdir(tmp_path)
    write_clicks(tmp_path / name)
    target = target_of(name, columns=["price"], batch_size=500)
    sample = sample_dataset(target.rows, 500, ROOMY, can_copy=True)
    trials = next(each.trials for each in tuned.comparisons if each.stage == "combined")
    recommendation = recommend(trials[index], trials[0], sample, target)
    shell(recommendation.convert_command)
    loader = eval(recommendation.loader_call)
    assert headrace.bench(loader.datasets[0]).checksum == tuned.subject.checksum
    assert sum(Path(file).stat().st_size for file in loader.datasets[0].files) == trials[index].stored_bytes


def test_a_workload_file_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my model.yaml").write_text(WORKLOAD)
    options = ["--sample", "20KB", "--settings", "Codec", "--repeats", 2, "--values", "skewed", "--shuffle"]
    result = run("tune", "my model.yaml", *options, "--cache", "cold")
    assert (result.code, result.err) == (0, "")
    assert "zstd" in result.out
    assert result.out.splitlines()[-1].startswith("headrace.Loader('data/my model")
    subject = json.loads(Path("tune-report/tune.json").read_text())["subject"]
    assert (subject["sample_rows"], subject["columns_read"], subject["batch_size"]) == (4000, 1, 250)


def test_the_datagen_command_runs(tuned, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my model.yaml").write_text(WORKLOAD)
    target = target_of("my model.yaml", overrides=["++workload.dataset.num_files_train=3"], values="skewed")
    sample = sample_workload(target.workload, 250, Limits(20000, 1 << 30), "skewed")
    trials = next(each.trials for each in tuned.comparisons if each.stage == "combined")
    for trial in trials[1:3]:
        recommendation = recommend(trial, trials[0], sample, target)
        shell(f"rm -rf data && {recommendation.datagen_command}")
        assert sum(batch.num_rows for batch in eval(recommendation.loader_call)) == 3000


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ("aligned-parquet", "none", None)),
        ({"layout": "general", "codec": "zstd", "dictionary": False}, ("parquet", "zstd", False)),
        ({"format": "arrow", "codec": "lz4"}, ("arrow", "lz4", None)),
        ({"format": "arrow-stream"}, ("arrow-stream", "none", None)),
    ],
)
def test_the_layout_of_today_is_recognised(tmp_path, settings, expected):
    headrace.convert(write_clicks(tmp_path / "clicks"), tmp_path / "out", block_rows=300, **settings)
    files = sample_dataset(headrace.open(tmp_path / "out"), 100, ROOMY, can_copy=True).baseline
    assert (files.format, files.codec, files.dictionary, files.block_rows) == (*expected, 300)


def test_part_of_a_large_file_with_text_and_partitions(tmp_path):
    write_clicks(tmp_path / "clicks/day=1", files=1, rows=20000, text=True, compression="gzip")
    tuning = headrace.tune(tmp_path / "clicks", sample="100KB", settings=["format"], **QUICK)
    assert 0 < tuning.subject.sample_rows < 20000
    assert tuning.subject.columns == 4
    assert tuning.recommendation.baseline.setup.files.codec == "gzip"
    assert "Format: aligned Parquet" in [omission.what for omission in tuning.left_out]
    assert any("rewritten" in note for note in tuning.notes)


def test_an_open_view_is_tuned_as_it_is(tmp_path):
    view = headrace.open(write_clicks(tmp_path / "clicks")).select(["id"]).slice(100, 3100)
    tuning = headrace.tune(view, settings=["dictionary"], **QUICK)
    assert tuning.subject.checksum == headrace.bench(view).checksum


def test_the_disk_budget_shrinks_the_sample(tmp_path):
    clicks = write_clicks(tmp_path / "clicks", rows=50000)
    tuning = headrace.tune(clicks, disk_budget="3MB", settings=["block-rows"], **QUICK)
    assert tuning.subject.sample_rows < 50000
    assert 0 < tuning.budget.disk_bytes_used <= tuning.budget.disk_bytes == 3 << 20
    assert tuning.left_out[0].what == "Part of the sample"


def test_what_time_does_not_allow_is_listed(tmp_path, monkeypatch):
    monkeypatch.setattr("headrace.tuning.trials.Trials.estimate", lambda *_, **__: 1e6)
    monkeypatch.chdir(tmp_path)
    result = run("tune", write_clicks(tmp_path / "clicks"), "--repeats", 2, "--json").json()
    assert result["comparisons"] == []
    assert result["recommendation"]["convert_command"] is None
    omission = {"what": "Codec: uncompressed, lz4, zstd", "why": "too little of the time budget was left"}
    assert omission in result["left_out"]


def test_work_is_stopped_at_the_deadline(tmp_path):
    with (
        open_workshop(tmp_path, time.monotonic() + 0.5, lambda: None) as workshop,
        pytest.raises(OutOfTimeError),
    ):
        workshop.run(time.sleep, 3600)
    assert list(tmp_path.iterdir()) == []


def test_each_pass_has_a_fresh_process_whose_death_is_reported(tmp_path):
    with open_workshop(tmp_path, time.monotonic() + 60, lambda: None) as workshop:
        assert len({os.getpid(), workshop.run(os.getpid), workshop.run(os.getpid)}) == 3
        with pytest.raises(headrace.Error, match="died with exit code 7"):
            workshop.run(os._exit, 7)


def test_a_trial_with_other_rows_stops_the_run(tmp_path, monkeypatch):
    clicks = write_clicks(tmp_path / "clicks")
    write = Shelf._write

    def lose_a_row(shelf, files, folder):
        if files.codec != "zstd":
            return write(shelf, files, folder)
        return headrace.convert(headrace.open(clicks).slice(1), folder)

    monkeypatch.setattr(Shelf, "_write", lose_a_row)
    with pytest.raises(headrace.Error, match=r"zstd.*checksum"):
        headrace.tune(clicks, settings=["codec"], **QUICK)
    assert list(tmp_path.iterdir()) == [clicks]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing(tmp_path, number):
    with started("tune", "dlrm", "--sample", "40MB", cwd=tmp_path) as child:
        while not list(tmp_path.glob(".headrace-tune-*/layout-0")):
            assert child.poll() is None
            time.sleep(0.01)
        child.send_signal(number)
        # The helper shares these pipes, so they close only once it has gone too.
        out, err = child.communicate()
    assert (out, err) == ("", "interrupted\n" if number == signal.SIGINT else "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing"], "missing"),
        (["clicks", "--columns", "nope"], "nope"),
        (["dlrm", "--columns", "nope"], "the workload has no column 'nope'"),
        (["clicks", "--values", "skewed"], "values cannot be given when the source is a dataset"),
        (["clicks", "--settings", "colour"], "'block-rows'"),
        (["clicks", "--repeats", "1"], "repeats must be from 2"),
        (["clicks", "--time-budget", "soon"], "such as '90s'"),
        (["clicks", "--time-budget", "0.001"], "ran out before the baseline"),
        (["clicks", "--scratch", "missing"], "no such folder"),
        (["clicks", "--out", "clicks/report"], "would lie in the source"),
        (["clicks", "--out", "clicks/0.parquet"], "would lie in the source"),
        (["dlrm", "--out", "clicks/0.parquet"], "is not a folder"),
        (["dlrm", "--sample", "1MB"], "needs a sample budget of 37.4 MB"),
        (["dlrm", "--disk-budget", "10MB"], "needs a disk budget"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    clicks = write_clicks(tmp_path / "clicks")
    result = run("tune", *arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err.splitlines()[0]
    assert list(tmp_path.iterdir()) == [clicks]
