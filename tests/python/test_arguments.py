"""What the Python front accepts, converts and refuses before the engine sees it."""

import os
import pickle

import numpy as np
import pytest
from delivery import load_ids, raises_naming
from numbered_rows import ALL_IDS, numbered_table, write_numbered_folder, write_table

import headrace
from headrace.arguments import byte_size
from headrace.workload import load_workload


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("source", None),
        ("source", ""),
        ("source", "nul\0"),
        ("batch_size", 8.0),
        ("batch_size", True),
        ("batch_size", 2**63),
        ("columns", "id"),
        ("columns", {"id"}),
        ("columns", [0]),
        ("seed", -1),
        ("shuffle", []),
        ("threads", 2**31),
        ("memory", 1e9),
        ("split", 0),
    ],
)
def test_wrong_type_is_refused_by_name(folder, argument, value):
    with raises_naming(headrace.UsageError, argument):
        headrace.Loader(**{"source": folder, "batch_size": 8, argument: value})


def test_numpy_integers_are_integers(folder):
    assert load_ids(folder, np.int32(64), seed=np.uint64(2**64 - 1), steps=np.int8(2)) == ALL_IDS[:128]


@pytest.mark.parametrize(
    ("text", "size"), [("512", 512), ("2KB", 2048), ("64 mb", 64 << 20), ("1.5GiB", 3 << 29), ("1T", 1 << 40)]
)
def test_sizes_are_in_powers_of_1024(text, size):
    assert byte_size("memory", text) == size


@pytest.mark.parametrize("indices", [[0.5], [True, False], [[0]], 3])
def test_indices_are_a_flat_run_of_integers(folder, indices):
    with raises_naming(headrace.UsageError, "indices"):
        headrace.open(folder).take(indices)


@pytest.mark.parametrize("rows", [slice(-3, None), slice(None, 2), slice(1000, 5000), slice(9, 4)])
def test_slices_are_read_as_a_list_reads_them(folder, rows):
    assert load_ids(headrace.open(folder)[rows]) == ALL_IDS[rows]


def test_an_open_dataset_takes_no_split(folder):
    with raises_naming(headrace.UsageError, "split"):
        headrace.Loader(headrace.open(folder), 8, split="train")


def test_home_is_expanded(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder.parent))
    assert load_ids(f"~/{folder.name}") == ALL_IDS


@pytest.mark.parametrize("source", ["rows", "rows/*.parquet"])
def test_a_relative_source_survives_a_change_of_directory(tmp_path, monkeypatch, source):
    monkeypatch.chdir(write_numbered_folder(tmp_path / "run[1]" / "rows", ".parquet").parent)
    dataset = headrace.open(source)
    monkeypatch.chdir(tmp_path)
    assert load_ids(dataset) == load_ids(pickle.loads(pickle.dumps(dataset))) == ALL_IDS


def test_a_pickled_dataset_refuses_changed_files(tmp_path):
    path = write_table(tmp_path / "rows.parquet", numbered_table(range(5)))
    pickled = pickle.dumps(headrace.open(path))
    write_table(path, numbered_table(range(9)))
    with raises_naming(headrace.StorageError, "rows.parquet", "changed"):
        pickle.loads(pickled)


def test_paths_need_not_be_utf8(folder):
    renamed = folder.rename(folder.with_name(os.fsdecode(b"caf\xe9")))
    assert headrace.open(renamed).files[0] == str(renamed / "part-0000.parquet")
    assert load_ids(renamed) == ALL_IDS
    with raises_naming(headrace.StorageError, r"caf\xe9/absent"):
        headrace.open(renamed / "absent.parquet")


def test_an_error_survives_pickling_with_its_hint():
    copy = pickle.loads(pickle.dumps(headrace.CorruptError("the cause", "the remedy")))
    assert (type(copy), str(copy), copy.hint) == (headrace.CorruptError, "the cause", "the remedy")


@pytest.mark.parametrize("read", [headrace.open, headrace.Tokenizer, load_workload])
def test_a_name_that_merely_starts_with_a_tilde_is_a_name(tmp_path, monkeypatch, read):
    monkeypatch.chdir(tmp_path)
    with raises_naming(headrace.Error, "~$absent.json"):
        read("~$absent.json")


def test_only_a_relayed_traceback_keeps_its_lines():
    assert str(headrace.StorageError("a\nb\x1b")) == r"a\nb\x1b"
    relayed = "Caught StorageError in DataLoader worker process 0.\nOriginal Traceback"
    assert str(headrace.StorageError(relayed + "\x1b")) == relayed + r"\x1b"
