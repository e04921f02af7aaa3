"""Streams: their weights, their schemas, and changing the mix at a checkpoint."""

import pickle
import statistics
from collections import Counter

import pyarrow as pa
import pytest
from delivery import load_ids, raises_naming, table_of
from numbered_rows import ALL_IDS, numbered_table, write_table
from ranks import all_ids, global_batches, read_world, stream_of, write_stream

import headrace
from headrace import Stream

each_method = pytest.mark.parametrize("method", ["random", "stratified", "per_stream", "device_per_stream"])


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """Streams of 2000 rows."""
    return [write_stream(tmp_path_factory.mktemp("stream"), stream, [[60, 40]] * 20) for stream in range(3)]


def mix(datasets, *proportions):
    return [Stream(dataset, proportion=share) for dataset, share in zip(datasets, proportions, strict=False)]


def shares_of(steps):
    counts = Counter(map(stream_of, all_ids(steps)))
    return [counts[stream] / counts.total() for stream in range(3)]


@each_method
def test_the_mix_holds_all_through_an_epoch(three, method):
    steps, _ = read_world(mix(three, 70, 25, 5), 4, 4, batching=method, shuffle=True)
    for start in range(0, len(steps) - 75, 75):
        assert shares_of(steps[start : start + 75]) == pytest.approx([0.7, 0.25, 0.05], abs=0.025)


@each_method
def test_a_rare_stream_is_spread_over_the_epoch(three, method):
    steps, _ = read_world([Stream(three[0], repeat=4), Stream(three[1], choose=160)], 4, 4, batching=method)
    places = [step for step, ids in enumerate(global_batches(steps)) if 1 in map(stream_of, ids)]
    assert {4 * place // len(steps) for place in places} == {0, 1, 2, 3}


@pytest.mark.parametrize(("rows_in_slot", "steps"), [(144, 288), (89, 300), (55, 550), (60, 200)])
def test_no_weights_make_whole_batches_swing_between_streams(three, rows_in_slot, steps):
    streams = [
        Stream(three[0], choose=64 * (steps - rows_in_slot)),
        Stream(three[1], choose=64 * rows_in_slot),
    ]
    counts = [sum(map(stream_of, ids)) for ids in global_batches(read_world(streams, 64, 1)[0])]
    # Drawing each row's stream by chance would give up to 4.
    assert statistics.pstdev(counts) < 8


def test_open_datasets_in_a_list_are_told_to_be_streams(three):
    with raises_naming(headrace.UsageError, "must be streams"):
        headrace.Loader(three, 4)


def test_a_remix_to_nothing_is_refused(three):
    _, state = read_world(mix(three, 1, 1), 4, 1, steps_taken=3)
    with raises_naming(headrace.UsageError, "weight is 0"):
        read_world([Stream(dataset, repeat=0) for dataset in three], 4, 1, state=state, remix=True)


def test_a_sample_brings_new_rows_each_epoch_until_all_were_seen(three):
    steps, _ = read_world([Stream(three[0], choose=400)], 5, 4, shuffle=True, epochs=5)
    assert sorted(all_ids(steps)) == list(range(2000))


def test_a_sample_of_sorted_data_is_drawn_from_all_of_it(three):
    ids = all_ids(read_world([Stream(three[0], choose=200)], 8, 1, shuffle=True)[0])
    assert len({row // 200 for row in ids}) == 10


@pytest.mark.parametrize("batch_size", [3, 256])
def test_mixed_rows_are_whole_whatever_the_order_and_types_of_columns(folder, tmp_path, batch_size):
    other = numbered_table(range(len(ALL_IDS), 1500))
    other = other.set_column(2, "text", other["text"].cast(pa.large_string())).select([3, 2, 1, 0])
    streams = [Stream(folder), Stream(write_table(tmp_path / "other.arrow", other))]
    table = table_of(headrace.Loader(streams, batch_size, shuffle=True))
    expected = numbered_table(range(1500))
    assert table.schema.field("text").type == pa.large_string()
    assert table.sort_by("id").cast(expected.schema).equals(expected)


@pytest.mark.parametrize("batch_size", [1, 50])
def test_a_column_without_values_takes_the_other_streams_type(tmp_path, batch_size):
    tables = [pa.table({"note": pa.nulls(40)}), pa.table({"note": ["x"] * 60})]
    streams = [Stream(write_table(tmp_path / f"{index}.arrow", table)) for index, table in enumerate(tables)]
    assert Counter(table_of(headrace.Loader(streams, batch_size))["note"].to_pylist()) == {None: 40, "x": 60}


@pytest.mark.parametrize("method", ["per_stream", "device_per_stream"])
def test_streams_that_keep_apart_may_have_other_schemas(folder, tmp_path, method):
    images = write_table(
        tmp_path / "images.parquet", pa.table({"image": [bytes([row]) * 99 for row in range(50)]})
    )
    streams = [Stream(folder, name="rows"), Stream(images, name="images")]
    seen = {"rows": [], "images": []}
    for rank in range(2):
        for batch in headrace.Loader(
            streams, 16, batching=method, last_batch="pad", world=headrace.World(rank, 2)
        ):
            assert pickle.loads(pickle.dumps(batch)).stream == batch.stream
            seen[batch.stream].append(pa.record_batch(batch).filter(batch.is_real))
    assert pa.Table.from_batches(seen["rows"]).sort_by("id").equals(numbered_table(ALL_IDS))
    assert sorted(image[0] for image in pa.Table.from_batches(seen["images"])["image"].to_pylist()) == list(
        range(50)
    )
    with raises_naming(headrace.UsageError, "stream 'images'", "column 'id'") as caught:
        headrace.Loader(streams, 16)
    assert "device_per_stream" in caught.value.hint


def test_writing_to_an_assembled_batch_changes_no_other(three):
    options = {"batching": "device_per_stream", "global_batch_size": 16, "epochs": 2}
    streams = [Stream(three[0], repeat=2), Stream(three[1])]
    seen = []
    for batch in headrace.Loader(streams, 4, io="mmap", **options):
        seen += batch["id"].tolist()
        batch["id"][:] = -1
    assert seen == all_ids(read_world(streams, 4, 1, **options)[0])


def test_a_device_batch_stays_pure_at_any_size_that_divides_it(three):
    options = {"batching": "device_per_stream", "shuffle": True}
    whole, _ = read_world(mix(three, 1, 1, 1), 8, 2, **options)
    _, state = read_world(mix(three, 1, 1, 1), 8, 2, steps_taken=5, **options)
    rest, _ = read_world(mix(three, 1, 1, 1), 2, 8, state=state, **options)
    assert global_batches(rest) == global_batches(whole[5:])
    with raises_naming(headrace.UsageError, "batch_size 16"):
        read_world(mix(three, 1, 1, 1), 16, 1, state=state, **options)


@each_method
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_remix_goes_on_without_repeating_rows(three, method, shuffle):
    options = {"batching": method, "shuffle": shuffle, "epochs": None, "global_batch_size": 16, "lanes": 8}
    first, state = read_world(mix(three, 8, 2), 2, 4, steps_taken=50, **options)
    with raises_naming(headrace.UsageError, "stream '0'") as caught:
        read_world(mix(three, 2, 8), 2, 2, state=state, **options)
    assert "remix=True" in caught.value.hint

    second, state = read_world(mix(three, 2, 8), 2, 2, state=state, remix=True, steps_taken=50, **options)
    third, _ = read_world(mix(three, 1, 0, 3), 2, 1, state=state, remix=True, steps_taken=100, **options)
    assert shares_of(second) == pytest.approx([0.2, 0.8, 0], abs=0.03)
    assert shares_of(third) == pytest.approx([0.25, 0, 0.75], abs=0.03)
    ids = all_ids(first + second + third)
    assert len(set(ids)) == len(ids) == 200 * 16


@each_method
def test_a_remixed_run_resumes_exactly_across_epochs(three, method):
    options = {"batching": method, "shuffle": True, "epochs": 2, "global_batch_size": 48, "lanes": 4}
    before = [Stream(three[0]), Stream(three[1], choose=500)]
    after = [Stream(three[0], choose=100), Stream(three[1], repeat=1.5)]
    first, state = read_world(before, 12, 4, steps_taken=20, **options)
    rest, _ = read_world(after, 12, 2, state=state, remix=True, **options)
    # The first epoch keeps its length, and the second has the new weights.
    assert len(all_ids(first + rest)) == 2500 + 3100
    assert Counter(map(stream_of, all_ids(rest)[-3100:])) == {0: 100, 1: 3000}
    for stop in (0, 7, 32, 33, 60):
        _, later = read_world(after, 12, 1, state=state, remix=True, steps_taken=stop, **options)
        assert global_batches(read_world(after, 6, 4, state=later, **options)[0]) == global_batches(
            rest[stop:]
        )


def test_a_lane_repeats_a_stream_only_when_its_share_is_used_up(three):
    _, state = read_world(mix(three, 1, 1), 10, 2, steps_taken=0, shuffle=True)
    first, state = read_world(mix(three, 1, 1), 10, 2, state=state, steps_taken=20, shuffle=True)
    rest, _ = read_world(mix(three, 0, 1), 10, 2, state=state, remix=True, shuffle=True)
    counts = Counter(row for row in all_ids(first + rest) if stream_of(row) == 1)
    assert len(counts) == 2000
    assert set(counts.values()) == {1, 2}


@pytest.mark.parametrize(
    ("weights", "words"),
    [
        ([{"proportion": 1}, {}], "no proportion"),
        ([{"proportion": 1, "repeat": 2}], "only one"),
        ([{"proportion": 0}, {"proportion": 0}], "positive"),
        ([{"repeat": -1}], "at least 0"),
        ([{"repeat": float("nan")}], "finite"),
        ([{"repeat": 1e30}], "at most"),
        ([{"repeat": "2"}], "number"),
        ([{"choose": 1.5}], "integer"),
        ([{"name": "a"}, {"name": "a"}], "two streams"),
    ],
)
def test_senseless_weights_are_refused(three, weights, words):
    with raises_naming(headrace.UsageError, words):
        headrace.Loader(
            [Stream(dataset, **weight) for dataset, weight in zip(three, weights, strict=False)], 4
        )


def test_an_empty_stream_cannot_have_a_share(three):
    with raises_naming(headrace.UsageError, "stream '1'", "no rows"):
        headrace.Loader(mix([three[0], three[1].slice(0, 0)], 1, 1), 4)
    assert len(headrace.Loader([Stream(three[0]), Stream(three[1].slice(0, 0))], 100, shuffle=True)) == 20


def test_a_damaged_state_is_refused_and_never_crashes(three):
    streams = mix(three, 1, 2)
    _, state = read_world(streams, 4, 2, steps_taken=3, shuffle=True)
    phase = state["phases"][0]
    for change in [
        {"lanes": 3},
        {"group_size": 2},
        {"batch": 1},
        {"streams": []},
        {"phases": [phase, phase]},
        {"phases": [phase | {"rows": [1]}]},
        {"phases": [phase | {"rows": [2**60, 1]}]},
        {"phases": [phase | {"rows": [0, 0]}, phase | {"step": 2}]},
        {"phases": [phase, phase | {"step": 10**6}]},
        {"streams": [stream | {"window_rows": 0} for stream in state["streams"]]},
    ]:
        with pytest.raises(headrace.UsageError):
            read_world(streams, 4, 2, state=state | change, shuffle=True)


@pytest.mark.parametrize("codec", ["none", "zstd"])
@pytest.mark.parametrize(
    "options", [{}, {"shuffle_window": 30, "lanes": 2}, {"shuffle_window": 7, "io": "direct"}], ids=str
)
def test_wide_rows_that_are_picked_from_their_blocks_keep_the_order(tmp_path, codec, options):
    """Reading only the narrow column decodes whole windows instead."""
    table = pa.table({"id": range(300), "image": [bytes([row % 256]) * (4000 + row) for row in range(300)]})
    with headrace.Writer(tmp_path, format="mds", max_rows=70, codec=codec) as writer:
        writer.write(table)
    streams = [Stream(tmp_path), Stream(tmp_path, repeat=0.5)]
    for source in (tmp_path, streams):
        ids = load_ids(source, 8, columns=["id"], shuffle=True, **options)
        loader = headrace.Loader(source, 8, shuffle=True, **options)
        assert table_of(loader).to_pydict() == table.take(ids).to_pydict()
        loader.load_state_dict(loader.state_dict() | {"epoch": 0, "step": 11})
        assert table_of(loader).to_pydict() == table.take(ids[88:]).to_pydict()
