"""Every row once an epoch, in an order that only the data and the settings decide."""

import zlib
from itertools import groupby

import numpy as np
import pyarrow as pa
import pytest
from child_process import run_in_child
from delivery import ids_of, load_ids, load_table
from loader_modes import IO_MODES, each_shuffle_mode
from numbered_rows import ALL_IDS, BLOCKS, numbered_table, write_table

import headrace

each_real_shuffle = pytest.mark.parametrize("shuffle", [True, "blocks"])


@pytest.mark.parametrize("batch_size", [1, 37, 64, 1003, 5000])
def test_unshuffled_is_file_order(any_folder, batch_size):
    assert load_table(any_folder, batch_size).equals(numbered_table(ALL_IDS))


@pytest.mark.parametrize("window", [None, 1, 50, 400, 10**6])
@pytest.mark.parametrize("batch_size", [7, 256])
def test_shuffled_rows_come_once_and_whole(any_folder, batch_size, window):
    table = load_table(any_folder, batch_size, shuffle=True, shuffle_window=window)
    assert table["id"].to_pylist() != ALL_IDS
    assert table.sort_by("id").equals(numbered_table(ALL_IDS))


@pytest.mark.parametrize(
    "order",
    [{"shuffle": False}, {"shuffle": "blocks"}, {"shuffle": True}, {"shuffle": True, "shuffle_window": 200}],
    ids=str,
)
def test_order_ignores_resources_and_projection(any_folder, order):
    expected = load_ids(any_folder, epochs=2, **order)
    for variation in [
        *({"threads": threads} for threads in (1, 2, 7)),
        *({"io": io} for io in IO_MODES),
        *({"memory": memory} for memory in ("64MB", 2**31)),
        *({"prefetch": prefetch} for prefetch in (1, 16)),
        *({"columns": columns} for columns in (["id"], ["tokens", "id"])),
    ]:
        assert load_ids(any_folder, epochs=2, **order, **variation) == expected, variation


def shuffled_ids(folder):
    return load_ids(folder, shuffle=True, seed=5)


def test_order_is_the_same_in_another_process(folder):
    assert run_in_child(shuffled_ids, folder) == shuffled_ids(folder)


@each_real_shuffle
def test_every_seed_and_epoch_has_its_own_order(folder, shuffle):
    """With `seed + epoch` as the seed, seed 0's second epoch would be seed 1's first."""
    orders = []
    for seed in (0, 1, 2**40):
        with headrace.Loader(folder, 64, shuffle=shuffle, seed=seed) as loader:
            orders += [tuple(ids_of(loader)) for _ in range(2)]
    assert len(set(orders)) == len(orders)


@each_shuffle_mode
def test_every_epoch_has_every_row(folder, shuffle):
    with headrace.Loader(folder, 64, shuffle=shuffle) as loader:
        for _ in range(3):
            ids = ids_of(loader)
            assert (sorted(ids) if shuffle else ids) == ALL_IDS


@pytest.mark.parametrize("seed", range(4))
def test_block_shuffle_keeps_uneven_blocks_whole(any_folder, seed):
    block_of = {row: block for block in BLOCKS for row in block}
    ids = load_ids(any_folder, 48, shuffle="blocks", seed=seed)
    runs = [list(run) for _, run in groupby(ids, block_of.get)]
    assert ids != ALL_IDS
    assert sorted(runs) == [list(block) for block in BLOCKS if block]


@pytest.mark.parametrize("window", [None, 30_000])
@pytest.mark.parametrize("file_count", [1, 10])
def test_label_sorted_data_is_well_mixed(tmp_path, file_count, window):
    row_count, label_count, batch_size = 100_000, 10, 500
    for index, ids in enumerate(np.split(np.arange(row_count), file_count)):
        write_table(tmp_path / f"{index}.parquet", pa.table({"id": ids}), [1000] * (len(ids) // 1000))
    ids = np.array(load_ids(tmp_path, batch_size, shuffle=True, shuffle_window=window))
    labels = (ids * label_count // row_count).reshape(-1, batch_size)
    assert np.mean([len(set(batch)) for batch in labels]) > 0.7 * label_count
    assert np.mean(np.abs(np.diff(ids)) == 1) < 0.01
    assert abs(np.corrcoef(ids, np.arange(row_count))[0, 1]) < 0.5


def test_the_window_in_use_is_reported_and_reproduces_the_order(folder):
    with headrace.Loader(folder, 64, shuffle=True) as loader:
        assert ids_of(loader) == load_ids(folder, shuffle=True, shuffle_window=loader.shuffle_window)
    assert headrace.Loader(folder, 64, shuffle=True, shuffle_window=500).shuffle_window == 500


@pytest.mark.parametrize(
    ("order", "checksum"),
    [
        ({"shuffle": "blocks"}, 228881858),
        ({"shuffle": True}, 268609534),
        ({"shuffle": True, "shuffle_window": 200, "last_batch": "drop"}, 589853791),
    ],
    ids=str,
)
def test_orders_are_pinned_because_saved_states_depend_on_them(folder, order, checksum):
    ids = load_ids(folder, 64, seed=7, epochs=2, **order)
    assert zlib.crc32(np.array(ids, "<i8")) == checksum


@pytest.mark.parametrize("resources", [{"threads": 1}, {"threads": 4}, {"memory": "6MB"}], ids=str)
def test_a_large_block_is_read_in_many_places_and_resumes_anywhere(tmp_path, resources):
    path = write_table(tmp_path / "one.parquet", numbered_table(range(20_000)), data_page_size=2000)
    options = {"shuffle": True, "shuffle_window": 2000, **resources}
    table = load_table(path, 500, **options)
    assert table.sort_by("id").equals(numbered_table(range(20_000)))
    ids = table["id"].to_pylist()
    assert all(len({row // 2000 for row in ids[start : start + 500]}) >= 4 for start in range(0, 20_000, 500))
    for step in (3, 17, 39):
        loader = headrace.Loader(path, 500, **options)
        loader.load_state_dict(loader.state_dict() | {"step": step})
        assert ids_of(loader) == ids[step * 500 :]
