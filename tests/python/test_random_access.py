"""Rows by their numbers, in files large enough that single rows are read apart from their blocks."""

import os
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pyarrow as pa
import pytest
from process_resources import needs_proc, open_descriptors
from random_tables import INTEGERS, Vocabulary, random_table

import headrace

ROWS = 6000
_random = np.random.default_rng(0)
TABLE = pa.table(
    {
        "id": np.arange(ROWS),
        "ids": [_random.integers(50_000, size=row % 7).tolist() for row in range(ROWS)],
        "text": [_random.bytes(size).hex() for size in _random.integers(3200, size=ROWS)],
    }
)
TOKENS = pa.table({"tokens": [np.full(row % 1500, row, np.uint16) for row in range(ROWS)]})
TYPES = Vocabulary(
    [
        *INTEGERS,
        pa.bool_(),
        pa.float32(),
        pa.float64(),
        pa.string(),
        pa.large_string(),
        pa.binary(),
        pa.null(),
    ],
    ["list", "large_list", "fixed_size_list", "struct"],
)
FORMATS = {
    "parquet": {"format": "parquet", "codec": "snappy", "block_rows": 1000, "page_bytes": 100_000},
    "arrow": {"format": "arrow", "block_rows": 1000},
    "arrow-lz4": {"format": "arrow", "codec": "lz4", "block_rows": 1000},
    "jsonl": {"format": "jsonl"},
    "jsonl-zstd": {"format": "jsonl", "codec": "zstd:1"},
    "mds": {"format": "mds"},
    "tfrecord": {"format": "tfrecord"},
    "arrayrecord": {"format": "arrayrecord", "codec": "none"},
    "megatron": {"format": "megatron"},
}


@pytest.fixture(scope="module", params=FORMATS)
def written(request, tmp_path_factory):
    table = TOKENS if request.param == "megatron" else TABLE
    folder = tmp_path_factory.mktemp("rows") / "data"
    with headrace.Writer(folder, max_rows=ROWS // 2, **FORMATS[request.param]) as writer:
        writer.write(table)
    return folder, table


def rows_of(table, indices):
    return table.take(pa.array(indices, pa.int64())).to_pylist()


def test_calls_in_any_order_give_their_rows(written):
    folder, table = written
    dataset, random = headrace.open(folder), Random(1)
    for _ in range(25):
        start = random.randrange(ROWS - 40)
        indices = random.choice(
            [
                [start],
                list(range(start, start + 40)),
                random.choices(range(ROWS), k=12),
                random.choices(range(start, min(ROWS, start + 400)), k=150),
            ]
        )
        assert dataset.__getitems__(indices) == rows_of(table, indices)
        # Each of these may go on from where the call before it stopped.
        for index in (max(indices) + 1, max(indices) + 1, max(indices) + 3, max(indices)):
            assert [dataset[index % ROWS]] == rows_of(table, [index % ROWS])


def test_threads_share_a_dataset(written):
    folder, table = written
    dataset, indices = headrace.open(folder), Random(2).sample(range(ROWS), 24)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(dataset.__getitem__, indices)) == rows_of(table, indices)


@needs_proc
def test_no_descriptor_is_kept_between_calls(written):
    folder, _ = written
    dataset = headrace.open(folder)
    dataset.take([5, 4000])
    assert [target for target in open_descriptors() if str(folder) in target] == []


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_reads_on(written):
    folder, table = written
    dataset, expected = headrace.open(folder), rows_of(table, [6, 4000])
    dataset[5]
    if (child := os.fork()) == 0:
        try:
            os._exit([dataset[6], dataset[4000]] != expected)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("format", ["parquet", "arrow"])
def test_a_file_that_changes_between_calls_is_refused(tmp_path, format):
    with headrace.Writer(tmp_path / "data", format=format) as writer:
        writer.write(TABLE[:500])
    dataset = headrace.open(tmp_path / "data")
    assert dataset[0]["id"] == 0
    os.truncate(writer.files[0], 1000)
    with pytest.raises(headrace.StorageError, match="changed"):
        dataset[1]


def test_more_files_than_stay_open(tmp_path):
    for number in range(300):
        (tmp_path / f"{number:03}.jsonl").write_text(f'{{"id": {number}}}\n')
    dataset, indices = headrace.open(tmp_path), Random(3).sample(range(300), 300)
    for _ in range(2):
        assert dataset.take(indices)["id"].tolist() == indices


def test_a_bad_line_is_named_and_spoils_no_other_row(tmp_path):
    lines = [f'{{"id": {row}, "text": "{"x" * 100}"}}\n' for row in range(1000)]
    lines[700] = '{"id": 700, "text": oops}\n'
    (tmp_path / "a.jsonl").write_text("".join(lines))
    dataset = headrace.open(tmp_path, skip_bad=1)
    with pytest.raises(headrace.CorruptError, match=r"a\.jsonl: line 701"):
        dataset[700]
    assert [dataset[699]["id"], dataset[701]["id"]] == [699, 701]


@pytest.mark.parametrize("seed", range(40))
def test_python_values_are_those_of_pyarrow(tmp_path, seed):
    table = random_table(Random(seed), TYPES)
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
        writer.write(table)
    indices = list(range(len(table)))[::-1][:50]
    # As text, in which a NaN equals itself.
    assert repr(headrace.open(tmp_path).__getitems__(indices)) == repr(rows_of(table, indices))


def test_a_string_that_is_not_utf8_stays_a_scalar(tmp_path):
    table = pa.table({"text": pa.array([b"good", b"\xff"]).view(pa.string())})
    with pa.ipc.new_file(tmp_path / "a.arrow", table.schema) as writer:
        writer.write(table)
    good, bad = headrace.open(tmp_path).__getitems__([0, 1])
    assert (good["text"], bad["text"].as_buffer().to_pybytes()) == ("good", b"\xff")
