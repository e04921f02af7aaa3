"""Memory follows the budget, not the size of a row group."""

import re

import numpy as np
import pyarrow as pa
import pytest
from child_process import run_in_child
from delivery import load_ids, raises_naming
from numbered_rows import ALL_IDS, write_table
from process_resources import anonymous_bytes, needs_proc

import headrace

BUDGET = 48 * 2**20
INTERPRETER_ALLOWANCE = 24 * 2**20  # Thread stacks, codec contexts and Python's own objects.
ROW_COUNT = 5_000_000
COLUMN_COUNT = 4

WRITER_OPTIONS = {
    "plain.parquet": {"compression": "none", "use_dictionary": False},
    "snappy.parquet": {"compression": "snappy", "use_dictionary": False},
    "plain.arrow": {},
}


@pytest.fixture(scope="module", params=WRITER_OPTIONS)
def one_large_block(request, tmp_path_factory):
    """A file of one block, three times the budget even when compressed, and the sum of its values."""
    values = np.random.default_rng(0).integers(0, 2**64, ROW_COUNT, np.uint64)
    table = pa.table({f"c{i}": values for i in range(COLUMN_COUNT)})
    path = write_table(
        tmp_path_factory.mktemp("large") / request.param, table, **WRITER_OPTIONS[request.param]
    )
    yield path, int(values.sum()) * COLUMN_COUNT % 2**64
    path.unlink()


def measure_one_epoch(path, options):
    before = peak = anonymous_bytes()
    total = 0
    with headrace.Loader(path, 20_000, memory=BUDGET, threads=2, **options) as loader:
        for batch in loader:
            total += sum(int(column.sum()) for column in batch.values())
            peak = max(peak, anonymous_bytes())
        return total % 2**64, peak - before, loader.stats()["peak_buffer_bytes"]


@needs_proc
@pytest.mark.parametrize(
    "options",
    [{"io": "mmap"}, {"io": "pread"}, {"io": "direct"}, {"shuffle": True, "shuffle_window": 200_000}],
    ids=str,
)
def test_block_larger_than_the_budget(one_large_block, options):
    path, expected_total = one_large_block
    total, growth, reported_peak = run_in_child(measure_one_epoch, path, options)
    assert total == expected_total
    assert reported_peak <= BUDGET
    assert growth <= BUDGET + INTERPRETER_ALLOWANCE


def largest_size_in(message):
    """In bytes, allowing for the message's rounding and for either meaning of "MB"."""
    sizes = re.findall(r"(\d[\d,]*(?:\.\d+)?) ?(?:([kKMG])i?B|B\b|bytes)", message)
    return max(
        int((float(number.replace(",", "")) + 0.5) * 1024 ** " KMG".index(prefix.upper() or " "))
        for number, prefix in sizes
    )


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_budget_below_the_minimum_is_refused_with_a_minimum_that_works(any_folder, shuffle):
    with raises_naming(headrace.UsageError, "memory") as caught:
        headrace.Loader(any_folder, 64, shuffle=shuffle, memory=100)
    minimum = largest_size_in(str(caught.value))
    assert sorted(load_ids(any_folder, 64, shuffle=shuffle, memory=minimum)) == ALL_IDS


def test_holding_more_than_the_budget_does_not_stall_the_loader(one_large_block):
    path, _ = one_large_block
    with headrace.Loader(path, 20_000, memory=BUDGET, threads=2, io="pread") as loader:
        assert sum(batch.num_rows for batch in list(loader)) == ROW_COUNT


def least_memory(source, batch_size, **options):
    with raises_naming(headrace.UsageError, "memory") as caught:
        headrace.Loader(source, batch_size, memory=100, **options)
    return largest_size_in(str(caught.value))


def peak_bytes(source, batch_size, **options):
    with headrace.Loader(source, batch_size, **options) as loader:
        for _ in loader:
            pass
        return loader.stats()["peak_buffer_bytes"]


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_compressed_shard_that_each_lane_holds_is_in_the_minimum(tmp_path, shuffle):
    with headrace.Writer(tmp_path / "mds", format="mds", codec="zstd", max_rows=1000) as writer:
        for _ in range(32):
            writer.write(pa.table({"id": range(1000), "text": ["y" * 1000] * 1000}))
    options = {"lanes": 32, "shuffle": shuffle, "shuffle_window": 50 if shuffle else None}
    minimum = least_memory(tmp_path / "mds", 64, **options)
    assert peak_bytes(tmp_path / "mds", 64, memory=minimum, **options) <= minimum


def test_small_rows_in_the_first_file_do_not_size_the_window(tmp_path):
    for index, length in enumerate([1, 4000, 4000, 4000]):
        write_table(tmp_path / f"{index}.arrow", pa.table({"text": ["y" * length] * 100}))
    assert headrace.Loader(tmp_path, 10, shuffle=True).shuffle_window * 4000 <= 128 * 2**20


def measure_first_batch(path):
    before = anonymous_bytes()
    with headrace.Loader(path, 10, shuffle=True, shuffle_window=10, memory=BUDGET) as loader:
        return next(anonymous_bytes() - before for _ in loader)


@needs_proc
def test_a_small_window_does_not_cut_a_long_file_into_millions_of_pieces(tmp_path):
    path = write_table(tmp_path / "long.arrow", pa.table({"id": np.zeros(ROW_COUNT, np.int8)}))
    assert run_in_child(measure_first_batch, path) <= BUDGET


def test_a_small_stream_that_is_repeated_is_not_read_far_ahead(tmp_path):
    path = write_table(tmp_path / "one.arrow", pa.table({"id": [1]}))
    with headrace.Loader(headrace.Stream(path, repeat=10**6), 4, io="pread", prefetch=1) as loader:
        assert next(loader.stats()["read_requests"] for _ in loader) < 50_000


def test_the_hint_names_the_setting_that_takes_the_memory(folder):
    with pytest.raises(headrace.UsageError) as caught:
        headrace.Loader(folder, 2, global_batch_size=1024, memory=100)
    assert "global_batch_size" in caught.value.hint


def test_a_short_first_file_does_not_lower_the_minimum(tmp_path):
    for index, rows in enumerate([1, 5000, 5000]):
        write_table(tmp_path / f"{index}.arrow", pa.table({"text": ["y" * 1000] * rows}), compression="zstd")
    minimum = least_memory(tmp_path, 10)
    assert peak_bytes(tmp_path, 10, memory=minimum) <= minimum


def test_lanes_do_not_each_hold_a_decompressed_record_batch(tmp_path):
    table = pa.table({"id": range(32_000), "text": ["y" * 1000] * 32_000})
    path = write_table(tmp_path / "zstd.arrow", table, [2000] * 16, compression="zstd")
    minimum = least_memory(path, 320, lanes=16)
    assert peak_bytes(path, 320, lanes=16, memory=minimum) <= minimum
