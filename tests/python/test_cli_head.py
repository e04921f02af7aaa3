from datetime import date, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from command_line import run, run_on_terminal
from numbered_rows import ALL_IDS, numbered_table, write_table
from sample_files import each_sample_file

import headrace


@pytest.fixture
def file_of(tmp_path):
    return lambda columns: write_table(tmp_path / "rows.arrow", pa.table(columns))


@pytest.mark.parametrize("rows", [0, 3, 400, 10**6])
def test_first_rows(any_folder, rows):
    expected = numbered_table(ALL_IDS[:rows]).to_pylist()
    assert headrace.head(any_folder, rows).to_pylist() == expected
    assert run("head", any_folder, "-n", rows, "--json").json() == expected


def test_table(folder):
    assert run("head", folder, "-n", 4, "--columns", "text,price").out.splitlines() == [
        "text    price",
        "string  float",
        "row 0     0.0",
        "row 1    0.25",
        "row 2     0.5",
        "row 3    null",
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array([np.nan, np.inf, -np.inf, None]), ["NaN", "Infinity", "-Infinity", None]),
        (pa.array(np.array([0.1], np.float16)), [0.1]),
        (pa.array([0.1], pa.float32()), [0.1]),
        (pa.array([b"\xff\0"]), ["/wA="]),
        (pa.array([b"\xff"]).view(pa.string()), [r"\xff"]),
        (pa.array([Decimal("1.50")]), ["1.50"]),
        (pa.array([date(2024, 2, 29)]), ["2024-02-29"]),
        (pa.array([time(1, 2, 3)], pa.time32("s")), ["01:02:03"]),
        (pa.array([1], pa.timestamp("ns")), ["1970-01-01T00:00:00.000000001"]),
        (pa.array([10**12], pa.timestamp("s", "Asia/Tokyo")), ["33658-09-27T01:46:40Z"]),
        (pa.array([90], pa.duration("s")), ["90s"]),
        (pa.array([[{"x": np.nan}], [], None]), [[{"x": "NaN"}], [], None]),
        (pa.array([[(1, b"a")]], pa.map_(pa.int8(), pa.binary())), [[{"key": 1, "value": "YQ=="}]]),
    ],
    ids=lambda values: str(getattr(values, "type", "")),
)
def test_values_that_json_lacks(file_of, values, expected):
    assert [row["value"] for row in run("head", file_of({"value": values}), "--json").json()] == expected


def test_control_characters_are_escaped(file_of):
    path = file_of({"a\x1bb": ["\x1b[2J\n\x9b\u202e"], "list": [["\x9b"]]})
    heading, _, row = run("head", path).out.splitlines()
    assert heading.split() == [r"a\x1bb", "list"]
    assert row.split() == [r"\x1b[2J\n\x9b\u202e", r'["\x9b"]']


def test_wide_characters_keep_columns_aligned(file_of):
    lines = run("head", file_of({"word": ["水水水", "abcdef"], "flag": [True, True]})).out.splitlines()
    assert lines[2:] == ["水水水  true", "abcdef  true"]


def test_a_terminal_gets_what_fits(file_of):
    path = file_of({f"column{index}": ["x" * 500] for index in range(10)})
    *table, note = run_on_terminal("head", path, NO_COLOR="1").splitlines()
    assert max(map(len, table)) <= 80
    assert table[-1].endswith("x…")
    assert "8 more columns" in note


@each_sample_file
def test_sample_files_can_be_shown(path):
    assert run("head", path).code == 0
    assert len(run("head", path, "--json").json()) == min(10, len(headrace.open(path)))
