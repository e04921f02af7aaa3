"""Features, against a model that works on Python values a row at a time."""

import pickle

import numpy as np
import pyarrow as pa
import pytest
from numbered_rows import ALL_IDS, write_table

import headrace
from headrace import Feature, UsageError, _core

ROWS = 1500
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = ["bool", *INTEGERS, "float16", "float32", "float64"]
# The direct path, assembly, the course for unknown length, and padding on each.
COURSES = {
    "direct": lambda path: {"source": path},
    "shuffled": lambda path: {"source": path, "shuffle": True, "lanes": 2, "last_batch": "pad"},
    "padded": lambda path: {"source": path, "last_batch": "pad"},
    "scanned": lambda path: {"source": headrace.open(path).where("id >= 0"), "last_batch": "pad", "lanes": 2},
}


def bucket(value, buckets):
    mixed = (value + 0x9E3779B97F4A7C15) % 2**64
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
    return (mixed ^ mixed >> 31) * buckets >> 64


def filled(value, fill):
    if isinstance(value, list):
        return [filled(item, fill) for item in value]
    return fill if value is None else value


def lists_of(ragged):
    assert ragged.offsets.dtype == np.int64
    assert (ragged.offsets[0], ragged.offsets[-1]) == (0, len(ragged.values))
    return [part.tolist() for part in np.split(ragged.values, ragged.offsets[1:-1])]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    random = np.random.default_rng(7)

    def some(make):
        return [None if random.random() < 0.1 else make() for _ in range(ROWS)]

    def items(count):
        return [None if random.random() < 0.1 else int(random.integers(-50, 50)) for _ in range(count)]

    columns = {
        name: pa.array(
            random.integers(0, 2 if name == "bool" else 100, ROWS).astype(name),
            mask=random.random(ROWS) < 0.1,
        )
        for name in NUMBERS
    }
    columns |= {
        "id": np.arange(ROWS),
        "wide": pa.array(some(lambda: int(random.integers(-(2**63), 2**63))), pa.int64()),
        "word": pa.array(some(lambda: f"w{random.integers(40)}")),
        "triple": pa.array(some(lambda: items(3)), pa.list_(pa.int32(), 3)),
        "bag": pa.array(some(lambda: items(random.integers(4))), pa.list_(pa.int32())),
        "large_bag": pa.array(some(lambda: items(random.integers(3))), pa.large_list(pa.int64())),
    }
    return write_table(tmp_path_factory.mktemp("features") / "rows.arrow", pa.table(columns), [700, 1, 799])


@pytest.fixture(params=COURSES)
def pairs(request, path):
    """Each batch with features, and the same batch as Python values."""

    def load(columns, batch_size=334, **options):
        arguments = COURSES[request.param](path) | {"batch_size": batch_size}
        plain = [pa.table(batch).to_pydict() for batch in headrace.Loader(**arguments)]
        return list(zip(headrace.Loader(**arguments, columns=columns, **options), plain, strict=True))

    return load


@pytest.fixture(params=_core.vector_targets())
def target(request):
    _core.force_vector_target(request.param)
    yield
    _core.force_vector_target(None)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "uint32", "int64"])
def test_columns_of_any_types_are_gathered_in_either_order(pairs, dtype):
    names = (NUMBERS if "float" in dtype else ["bool", *INTEGERS]) * 4
    columns = {"rows": Feature(names, dtype), "columns": Feature(names, dtype, feature_major=True)}
    for batch, plain in pairs(columns, fill_null=101):
        expected = np.array([filled(plain[name], 101) for name in names], dtype)
        for actual, wanted in ((batch["rows"], expected.T), (batch["columns"], expected)):
            assert type(actual) is np.ndarray
            assert actual.flags.c_contiguous
            np.testing.assert_array_equal(actual, wanted, strict=True)


@pytest.mark.usefixtures("target")
def test_every_vector_target_converts_and_transposes_every_width(path):
    plain = pa.table(headrace.open(path).take(range(ROWS))).to_pydict()
    columns = {name: Feature([name] * 19) for name in NUMBERS}
    columns |= {dtype: Feature(NUMBERS, f"float{dtype}") for dtype in ("16", "32", "64")}
    (batch,) = headrace.Loader(path, ROWS, columns=columns, fill_null=1)
    for key, feature in columns.items():
        expected = np.array([filled(plain[name], 1) for name in feature.columns], feature.dtype or key)
        np.testing.assert_array_equal(batch[key], expected.T, strict=True)


def test_fixed_lists_keep_their_shape_or_widen_a_row(pairs):
    columns = {
        "alone": Feature("triple", np.float32),
        "row": Feature(["id", "triple", "int8"], np.dtype("int64")),
        "stack": Feature(["triple", "triple"], feature_major=True),
    }
    for batch, plain in pairs(columns, fill_null=-1):
        triples = [filled(row or [None] * 3, -1) for row in plain["triple"]]
        assert batch["alone"].tolist() == triples
        assert batch["stack"].tolist() == [triples, triples]
        assert (batch["row"] == np.column_stack([plain["id"], triples, filled(plain["int8"], -1)])).all()


def test_ragged_lists_are_values_and_offsets(pairs):
    columns = {
        "bag": Feature("bag"),
        "keyed": Feature(["bag", "id", "triple", "large_bag"], "int64", feature_major=True),
    }
    for batch, plain in pairs(columns, batch_size=62, fill_null=-7):
        bags, large_bags = ([filled(row or [], -7) for row in plain[name]] for name in ("bag", "large_bag"))
        triples = [filled(row or [None] * 3, -7) for row in plain["triple"]]
        assert lists_of(batch["bag"]) == bags
        assert batch["bag"].lengths.tolist() == [len(bag) for bag in bags]
        assert lists_of(batch["keyed"]) == bags + [[row] for row in plain["id"]] + triples + large_bags


def test_ids_are_hashed_and_nulls_get_their_own_bucket(pairs):
    columns = {
        "ids": Feature(["wide", "int8"], hash_buckets=[2**40, 10], fill_null=-1),
        "bag": Feature("bag", "int32", hash_buckets=1000, fill_null=1000),
        "word": Feature("word", hash_buckets=2**30, fill_null=-1),
    }
    words = set()
    for batch, plain in pairs(columns):
        for hashed, name, buckets in zip(batch["ids"].T, ["wide", "int8"], [2**40, 10], strict=True):
            assert hashed.tolist() == [-1 if one is None else bucket(one, buckets) for one in plain[name]]
        bags = [[1000 if one is None else bucket(one, 1000) for one in bag or []] for bag in plain["bag"]]
        assert lists_of(batch["bag"]) == bags
        words |= set(zip(plain["word"], batch["word"].tolist(), strict=True))
    assert len(words) == len(dict(words)) == len(set(dict(words).values())) > 40


def test_the_hash_of_a_string_is_fixed(tmp_path):
    # XXH3 of no bytes is 0x2D06800538D394C2.
    path = write_table(tmp_path / "a.arrow", pa.table({"word": [""]}))
    (batch,) = headrace.Loader(path, 1, columns={"id": Feature("word", hash_buckets=2**32)})
    assert batch["id"].tolist() == [0x2D068005]


def test_fill_null_changes_only_what_it_names(pairs):
    for batch, plain in pairs(None, fill_null={"float32": 0.5, "bool": True, "bag": 9}):
        expected = plain | {"float32": filled(plain["float32"], 0.5), "bool": filled(plain["bool"], True)}
        expected["bag"] = [filled(row or [], 9) for row in plain["bag"]]
        assert pa.table(batch).to_pydict() == expected
        assert not np.ma.isMaskedArray(batch["float32"])
        assert np.ma.isMaskedArray(batch["int32"])


def test_a_dictionary_renames_and_reads_only_its_columns(folder):
    loader = headrace.Loader(
        folder, 100, columns={"row": "id", "words": "text", "twice": Feature(["id", "id"])}
    )
    batches = list(loader)
    assert loader.datasets[0].columns == ["id", "text"]
    assert list(batches[0]) == ["row", "words", "twice"]
    assert np.concatenate([batch["row"] for batch in batches]).tolist() == ALL_IDS
    assert loader.stats()["seconds"]["features"] > 0


def test_streams_of_different_schemas_are_each_filled(folder, path):
    streams = [headrace.Stream(folder, name="prices"), headrace.Stream(path, name="numbers")]
    batches = list(headrace.Loader(streams, 50, batching="per_stream", fill_null=0, shuffle=True))
    assert sorted(row for batch in batches if batch.stream == "prices" for row in batch["id"]) == ALL_IDS
    assert sum(batch.num_rows for batch in batches if batch.stream == "numbers") == ROWS
    assert not any(np.ma.isMaskedArray(column) for batch in batches for column in batch.values())


def test_a_run_resumes_with_other_features_within_a_step(folder):
    options = {"batch_size": 10, "global_batch_size": 40, "shuffle": True}
    plain = headrace.Loader(folder, **options)
    batches = iter(plain)
    for _ in range(6):
        next(batches)
    shaped = headrace.Loader(folder, columns={"ids": Feature(["id", "id"], feature_major=True)}, **options)
    shaped.load_state_dict(plain.state_dict())
    assert [batch["ids"].tolist() for batch in shaped] == [[batch["id"].tolist()] * 2 for batch in batches]


def test_a_feature_major_batch_pickles_but_is_not_passed_off_as_arrow(path):
    columns = {"dense": Feature(["id", "int8"], "int32", feature_major=True), "bag": Feature("bag")}
    batch = list(headrace.Loader(path, 100, columns=columns, fill_null=0))[2]
    copied = pickle.loads(pickle.dumps(batch))
    assert copied["dense"].tolist() == batch["dense"].tolist()
    assert lists_of(copied["bag"]) == lists_of(batch["bag"])
    with pytest.raises(UsageError, match="no Arrow form"):
        pa.table(batch)


@pytest.mark.parametrize("name", ["bool", "float32", "triple", "bag"])
def test_a_null_never_becomes_a_number_unasked(pairs, name):
    with pytest.raises(UsageError, match=f"column '{name}' holds a null"):
        pairs({"x": Feature(name)})


@pytest.mark.parametrize(
    ("stored", "value", "dtype"),
    [
        ("int64", 2**31, "int32"),
        ("int64", -(2**31) - 1, "int32"),
        ("uint64", 2**63, "int64"),
        ("int8", -1, "uint32"),
    ],
)
def test_an_integer_never_wraps_around(tmp_path, stored, value, dtype):
    values = np.array([1] * 70 + [value] + [2] * 70, stored)
    hidden = pa.array(values, mask=np.arange(141) == 70)
    path = write_table(tmp_path / "a.arrow", pa.table({"shown": values, "hidden": hidden}))
    with pytest.raises(UsageError, match=f"'shown' holds a value that does not fit in {dtype}"):
        list(headrace.Loader(path, 141, columns={"x": Feature("shown", dtype)}))
    (batch,) = headrace.Loader(path, 141, columns={"x": Feature("hidden", dtype, fill_null=0)})
    assert batch["x"].tolist() == [1] * 70 + [0] + [2] * 70


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (Feature(["int8", "int16"]), "differ in type"),
        (Feature(["id", "word"], "int64"), "'word' is string, not numbers"),
        (Feature("float32", "int64"), "cannot become int64"),
        (Feature("float32", hash_buckets=5), "only integers and strings"),
        (Feature("id", "int32", hash_buckets=2**31 + 1), "cannot be int32"),
        (Feature("id", hash_buckets=0), "out of range"),
        (Feature(["id"], hash_buckets=[1, 2]), "1 columns, but 2"),
        (Feature(["id", "bag"], "int64"), "ragged"),
        (Feature(["id", "triple"], "int64", feature_major=True), "shape"),
        (Feature("id", feature_major=True), "needs a list"),
        (Feature("id", fill_null=0.5), "int64 cannot hold fill_null"),
        (Feature("id", fill_null=float("nan")), "cannot hold"),
        (Feature("uint8", fill_null=-1), "cannot hold"),
        (Feature("id", fill_null="0"), "must be a number"),
        (Feature("id", "complex64"), "dtype must be one of"),
        (Feature([]), "no column"),
        (Feature("missing"), "missing"),
        (3, "a column's name or"),
    ],
)
def test_a_feature_that_cannot_be_made_is_refused_at_the_start(path, feature, message):
    with pytest.raises(UsageError, match=message):
        headrace.Loader(path, 10, columns={"x": feature})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fill_null": {"missing": 0}}, "not in a batch"),
        ({"fill_null": {"word": 0}}, "only numbers"),
        ({"columns": [Feature("id")]}, "needs a name"),
        ({"output": "tensorflow"}, "output must be one of"),
        ({"device": "cuda"}, "no device"),
    ],
)
def test_other_mistakes_are_named(path, options, message):
    with pytest.raises(UsageError, match=message):
        headrace.Loader(path, 10, **options)
