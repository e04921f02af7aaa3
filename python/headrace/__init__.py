"""Headrace reads the files that you already have, and delivers them as training batches."""

from headrace._core import Digest
from headrace.batch import Batch
from headrace.dataset import Dataset, open
from headrace.errors import CorruptError, Error, StorageError, UnsupportedError, UsageError
from headrace.loader import Loader

__version__ = "0.1.0"

__all__ = [
    "Batch",
    "CorruptError",
    "Dataset",
    "Digest",
    "Error",
    "Loader",
    "StorageError",
    "UnsupportedError",
    "UsageError",
    "open",
]
