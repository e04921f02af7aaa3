"""Validation data never slips into training."""

import json

import pyarrow as pa
import pytest
from delivery import load_ids, load_table, raises_naming
from numbered_rows import write_numbered
from oracle import read_with_pyarrow
from sample_files import SAMPLES, needs_samples

import headrace

IDS_OF_SPLIT = {"train": [0, 1, 2], "validation": [3, 4]}


def write_split_folders(root, split, ids):
    write_numbered(root / split / "0.parquet", ids)


def write_split_names(root, split, ids):
    write_numbered(root / f"c4-{split}-0000.parquet", ids)


def write_hub_layout(root, split, ids):
    write_numbered(root / "data" / f"{split}-00000-of-00001.parquet", ids)


def write_save_to_disk(root, split, ids):
    name = "data-00000-of-00001.arrow"
    write_numbered(root / split / "stream.arrows", ids).rename(root / split / name)
    (root / split / "state.json").write_text(
        json.dumps({"_data_files": [{"filename": name}], "_split": split})
    )
    (root / split / "dataset_info.json").write_text("{}")
    splits = sorted(path.name for path in root.iterdir() if path.is_dir())
    (root / "dataset_dict.json").write_text(json.dumps({"splits": splits}))


@pytest.fixture(params=[write_split_folders, write_split_names, write_hub_layout, write_save_to_disk])
def write_split(request):
    return request.param


@pytest.fixture
def root(tmp_path, write_split):
    for split, ids in IDS_OF_SPLIT.items():
        write_split(tmp_path / "corpus", split, ids)
    return tmp_path / "corpus"


def test_several_splits_need_one_named(root):
    with raises_naming(headrace.UsageError, "corpus", "train", "validation"):
        headrace.open(root)


@pytest.mark.parametrize("split", IDS_OF_SPLIT)
def test_a_named_split_gives_only_its_rows(root, split):
    assert load_ids(root, split=split) == IDS_OF_SPLIT[split]
    assert len(headrace.open(root, split=split)) == len(IDS_OF_SPLIT[split])


def test_unknown_split(root):
    with raises_naming(headrace.UsageError, "holdout"):
        headrace.open(root, split="holdout")


def test_globs_and_lists_need_no_split(root):
    files = sorted(path for path in root.rglob("*") if path.suffix in (".parquet", ".arrow"))
    assert load_ids(files) == load_ids(f"{root}/**/*{files[0].suffix}") == [0, 1, 2, 3, 4]


def test_a_single_split_needs_no_name(tmp_path, write_split):
    write_split(tmp_path, "train", [0, 1])
    assert load_ids(tmp_path) == [0, 1]


@pytest.mark.parametrize(
    "names_of_splits",
    [
        {"train": "eval/train.parquet", "test": "eval/test.parquet"},
        {"train": "train/train-0.parquet", "test": "test/train-0.parquet"},
        {"train": "train/part-0.parquet", "val": "train/val0.parquet"},
        {"train": "split=train/0.parquet", "probe": "split=probe/0.parquet"},
        {"train": "Train/0.parquet", "unlabelled": "unlabelled/0.parquet"},
        {"train_sft": "train_sft-00000-of-00001.parquet", "train_gen": "train_gen-00000-of-00001.parquet"},
        {"easy": "data/easy-00000-of-00001.parquet", "hard": "data/hard-00000-of-00001.parquet"},
    ],
    ids=lambda names: "+".join(names.values()),
)
def test_other_layouts(tmp_path, names_of_splits):
    for row, name in enumerate(names_of_splits.values()):
        write_numbered(tmp_path / name, [row])
    with raises_naming(headrace.UsageError, *names_of_splits):
        headrace.open(tmp_path)
    assert [load_ids(tmp_path, split=split) for split in names_of_splits] == [[0], [1]]


def test_a_folder_in_a_list_still_needs_its_split_named(root):
    with raises_naming(headrace.UsageError, "train", "validation"):
        headrace.open([root])


def test_a_partition_value_is_no_split(tmp_path):
    write_numbered(tmp_path / "stage=dev" / "0.parquet", [0])
    write_numbered(tmp_path / "stage=test" / "0.parquet", [1])
    assert load_ids(tmp_path) == [0, 1]


@pytest.fixture
def saved(tmp_path):
    """The folder of a saved dataset, with a file that its state does not list."""
    write_save_to_disk(tmp_path, "train", [0])
    write_numbered(tmp_path / "train" / "stale.arrow", [1])
    return tmp_path / "train"


def listing(*names, **more):
    return json.dumps({"_data_files": [{"filename": name} for name in names], **more})


def test_a_saved_dataset_is_the_files_that_its_state_lists(saved):
    assert load_ids(saved) == load_ids(saved, split="train") == [0]
    (saved / "state.json").write_text(listing("stale.arrow", "data-00000-of-00001.arrow"))
    assert load_ids(saved) == [1, 0]


@pytest.mark.parametrize(
    ("state", "error", "cause"),
    [
        ('{"_data_files": [', headrace.CorruptError, "JSON"),
        ('{"_data_files": [5]}', headrace.CorruptError, "no name"),
        (listing("stale.arrow", "stale.arrow"), headrace.CorruptError, "twice"),
        (listing("stale.arrow", "lost.arrow"), headrace.StorageError, "lost.arrow"),
        (listing("stale.arrow", _indices_data_files=[{}]), headrace.UnsupportedError, "index"),
    ],
)
def test_a_state_that_cannot_be_followed(saved, state, error, cause):
    (saved / "state.json").write_text(state)
    with raises_naming(error, "state.json", cause):
        headrace.open(saved)


def test_another_programs_state_is_a_side_file(tmp_path):
    write_numbered(tmp_path / "0.parquet", [0])
    (tmp_path / "state.json").write_text('{"step": 3}')
    assert load_ids(tmp_path) == [0]


def test_a_split_name_inside_another_word_is_no_split(tmp_path):
    write_numbered(tmp_path / "contest.parquet", [0])
    write_numbered(tmp_path / "restraint.parquet", [1])
    assert load_ids(tmp_path) == [0, 1]


@pytest.mark.parametrize(
    ("name", "splits"),
    [
        pytest.param(name, splits, marks=needs_samples(name))
        for name, splits in {
            "hf-arrow/olmo-mmlu-abstract-algebra": ["dev", "test", "validation"],
            "parquet/maxtext-c4": ["train", "validation"],
        }.items()
    ],
)
def test_public_folders(name, splits):
    folder = SAMPLES / name
    with raises_naming(headrace.UsageError, *splits):
        headrace.open(folder)
    for split in splits:
        files = [*folder.glob(f"{split}/*.arrow"), *folder.glob(f"*-{split}-*.parquet")]
        assert load_table(folder, split=split).equals(pa.concat_tables(map(read_with_pyarrow, files)))
