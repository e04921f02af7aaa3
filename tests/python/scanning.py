"""Writes files of lines in every wrapping, and reads stretches of datasets."""

import gzip
import random
import zlib

import pyarrow as pa

from headrace import _core

WHOLE = 1 << 32
MIB = 1 << 20

WRAPPINGS = {
    "": lambda data: data,
    ".gz": lambda data: gzip.compress(data, 1),
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    ".zlib": zlib.compress,
}


def random_lines(seed, size):
    """Each starts with its number. Most are short, and a few are longer than a portion."""
    chance, lines, total = random.Random(seed), [], 0
    while total < size:
        length = (
            chance.choice([20_000, 70_000, 1_200_000]) if chance.random() < 0.002 else chance.randrange(900)
        )
        lines.append(f"{len(lines)} " + "é" * (length // 2))
        total += length
    return lines


def write_lines(path, lines):
    wrap = WRAPPINGS.get(path.suffix, WRAPPINGS[""])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(wrap("".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")))
    return path


def column_of(batches, column="text"):
    return [value for batch in batches for value in pa.record_batch(batch)[column].to_pylist()]


def portions(dataset, file=0, begin=0, end=WHOLE, column="text", **options):
    """The values of each portion of a stretch."""
    scan = _core.Scan(dataset.stored, [(file, begin, end)], threads=2, **options)
    return [column_of([batch], column) for batch in iter(scan.next, None)]


def joined(lists):
    return [value for values in lists for value in values]
