"""Headrace, at its default settings."""

import headrace
from bench.job import SEED, Batches, Job, Reader


def open_loader(job: Job, shuffle: bool) -> headrace.Loader:
    return headrace.Loader(job.folder, job.batch_size, columns=job.columns, shuffle=shuffle, seed=SEED)


def _read(job: Job) -> Batches:
    yield from open_loader(job, shuffle=bool(job.windows))


READER = Reader("headrace", "defaults", _read)
# As for the peers, one core spares the CPU time that passing batches between cores takes.
ONE_CORE = Reader("headrace", "1 core", _read, pinned=True)
READERS = (READER, ONE_CORE)
