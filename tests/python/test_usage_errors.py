"""A mistake in the call is refused with its name."""

import os
import sys
import traceback

import pytest
from delivery import load_ids, raises_naming

import headrace


@pytest.mark.parametrize("name", ["UsageError", "StorageError", "CorruptError", "UnsupportedError"])
def test_every_error_is_a_headrace_error(name):
    assert issubclass(getattr(headrace, name), headrace.Error)


def test_missing_column(any_folder):
    with raises_naming(headrace.UsageError, "prize", "part-0000") as caught:
        load_ids(any_folder, columns=["id", "prize"])
    assert caught.value.hint is None or isinstance(caught.value.hint, str)


def test_selecting_a_column_that_a_view_has_dropped(folder):
    with raises_naming(headrace.UsageError, "price"):
        headrace.open(folder).select(["id"]).select(["price"])


def test_glob_that_matches_nothing(folder):
    with raises_naming(headrace.UsageError, "*.nothing"):
        headrace.open(f"{folder}/*.nothing")


def test_one_empty_glob_in_a_list_is_not_skipped(folder):
    with raises_naming(headrace.UsageError, "*.nothing"):
        headrace.open([f"{folder}/*.parquet", f"{folder}/*.nothing"])


def test_empty_list():
    with pytest.raises(headrace.UsageError):
        headrace.open([])


def test_folder_without_data_files(tmp_path):
    folder = tmp_path / "barren"
    folder.mkdir()
    (folder / "README.md").write_text("Nothing here.")
    with raises_naming(headrace.UsageError, "barren"):
        headrace.open(folder)


def test_missing_file(folder):
    with raises_naming(headrace.StorageError, "absent.parquet"):
        load_ids([folder / "part-0000.parquet", folder / "absent.parquet"])


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read every file")
def test_unreadable_file(folder):
    (folder / "part-0001.parquet").chmod(0)
    with raises_naming(headrace.StorageError, "part-0001.parquet", "permission"):
        load_ids(folder)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("batch_size", 0),
        ("batch_size", -1),
        ("shuffle", "rows and more"),
        ("shuffle_window", -5),
        ("last_batch", "wrap"),
        ("epochs", -1),
        ("steps", -1),
        ("threads", -1),
        ("prefetch", -1),
        ("memory", "plenty"),
        ("io", "telepathy"),
        ("format", "spreadsheet"),
    ],
)
def test_bad_argument(folder, argument, value):
    with raises_naming(headrace.UsageError, argument):
        headrace.Loader(folder, **{"batch_size": 8, "shuffle": True, argument: value})


@pytest.mark.skipif(sys.version_info < (3, 11), reason="tracebacks have no notes")
def test_a_traceback_ends_with_the_hint(tmp_path):
    with pytest.raises(headrace.UsageError) as caught:
        headrace.open(tmp_path / "*.parquet")
    assert traceback.format_exception(caught.value)[-1] == f"hint: {caught.value.hint}\n"
