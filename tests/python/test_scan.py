"""Stretches and portions, in files of records and of blocks."""

import gzip
import random
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scanning import MIB, WHOLE, joined, portions, random_lines, write_lines

import headrace
from headrace import _core
from headrace.views.stretches import StretchScan, all_stretches

LINES = random_lines(seed=1, size=7 * MIB)
IN_ORDER = ["a.txt", "groups.parquet", "one-group.parquet", "a.arrow"]
NAMES = [*IN_ORDER, "a.txt.gz", "a.txt.zst", "a.txt.zlib"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    table = pa.table({"text": LINES, "number": range(len(LINES))})
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(table, folder / "groups.parquet", row_group_size=500, **plain)
    pq.write_table(table, folder / "one-group.parquet", data_page_size=1 << 16, **plain)
    with pa.ipc.new_file(folder / "a.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=3000)
    for name in NAMES:
        if ".txt" in name:
            write_lines(folder / name, LINES)
    return folder


def random_borders(chance):
    return [0, *sorted(chance.randrange(WHOLE) for _ in range(chance.randrange(1, 5))), WHOLE]


def by_number(lines):
    return sorted(lines, key=lambda line: int(line[: line.index(" ")]))


@pytest.mark.parametrize("name", NAMES)
def test_stretches_tile_a_file(folder, name):
    dataset, chance = headrace.open(folder / name), random.Random(name)
    assert joined(portions(dataset)) == LINES
    assert [extent[2] for extent in _core.scan_extents(dataset.stored)] == [name in IN_ORDER]
    for key in (None, 5):
        borders = random_borders(chance)
        lines = joined(joined(portions(dataset, 0, *ends, shuffle_key=key)) for ends in pairwise(borders))
        assert (lines if name in IN_ORDER and key is None else by_number(lines)) == LINES


@pytest.mark.parametrize("name", NAMES[:-2])
@pytest.mark.parametrize("key", [None, 3])
def test_a_scan_resumes_at_any_portion(folder, name, key):
    dataset, stretch = headrace.open(folder / name), (0, WHOLE // 9, WHOLE - 12345678)
    whole = portions(dataset, *stretch, shuffle_key=key)
    assert len(whole) > 2
    for first in sorted({1, 2, 3, len(whole) - 1, len(whole), len(whole) + 1}):
        assert portions(dataset, *stretch, shuffle_key=key, first_portion=first) == whole[first:]


@pytest.mark.parametrize("name", NAMES[:-2])
def test_stretches_tile_a_slice(folder, name):
    dataset, chance = headrace.open(folder / name), random.Random(name)
    for _ in range(3):
        start, stop = sorted(chance.randrange(len(LINES)) for _ in range(2))
        view, borders = dataset.slice(start, stop), random_borders(chance)
        lines = joined(joined(portions(view, 0, *ends, shuffle_key=1)) for ends in pairwise(borders))
        assert by_number(lines) == LINES[start:stop]


def test_portions_are_the_same_however_a_file_is_compressed(folder):
    plain, gzip, zstd = (portions(headrace.open(folder / f"a.txt{suffix}")) for suffix in ("", ".gz", ".zst"))
    assert list(filter(None, plain)) == list(filter(None, gzip))
    assert gzip == zstd


def test_portions_do_not_depend_on_the_columns(folder):
    dataset = headrace.open(folder / "one-group.parquet")
    numbers = portions(dataset.select(["number"]), column="number")
    assert list(map(len, numbers)) == list(map(len, portions(dataset)))


@pytest.mark.parametrize("name", ["a.txt", "groups.parquet"])
def test_a_key_shuffles_portions(folder, name):
    dataset = headrace.open(folder / name)
    orders = {tuple(map(len, portions(dataset, shuffle_key=key))) for key in range(4)}
    assert len(orders) > 1


def test_every_byte_can_be_a_border(tmp_path):
    data = b"\xef\xbb\xbfa\n\nbc\r\n\n\ndef\ng"
    (tmp_path / "a.txt").write_bytes(data)
    dataset = headrace.open(tmp_path)
    borders = [-(-WHOLE * byte // len(data)) for byte in range(len(data) + 1)]
    lines = joined(joined(portions(dataset, 0, *ends)) for ends in pairwise(borders))
    assert lines == ["a", "", "bc", "", "", "def", "g"]


def test_long_rows_of_a_compressed_file_are_shared_evenly(tmp_path):
    dataset = headrace.open(write_lines(tmp_path / "a.txt.zst", ["x" * (MIB - 1)] * 16))
    halves = [len(joined(portions(dataset, 0, *ends))) for ends in pairwise([0, WHOLE // 2, WHOLE])]
    assert halves == [8, 8]


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.txt.zst"])
def test_rows_are_estimated(tmp_path, name):
    chance = random.Random(0)
    lines = [chance.randbytes(100).hex() for _ in range(20_000)]
    estimate = headrace.open(write_lines(tmp_path / name, lines)).stored.estimate_rows()
    assert estimate == pytest.approx(len(lines), rel=0.15)


def test_a_stretch_must_lie_within_a_file(folder):
    with pytest.raises(headrace.UsageError, match="does not lie within"):
        portions(headrace.open(folder / "a.txt"), file=1)


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_files_that_are_decompressed_early_keep_their_turn(tmp_path, threads):
    sizes = [9000, 1, 0, 14000, 3, 5000, 2]
    lines = [[f"{file} {row} {'x' * 900}" for row in range(rows)] for file, rows in enumerate(sizes)]
    for file, own in enumerate(lines):
        packed = gzip.compress("".join(f"{line}\n" for line in own).encode(), 1)
        (tmp_path / f"{file}.txt.gz").write_bytes(packed[:-9] if file == len(sizes) - 1 else packed)
    dataset = headrace.open(tmp_path)
    expected = [line for own in lines[:-1] for line in own]
    scan = StretchScan(dataset.stored, all_stretches(dataset.stored), threads)
    for batches in (scan.batches(), headrace.Loader(dataset, 100, threads=threads)):
        found = []
        with pytest.raises(headrace.errors.CorruptError, match=r"6\.txt\.gz"):
            found.extend(line for batch in batches for line in batch["text"].to_pylist())
        assert len(expected) - 100 < len(found)
        assert found == expected[: len(found)]
