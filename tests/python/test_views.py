"""Dataset.where and Dataset.map."""

import datetime as dt
import functools
import json
import pickle
import random

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from command_line import run
from job_outputs import table_of
from numbered_rows import ALL_IDS, numbered_table, write_table

import headrace
from headrace.views.identity import identify
from headrace.views.scan import needed_columns

UTC = dt.timezone.utc
MIXED = pa.table(
    {
        "id": [0, 1, 2, 3],
        "score": pa.array([1, 3, 100, None], pa.int8()),
        "lang": ["en", "de", "en", None],
        "price": pa.array([0.1, 0.5, 2, None], pa.float32()),
        "half": pa.array([0.5, 1, 2, 4], pa.float32()).cast(pa.float16()),
        "hash": pa.array([1, 2**64 - 1, 2**63, 5], pa.uint64()),
        "ok": [True, False, None, True],
        "day": [dt.date(2024, month, 1) for month in (1, 2, 3, 4)],
        "at": [dt.datetime(2024, month, 1, tzinfo=UTC) for month in (1, 2, 3, 4)],
        "tags": [[1], [], [1, 2], None],
        "meta": [{"site": "a"}, {"site": "b"}, None, {"site": "a"}],
        "full text": ["Hello", " é ", "hello you", ""],
    }
)


@pytest.fixture
def mixed(tmp_path):
    return headrace.open(write_table(tmp_path / "mixed.arrow", MIXED))


def ids(dataset):
    return table_of(dataset)["id"].to_pylist()


def twice(batch):
    return {"id": [row for row in batch["id"].to_pylist() for _ in range(2)]}


def scaled(batch, factor):
    return {"id": pc.multiply(batch["id"], factor)}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("score >= 3 and lang == 'en'", [2]),
        ('  score < 3\n or lang == "de" ', [0, 1]),
        ("1 < score <= 100", [1, 2]),
        ("lang != 'en'", [1]),
        ("not lang == 'en'", [1]),
        ("lang is None", [3]),
        ("lang != None", [0, 1, 2]),
        ("lang in ('de', 'fr')", [1]),
        ("lang not in ['de']", [0, 2]),
        ("lang in ['de', None]", [1, 3]),
        ("lang in []", []),
        ("score in (3, 1000)", [1]),
        ("score * score > 127", [2]),
        ("score / 2 == 1.5", [1]),
        ("abs(-score) > -1", [0, 1, 2]),
        ("price == 0.1", [0]),
        ("price in (0.1, 2)", [0, 2]),
        ("half > 1", [2, 3]),
        ("hash == 18446744073709551615", [1]),
        ("hash > 4", [1, 2, 3]),
        ("hash % 2 == 0", [2]),
        ("hash > 1.5", [1, 2, 3]),
        ("ok is not True", [1, 2]),
        ("ok", [0, 3]),
        ("not ok", [1]),
        ("ok is False", [1]),
        ("True", [0, 1, 2, 3]),
        ("day >= '2024-03-01'", [2, 3]),
        ("at < '2024-02-01 12:00'", [0, 1]),
        ("at == '2024-02-01T01:00+01:00'", [1]),
        ("len(tags) > 0", [0, 2]),
        ("meta.site == 'a' and meta['site'] != 'b'", [0, 3]),
        ("len(col('full text').strip()) == 1", [1]),
        ("col('full text').lower().startswith('hello')", [0, 2]),
        ("'you' in col('full text')", [2]),
    ],
)
def test_conditions(mixed, text, expected):
    assert ids(mixed.where(text)) == expected
    assert ids(mixed.where(text).select(["id"])) == expected


def test_conditions_on_numbers_mean_what_they_do_in_python(tmp_path):
    generator = random.Random(7)
    rows = [{"id": row, "a": generator.randint(-20, 20), "b": generator.randint(-9, 9)} for row in range(200)]
    dataset = headrace.open(write_table(tmp_path / "numbers.parquet", pa.Table.from_pylist(rows)))

    def number(depth):
        if depth == 0:
            return generator.choice(["a", "b", str(generator.randint(-5, 5))])
        if generator.random() < 0.3:
            return f"({number(depth - 1)} % {generator.choice([-3, 2, 7])})"
        return f"({number(depth - 1)} {generator.choice('+-*')} {number(depth - 1)})"

    def comparison():
        return f"{number(2)} {generator.choice(['<', '<=', '==', '!=', '>', '>='])} {number(1)} / 2"

    for _ in range(60):
        text = f"{comparison()} {generator.choice(['and', 'or', 'and not'])} {comparison()}"
        assert ids(dataset.where(text)) == [row["id"] for row in rows if eval(text, {}, row)], text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("scor > 1", "there is no column 'scor'"),
        ("score = 3", "not an expression"),
        ("score > 1 AND ok", "not an expression"),
        ("", "not supported"),
        ("score", "gives int8, not true or false"),
        ("lang > 3", "no kernel"),
        ("day > 'soon'", "soon"),
        ("meta.nothing == 1", "No match"),
        ("score ** 2 > 1", "not supported"),
        ("score > 99999999999999999999999", "too large"),
        ("print('hello')", "not supported"),
        ("not " * 5000 + "ok", "nested too deeply"),
        ("ok or " * 20_000 + "ok", "longer than"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_conditions_are_refused_at_once(mixed, text, message, capsys):
    with pytest.raises(headrace.UsageError, match=message) as raised:
        mixed.where(text)
    assert "\n" not in str(raised.value)
    assert raised.value.hint
    assert capsys.readouterr().out == ""


def test_views_compose_and_pickle(any_folder):
    view = (
        headrace.open(any_folder)[10:900]
        .where(pc.field("price") > 100)
        .select(["id", "text"])
        .map(twice)
        .where("id % 3 == 0")
        .select(["id"])
    )
    expected = [row for row in range(401, 900) if row % 7 != 3 and row % 3 == 0 for _ in range(2)]
    assert ids(view) == ids(pickle.loads(pickle.dumps(view))) == expected
    assert view.columns == ["id"]


def test_only_the_needed_columns_are_read(folder):
    view = headrace.open(folder).where("price > 1").select(["text"])
    assert needed_columns(view.stored, view.steps).columns == ["price", "text"]


def test_an_expression_may_give_a_column_by_position(folder):
    view = headrace.open(folder).where(pc.field(1) == 1).select(["text"])
    assert table_of(view)["text"].to_pylist() == ["row 4"]


def test_order_is_kept_across_many_batches(tmp_path):
    path = write_table(tmp_path / "long.arrow", pa.table({"id": pa.array(range(300_000))}))
    assert ids(headrace.open(path).where("id % 5 != 0")) == [row for row in range(300_000) if row % 5]


def test_a_map_is_not_called_until_it_is_needed(folder):
    calls = []
    view = headrace.open(folder).map(lambda batch: calls.append(batch) or batch)
    assert "map" in repr(view)
    assert not calls
    assert table_of(view) == numbered_table(ALL_IDS)


@pytest.mark.parametrize(
    "function",
    [
        lambda batch: batch.select(["id"]),
        lambda batch: pa.Table.from_batches([batch[:5], batch[5:]]).select(["id"]),
        lambda batch: {"id": batch["id"].to_numpy()},
        lambda batch: pl.from_arrow(batch).select("id"),
    ],
)
def test_what_a_map_may_return(folder, function):
    assert table_of(headrace.open(folder).map(function)).to_pydict() == {"id": ALL_IDS}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda _: None, "returned NoneType"),
        (lambda _: {"a": [1], "b": [1, 2]}, "not a table"),
        (lambda batch: batch["nothing"], "KeyError"),
        (lambda batch: batch.append_column("id", batch["id"]), "two columns of one name"),
    ],
)
def test_bad_maps_are_named(folder, function, message):
    with pytest.raises(headrace.UsageError, match=f"map test_views:<lambda>: .*{message}"):
        table_of(headrace.open(folder).map(function))


def test_the_first_rows_of_a_map_give_its_schema(tmp_path):
    dataset = headrace.open(write_table(tmp_path / "long.arrow", pa.table({"id": pa.array(range(200_000))})))

    def giving(*results):
        return lambda batch: {"value": results[batch["id"][0].as_py() >> 16]}

    assert table_of(dataset.map(giving([], [0.5], [None], [2])))["value"].to_pylist() == [0.5, None, 2]
    late = giving([None], ["text"], [], [])
    with pytest.raises(headrace.UsageError, match="'value' is string, but was null at first"):
        table_of(dataset.map(late))
    declared = dataset.map(late, pa.schema([("value", pa.string())]))
    assert table_of(declared)["value"].to_pylist() == [None, "text"]


@pytest.mark.parametrize(
    "use",
    [
        len,
        lambda view: view[0],
        lambda view: view[:5],
        lambda view: view.take([]),
        headrace.inspect,
        headrace.verify,
    ],
)
def test_nothing_ignores_a_filter_or_a_map(folder, use):
    dataset = headrace.open(folder)
    for view in (dataset.where("id > 3"), dataset.map(twice)):
        with pytest.raises(headrace.UsageError, match="known length") as raised:
            use(view)
        assert "convert" in raised.value.hint


def test_bench_honours_views(folder):
    assert headrace.bench(headrace.open(folder).where("id < 40"), batch_size=8).rows == 40


def test_head_honours_views(folder):
    view = headrace.open(folder).where("id > 1000")
    assert headrace.head(view.map(twice), 3).to_pydict() == {"id": [1001, 1001, 1002]}
    assert headrace.head(folder, where="id < 0").schema == view.schema
    shown = run(
        *("head", folder, "--where", "id > 5", "--where", "price is None", "--map", "test_views:twice"),
        *("--columns", "id", "-n", 3, "--json"),
    )
    assert json.loads(shown.out) == [{"id": 10}, {"id": 10}, {"id": 17}]


@pytest.mark.parametrize(
    "reference", ["twice", "no_such_module:twice", "test_views:absent", "test_views:UTC"]
)
def test_a_bad_map_option_is_one_line(folder, reference):
    shown = run("head", folder, "--map", reference)
    assert shown.code == 2
    assert "bug" not in shown.err
    assert len(shown.err.splitlines()) == 2


def test_functions_are_told_apart():
    def above(limit):
        return lambda batch: batch.filter(pc.field("id") > limit)

    def make():
        return [
            above(1),
            above(2),
            lambda batch: batch[:1],
            lambda batch: batch[:2],
            functools.partial(scaled, factor=2),
            functools.partial(scaled, factor=3),
        ]

    identities = list(map(identify, make()))
    assert len(set(identities)) == len(identities)
    assert identities == list(map(identify, make()))


def test_a_map_may_name_a_variable_that_was_never_set(folder):
    if is_cut := False:
        most = 1
    view = headrace.open(folder).map(lambda batch: batch.slice(0, most) if is_cut else batch)
    assert sum(batch.num_rows for batch in headrace.Loader(view, 64)) == len(headrace.open(folder))
