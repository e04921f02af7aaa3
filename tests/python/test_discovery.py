"""From a path, folder, glob or list to the files of a dataset."""

from pathlib import Path

import pyarrow as pa
import pytest
from delivery import load_ids, load_table
from numbered_rows import ALL_IDS, numbered_table, write_numbered, write_table

import headrace


def write_in_order(folder, names):
    """File number i holds the one row with id i. They are created last first, to defeat directory order."""
    for index, name in reversed(list(enumerate(names))):
        write_numbered(folder / name, [index])
    return [folder / name for name in names]


@pytest.mark.parametrize("as_source", [str, Path, lambda folder: f"{folder}/part-*", lambda folder: [folder]])
def test_kinds_of_source(any_folder, as_source):
    assert load_ids(as_source(any_folder)) == ALL_IDS


def test_relative_path(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    assert load_ids(folder.name) == ALL_IDS


def test_folders_are_searched_recursively_in_sorted_order(tmp_path):
    paths = write_in_order(tmp_path, ["a/1.parquet", "a/deep/2.parquet", "b.parquet", "c/0.parquet"])
    assert [Path(file) for file in headrace.open(tmp_path).files] == paths
    assert load_ids(tmp_path) == [0, 1, 2, 3]


def test_a_list_keeps_its_order(tmp_path):
    first, _, _, last = write_in_order(tmp_path, ["a.parquet", "b/1.parquet", "b/2.parquet", "c.parquet"])
    assert load_ids([last, f"{tmp_path}/b/*.parquet", str(first)]) == [3, 1, 2, 0]


@pytest.mark.parametrize(
    ("pattern", "ids"),
    [
        ("a?.parquet", [0, 1]),
        ("[ab]1.parquet", [0, 2]),
        ("*/*.parquet", [3]),
        ("**/*1.parquet", [0, 2, 3, 4]),
    ],
)
def test_glob(tmp_path, pattern, ids):
    write_in_order(tmp_path, ["a1.parquet", "a2.parquet", "b1.parquet", "c/1.parquet", "c/d/1.parquet"])
    assert load_ids(f"{tmp_path}/{pattern}") == ids


def test_names_with_spaces_and_other_scripts(tmp_path):
    write_in_order(tmp_path, ["a b/données.parquet", "水/100%.parquet"])
    assert load_ids(tmp_path) == [0, 1]


def test_hidden_and_side_files_are_ignored(folder):
    for name in ["_SUCCESS", "_metadata", "README.md", "info.json", "part-0000.parquet.crc", ".DS_Store"]:
        (folder / name).write_text("not data")
    write_in_order(
        folder, [".hidden.parquet", "_partial.parquet", "_temporary/0.parquet", ".cache/0.parquet"]
    )
    assert load_ids(folder) == ALL_IDS


def test_only_names_below_the_source_can_hide_a_file(tmp_path):
    write_numbered(tmp_path / ".cache" / "_data" / "0.parquet", range(3))
    assert load_ids(tmp_path / ".cache" / "_data") == [0, 1, 2]


def test_format_is_recognised_by_content(tmp_path, suffix):
    path = write_numbered(tmp_path / f"rows{suffix}", range(3)).rename(tmp_path / "rows")
    assert load_ids(path) == [0, 1, 2]
    assert load_ids(path, format="parquet" if suffix == ".parquet" else "arrow") == [0, 1, 2]


def test_file_without_rows_has_a_schema_and_no_batches(tmp_path, suffix):
    path = write_table(tmp_path / f"empty{suffix}", numbered_table([]), [])
    dataset = headrace.open(path)
    assert len(dataset) == 0
    assert dataset.schema.equals(numbered_table([]).schema)
    assert list(headrace.Loader(dataset, 8, last_batch="pad")) == []


@pytest.fixture
def partitioned(tmp_path):
    root = tmp_path / "outer=1" / "table"
    folders = ["year=-3/city=7", "year=2024/city=__HIVE_DEFAULT_PARTITION__", "year=2025/city=Oslo"]
    write_in_order(
        root, [f"{name}/0.parquet" for name in [*folders, "year=__HIVE_DEFAULT_PARTITION__/city=Rome"]]
    )
    return root


def test_key_value_folders_become_trailing_columns(partitioned):
    expected = (
        numbered_table(range(4))
        .append_column("year", pa.array([-3, 2024, 2025, None], pa.int32()))
        .append_column("city", pa.array(["7", None, "Oslo", "Rome"]))
    )
    assert load_table(partitioned, 3).equals(expected)
    assert load_table(partitioned, 3, shuffle=True).sort_by("id").equals(expected)


def test_partition_columns_alone(partitioned):
    assert load_table(partitioned, columns=["city"]).to_pydict() == {"city": ["7", None, "Oslo", "Rome"]}


def test_only_folders_below_the_source_become_columns(partitioned):
    assert headrace.open(partitioned / "year=2025").schema.names == [*numbered_table([]).schema.names, "city"]
