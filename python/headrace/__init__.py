"""Headrace reads the files that you already have, and delivers them as training batches."""

from headrace._core import Digest
from headrace.batch import Batch, Ragged, TensorBatch
from headrace.cache import Cache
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
from headrace.dataset import Dataset, open
from headrace.errors import CorruptError, Error, StorageError, UnsupportedError, UsageError
from headrace.features import Feature
from headrace.jobs.runner import JobResult
from headrace.jobs.slurm import Slurm
from headrace.loader import Loader
from headrace.pack import Pack
from headrace.stream import Stream
from headrace.tokenizing.tokenizer import Tokenizer
from headrace.tuning.result import Tuning
from headrace.world import World
from headrace.writing.writer import Writer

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
