"""What is read from storage, how, and what the statistics say about it."""

import json

import numpy as np
import pyarrow as pa
import pytest
from child_process import run_in_child
from delivery import ids_of, load_table
from numbered_rows import ALL_IDS, write_table
from process_resources import needs_proc, open_descriptors

import headrace

ROW_COUNT = 100_000
COLUMN_BYTES = ROW_COUNT * 8
WIDE_TABLE = pa.table({f"c{i}": np.random.default_rng(i).integers(0, 2**63, ROW_COUNT) for i in range(12)})


@pytest.fixture
def wide_file(tmp_path, suffix):
    options = {"compression": "none", "use_dictionary": False} if suffix == ".parquet" else {}
    return write_table(tmp_path / f"wide{suffix}", WIDE_TABLE, [ROW_COUNT // 4] * 4, **options)


def stats_of_one_loop(source, **options):
    with headrace.Loader(source, 5000, **options) as loader:
        for _ in loader:
            pass
        return loader.stats()


def test_every_mode_delivers_the_same_large_file(wide_file, io):
    assert load_table(wide_file, 7001, io=io).equals(WIDE_TABLE)


@pytest.mark.parametrize("shuffle", [False, True])
def test_projection_reads_only_its_columns(wide_file, io, shuffle):
    stats = stats_of_one_loop(wide_file, columns=["c2", "c9"], io=io, shuffle=shuffle)
    # Less than a third column's worth is left for footers, page headers and alignment.
    assert 2 * COLUMN_BYTES <= stats["bytes_read"] < 3 * COLUMN_BYTES


def test_a_slice_reads_only_its_blocks(wide_file):
    stats = stats_of_one_loop(headrace.open(wide_file).slice(30_000, 40_000), io="pread")
    assert stats["bytes_read"] < WIDE_TABLE.nbytes / 3


def test_statistics(wide_file):
    stats = stats_of_one_loop(wide_file, io="pread")
    assert (stats["batches"], stats["rows"]) == (20, ROW_COUNT)
    assert stats["bytes_delivered"] == pytest.approx(12 * COLUMN_BYTES, rel=0.02)
    assert stats["bytes_read"] == pytest.approx(wide_file.stat().st_size, rel=0.1)
    assert stats["read_requests"] > 0
    assert stats["peak_buffer_bytes"] > 0
    assert stats["bottleneck"] in ("consumer", "storage", "metadata", "decode", "shuffle")
    assert min(stats["seconds"].values()) >= 0
    assert not stats["delegated_columns"]
    assert json.loads(json.dumps(stats)).keys() == stats.keys()


def test_statistics_count_what_was_delivered_not_what_was_prefetched(folder):
    with headrace.Loader(folder, 10, prefetch=8) as loader:
        assert loader.stats()["batches"] == 0
        iterator = iter(loader)
        next(iterator)
        assert (loader.stats()["batches"], loader.stats()["rows"]) == (1, 10)


def read_directly(folder):
    ids, descriptors = [], set()
    for batch in headrace.Loader(folder, 64, io="direct"):
        ids += ids_of([batch])
        descriptors.update(open_descriptors())
    return ids, sorted(descriptors)


@needs_proc
def test_direct_reads_without_io_uring(any_folder):
    ids, descriptors = run_in_child(read_directly, any_folder, environment={"HEADRACE_IO_URING": "0"})
    assert ids == ALL_IDS
    assert "anon_inode:[io_uring]" not in descriptors
