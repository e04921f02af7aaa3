"""A saved state gives exactly the rest of the run, or is refused."""

import json

import pytest
from delivery import id_batches, ids_of, raises_naming, table_of
from loader_modes import each_shuffle_mode
from numbered_rows import LAYOUT, numbered_table, write_numbered_folder

import headrace

SETTINGS = {"batch_size": 90, "shuffle": True, "seed": 3, "shuffle_window": 250}


def new_loader(source, **changes):
    return headrace.Loader(source, **(SETTINGS | changes))


def saved(loader):
    return json.loads(json.dumps(loader.state_dict()))


def resumed(state, source, **changes):
    loader = new_loader(source, **changes)
    loader.load_state_dict(state)
    return loader


def run_saving(loader):
    """One loop's batches, and the state before the loop and after each batch."""
    batches, states = [], [saved(loader)]
    for batch in loader:
        batches += id_batches([batch])
        states.append(saved(loader))
    return batches, states


@each_shuffle_mode
@pytest.mark.parametrize(
    "length",
    [{}, {"last_batch": "pad"}, {"last_batch": "drop", "epochs": 2}, {"epochs": 2}, {"steps": 15}],
    ids=str,
)
def test_resume_at_every_step(any_folder, shuffle, length):
    settings = {"shuffle": shuffle, "shuffle_window": 250 if shuffle is True else None, **length}
    original = new_loader(any_folder, **settings)
    batches, states = run_saving(original)
    next_loop = id_batches(original)
    for step, state in enumerate(states):
        with resumed(state, any_folder, **settings) as loader:
            assert id_batches(loader) == batches[step:], step
            assert id_batches(loader) == next_loop, step


def test_resumed_rows_are_whole(any_folder):
    batches, states = run_saving(new_loader(any_folder))
    remainder = [row for batch in batches[5:] for row in batch]
    assert table_of(resumed(states[5], any_folder)).equals(numbered_table(remainder))


def test_resume_after_every_batch_in_a_chain(folder):
    batches, states = run_saving(new_loader(folder, epochs=2))
    state = states[0]
    for expected in batches:
        with resumed(state, folder, epochs=None) as loader:
            iterator = iter(loader)
            assert next(iterator)["id"].tolist() == expected
            state = saved(loader)


def test_state_saved_after_a_loop_resumes_at_the_next_epoch(folder):
    loader = new_loader(folder)
    first_epoch = ids_of(loader)
    assert ids_of(resumed(saved(loader), folder)) == ids_of(loader) != first_epoch


def test_loading_rewinds_a_used_loader(folder):
    loader = new_loader(folder)
    batches, states = run_saving(loader)
    loader.load_state_dict(states[4])
    assert saved(loader) == states[4]
    assert id_batches(loader) == batches[4:]


def test_set_epoch_keeps_the_position_only_in_the_saved_epoch(folder):
    original = new_loader(folder)
    original.set_epoch(2)
    batches, states = run_saving(original)
    for epoch, expected in [(2, batches[5:]), (3, id_batches(original))]:
        loader = resumed(states[5], folder)
        loader.set_epoch(epoch)
        assert id_batches(loader) == expected


def test_state_is_small_however_many_files(tmp_path):
    folder = write_numbered_folder(tmp_path, ".parquet", [[2]] * 200)
    _, states = run_saving(new_loader(folder))
    assert len(json.dumps(states[2])) < 1000


@pytest.mark.parametrize(
    "change",
    [{"columns": ["id"]}, {"threads": 5}, {"memory": "100MB"}, {"io": "direct"}, {"prefetch": 1}],
    ids=str,
)
def test_resources_and_columns_may_change(folder, change):
    batches, states = run_saving(new_loader(folder))
    assert id_batches(resumed(states[3], folder, **change)) == batches[3:]


def test_the_dataset_may_move(folder):
    batches, states = run_saving(new_loader(folder))
    assert id_batches(resumed(states[3], folder.rename(folder.with_name("moved")))) == batches[3:]


@pytest.mark.parametrize(
    ("setting", "value"),
    [("seed", 4), ("batch_size", 91), ("shuffle_window", 500), ("last_batch", "drop")],
)
def test_other_settings_are_refused(folder, setting, value):
    _, states = run_saving(new_loader(folder))
    with raises_naming(headrace.UsageError, setting):
        resumed(states[3], folder, **{setting: value})


@pytest.mark.parametrize("shuffle", [False, "blocks"])
def test_another_shuffle_mode_is_refused(folder, shuffle):
    _, states = run_saving(new_loader(folder))
    with raises_naming(headrace.UsageError, "shuffle"):
        resumed(states[3], folder, shuffle=shuffle, shuffle_window=None)


@pytest.mark.parametrize(
    "layout", [LAYOUT[:-1], [*LAYOUT, [1]], LAYOUT[::-1]], ids=["less", "more", "reordered"]
)
def test_other_data_is_refused(folder, tmp_path, layout):
    _, states = run_saving(new_loader(folder))
    other = write_numbered_folder(tmp_path / "other", ".parquet", layout)
    with raises_naming(headrace.UsageError, "data"):
        resumed(states[3], other)


def test_another_slice_of_equal_length_is_refused(folder):
    dataset = headrace.open(folder)
    _, states = run_saving(new_loader(dataset.slice(0, 300)))
    with raises_naming(headrace.UsageError, "data"):
        resumed(states[1], dataset.slice(10, 310))


@pytest.mark.parametrize("state", [{}, {"model": [1, 2]}])
def test_something_that_is_not_a_state_is_refused(folder, state):
    with raises_naming(headrace.UsageError, "state"):
        resumed(state, folder)
