"""A batch is the caller's to keep and to overwrite, and is not copied needlessly."""

import gc
import weakref

import numpy as np
import pyarrow as pa
import pytest
from delivery import ids_of, table_of
from loader_modes import each_shuffle_mode
from numbered_rows import ALL_IDS, numbered_table, write_table
from process_resources import mappings_under, needs_proc

import headrace

# The loader joins small blocks, which copies them, so these are large.
ROW_COUNT = 2**17


@pytest.fixture
def plain_file(tmp_path, suffix):
    """Laid out so that a reader could deliver the file's own pages."""
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False)])
    options = {"compression": "none", "use_dictionary": False} if suffix == ".parquet" else {}
    table = pa.table({"id": np.arange(ROW_COUNT)}, schema)
    return write_table(tmp_path / f"plain{suffix}", table, [ROW_COUNT // 2] * 2, **options)


@each_shuffle_mode
def test_held_batches_outlive_later_epochs_and_the_loader(any_folder, io, shuffle):
    with headrace.Loader(any_folder, 20, io=io, shuffle=shuffle, prefetch=1) as loader:
        held = list(loader)
        assert sum(batch.num_rows for batch in loader) == len(ALL_IDS)
    del loader
    gc.collect()
    assert table_of(held).sort_by("id").equals(numbered_table(ALL_IDS))


@pytest.mark.parametrize(
    ("keep", "row_of"),
    [
        (lambda batch: batch["id"][:1], lambda view: view[0]),
        (lambda batch: batch["text"], lambda texts: int(texts[0].as_py().removeprefix("row "))),
        (pa.record_batch, lambda record_batch: record_batch["id"][0].as_py()),
    ],
    ids=["numpy_view", "pyarrow_array", "record_batch"],
)
def test_a_part_outlives_its_batch(any_folder, io, keep, row_of):
    with headrace.Loader(any_folder, 20, io=io, prefetch=1) as loader:
        parts = [keep(batch) for batch in loader]
    assert [row_of(part) for part in parts] == ALL_IDS[::20]


@each_shuffle_mode
@pytest.mark.parametrize("batch_size", [1000, ROW_COUNT // 2])
def test_writes_reach_no_file_other_batch_or_later_epoch(plain_file, io, shuffle, batch_size):
    content = plain_file.read_bytes()
    dataset = headrace.open(plain_file)
    loader = headrace.Loader(dataset, batch_size, io=io, shuffle=shuffle, epochs=2)
    held, seen = [], []
    for _ in range(2):
        for batch in loader:
            seen += ids_of([batch])
            batch["id"][:] = -len(held)
            held.append(batch)
    assert sorted(seen) == sorted(list(range(ROW_COUNT)) * 4)
    assert all((batch["id"] == -index).all() for index, batch in enumerate(held))
    assert dataset[5] == {"id": 5}
    assert plain_file.read_bytes() == content


def test_a_column_does_not_hold_its_batch(folder):
    batch = next(iter(headrace.Loader(folder, 5)))
    ids, texts, batch_reference = batch["id"], batch["text"], weakref.ref(batch)
    del batch
    assert batch_reference() is None
    assert (ids[4], texts[4].as_py()) == (4, "row 4")


def test_writes_to_a_taken_batch_reach_no_later_one(plain_file):
    dataset = headrace.open(plain_file)
    dataset.take([1, 2, 3])["id"][:] = -1
    assert dataset.take([1, 2, 3])["id"].tolist() == [1, 2, 3]


def test_writes_to_the_mask_reach_no_other_batch(folder):
    first, second, *_ = headrace.Loader(folder, 100)
    first.is_real[:] = False
    assert second.is_real.all()


def test_record_batch_shares_the_memory_of_the_batch(any_folder):
    batch = next(iter(headrace.Loader(any_folder, 50)))
    record_batch = pa.record_batch(batch)
    assert np.shares_memory(record_batch["id"].to_numpy(), batch["id"])
    assert record_batch["text"].buffers()[2].address == batch["text"].buffers()[2].address


@needs_proc
@pytest.mark.parametrize("suffix", [".arrow", ".arrows"])
@pytest.mark.parametrize("batch_size", [ROW_COUNT // 8, ROW_COUNT // 2])
def test_mapped_ipc_is_delivered_without_a_copy(plain_file, batch_size):
    addresses = [
        (batch["id"].ctypes.data, mappings_under(plain_file))
        for batch in headrace.Loader(plain_file, batch_size, io="mmap")
    ]
    assert len(addresses) == ROW_COUNT // batch_size
    assert all(any(address in mapping for mapping in mappings) for address, mappings in addresses)
