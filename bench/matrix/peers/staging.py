"""Object storage by way of a local folder, for libraries that need more packages to reach it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow.fs

from bench.matrix.job import Job
from bench.matrix.peers.with_pyarrow import threads
from bench.peers.read_ahead import read_ahead


def local_copy(job: Job) -> Job:
    if job.server is None:
        return job
    folder = job.scratch / "source"
    folder.mkdir()

    def download(info: pyarrow.fs.FileInfo) -> None:
        with job.filesystem.open_input_file(info.path) as file:
            (folder / info.base_name).write_bytes(file.read_buffer())

    files = job.filesystem.get_file_info(pyarrow.fs.FileSelector(job.source))
    for _ in read_ahead(download, files, threads(job)):
        pass
    return replace(job, source=str(folder), server=None, _filesystem=None)


def read_staged(read: Callable[[Job], Any], job: Job) -> Any:
    return read(local_copy(job))


def write_staged(write: Callable[[Job], None], job: Job) -> None:
    """For a job that may have a source too."""
    if job.server is None:
        Path(job.out).mkdir()
        write(job)
        return
    local = replace(
        local_copy(job) if job.source else job, out=str(job.scratch / "out"), server=None, _filesystem=None
    )
    write_staged(write, local)
    pyarrow.fs.copy_files(local.out, job.out, destination_filesystem=job.filesystem)
    job.rows_given = local.rows_given
