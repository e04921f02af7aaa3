"""Seeded random CSV, read with every instruction set and compared with Python's csv and pyarrow."""

import csv
import io
import itertools
import random

import pyarrow as pa
import pyarrow.csv
import pytest
from test_jsonl import table_of

from headrace import _core


@pytest.fixture(params=_core.vector_targets(), autouse=True)
def _each_vector_target(request):
    _core.force_vector_target(request.param)
    yield
    _core.force_vector_target(None)


def random_field(chance, delimiter):
    size = chance.choice([0, 1, 3, 3, 8, 31, 64, 200]) if chance.random() < 0.999 else 40_000
    if chance.random() < 0.5:
        text = "".join(chance.choices(f'aaab é"\r\n{delimiter}', k=chance.randint(0, size)))
        return '"' + text.replace('"', '""') + '"'
    return "".join(chance.choices('aab é"', k=chance.randint(0, size))).lstrip('"')


def random_lines(chance, delimiter, columns, rows):
    fields = [random_field(chance, delimiter) for _ in range(200)]
    return [
        delimiter.join([str(row), *chance.choices(fields, k=columns - 1)])
        + chance.choice(["\n", "\n", "\r\n", "\r", "\n\n"])
        for row in range(rows)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_fields_are_those_of_python_and_pyarrow(tmp_path, seed):
    chance = random.Random(seed)
    delimiter = chance.choice(",;\t|")
    names = [f"c{column}" for column in range(chance.choice([2, 3, 7, 40]))]
    lines = random_lines(chance, delimiter, len(names), 12_000 // len(names))
    text = delimiter.join(names) + "\n" + "".join(lines)
    path = tmp_path / "a.csv"
    path.write_bytes((text.rstrip("\r\n") if seed % 2 else text).encode())
    schema = pa.schema(dict.fromkeys(names, pa.string()))
    table = table_of(path, schema=schema)

    rows = [row for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if row]
    assert [[value or "" for value in row.values()] for row in table.to_pylist()] == rows[1:]
    parsing = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
    converting = pyarrow.csv.ConvertOptions(
        column_types=schema, null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
    )
    assert table == pyarrow.csv.read_csv(path, parse_options=parsing, convert_options=converting)
    assert table_of(path, schema=schema, columns=names[-1:]) == table.select(names[-1:])


def test_a_space_after_each_delimiter_is_passed_over_as_python_does(tmp_path):
    chance = random.Random(3)
    fields = [field for _ in range(3000) if not (field := random_field(chance, ",")).startswith(" ")]
    text = "a, b, c\n" + "".join(f"x, {first}, {second}\n" for first, second in itertools.pairwise(fields))
    (tmp_path / "a.csv").write_bytes(text.encode())
    rows = list(csv.reader(io.StringIO(text, newline=""), skipinitialspace=True))
    assert [[value or "" for value in row.values()] for row in table_of(tmp_path).to_pylist()] == rows[1:]


def test_broken_records_take_no_others_with_them(tmp_path):
    chance = random.Random(1)
    lines = [line.encode() for line in random_lines(chance, ",", 3, 2000)]
    broken = [b"1,2\r\n", b"1,2,3,4\n", b'1,"a"b,"c"\n', b"1,\xff,3\r", b"1" + b"," * 70_000 + b"\n"]
    (tmp_path / "clean.csv").write_bytes(b"a,b,c\n" + b"".join(lines))
    for line in broken * 8:
        lines.insert(chance.randrange(len(lines)), line)
    (tmp_path / "broken.csv").write_bytes(b"a,b,c\n" + b"".join(lines))
    assert table_of(tmp_path / "broken.csv", skip_bad=40) == table_of(tmp_path / "clean.csv")


def test_numbers_of_every_length_are_pythons(tmp_path):
    chance = random.Random(2)

    def whole():
        return chance.choice(["", "-"]) + str(chance.randrange(10 ** chance.randint(1, 15)))

    def fraction():
        return "".join(chance.choices("0123456789", k=chance.randint(1, 11)))

    rows = [(whole(), chance.choice([whole(), f"{whole()}.{fraction()}"])) for _ in range(5000)]
    (tmp_path / "a.csv").write_text("n,x\n" + "".join(f"{n},{x}\n" for n, x in rows))
    table = table_of(tmp_path / "a.csv")
    assert table["n"].to_pylist() == [int(n) for n, _ in rows]
    assert [x.hex() for x in table["x"].to_pylist()] == [float(x).hex() for _, x in rows]


@pytest.mark.parametrize("kind", [pa.int8(), pa.uint32(), pa.int64(), pa.float64(), pa.bool_()])
def test_short_fields_are_read_as_long_ones_are(tmp_path, kind):
    chance = random.Random(4)
    texts = ["".join(chance.choices("00129-.e", k=chance.randint(1, 9))) for _ in range(600)]
    texts += ["".join(chance.choices("0112345678999999-.", k=chance.randint(8, 17))) for _ in range(1500)]
    texts += [str(2**53 + step) for step in (-1, 0, 1)]
    texts += ["true", "TRUE", "False", "tRue", "true\0", "\0true", "1\0", "1/", "1:", "127", "128", '""']
    tables = []
    for name, padding in (("short.csv", ""), ("long.csv", " " * 16)):
        lines = (f"{row},{text if text == texts[-1] else text + padding}\n" for row, text in enumerate(texts))
        (tmp_path / name).write_text("row,value\n" + "".join(lines))
        schema = pa.schema({"row": pa.int64(), "value": kind})
        tables.append(table_of(tmp_path / name, schema=schema, header=True, skip_bad=len(texts)))
    assert tables[0] == tables[1]
    assert 3 < len(tables[0]) < len(texts)
