import itertools
import random
import zlib

import numpy as np
import pyarrow as pa
import pytest

import headrace
from headrace import _core
from headrace.workload import DLRM, Column
from headrace.workload.description import DTYPES
from headrace.workload.rows import VALUES, Rows, file_sizes

# Eleven types and fifteen skews are coprime, so this has every pairing.
EVERY_COLUMN = tuple(
    Column(f"c{index}", DTYPES[index % 11], size=3 if index % 7 == 0 else 1) for index in range(11 * 15)
)

each_values = pytest.mark.parametrize("values", VALUES)


def take(rows, start, count):
    return next(rows.batches(range(start, start + count), count))


def value_bytes(batches):
    return b"".join(column.tobytes() for batch in batches for column in batch.values())


def checksum(batches):
    digest = headrace.Digest()
    for batch in batches:
        digest.update(batch)
    return digest.value


@pytest.fixture(params=_core.vector_targets())
def _each_vector_target(request):
    _core.force_vector_target(request.param)
    yield
    _core.force_vector_target(None)


@pytest.mark.usefixtures("_each_vector_target")
@pytest.mark.parametrize(("values", "expected"), [("random", 0x57850285), ("skewed", 0x1FBE27E9)])
def test_the_rows_never_change(values, expected):
    """A run that resumes under another release, or on another CPU, must continue the same dataset."""
    rows = Rows(EVERY_COLUMN, values, seed=7)
    assert zlib.crc32(value_bytes([take(rows, 0, 2500), take(rows, 2**33 - 5, 11)])) == expected


@each_values
@pytest.mark.usefixtures("_each_vector_target")
def test_rows_are_the_same_however_they_are_cut(values):
    rows = Rows(EVERY_COLUMN, values)
    cuts = [0, 1, 2, *sorted(random.Random(0).sample(range(3, 3000), 12)), 3000]
    pieces = [take(rows, start, end - start) for start, end in itertools.pairwise(cuts)]
    assert checksum(pieces) == checksum([take(rows, 0, 3000)])
    pa.record_batch(pieces[1]).validate(full=True)


def test_random_bytes_neither_compress_nor_repeat():
    batches = [take(Rows(DLRM.columns, seed=seed), start, 1024) for seed in (0, 1) for start in (0, 2**32)]
    data = value_bytes(batches)
    assert len(pa.compress(data, "zstd")) >= len(data)
    words = np.frombuffer(data, np.uint64)
    assert len(np.unique(words)) == len(words)
    assert np.abs(np.unpackbits(words.view(np.uint8)).reshape(-1, 64).mean(axis=0) - 0.5).max() < 0.005


def test_skewed_values_are_finite_and_compress():
    batch = take(Rows(DLRM.columns, "skewed"), 0, 12288)
    assert all(np.isfinite(column).all() for column in batch.values())
    compressed = sum(len(pa.compress(column.tobytes(), "zstd")) for column in batch.values())
    assert 2 < 12288 * DLRM.row_bytes / compressed < 5


def test_the_skewed_distributions():
    batch = take(Rows(tuple(Column(str(index), "float64") for index in range(3)), "skewed"), 0, 400_000)
    counts, measurements, categories = batch.values()
    assert set(counts) == set(range(15))
    assert 0.45 < np.mean(counts == 0) < 0.55
    assert np.abs(measurements).max() < 4
    assert (measurements * 128 % 1 == 0).all()
    assert (measurements.mean(), measurements.std()) == pytest.approx((0, 1.155), abs=0.01)
    frequencies = np.sort(np.unique(categories, return_counts=True)[1])[::-1]
    assert 4000 < len(frequencies) < 4096
    zipf_slope = np.polyfit(np.log(np.arange(1, 1001)), np.log(frequencies[:1000]), 1)[0]
    assert zipf_slope == pytest.approx(-1, abs=0.1)


def test_what_cannot_be_generated():
    with pytest.raises(headrace.UnsupportedError, match="column 'flag': cannot generate bool"):
        take(Rows((Column("flag", "bool"),)), 0, 1)
    with pytest.raises(headrace.UsageError, match="cannot generate 1 rows from row"):
        take(Rows(DLRM.columns), 2**62, 1)


def test_uneven_files_hold_every_row():
    chance = random.Random(0)
    for _ in range(300):
        files, mean = chance.randint(1, 40), chance.choice([1, 2, 7, 12288, 2**40])
        spread = chance.choice([0, 0.5, 1 - 2**-53, chance.random()])
        sizes = file_sizes(files, mean, spread)
        assert (len(sizes), sum(sizes)) == (files, files * mean)
        assert min(sizes) >= max(1, mean * (1 - spread))
    assert file_sizes(5, 1000, 0.5) == [1500, 750, 1250, 500, 1000]
