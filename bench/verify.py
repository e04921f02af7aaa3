"""Finds the digest that a reader's timed passes must give.

Mostly that is the source's, as pyarrow reads it. Shuffled rows and widened floats have another, so there an
untimed pass is compared with the source row by row, and its digest is recorded.
"""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import headrace
from bench.job import Batches, Job, Reader
from bench.peers import pyarrow_readers
from bench.row_hashes import row_hashes
from bench.workers import Workers


class WrongDataError(Exception):
    """A reader delivered something other than the dataset."""


class Source:
    """The data of a job: the standard for every reader's output."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._row_hashes: dict[bool, NDArray[np.uint64]] = {}
        digest = headrace.Digest()
        for table in self._tables():
            digest.update(table)
            self._has_floats = any(map(pa.types.is_floating, table.schema.types))
        self._digest: int = digest.value
        # Every reader is credited with these, however wide its own types are.
        self.bytes: int = digest.bytes

    def expected_digest(self, reader: Reader, workers: Workers) -> int:
        if reader.is_raw:
            digest, size = workers.run(_read_raw, reader, self._job)
            if size != self.bytes:
                raise WrongDataError(f"{reader.name} read {size} bytes, not {self.bytes}")
            return digest
        by_value = self._has_floats and not reader.keeps_bits
        if not (by_value or self._job.windows or self._job.first_batch_only):
            return self._digest
        digest, delivered = workers.run(_read_hashed, reader, self._job)
        self._compare_rows(reader, delivered, by_value)
        return digest

    def _compare_rows(self, reader: Reader, delivered: NDArray[np.uint64], by_value: bool) -> None:
        if by_value not in self._row_hashes:
            self._row_hashes[by_value] = np.concatenate([row_hashes(t, by_value) for t in self._tables()])
        wanted = self._row_hashes[by_value]
        if self._job.first_batch_only:
            # A peer may stop at the end of a row group, short of a whole batch.
            wanted = wanted[: max(1, len(delivered))]
        if self._job.windows:
            if np.isin(_neighbours(delivered[:10_000]), _neighbours(wanted)).mean() > 0.01:
                raise WrongDataError(f"{reader.name} left rows in the source's order")
            delivered, wanted = np.sort(delivered), np.sort(wanted)
        if not np.array_equal(delivered, wanted):
            raise WrongDataError(f"{reader.name} delivered other rows than the source's")

    def _tables(self) -> Iterator[pa.Table]:
        reader = pyarrow_readers.IPC if self._job.is_ipc else pyarrow_readers.THREADED_BATCHES
        return map(pa.table, _batches(reader, self._job))


def _neighbours(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """A hash of each row together with the next. Shuffling only blocks would keep nearly all of them."""
    return hashes[1:] - hashes[:-1]


def _batches(reader: Reader, job: Job) -> Batches:
    with closing(reader.read(job)) as batches:
        yield from islice(batches, 1 if job.first_batch_only else None)


def _read_hashed(reader: Reader, job: Job) -> tuple[int, NDArray[np.uint64]]:
    digest = headrace.Digest()
    hashes = [np.empty(0, np.uint64)]
    for batch in _batches(reader, job):
        digest.update(batch)
        hashes.append(row_hashes(pa.table(batch), by_value=not reader.keeps_bits))
    return digest.value, np.concatenate(hashes)


def _read_raw(reader: Reader, job: Job) -> tuple[int, int]:
    digest = headrace.Digest()
    for values in _batches(reader, job):
        digest.update_bytes(values)
    return digest.value, digest.bytes
