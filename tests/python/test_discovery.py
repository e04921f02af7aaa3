"""From a path, folder, glob or list to the files of a dataset."""

import resource
from pathlib import Path

import pyarrow as pa
import pytest
from child_process import run_in_child
from delivery import load_ids, load_table, raises_naming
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
        ("**", [0, 1, 2, 3, 4]),
        ("**/*", [0, 1, 2, 3, 4]),
        ("**/**/d", [4]),
        ("*", [0, 1, 2, 3, 4]),
    ],
)
def test_glob(tmp_path, pattern, ids):
    write_in_order(tmp_path, ["a1.parquet", "a2.parquet", "b1.parquet", "c/1.parquet", "c/d/1.parquet"])
    assert load_ids(f"{tmp_path}/{pattern}") == ids


def test_names_with_spaces_and_other_scripts(tmp_path):
    write_in_order(tmp_path, ["a b/données.parquet", "水/100%.parquet"])
    assert load_ids(tmp_path) == [0, 1]


def test_hidden_and_side_files_are_ignored(folder):
    for name in [
        "_SUCCESS",
        "_metadata",
        "README.md",
        "info.json",
        "part-0000.parquet.crc",
        ".DS_Store",
        "notes",
    ]:
        (folder / name).write_text("not data")
    for name in ["part-0000.parquet.bak", "part-0000.parquet~", "cache-0123456789abcdef.parquet"]:
        (folder / name).write_bytes((folder / "part-0000.parquet").read_bytes())
    write_in_order(
        folder, [".hidden.parquet", "_partial.parquet", "_temporary/0.parquet", ".cache/0.parquet"]
    )
    assert load_ids(folder) == load_ids(f"{folder}/*") == load_ids(f"{folder}/**/*.parquet") == ALL_IDS
    assert load_ids(f"{folder}/_*.parquet") == [1]


def test_a_later_change_of_directory_does_no_harm(folder, monkeypatch):
    monkeypatch.chdir(folder)
    dataset = headrace.open("*.parquet")
    monkeypatch.chdir(folder.parent)
    assert load_ids(dataset) == ALL_IDS


def test_a_path_that_exists_is_no_pattern(tmp_path):
    literal, _ = write_in_order(tmp_path, ["run[1]/a[1].parquet", "run1/a1.parquet"])
    assert load_ids(literal) == load_ids(literal.parent) == load_ids(f"{literal.parent}/*.parquet") == [0]


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_links_to_folders_repeat_nothing(tmp_path, pattern):
    write_in_order(tmp_path, ["rows/a/0.parquet", "elsewhere/1.parquet", "neighbour/2.parquet"])
    for link, target in {"a/up": "..", "above": "..", "also-a": "a", "b": "../elsewhere"}.items():
        (tmp_path / "rows" / link).symlink_to(target)
    assert load_ids(f"{tmp_path}/rows/{pattern}") == [0, 1]


@pytest.mark.parametrize(
    "again", ["rows/part-0001.parquet", "rows/../rows/*1.parquet", "link/part-0001.parquet"]
)
def test_a_file_given_twice_is_refused(folder, again):
    folder.with_name("link").symlink_to(folder)
    with raises_naming(headrace.UsageError, "part-0001.parquet", "twice"):
        headrace.open([folder, folder.parent / again])


@pytest.mark.parametrize("name", ["part-9.parquet", "more"])
def test_a_broken_link_is_not_skipped(folder, name):
    (folder / name).symlink_to("nowhere")
    with raises_naming(headrace.StorageError, name, "link"):
        headrace.open(folder)


def test_git_lfs_pointer(folder):
    (folder / "part-9.parquet").write_text(
        "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"
    )
    with raises_naming(headrace.CorruptError, "part-9.parquet", "Git LFS"):
        headrace.open(folder)


@pytest.mark.parametrize(
    "name", ["part-9.parquet.gz", "_delta_log/0.json", ".hoodie/0.commit", "metadata/v1.metadata.json"]
)
def test_a_folder_whose_rows_cannot_be_known_is_refused(folder, name):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("{}")
    with raises_naming(headrace.UnsupportedError, Path(name).parts[0]):
        headrace.open(folder)


def test_url():
    with raises_naming(headrace.UnsupportedError, "scheme://bucket/rows"):
        headrace.open("scheme://bucket/rows")


@pytest.mark.parametrize("extension", ["", ".bin"])
def test_a_damaged_file_among_files_known_by_content_is_not_skipped(folder, extension):
    for path in list(folder.iterdir()):
        path.rename(path.with_suffix(extension))
    (folder / "LICENSE").write_text("not data")
    assert load_ids(folder) == ALL_IDS
    (folder / f"part-0001{extension}").write_bytes(b"")
    with raises_naming(headrace.CorruptError, "part-0001", "empty"):
        headrace.open(folder)


def count_rows_with_few_descriptors(folder):
    resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    dataset = headrace.open(folder)
    return dataset.take(range(len(dataset))).num_rows


def test_many_more_files_than_descriptors(tmp_path):
    content = write_numbered(tmp_path / "0.parquet", [0]).read_bytes()
    for index in range(1, 2000):
        (tmp_path / f"{index}.parquet").write_bytes(content)
    assert run_in_child(count_rows_with_few_descriptors, tmp_path) == 2000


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


def test_partition_values_are_percent_decoded_and_wide_numbers_stay_text(tmp_path):
    write_in_order(
        tmp_path, ["at=10%3A30/n=1/0.parquet", "at=100%/n=2147483648/0.parquet", "at=/n=3/0.parquet"]
    )
    table = load_table(f"{tmp_path}/*/*/*.parquet").sort_by("id")
    assert table["at"].to_pylist() == ["10:30", "100%", ""]
    assert table["n"].to_pylist() == ["1", "2147483648", "3"]


def test_a_stored_column_wins_over_its_partition(tmp_path):
    write_in_order(tmp_path, ["id=0/0.parquet", "id=1/0.parquet"])
    assert load_table(tmp_path).equals(numbered_table(range(2)))


def test_partition_values_fill_every_row(tmp_path, suffix):
    write_table(tmp_path / "day=07" / "city=Oslo" / f"0{suffix}", numbered_table(range(90)), [37, 53])
    dataset = headrace.open(tmp_path, columns=["city", "day"])
    assert load_table(dataset, 50).to_pylist() == [dataset[40]] * 90 == [{"city": "Oslo", "day": 7}] * 90


def test_a_file_outside_the_partitions_is_a_conflict(partitioned):
    write_numbered(partitioned / "z.parquet", [4])
    with raises_naming(headrace.UsageError, "z.parquet", "year"):
        headrace.open(partitioned)
