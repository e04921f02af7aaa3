"""Tokenizing with gigatoken, and MinHash with FastSketchLSH: the fastest peers of their own benchmarks."""

from importlib import import_module
from pathlib import Path
from typing import Any

import pyarrow as pa

from bench.matrix.job import Job, tokenizer_file
from bench.matrix.peers import with_pyarrow


def tokenize(job: Job) -> None:
    gigatoken, awkward = import_module("gigatoken"), import_module("awkward")
    tokenizer = gigatoken.Tokenizer(tokenizer_file())

    def encode(table: Any) -> pa.Table:
        ids = tokenizer.encode_batch(gigatoken.BytesSource(table["text"].cast(pa.binary()).to_pylist()))
        return pa.table({"tokens": awkward.to_arrow(ids, extensionarray=False)})

    with_pyarrow.write_all(job, map(encode, with_pyarrow.by_file(job)))


def dedup(job: Job) -> None:
    """On one thread."""
    pipelines = import_module("bench.peers.dedup_pipelines")
    pipelines.run_assembled(pipelines.fastsketchlsh(), list(map(Path, job.list_files())), Path(job.out))
