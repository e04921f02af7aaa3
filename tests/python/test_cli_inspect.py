from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import run
from numbered_rows import ALL_IDS, BLOCKS, LAYOUT, write_numbered_folder, write_table

import headrace
from headrace.commands.layout import Spread
from headrace.commands.layout_advice import advise

ROWS = 20_000


def advice_for(source):
    return {advice.rule: advice.columns for advice in headrace.inspect(source).advice}


def test_counts(any_folder):
    result = headrace.inspect(any_folder)
    assert (result.files, result.rows, result.blocks) == (len(LAYOUT), len(ALL_IDS), len(BLOCKS))
    assert (result.block_rows.smallest, result.block_rows.largest) == (0, max(map(len, BLOCKS)))
    assert result.stored_bytes == sum(path.stat().st_size for path in any_folder.iterdir())
    assert [column.type for column in result.columns] == headrace.open(any_folder).schema.types
    assert result.advice == []


def test_columns_agree_with_pyarrow(folder):
    footers = [pq.read_metadata(path) for path in folder.iterdir()]
    chunks = [
        footer.row_group(group).column(2) for footer in footers for group in range(footer.num_row_groups)
    ]
    report = run("inspect", folder, "--columns", "text", "--json").json()
    assert report["writers"] == [footers[0].created_by]
    assert report["columns"] == [
        {
            "name": "text",
            "type": "string",
            "nullable": True,
            "stored_bytes": sum(chunk.total_compressed_size for chunk in chunks),
            "uncompressed_bytes": sum(chunk.total_uncompressed_size for chunk in chunks),
            "codecs": ["snappy"],
            "encodings": sorted({encoding for chunk in chunks for encoding in chunk.encodings}),
            "delegated": False,
        }
    ]


def test_partition_columns_take_no_space(tmp_path):
    write_table(tmp_path / "day=monday" / "0.parquet", pa.table({"id": [1]}))
    sizes = {column.name: column.stored_bytes for column in headrace.inspect(tmp_path).columns}
    assert sizes["day"] == 0 < sizes["id"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"compression": "none"}, {"useless-dictionaries": ["noise"]}),
        ({"compression": "none", "use_dictionary": ["label"]}, {}),
        ({"compression": "zstd", "use_dictionary": False}, {"useless-compression": ["noise"]}),
        (
            {"compression": {"noise": "none", "label": "gzip"}, "use_dictionary": False},
            {"slow-codecs": ["label"]},
        ),
    ],
)
def test_advice_on_columns(tmp_path, options, expected):
    noise = np.random.default_rng(0).integers(2**64, size=ROWS, dtype=np.uint64)
    table = pa.table({"noise": noise, "label": np.arange(ROWS) % 3})
    assert advice_for(write_table(tmp_path / "0.parquet", table, **options)) == expected


@pytest.mark.parametrize(("layout", "rule"), [([[2]] * 100, "small-files"), ([[2] * 100], "small-blocks")])
def test_advice_on_small_pieces(tmp_path, suffix, layout, rule):
    write_numbered_folder(tmp_path, suffix, layout)
    assert advice_for(tmp_path) == {rule: []}
    assert "advice: " in run("inspect", tmp_path).out


def test_advice_on_huge_blocks(folder):
    layout = replace(headrace.inspect(folder), block_bytes=Spread(0, 10**8, 10**9))
    assert [advice.rule for advice in advise(layout)] == ["huge-blocks"]


def test_advice_on_delegated_columns(tmp_path):
    table = pa.table({"id": [1], "price": pa.array([1], pa.decimal128(20, 2))})
    assert advice_for(write_table(tmp_path / "0.parquet", table)) == {"delegated-columns": ["price"]}
