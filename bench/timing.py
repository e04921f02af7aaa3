"""One timed pass of one reader."""

import gc
import time
from contextlib import closing
from dataclasses import dataclass
from enum import Enum

import headrace
from bench.job import Job, Reader
from headrace.benchmark.process_usage import bytes_from_disk


class Metric(Enum):
    CPU = "cpu"
    WALL = "wall"


@dataclass(frozen=True)
class Sample:
    cpu_seconds: float
    wall_seconds: float
    storage_bytes: int
    digest: int

    def seconds(self, metric: Metric) -> float:
        return self.cpu_seconds if metric is Metric.CPU else self.wall_seconds


def time_pass(reader: Reader, job: Job) -> Sample:
    """From opening the files until the last byte has been read. CPU time is the whole process's."""
    digest = headrace.Digest()
    consume = digest.update_bytes if reader.is_raw else digest.update
    storage_start = bytes_from_disk()
    cpu_start, wall_start = time.process_time(), time.perf_counter()
    with closing(reader.read(job)) as batches:
        for batch in batches:
            consume(batch)
            # A batch that is held cannot be recycled while the next one is made.
            del batch
            if job.first_batch_only:
                break
        cpu_seconds, wall_seconds = time.process_time() - cpu_start, time.perf_counter() - wall_start
    return Sample(cpu_seconds, wall_seconds, bytes_from_disk() - storage_start, digest.value)


def background_load(seconds: float) -> float:
    """The share of a core that this process takes while the caller sleeps."""
    start = time.process_time()
    time.sleep(seconds)
    return (time.process_time() - start) / seconds


def settle() -> None:
    """Waits for this process's background threads, which would take cores from the next reader."""
    gc.collect()
    if all(background_load(0.02) >= 0.05 for _ in range(500)):
        raise RuntimeError("a reader is still using the CPU long after its pass")
