"""Headrace reads the files that you already have, and delivers them as training batches."""

import importlib
from typing import TYPE_CHECKING

from headrace._core import Digest
from headrace.batch import Batch, Ragged, TensorBatch
from headrace.cache import Cache
from headrace.dataset import Dataset, open
from headrace.errors import CorruptError, Error, StorageError, UnsupportedError, UsageError
from headrace.features import Feature

# A script or a command needs few of these, which would take longer to import than all the rest.
_ON_FIRST_USE = {
    "commands.bench": ("Benchmark", "bench"),
    "commands.convert": ("ConversionResult", "convert"),
    "commands.datagen": ("GeneratedDataset", "datagen"),
    "commands.dedup": ("DedupResult", "dedup"),
    "commands.head": ("head",),
    "commands.index": ("Indexing", "index"),
    "commands.inspect": ("Inspection", "inspect"),
    "commands.plan": ("Plan", "Shards", "plan"),
    "commands.status": ("JobStatus", "status"),
    "commands.tokenize": ("tokenize",),
    "commands.tune": ("tune",),
    "commands.verify": ("Verification", "verify"),
    "commands.work": ("WorkDone", "work"),
    "jobs.runner": ("JobResult",),
    "jobs.slurm": ("Slurm",),
    "loader": ("Loader",),
    "pack": ("Pack",),
    "stream": ("Stream",),
    "tokenizing.tokenizer": ("Tokenizer",),
    "tuning.result": ("Tuning",),
    "world": ("World",),
    "writing.writer": ("Writer",),
}

if TYPE_CHECKING:
    from headrace.commands.bench import Benchmark, bench
    from headrace.commands.convert import ConversionResult, convert
    from headrace.commands.datagen import GeneratedDataset, datagen
    from headrace.commands.dedup import DedupResult, dedup
    from headrace.commands.head import head
    from headrace.commands.index import Indexing, index
    from headrace.commands.inspect import Inspection, inspect
    from headrace.commands.plan import Plan, Shards, plan
    from headrace.commands.status import JobStatus, status
    from headrace.commands.tokenize import tokenize
    from headrace.commands.tune import tune
    from headrace.commands.verify import Verification, verify
    from headrace.commands.work import WorkDone, work
    from headrace.jobs.runner import JobResult
    from headrace.jobs.slurm import Slurm
    from headrace.loader import Loader
    from headrace.pack import Pack
    from headrace.stream import Stream
    from headrace.tokenizing.tokenizer import Tokenizer
    from headrace.tuning.result import Tuning
    from headrace.world import World
    from headrace.writing.writer import Writer
else:

    def __getattr__(name):
        if name == "workload":  # The calls that `tune` recommends name it.
            return importlib.import_module("headrace.workload")
        for module, names in _ON_FIRST_USE.items():
            if name in names:
                return globals().setdefault(
                    name, getattr(importlib.import_module(f"headrace.{module}"), name)
                )
        raise AttributeError(f"module 'headrace' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


__version__ = "0.1.0"

__all__ = [
    "Batch",
    "Benchmark",
    "Cache",
    "ConversionResult",
    "CorruptError",
    "Dataset",
    "DedupResult",
    "Digest",
    "Error",
    "Feature",
    "GeneratedDataset",
    "Indexing",
    "Inspection",
    "JobResult",
    "JobStatus",
    "Loader",
    "Pack",
    "Plan",
    "Ragged",
    "Shards",
    "Slurm",
    "StorageError",
    "Stream",
    "TensorBatch",
    "Tokenizer",
    "Tuning",
    "UnsupportedError",
    "UsageError",
    "Verification",
    "WorkDone",
    "World",
    "Writer",
    "bench",
    "convert",
    "datagen",
    "dedup",
    "head",
    "index",
    "inspect",
    "open",
    "plan",
    "status",
    "tokenize",
    "tune",
    "verify",
    "work",
]
