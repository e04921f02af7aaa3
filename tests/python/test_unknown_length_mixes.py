"""Mixing streams whose rows are not counted beforehand."""

from collections import Counter

import pytest
from documents import DOCUMENT_SPAN, EOS, numbered_documents, run_world, write_documents
from uncounted_rows import PACK, contents, write_lines

import headrace
from headrace import Loader, Pack, Stream


@pytest.fixture
def short_and_long(tmp_path):
    short = write_documents(tmp_path / "short", numbered_documents([3] * 400))
    return short, write_documents(tmp_path / "long", numbered_documents([15] * 300, first=1001))


def shares_of_long(steps):
    """Among documents, and among tokens."""
    pieces = [piece for step in steps for row in step for piece in row]
    long = [piece for piece in pieces if piece[0] > 1000 * DOCUMENT_SPAN]
    return len(long) / len(pieces), sum(map(len, long)) / sum(map(len, pieces))


@pytest.mark.parametrize(("weights", "place"), [("documents", 0), ("tokens", 1)])
def test_proportions_count_documents_or_tokens(short_and_long, weights, place):
    streams = [Stream(source, proportion=share) for source, share in zip(short_and_long, (3, 1), strict=True)]
    options = {"pack": Pack(None, 32, eos=EOS, weights=weights), "steps": 100, "lanes": 2, "shuffle": True}
    whole, _ = run_world(streams, 1, 8, **options)
    assert shares_of_long(whole)[place] == pytest.approx(0.25, abs=0.01)
    _, states = run_world(streams, 2, 8, steps_taken=37, **options)
    assert run_world(streams, 4, 8, state=states, **options)[0] == whole[37:]


@pytest.mark.parametrize("batching", ["stratified", "per_stream", "device_per_stream"])
def test_lanes_agree_under_every_batching_method(short_and_long, batching):
    streams = [Stream(source, proportion=share) for source, share in zip(short_and_long, (3, 1), strict=True)]
    options = {
        "pack": Pack(None, 32, eos=EOS, weights="tokens"),
        "steps": 200,
        "lanes": 2,
        "batching": batching,
    }
    steps, _ = run_world(streams, 2, 8, **options)
    assert run_world(streams, 4, 8, **options)[0] == steps
    assert shares_of_long(steps)[1] == pytest.approx(0.25, abs=0.02)
    halves = [[shares_of_long([half])[1] for half in (step[:4], step[4:])] for step in steps]
    if batching == "stratified":
        assert all(sum(pair) == pytest.approx(0.5) for pair in halves)
    else:
        assert all(
            set(pair) <= {0, 1} and (batching != "per_stream" or pair[0] == pair[1]) for pair in halves
        )


def test_a_pattern_of_rows_needs_proportions_of_tokens(short_and_long):
    for share, message in [(None, "needs proportions"), (1, "cannot weigh documents")]:
        streams = [Stream(source, proportion=share) for source in short_and_long]
        with pytest.raises(headrace.UsageError, match=message):
            Loader(streams, 4, pack=PACK, batching="per_stream", steps=1)


def test_unweighted_repeated_and_chosen_streams_mix_evenly(tmp_path):
    streams = [
        Stream(write_lines(tmp_path / "a.jsonl", range(1000))),
        Stream(write_lines(tmp_path / "b.json.gz", range(1000, 1200), filler=50), repeat=2.5),
        Stream(write_lines(tmp_path / "c.jsonl", range(2000, 2100)), choose=251),
    ]
    steps, _ = run_world(streams, 2, 10, lanes=2, shuffle=True)
    counts = Counter(contents(steps))
    assert all(counts[row] == 1 for row in range(1000))
    assert {counts[row] for row in range(1000, 1200)} == {2, 3}
    assert sum(counts[row] for row in range(1000, 1200)) == pytest.approx(500, abs=2)
    assert sum(counts[row] for row in range(2000, 2100)) == 251
    early = contents(steps[: len(steps) // 2])
    assert sum(row < 1000 for row in early) == pytest.approx(500, rel=0.1)

    endless, _ = run_world(streams, 1, 10, lanes=2, shuffle=True, steps=400)
    _, states = run_world(streams, 2, 10, lanes=2, shuffle=True, steps=400, steps_taken=176)
    assert run_world(streams, 1, 10, state=states, shuffle=True, steps=400)[0] == endless[176:]


def test_an_epoch_of_proportions_is_as_long_as_all_streams(tmp_path):
    streams = [
        Stream(write_lines(tmp_path / "a.jsonl", range(300)), proportion=0.1),
        Stream(write_lines(tmp_path / "b.jsonl", range(1000, 1100)), proportion=0.9),
    ]
    steps, _ = run_world(streams, 2, 10, lanes=2)
    assert len(steps) == 40
    assert sum(row < 1000 for row in contents(steps)) == pytest.approx(40, abs=2)


def test_a_new_mix_goes_on_where_each_stream_was(tmp_path):
    first, second = (write_lines(tmp_path / f"{at}.jsonl", range(at, at + 1000)) for at in (0, 1000))
    options = {"lanes": 2, "steps": 100, "shuffle": True}
    before, states = run_world([Stream(first, proportion=1)], 2, 8, steps_taken=40, **options)
    mixed = [Stream(first, proportion=1), Stream(second, proportion=3)]
    with pytest.raises(headrace.UsageError, match="number of streams"):
        run_world(mixed, 2, 8, state=states, **options)
    after, _ = run_world(mixed, 2, 8, state=states, remix=True, **options)
    assert max(Counter(contents(before + after)).values()) == 1
    assert sum(row >= 1000 for row in contents(after)) == pytest.approx(360, abs=2)
    _, later = run_world(mixed, 2, 8, state=states[1], remix=True, steps_taken=25, **options)
    assert run_world(mixed, 1, 8, state=later[0], **options)[0] == after[25:]
