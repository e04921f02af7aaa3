"""JSONL as people have it, against Python's json and pyarrow."""

import datetime as dt
import gzip
import json
import math
import random
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.json
import pytest
from sample_files import SAMPLES, needs_samples
from test_jsonl_writing import SPELLINGS, write

import headrace
from headrace.errors import CorruptError, UnsupportedError

C4 = sorted((SAMPLES / "jsonl").rglob("*.json.gz"))
CLEAN = '{"id": 1, "text": "é\\n"}\n{"id": 2, "text": "b"}\n'
CLEAN_ROWS = [{"id": 1, "text": "é\n"}, {"id": 2, "text": "b"}]


def table_of(source, **options):
    dataset = headrace.open(source, **options)
    return pa.Table.from_batches(dataset.batches(), dataset.schema)


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "a.jsonl"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return table_of(path, **options)

    return read


def lines_of(*values):
    return "".join(f'{{"a": {value}}}\n' for value in values)


def is_json(field):
    return (
        getattr(field.type, "extension_name", "") == "arrow.json"
        or b"arrow.json" in (field.metadata or {}).values()
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        "\n \n" + CLEAN.replace("\n", "\n\r\n\t\n"),
        CLEAN.rstrip(),
        CLEAN.replace("{", "\ufeff{"),
        '{"id":1,"text":"\\u00e9\\u000a"}\n\t{ "te\\u0078t" : "b" , "id" : 2 }  \n',
    ],
    ids=["mark", "crlf", "blank-lines", "no-final-newline", "joined-files", "other-spellings"],
)
def test_messy_files_give_the_clean_files_rows(read, text):
    assert read(text).to_pylist() == CLEAN_ROWS


@pytest.mark.parametrize("name", ["a.json", "a.ndjson", "a.jsonl", "a.json.gz"])
def test_a_folders_side_files_are_not_data(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(CLEAN.encode()) if name.endswith("gz") else CLEAN.encode())
    for side in ("dataset_info.json", "state.json", "index.json", "config.json", "README.txt"):
        (tmp_path / side).write_text('{"id": 3, "text": "no"}\n')
        assert table_of(tmp_path).to_pylist() == CLEAN_ROWS
        (tmp_path / side).unlink()


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1, None, -(2**63)], pa.int64()),
        ([1, 2**53 + 1], pa.int64()),
        ([1, 2**64 - 1], pa.uint64()),
        ([1, 2.5, 2**53, math.inf, -math.inf], pa.float64()),
        ([None, None], pa.null()),
        ([[], [1], [2.5, None], None], pa.list_(pa.float64())),
        (["2019-04-25T12:57:54Z"], pa.string()),
    ],
)
def test_learned_types_keep_every_value(read, values, kind):
    column = read(lines_of(*map(json.dumps, values)))["a"]
    assert (column.type, column.to_pylist()) == (kind, values)


@pytest.mark.parametrize(
    "values",
    [
        [1, "1"],
        [True, 1],
        [0.5, 2**53 + 1],
        [-1, 2**63],
        [2**64],
        [[1], {"b": 1}],
        [{}, {}],
        [{str(i): i for i in range(1001)}],
    ],
)
def test_what_no_type_holds_is_json_text_and_is_written_back(read, tmp_path, values):
    table = read(lines_of(*map(json.dumps, values)))
    assert is_json(table.field("a"))
    assert table["a"].to_pylist() == list(map(json.dumps, values))
    headrace.convert(tmp_path / "a.jsonl", tmp_path / "parquet")
    headrace.convert(tmp_path / "parquet", tmp_path / "out", format="jsonl")
    written = (tmp_path / "out/part-00000.jsonl").read_text().splitlines()
    assert [json.loads(line)["a"] for line in written] == values


def test_a_stray_value_among_documents_is_a_bad_row(read):
    text = lines_of('"one"', "NaN", '"two"')
    with pytest.raises(CorruptError, match="line 2: column 'a': NaN does not fit the type string"):
        read(text)
    assert read(text, skip_bad=1)["a"].to_pylist() == ["one", "two"]


def test_json_text_is_not_packed_as_if_it_were_documents(read, tmp_path):
    read(lines_of('"one"', "[1]"))
    with pytest.raises(headrace.Error, match="column 'a' holds values of several types"):
        list(headrace.Loader(tmp_path / "a.jsonl", 1, pack=headrace.Pack(None, 8, column="a")))


def test_a_field_that_is_null_for_a_million_rows(read):
    column = read(lines_of("null") * 1_000_000 + lines_of(1.5))["a"]
    assert (column.type, column.null_count, column[-1].as_py()) == (pa.float64(), 1_000_000, 1.5)


def test_what_the_sample_missed_is_an_error_until_all_is_counted(read, tmp_path):
    with pytest.raises(CorruptError, match=r"line 1000001: column 'a': 1\.5 does not fit the type int64"):
        read(lines_of(10) * 1_000_000 + lines_of(1.5))
    assert headrace.open(tmp_path / "a.jsonl").counted()[-1] == {"a": 1.5}


def random_shape(chance, depth):
    """Gives a function that draws values of one type."""
    kind = chance.randrange(6 if depth < 3 else 4)
    if kind == 4:
        item = random_shape(chance, depth + 1)
        return lambda: [item() for _ in range(chance.randrange(6))] if chance.random() < 0.9 else None
    if kind == 5:
        return random_object(chance, depth + 1)
    draw = [
        lambda: chance.random() < 0.5,
        lambda: chance.randrange(-10, 10 ** chance.randrange(19)),
        lambda: chance.gauss(0, 1) * 10 ** chance.randint(-30, 30),
        lambda: "".join(chance.choices('ab "\\/\n\0é中😀', k=chance.randrange(90))),
    ][kind]
    return lambda: draw() if chance.random() < 0.9 else None


def random_object(chance, depth):
    members = {
        chance.choice(["k", "é", '"', "long" * 9]) + str(i): random_shape(chance, depth) for i in range(4)
    }
    return lambda: {key: members[key]() for key in chance.sample(list(members), chance.randint(1, 4))}


@pytest.mark.parametrize("seed", range(20))
def test_random_lines_read_as_python_reads_them(read, seed):
    chance = random.Random(seed)
    draw = random_object(chance, 0)
    rows = [draw() for _ in range(100)]
    separators = (",", ":") if seed % 3 else (", ", ": ")
    text = "\n".join(json.dumps(row, ensure_ascii=seed % 2, separators=separators) for row in rows)
    table = read(text)
    assert table == pa.Table.from_struct_array(pa.array(rows))
    assert read(text, columns=table.column_names[:1]) == table.select([0])


def test_floats_are_rounded_as_python_rounds_them(read):
    chance = random.Random(1)
    texts = [
        "-0.0",
        "5e-324",
        "1e-400",
        "0." + "0" * 30 + "1",
        "1" * 30 + ".5",
        "9007199254740993.0",
        "1.7e308",
    ]
    for _ in range(5000):
        value = chance.gauss(0, 1) * 10 ** chance.randint(-12, 20)
        midpoint = (Decimal(value) + Decimal(math.nextafter(value, math.inf))) / 2
        texts += [repr(value), f"{value:.6e}", f"{midpoint:.18e}", f"{midpoint:.17e}"]
    assert read(lines_of(*texts))["a"].to_numpy().tobytes() == np.array(list(map(float, texts))).tobytes()


def test_float32_reads_back_from_its_shortest_digits(read):
    values = (10 ** np.random.default_rng(1).uniform(-40, 38, 5000)).astype(np.float32)
    column = read(lines_of(*map(str, values)), schema=pa.schema({"a": pa.float32()}))["a"]
    np.testing.assert_array_equal(column, values)


def test_a_line_of_many_megabytes(read):
    text = "é\n😀abc" * 1_000_000
    assert read(lines_of('"a"', json.dumps(text), '"b"'))["a"].to_pylist() == ["a", text, "b"]


@pytest.mark.parametrize("columns", [None, ["id"]])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        (b'{"id": 3, "text": "a', "byte 19: invalid JSON: the string that starts here does not end"),
        (b'{"id": 3, "text": "a"', "byte 22: invalid JSON: the line ends where ',' or '}' should be"),
        (b'{"id": 3, "text": "a",}', "byte 23: invalid JSON: expected a key in double quotes at `}`"),
        (b'{"id": 3, "text": None}', "byte 19: invalid JSON: expected a value at `None}`"),
        (b'{"id": 3, "text": [1, 02, 3, 4, 5, 6]}', "byte 23: invalid JSON: expected a value at `02"),
        (b'{"id": 3, "text": "a\tb"}', "byte 21: invalid JSON: a string holds the control character 9"),
        (b'{"id": 3, "text": "\\x41"}', r"byte 20: invalid JSON: `\\x` is not an escape"),
        (b'{"id": 3, "text": "\\ud83d!"}', r"byte 20: the escape \\ud83d is a lone surrogate"),
        (b'{"id": 3, "text": "caf\xe9"}', "byte 23: the text is not valid UTF-8"),
        (b'{"id": 3}{"id": 4}', "byte 10: the object is followed by"),
        (b'{"id": 3, "id": 4}', "column 'id': the key appears twice"),
        (b'{"id": "x", "new": 1', "byte 21: invalid JSON: the line ends"),
        (b"3", "it is not a JSON object"),
    ],
)
def test_a_broken_line_is_named_whichever_columns_are_read(read, line, message, columns):
    text = CLEAN.encode() + b"\n" + line + b"\r\n" + CLEAN.encode()
    with pytest.raises(CorruptError, match=rf"a\.jsonl: line 4: {message}"):
        read(text, columns=columns)
    assert read(text, columns=columns, skip_bad=1)["id"].to_pylist() == [1, 2, 1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.encode("utf-16"), "it is UTF-16"),
        (CLEAN.encode("utf-16-le"), "it is UTF-16"),
        (CLEAN.replace("\n", "\r"), "its lines end in CR alone"),
        (json.dumps(CLEAN_ROWS, indent=2), "it holds a JSON array"),
        (json.dumps(CLEAN_ROWS[0], indent=2), "it holds pretty-printed JSON"),
    ],
)
def test_other_kinds_of_file_are_named(read, text, message):
    with pytest.raises(UnsupportedError, match=rf"a\.jsonl: {message}"):
        read(text, skip_bad=100)


def test_with_its_schema_a_table_reads_back_as_it_was_written(tmp_path):
    table = pa.table({str(i): pa.array([value, None], kind) for i, (kind, value, _) in enumerate(SPELLINGS)})
    write(tmp_path / "out", table, codec="zstd")
    assert table_of(tmp_path / "out", schema=table.schema) == table


def test_a_schema_chooses_keys_and_types(read):
    schema = pa.schema(
        {
            "at": pa.timestamp("s", "UTC"),
            "m": pa.struct({"n": pa.int8()}),
            "big": pa.float64(),
            "no": pa.int8(),
        }
    )
    line = '{"at": "2019-04-25 14:57:54+02:00", "m": {"n": 3.0, "o": 1}, "big": 9007199254740993, "other": 1}'
    at = dt.datetime(2019, 4, 25, 12, 57, 54, tzinfo=dt.timezone.utc)
    assert read(line, schema=schema).to_pylist() == [{"at": at, "m": {"n": 3}, "big": 2.0**53, "no": None}]


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pa.int8(), "128"),
        (pa.list_(pa.uint8()), "[1, 256, 1, 1, 1, 1]"),
        (pa.uint64(), "-1"),
        (pa.int32(), '"1"'),
        (pa.float32(), "1e39"),
        (pa.float16(), "70000"),
        (pa.decimal128(4, 2), "0.001"),
        (pa.decimal128(4, 2), "100"),
        (pa.date32(), '"2023-02-29"'),
        (pa.timestamp("s"), '"2023-01-01T00:00:00.5"'),
        (pa.timestamp("ns"), '"2300-01-01"'),
        (pa.binary(), '"not base64!"'),
        (pa.list_(pa.int8(), 2), "[1]"),
    ],
)
def test_a_value_that_a_schema_would_change_is_an_error(read, kind, value):
    with pytest.raises(CorruptError, match=r"line 1: column 'a': .* does not fit the type"):
        read(lines_of(value), schema=pa.schema({"a": kind}))


@pytest.mark.parametrize("line", ['{"a": null}', "{}"])
def test_a_required_column_must_have_a_value(read, line):
    with pytest.raises(CorruptError, match="which the schema forbids"):
        read(line, schema=pa.schema([pa.field("a", pa.int8(), nullable=False)]))


@needs_samples("jsonl")
def test_c4_reads_as_python_and_pyarrow_read_it():
    rows = [json.loads(line) for path in C4 for line in gzip.decompress(path.read_bytes()).splitlines()]
    assert table_of(C4[0].parent).to_pylist() == rows
    expected = pa.concat_tables(map(pyarrow.json.read_json, C4))
    assert table_of(C4[0].parent, schema=expected.schema) == expected
