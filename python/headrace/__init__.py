"""Headrace reads the files that you already have, and delivers them as training batches."""

from headrace._core import Digest
from headrace.batch import Batch
from headrace.commands.bench import Benchmark, bench
from headrace.commands.datagen import GeneratedDataset, datagen
from headrace.commands.head import head
from headrace.commands.inspect import Inspection, inspect
from headrace.commands.verify import Verification, verify
from headrace.dataset import Dataset, open
from headrace.errors import CorruptError, Error, StorageError, UnsupportedError, UsageError
from headrace.loader import Loader

__version__ = "0.1.0"

__all__ = [
    "Batch",
    "Benchmark",
    "CorruptError",
    "Dataset",
    "Digest",
    "Error",
    "GeneratedDataset",
    "Inspection",
    "Loader",
    "StorageError",
    "UnsupportedError",
    "UsageError",
    "Verification",
    "bench",
    "datagen",
    "head",
    "inspect",
    "open",
    "verify",
]
