"""What no reader can do without: fetching every stored byte, and decompressing those that are one stream."""

import pyarrow as pa

import headrace
from bench.matrix.job import Job
from bench.peers.bare_s3 import BareClient
from bench.peers.read_ahead import CORES, read_ahead

_STREAM_CODECS = {"jsonl": ("gzip", "zstd"), "tfrecord": ("gzip",), "mds": ("zstd",)}
_BUFFER_BYTES = 1 << 20


def is_one_stream(job_format: tuple[str, str, str]) -> bool:
    return job_format[1] in _STREAM_CODECS.get(job_format[0], ())


def read_memory(job: Job) -> None:
    def read(path: str) -> None:
        with pa.memory_map(path) as file:
            headrace.Digest().update_bytes(file.read_buffer())

    for _ in read_ahead(read, job.list_files(), 1):
        pass


def decompress(job: Job) -> None:
    def read(path: str) -> None:
        buffer = bytearray(_BUFFER_BYTES)
        with pa.CompressedInputStream(pa.memory_map(path), job.cell.format.codec) as stream:  # type: ignore[arg-type]
            while stream.readinto(buffer):
                pass

    for _ in read_ahead(read, job.list_files(), CORES):
        pass


def download(job: Job) -> None:
    assert job.server
    BareClient(8 << 20, 8 if job.cell.size.files < 100 else 32).fetch(job.server.filesystem, job.source)
