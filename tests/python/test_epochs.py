"""How long a loop runs, how it ends, and where the next one starts."""

from itertools import islice

import pyarrow as pa
import pytest
from delivery import id_batches, ids_of, table_of
from loader_modes import each_shuffle_mode
from numbered_rows import ALL_IDS, numbered_table, write_table

import headrace


@pytest.fixture
def shuffled(folder):
    return lambda **options: headrace.Loader(folder, 300, shuffle=True, **options)


@pytest.fixture
def epochs(shuffled):
    """The batches of the first four epochs, from one loop each."""
    loader = shuffled()
    return [id_batches(loader) for _ in range(4)]


@each_shuffle_mode
@pytest.mark.parametrize(
    ("last_batch", "batch_size", "sizes", "real_rows"),
    [
        ("short", 400, [400, 400, 203], 1003),
        ("pad", 400, [400, 400, 400], 1003),
        ("drop", 400, [400, 400], 800),
        ("short", 2000, [1003], 1003),
        ("pad", 2000, [2000], 1003),
        ("drop", 2000, [], 0),
        *((last_batch, 59, [59] * 17, 1003) for last_batch in ("short", "pad", "drop")),
    ],
)
def test_last_batch(folder, shuffle, last_batch, batch_size, sizes, real_rows):
    loader = headrace.Loader(folder, batch_size, shuffle=shuffle, last_batch=last_batch)
    assert len(loader) == len(sizes)
    batches = list(loader)
    assert [batch.num_rows for batch in batches] == sizes
    flags = [flag for batch in batches for flag in batch.is_real.tolist()]
    assert flags == [True] * real_rows + [False] * (sum(sizes) - real_rows)
    assert len(set(ids_of(batches)[:real_rows])) == real_rows


def test_padding_is_zeros_and_empty_values_even_in_recycled_buffers(tmp_path, suffix):
    table = (
        numbered_table(range(1, 42))
        .append_column("flag", pa.array([True] * 41))
        .append_column("pair", pa.array([[1, 2]] * 41, pa.list_(pa.int8(), 2)))
        .append_column("point", pa.array([{"x": 1.5, "name": b"a"}] * 41))
    )
    path = write_table(tmp_path / f"rows{suffix}", table)
    for batch in headrace.Loader(path, 4, last_batch="pad", prefetch=1):
        rows = table_of([batch]).to_pylist()
    padding = {"id": 0, "price": 0, "text": "", "tokens": [], "flag": False, "pair": [0, 0]}
    assert rows == table[40:].to_pylist() + [padding | {"point": {"x": 0, "name": b""}}] * 3


def test_dropping_loses_other_rows_each_epoch(shuffled):
    loader = shuffled(last_batch="drop")
    assert set(ids_of(loader)) != set(ids_of(loader))


def test_several_epochs_in_one_loop(shuffled, epochs):
    loader = shuffled(epochs=2)
    assert len(loader) == 8
    assert id_batches(loader) == epochs[0] + epochs[1]
    assert id_batches(loader) == epochs[2] + epochs[3]


def test_endless_loader(shuffled, epochs):
    loader = shuffled(epochs=None)
    assert id_batches(islice(loader, 12)) == epochs[0] + epochs[1] + epochs[2]
    with pytest.raises(TypeError):
        len(loader)


@pytest.mark.parametrize("epoch_count", [1, 5, None])
@pytest.mark.parametrize("steps", [1, 4, 11])
def test_steps_cross_epochs_and_override_them(shuffled, epochs, steps, epoch_count):
    loader = shuffled(steps=steps, epochs=epoch_count)
    assert len(loader) == steps
    assert id_batches(loader) == [batch for epoch in epochs for batch in epoch][:steps]
    assert len(list(loader)) == steps


def test_endless_loader_with_no_batch_in_an_epoch_does_not_spin(folder):
    try:
        batches = list(headrace.Loader(folder, len(ALL_IDS) + 1, last_batch="drop", epochs=None))
    except headrace.UsageError:
        batches = []
    assert batches == []


def test_set_epoch(shuffled, epochs):
    loader = shuffled()
    for epoch in (2, 0, 0, 1):
        loader.set_epoch(epoch)
        assert id_batches(loader) == epochs[epoch]
    assert id_batches(loader) == epochs[2]


def test_a_loop_left_early_counts_as_an_epoch(shuffled, epochs):
    loader = shuffled()
    next(iter(loader))
    assert id_batches(loader) == epochs[1]


def test_an_iterator_that_delivered_nothing_does_not_count(shuffled, epochs):
    loader = shuffled()
    iter(loader)
    assert id_batches(loader) == epochs[0]


def test_a_new_iterator_stops_the_previous_one(shuffled, epochs):
    loader = shuffled()
    previous = iter(loader)
    next(previous)
    current = iter(loader)
    with pytest.raises(headrace.UsageError):
        next(previous)
    assert id_batches(current) == epochs[1]


def test_an_exhausted_iterator_stays_exhausted(shuffled):
    iterator = iter(shuffled())
    assert len(list(iterator)) == 4
    assert list(iterator) == []
