"""Files that change under a reader give their old rows or an error that names them: never zeros or a mix."""

import faulthandler
import mmap
import os
import pickle
import platform
import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from child_process import PATIENCE_SECONDS, run_in_child, started_in_child
from numbered_rows import write_table

import headrace

ROWS = 200_000
BLOCK_ROWS = 20_000
OLD, NEW = 7, 8


def write_rows(path, mark, rows=ROWS):
    """Files of either mark have the same size and layout."""
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".jsonl":
        path.write_text(f'{{"mark": {mark}, "text": "{"word " * 100}"}}\n' * (rows // 20))
    elif path.suffix == ".npy":
        np.save(path, np.full((rows // 8, 8), mark))
    else:
        options = {"compression": "none", "use_dictionary": False} if path.suffix == ".parquet" else {}
        table = pa.table({"mark": np.full(rows, mark), "other": np.full(rows, mark)})
        write_table(path, table, [BLOCK_ROWS] * (rows // BLOCK_ROWS), **options)
    # So that a rewrite shows, however coarse the clock.
    if mark == OLD:
        os.utime(path, (1e9, 1e9))
    return path


def new_twin(path):
    return write_rows(path.with_name(f".new{path.suffix}"), NEW)


def rewrite(path):
    with path.open("r+b") as file:
        file.write(new_twin(path).read_bytes())


def append(path):
    with path.open("ab") as file:
        file.write(new_twin(path).read_bytes())


CHANGES = {
    "emptied": lambda path: os.truncate(path, 0),
    "cut within a page": lambda path: os.truncate(path, path.stat().st_size - 2000),
    "rewritten": rewrite,
    "replaced": lambda path: new_twin(path).replace(path),
    "appended to": append,
    "deleted": Path.unlink,
}


def marks_in(batch):
    column = pa.record_batch(batch).column(0)
    return set(np.unique(column.flatten() if pa.types.is_fixed_size_list(column.type) else column))


def read_through_change(batches, change):
    """Returns the error, if any. Every row that came before it is an old one."""
    try:
        for number, batch in enumerate(batches):
            assert marks_in(batch) == {OLD}
            if number == 0:
                change()
                time.sleep(0.001)  # Batches that map a file are checked this often, and more.
    except headrace.StorageError as error:
        return str(error)
    return None


def loader(source, **options):
    return headrace.Loader(source, 5000, epochs=None, steps=2000, threads=2, **options)


def takes(source):
    dataset = headrace.open(source)
    return (dataset.take([0, len(dataset) // 2, -1]) for _ in range(2))


def scans(source):
    dataset = headrace.open(source)
    return (batch for _ in range(2) for batch in dataset.batches())


READERS = {
    "mapped": lambda source: loader(source, io="mmap"),
    "copied": lambda source: loader(source, io="pread"),
    "direct": lambda source: loader(source, io="direct"),
    "shuffled": lambda source: loader(source, io="mmap", shuffle=True),
    "in lanes": lambda source: loader(source, io="mmap", lanes=2),
    "uncounted": lambda source: loader(headrace.open(source, skip_bad=10**9), io="mmap"),
    "take": takes,
    "scan": scans,
}


def errors_of_every_reader(folder, suffix):
    errors = {}
    for reader, read in READERS.items():
        for name, change in CHANGES.items():
            path = write_rows(Path(folder, f"rows{suffix}"), OLD)
            errors[f"{reader}, {name}"] = read_through_change(read(path), lambda: change(path))  # noqa: B023
    return errors


@pytest.mark.parametrize(
    "suffix",
    [".arrow", ".jsonl", *(pytest.param(suffix, marks=pytest.mark.slow) for suffix in (".parquet", ".npy"))],
)
def test_every_reader_names_a_file_that_changes(tmp_path, suffix):
    errors = run_in_child(errors_of_every_reader, tmp_path, suffix)
    assert {case: error for case, error in errors.items() if f"rows{suffix}: " not in str(error)} == {}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_a_change_after_opening_or_between_epochs(tmp_path, suffix, change):
    path = write_rows(tmp_path / "in" / f"rows{suffix}", OLD)
    dataset = headrace.open(path)
    epochs = headrace.Loader(dataset, 50_000)
    assert all(marks_in(batch) == {OLD} for batch in epochs)
    CHANGES[change](path)
    for use in (lambda: next(iter(epochs)), lambda: headrace.convert(dataset, tmp_path / "out")):
        with pytest.raises(headrace.StorageError, match=path.name):
            use()


def test_a_replacement_with_the_same_size_and_time(tmp_path):
    path = write_rows(tmp_path / "rows.arrow", OLD)
    dataset = headrace.open(path)
    time.sleep(0.02)  # A tick of the kernel's clock.
    os.utime(twin := new_twin(path), (1e9, 1e9))
    twin.replace(path)
    if os.popen(f"stat --format=%W {path}").read().strip() == "0":
        pytest.skip("the file system does not say when a file was made")
    with pytest.raises(headrace.StorageError, match="another file has taken its place"):
        dataset.take([0])


def test_links_and_permissions_are_no_change(tmp_path):
    path = write_rows(tmp_path / "rows.arrow", OLD)

    def touch_metadata():
        path.chmod(0o400)
        os.link(path, tmp_path / "link")

    assert read_through_change(headrace.Loader(path, 50_000, epochs=2, io="mmap"), touch_metadata) is None


def test_a_pickled_dataset_refuses_a_rewrite_that_its_samples_miss(tmp_path):
    paths = [write_rows(tmp_path / f"{number}.jsonl", OLD) for number in range(2)]
    pickled = pickle.dumps(headrace.open(paths))
    rewrite(paths[1])
    with pytest.raises(headrace.StorageError, match="changed after the dataset was pickled"):
        pickle.loads(pickled)


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_a_pickled_dataset_opens_another_machines_copy(tmp_path, monkeypatch, suffix):
    path = write_rows(tmp_path / f"rows{suffix}", OLD, rows=BLOCK_ROWS)
    dataset = headrace.open(path)[5:9]
    pickled, rows = pickle.dumps(dataset), list(dataset.batches())
    monkeypatch.setattr(platform, "node", lambda: "another-machine")
    content = path.read_bytes()
    path.unlink()
    path.write_bytes(content)
    os.utime(path, (1, 1))
    assert list(pickle.loads(pickled).batches()) == rows
    write_rows(path, NEW, rows=BLOCK_ROWS)
    with pytest.raises(headrace.StorageError, match="changed after the dataset was pickled"):
        pickle.loads(pickled)


@pytest.mark.parametrize("change", ["emptied", "rewritten"])
@pytest.mark.parametrize(
    ("job", "stage"), [(headrace.convert, None), (headrace.dedup, "sign"), (headrace.dedup, "write")]
)
def test_a_job_stops_at_a_changed_file_and_does_not_resume_on_it(tmp_path, job, stage, change):
    paths = [write_rows(tmp_path / "in" / f"{number}.jsonl", OLD, rows=2000) for number in range(2)]
    out = tmp_path / "out"

    class Meddling(ThreadPoolExecutor):
        def submit(self, work, unit):
            if unit.stage == stage:
                CHANGES[change](paths[0])
            return super().submit(work, unit)

    with Meddling(1) as executor, pytest.raises(headrace.StorageError, match=r"0\.jsonl: the file changed"):
        job(paths, out, executor=executor)
    with pytest.raises(headrace.CorruptError, match="not finished"):
        headrace.open(out)
    with pytest.raises(headrace.UsageError, match=r"0\.jsonl has changed"):
        job(paths, out)


def test_verify_reports_a_file_that_changes(tmp_path):
    path = write_rows(tmp_path / "rows.arrow", OLD)
    dataset = headrace.open(path)
    rewrite(path)
    (finding,) = headrace.verify(dataset).findings
    assert "rows.arrow: the file changed" in str(finding)


@pytest.mark.parametrize(
    "name", ["b.arrows.tmp", "b.arrows.part", ".b.arrows.draft", "b.arrows._COPYING_", "b.arrows_.gstmp"]
)
def test_a_draft_is_not_data(tmp_path, name):
    path = write_rows(tmp_path / "a.arrows", OLD)
    (tmp_path / name).write_bytes(path.read_bytes())
    assert headrace.open(tmp_path).files == headrace.open(tmp_path / "*").files == [str(path)]


@pytest.mark.parametrize("suffix", [".arrow", ".arrows", ".parquet", ".npy", ".jsonl"])
def test_a_file_that_is_half_written_is_refused(tmp_path, suffix):
    path = write_rows(tmp_path / f"rows{suffix}", OLD)
    os.truncate(path, path.stat().st_size // 2 + 100)
    with pytest.raises(headrace.CorruptError, match=path.name):
        list(headrace.open(path).batches())


def race_with_a_writer(folder, rounds):
    """Cuts and scribbles land while decoders are at work. Returns how many rounds named the file."""
    numbers, rng = np.arange(60_000), random.Random(0)
    texts = pa.array([f"row {number} " * (number % 9) for number in numbers])
    table = pa.table({"id": numbers, "text": texts, "kind": texts.dictionary_encode()})
    views = table.append_column("view", texts.cast(pa.string_view()))
    sources = [
        write_table(Path(folder, "rows.arrow"), views),
        write_table(Path(folder, "zstd.arrow"), table, compression="zstd"),
        write_table(Path(folder, "snappy.parquet"), table, use_dictionary=False),
        write_table(Path(folder, "plain.parquet"), table, compression="none"),
    ]
    headrace.convert(sources[2], Path(folder, "mds"), format="mds")
    headrace.convert(sources[2], Path(folder, "jsonl"), format="jsonl", codec="none")
    pyarrow.csv.write_csv(table, Path(folder, "rows.csv"), pyarrow.csv.WriteOptions(eol="\r\n"))
    sources += [
        *Path(folder).glob("mds/*.mds"),
        *Path(folder).glob("jsonl/*.jsonl"),
        Path(folder, "rows.csv"),
    ]
    files = {path: path.read_bytes() for path in sources}

    def damage(path, start, junk):
        if junk:
            with path.open("r+b") as file:
                os.pwrite(file.fileno(), junk, start)
        else:
            os.truncate(path, start)

    named = 0
    for number in range(rounds):
        path, contents = list(files.items())[number % len(files)]
        path.write_bytes(contents)
        os.utime(path, (1e9, 1e9))
        start = rng.randrange(len(contents))
        # The file's own bytes, in another place, get further than random ones.
        junk = rng.choice([b"", rng.randbytes(len(contents) - start), contents[: len(contents) - start]])
        # Shuffled batches are copies, so they can be checked while the file changes.
        batches = iter(headrace.Loader(path, 30_000, epochs=None, shuffle=True, io="mmap", threads=2))
        writer = threading.Timer(rng.random() / 200, damage, (path, start, junk))
        writer.start()
        try:
            for batch in batches:
                assert batch["text"].equals(texts.take(batch["id"]))
        except headrace.StorageError as error:
            named += f"{path}: " in str(error)
        writer.join()
    return named


@pytest.mark.parametrize("rounds", [25, pytest.param(400, marks=pytest.mark.slow)])
def test_decoders_survive_bytes_that_change_under_them(tmp_path, rounds):
    assert run_in_child(race_with_a_writer, tmp_path, rounds) == rounds


def cut_under_the_engine(path):
    """The loader has planned and mapped blocks that it has not read yet."""
    path = write_rows(Path(path), OLD, rows=10 * ROWS)
    batches = headrace.Loader(path, BLOCK_ROWS, io="mmap", prefetch=1, threads=1)
    return read_through_change(batches, lambda: os.truncate(path, 0))


def cut_beside_other_handlers(path):
    errors = [cut_under_the_engine(path)]
    faulthandler.disable()
    errors.append(cut_under_the_engine(path))
    signal.signal(signal.SIGBUS, lambda *_: errors.append("the program's own handler"))
    errors.append(cut_under_the_engine(path))
    if (child := os.fork()) == 0:
        faulthandler.enable()
        os._exit(int(cut_under_the_engine(path) is None))
    signal.raise_signal(signal.SIGBUS)
    return errors, os.waitpid(child, 0)[1]


def test_other_handlers_and_a_fork(tmp_path):
    errors, status = run_in_child(cut_beside_other_handlers, tmp_path / "rows.arrow")
    assert ["rows.arrow: " in error for error in errors[:3]] == [True] * 3
    assert (errors[3:], status) == (["the program's own handler"], 0)


def touch_a_held_batch(path):
    path = write_rows(Path(path), OLD)
    batches = iter(headrace.Loader(path, BLOCK_ROWS, io="mmap", epochs=None))
    held = next(batches)["mark"]
    os.truncate(path, 0)
    time.sleep(0.001)
    with pytest.raises(headrace.StorageError):
        next(batches)
    return int(held.sum())


def touch_another_mapping(path, switches):
    path = write_rows(Path(path), OLD)
    for switch in switches:
        getattr(faulthandler, switch)() if switch != "read" else list(headrace.Loader(path, ROWS, io="mmap"))
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        file.truncate(0)
        return mapping[5000]


def last_words(function, *arguments):
    with started_in_child(function, *arguments) as child:
        errors = child.communicate(timeout=PATIENCE_SECONDS)[1]
    assert child.returncode == -signal.SIGBUS
    return errors


def test_a_held_batch_does_not_turn_to_zeros(tmp_path):
    errors = last_words(touch_a_held_batch, tmp_path / "rows.arrow")
    assert "rows.arrow: the file was cut short" in errors
    assert "in touch_a_held_batch" in errors


@pytest.mark.parametrize("switches", ["read", "disable read enable read", "disable read enable read disable"])
def test_a_fault_elsewhere_goes_to_the_earlier_handler(tmp_path, switches):
    errors = last_words(touch_another_mapping, tmp_path / "rows.arrow", switches.split())
    assert "headrace: " not in errors
    assert errors.count("Fatal Python error: Bus error") == int(switches.endswith("read"))


@pytest.mark.parametrize("change", ["cut within a page", "rewritten", "deleted"])
@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_an_object_that_changes_in_the_middle_of_a_run(s3, tmp_path, suffix, change):
    path = write_rows(tmp_path / "in" / f"rows{suffix}", OLD)
    dataset = headrace.open(s3.upload(path.parent), cache=False)

    def change_object():
        CHANGES[change](path)
        key = f"in/{path.name}"
        s3.upload(path, key) if path.exists() else s3.direct.filesystem().delete_file(f"{s3.name}/{key}")

    assert f"rows{suffix}: " in read_through_change(loader(dataset), change_object)
    with pytest.raises(headrace.StorageError, match=f"rows{suffix}: "):
        headrace.convert(dataset, tmp_path / "out")
