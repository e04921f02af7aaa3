"""The loader's promises where rows are not counted beforehand: packed, behind a view, or without an index."""

import gzip
import hashlib
import json
import os
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from documents import EOS, numbered_documents, real_rows, run_world, write_documents
from numbered_rows import ALL_IDS, numbered_table, write_table
from uncounted_rows import PACK, contents, write_lines

import headrace
from headrace import Loader, Pack, Stream, World


def random_case(folder, rng):
    """A source, a loader's options, and what an epoch holds."""
    kind = rng.choice(["packed", "where", ".jsonl", ".json.gz"])
    files, rows = int(rng.choice([1, 2, 7])), int(rng.choice([3, 60, 700]))
    parts = [part for part in np.array_split(np.arange(rows), files) if len(part)]
    options = {"shuffle": [False, "blocks", True][rng.integers(3)], "seed": int(rng.integers(99))}
    if options["shuffle"] is True and rng.random() < 0.5:
        options["shuffle_window"] = int(rng.integers(1, 200))
    if kind == "packed":
        documents = numbered_documents(rng.integers(0, 80, rows).tolist())
        method = str(rng.choice(["best_fit", "first_fit", "concatenate", "none"]))
        source = write_documents(folder, documents, len(parts), block_rows=9)
        tokens = [token for document in documents for token in [*document, EOS]]
        return source, options | {"pack": Pack(None, 32, eos=EOS, method=method)}, tokens
    if kind == "where":
        for index, part in enumerate(parts):
            write_table(
                folder / f"{index}.parquet", numbered_table(part), [len(part) // 2, -(-len(part) // 2)]
            )
        return headrace.open(folder).where("id % 3 != 1"), options, [i for i in range(rows) if i % 3 != 1]
    for index, part in enumerate(parts):
        write_lines(folder / f"{index}{kind}", part, filler=int(rng.choice([0, 6000])))
    return folder, options, list(range(rows))


@pytest.mark.parametrize("seed", range(40))
def test_an_epoch_has_everything_once_on_any_world(tmp_path, seed):
    rng = np.random.default_rng(seed)
    source, options, expected = random_case(tmp_path, rng)
    options |= {"lanes": int(rng.choice([1, 2, 3, 12])), "last_batch": str(rng.choice(["short", "pad"]))}
    alone, _ = run_world(source, 1, 12, threads=1, **options)
    assert contents(alone) == sorted(expected)
    for size, micro in [(2, 3), (4, 1)]:
        assert run_world(source, size, 12, micro=micro, threads=3, **options)[0] == alone
    assert len(Loader(source, 3, world=World(1, 4), **options)) == len(alone)


@pytest.mark.parametrize("seed", range(40))
def test_resuming_is_exact_from_one_state_or_all_on_another_world(tmp_path, seed):
    rng = np.random.default_rng(1000 + seed)
    source, options, _ = random_case(tmp_path, rng)
    options |= {"lanes": int(rng.choice([1, 2, 4, 6]))} | [{"epochs": 3}, {"steps": 50}][seed % 2]
    whole, _ = run_world(source, 1, 12, **options)
    taken = int(rng.integers(len(whole) + 1))
    first, states = run_world(source, 2, 12, steps_taken=taken, **options)
    assert first == whole[:taken]
    del options["lanes"]
    for size, state in [(3, states), (1, states[1])]:
        assert run_world(source, size, 12, state=state, **options)[0] == whole[taken:]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Enough for many portions, windows and groups."""
    folder = tmp_path_factory.mktemp("many")
    for index in range(8):
        write_lines(folder / f"{index}.jsonl", range(index * 1500, (index + 1) * 1500), filler=4000)
    return folder


def test_all_ranks_states_spare_reading_up_to_the_position(many):
    options = {"lanes": 2, "epochs": None, "shuffle": "blocks", "columns": ["id"]}
    whole, _ = run_world(many, 2, 40, steps_taken=1201, **options)
    _, states = run_world(many, 2, 40, steps_taken=1200, **options)
    size = sum(path.stat().st_size for path in many.iterdir())
    for state, is_cheap in [(states, True), (states[0], False)]:
        loader = Loader(many, 40, threads=1, prefetch=1, **options)
        loader.load_state_dict(state)
        assert real_rows(next(iter(loader))) == whole[-1]
        assert (loader.stats()["bytes_read"] < 1.5 * size) == is_cheap


def test_an_endless_lane_repeats_nothing_until_its_share_is_used_up(many):
    loader = Loader(many, 50, world=World(3, 8), epochs=None, shuffle=True, columns=["id"])
    ids = np.concatenate([batch["id"] for batch in islice(loader, 70)]).tolist()
    share = len(set(ids))
    assert 1400 < share < 1600
    assert set(ids[:share]) == set(ids[share : 2 * share]) == set(ids)
    assert ids[:share] != ids[share : 2 * share]
    with pytest.raises(TypeError, match="no length"):
        len(loader)


def test_a_shuffled_batch_draws_on_many_files(many):
    batch = next(iter(Loader(many, 200, shuffle=True, columns=["id"])))
    assert len(set(batch["id"] // 1500)) == 8


def test_a_state_has_one_value_for_each_own_lane_from_the_start(many):
    loader = Loader(many, 2, world=World(1, 2), global_batch_size=4, lanes=4, epochs=None)
    fresh = loader.state_dict()
    next(iter(loader))
    assert [key for key in fresh if key.startswith("lane_")] == ["lane_2", "lane_3"]
    assert list(loader.state_dict()) == list(fresh)
    assert len(json.dumps(loader.state_dict())) < 1500


def test_a_damaged_or_foreign_lane_mark_is_replayed(tmp_path):
    source = write_lines(tmp_path / "a.jsonl", range(900))
    options = {"lanes": 2, "steps": 30, "shuffle": True}
    whole, _ = run_world(source, 2, 8, **options)
    _, (first, second) = run_world(source, 2, 8, steps_taken=20, **options)
    for mark in (second["lane_1"], first["lane_0"].replace(".", ".1", 3), "nonsense"):
        assert run_world(source, 2, 8, state=first | {"lane_0": mark}, **options)[0] == whole[20:]


def test_a_state_in_the_middle_of_a_step_resumes(tmp_path):
    source = write_documents(tmp_path, numbered_documents([20] * 200))
    make = lambda: Loader(source, 2, pack=PACK, global_batch_size=8, shuffle=True, epochs=2)  # noqa: E731
    whole = [real_rows(batch) for batch in make()]
    first, second = make(), make()
    assert [real_rows(batch) for batch in islice(first, 7)] == whole[:7]
    second.load_state_dict(first.state_dict())
    assert [real_rows(batch) for batch in second] == whole[7:]


def test_loops_go_on_to_the_next_epoch(tmp_path):
    source = write_lines(tmp_path / "a.jsonl", range(50))
    read = lambda loader: [row for batch in loader for row in real_rows(batch)]  # noqa: E731
    loader = Loader(source, 8, shuffle=True)
    epochs = [read(loader), read(loader)]
    assert epochs[0] != epochs[1]
    assert read(Loader(source, 8, shuffle=True, epochs=2)) == epochs[0] + epochs[1]
    loader.set_epoch(1)
    assert read(loader) == epochs[1]


def test_dropping_leaves_only_full_steps(tmp_path):
    source = write_lines(tmp_path / "a.jsonl", range(103))
    alone, _ = run_world(source, 1, 8, lanes=2, last_batch="drop")
    assert {len(step) for step in alone} == {8}
    assert len(alone) >= 11
    assert run_world(source, 2, 8, lanes=2, last_batch="drop")[0] == alone


def test_indexing_later_does_not_change_a_resumed_run(tmp_path):
    write_lines(tmp_path / "a.jsonl", range(500))
    options = {"lanes": 2, "shuffle": True}
    whole, _ = run_world(tmp_path, 2, 8, **options)
    _, states = run_world(tmp_path, 2, 8, steps_taken=9, **options)
    headrace.index(tmp_path)
    assert run_world(tmp_path, 1, 8, state=states[0], **options)[0] == whole[9:]
    _, states = run_world(tmp_path, 2, 8, steps_taken=9, **options)
    with pytest.raises(headrace.UsageError, match="counted beforehand"):
        run_world(headrace.open(tmp_path, index=False), 2, 8, state=states[0], **options)


def test_a_state_from_other_settings_is_refused_by_name(tmp_path):
    source = headrace.open(write_documents(tmp_path, numbered_documents([20] * 50)))
    state = Loader(source, 2, pack=PACK).state_dict()
    for other, message in [
        (Loader(source, 2, pack=Pack(None, 16, eos=EOS)), "seq_len was 32 and is now 16"),
        (Loader(source, 2, pack=Pack(None, 32)), "eos was 1 and is now not set"),
        (Loader(source, 2), "seq_len was 32 and is now not set"),
        (Loader(source.where("len(tokens) > 1"), 2, pack=PACK), "where and map in stream 0 was not set"),
        (Loader(source[1:], 2, pack=PACK), "has other files or rows"),
        (Loader(source, 2, pack=PACK, epochs=None), "the loop was of whole epochs"),
    ]:
        with pytest.raises(headrace.UsageError, match=message):
            other.load_state_dict(state)
    with pytest.raises(headrace.UsageError, match="state 1 is from another run or step"):
        Loader(source, 2, pack=PACK).load_state_dict([state, state | {"step": 1}])


def test_a_map_may_change_the_columns_and_the_rows(folder):
    def twice(batch):
        ids = np.repeat(batch["id"], 2)
        return {"id": ids, "name": pc.dictionary_encode(pc.cast(ids, "string"))}

    batches = list(Loader(headrace.open(folder).map(twice), 64, shuffle=True))
    assert Counter(row for batch in batches for row in batch["id"].tolist()) == dict.fromkeys(ALL_IDS, 2)
    assert all(batch["name"].to_pylist() == list(map(str, batch["id"])) for batch in batches)
    batches[0]["id"][:] = 0


def test_a_failing_map_stops_the_loop_in_its_turn(folder):
    def fail_late(batch):
        if pc.max(batch["id"]).as_py() == ALL_IDS[-1]:
            raise KeyError("boom")
        return batch

    seen = []
    view = headrace.open(folder).map(fail_late, headrace.open(folder).schema)
    with pytest.raises(headrace.UsageError, match="KeyError: 'boom'"):
        seen.extend(row for batch in Loader(view, 10) for row in batch["id"].tolist())
    assert seen == ALL_IDS[: len(seen)]
    assert len(seen) >= 480


@pytest.mark.parametrize("later_rows", [2, 8])
def test_a_map_that_changes_its_mind_is_an_error(tmp_path, later_rows):
    kept = [4]
    dataset = headrace.open(write_lines(tmp_path / "a.jsonl", range(100))).map(lambda rows: rows[: kept[0]])
    loader = Loader(dataset, 2, world=World(1, 2))
    assert len(loader) == 2
    kept[0] = later_rows
    with pytest.raises(headrace.UsageError, match="other rows than when it was counted"):
        list(loader)


def test_many_streams_share_one_bound_on_open_files(tmp_path):
    paths = [write_lines(tmp_path / f"{stream}.jsonl", range(64)) for stream in range(8)]
    before = len(list(Path("/proc/self/fd").iterdir()))
    with Loader([Stream(path, proportion=1) for path in paths], 64, lanes=32, epochs=None) as loader:
        batches = iter(loader)
        next(batches)
        assert len(list(Path("/proc/self/fd").iterdir())) - before < 128


def test_a_loop_that_could_never_deliver_is_an_error(folder, tmp_path):
    nothing = headrace.open(folder).where("id < 0")
    assert list(Loader(nothing, 4)) == []
    with pytest.raises(headrace.UsageError, match="has no rows"):
        next(iter(Loader(nothing, 4, epochs=None, lanes=2)))
    empty = write_documents(tmp_path / "empty", [[], None])
    with pytest.raises(headrace.UsageError, match="nothing to deliver"):
        next(iter(Loader(empty, 4, epochs=None, pack=Pack(None, 8))))


@pytest.mark.parametrize("kind", ["null documents", "filtered streams"])
def test_a_lane_that_finds_nothing_reads_anothers_share(tmp_path, kind):
    options = {"steps": 12, "lanes": 4, "shuffle": True}
    if kind == "null documents":
        source = write_documents(tmp_path, [None] * 20 + numbered_documents([31] * 10))
        options["pack"] = PACK
    else:
        paths = [write_lines(tmp_path / name, range(100, 140)) for name in ("a.jsonl", "b.jsonl")]
        source = [Stream(headrace.open(path).where("id >= 135")) for path in paths]
    steps, _ = run_world(source, 4, 8, **options)
    assert [len(step) for step in steps] == [8] * 12
    _, states = run_world(source, 2, 8, steps_taken=5, **options)
    assert run_world(source, 1, 8, state=states, **options)[0] == steps[5:]


def test_neither_an_index_nor_the_columns_change_a_mix(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("a", "b"):
        for file in range(3):
            ids = rng.integers(10**9, size=100 * (file + 1))
            write_lines(tmp_path / name / f"{file}.json.gz", ids, filler=int(rng.integers(3000)))

    def order(**options):
        streams = [Stream(tmp_path / name) for name in ("a", "b")]
        return run_world(streams, 1, 8, shuffle=True, **options)[0]

    expected = order()
    assert order(columns=["id"]) == expected
    headrace.index(tmp_path / "a")
    assert order() == expected


def test_skipping_keeps_the_steps_equal(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", range(100))
    path.write_bytes(path.read_bytes().replace(b'{"id":9', b'{"id"?9'))
    with pytest.raises(headrace.CorruptError, match=r"a\.jsonl: line 10"):
        run_world(path, 1, 8)
    steps, _ = run_world(headrace.open(path, skip_bad=11), 4, 8, lanes=4)
    assert contents(steps) == [row for row in range(100) if not str(row).startswith("9")]


def test_too_much_to_count_is_refused_with_the_alternatives(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", range(400_000))
    os.truncate(path, 5 << 30)
    source = headrace.open(path, columns=["id"])
    with pytest.raises(headrace.UsageError, match="at most 4000MB") as error:
        Loader(source, 4, world=World(0, 2))
    assert "epochs=None" in error.value.hint
    assert real_rows(next(iter(Loader(source, 4, world=World(0, 2), epochs=None)))) == [0, 1, 2, 3]
    with pytest.raises(TypeError, match="at most 4000MB"):
        len(Loader(source, 4))


def test_a_budget_that_is_too_small_is_refused(many):
    with pytest.raises(headrace.UsageError, match="need at least"):
        Loader(many, 4, shuffle=True, memory="20MB")
    loader = Loader(many, 100, memory="40MB")
    assert sum(batch.num_rows for batch in loader) == 12_000
    assert loader.stats()["peak_buffer_bytes"] < 40 << 20


@pytest.mark.parametrize(
    ("suffix", "shuffle", "expected"),
    [
        (".jsonl", True, "6c1bf90fbc0f"),
        (".json.gz", "blocks", "f48bd495c9f9"),
        ("packed", True, "4b215420a557"),
    ],
)
def test_orders_are_pinned_since_saved_states_depend_on_them(tmp_path, suffix, shuffle, expected):
    options = {"lanes": 3, "steps": 300, "shuffle": shuffle, "seed": 5}
    if suffix == "packed":
        documents = numbered_documents([number * 37 % 90 for number in range(2000)])
        lines = "".join(json.dumps({"tokens": document}) + "\n" for document in documents)
        (tmp_path / "a.jsonl").write_text(lines)
        options["pack"] = PACK
    else:
        for index in range(4):
            path = write_lines(
                tmp_path / f"{index}.jsonl", range(index * 900, (index + 1) * 900), filler=3000
            )
            if suffix == ".json.gz":
                # Stored blocks, whose size depends on no compressor.
                path.rename(path := path.with_suffix(suffix))
                path.write_bytes(gzip.compress(path.read_bytes(), 0, mtime=0))
    steps, _ = run_world(tmp_path, 1, 12, **options)
    assert hashlib.sha256(json.dumps(steps).encode()).hexdigest()[:12] == expected


def test_remote_data_gives_the_same_batches_and_is_downloaded_once(tmp_path, s3):
    source = write_documents(tmp_path / "ids", numbered_documents([70] * 6000), files=6, block_rows=200)
    url = s3.upload(source)
    options = {"pack": PACK, "lanes": 3, "shuffle": True, "steps": 200}
    cache = headrace.Cache(tmp_path / "cache", limit="1GB")
    assert run_world(url, 3, 12, cache=cache, **options)[0] == run_world(source, 1, 12, **options)[0]
    loader = Loader(url, 12, cache=cache, **options)
    assert len(list(loader)) == 200
    assert loader.stats()["bytes_downloaded"] == 0


@pytest.mark.parametrize("shuffle", [False, True])
def test_rows_of_every_width_stay_whole_and_are_the_callers(tmp_path, shuffle):
    rows = [
        {
            "id": row,
            "text": None if row % 7 == 0 else str(row) * (row % 90),
            "word": str(row),
            "ids": None if row % 5 == 0 else list(range(row, row + row % 20)),
            "gaps": [row, None] * (row % 9),
        }
        for row in range(9000)
    ]
    (tmp_path / "a.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    found, held = [], []
    for batch in Loader(tmp_path, 700, shuffle=shuffle, last_batch="pad", epochs=2):
        found += pa.record_batch(batch).to_pylist()[: batch.is_real.sum()]
        batch["id"][:] = -len(held)
        held.append(batch)
    assert sorted(found, key=lambda row: row["id"]) == [row for row in rows for _ in range(2)]
    assert all((batch["id"] == -index).all() for index, batch in enumerate(held))
