import enum
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol, TypedDict, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Buffer, Self

class _ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> Any: ...

class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...

@final
class Batch(Mapping[str, Any]):
    @property
    def num_rows(self) -> int: ...
    @property
    def is_real(self) -> NDArray[np.bool_]: ...
    def __getitem__(self, name: str, /) -> Any: ...
    def __iter__(self) -> Iterator[str]: ...
    def __len__(self) -> int: ...
    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

def copy_batch(record_batch: _ArrowArray, real_rows: int) -> Batch: ...

class Digest:
    def update(self, data: _ArrowArray | _ArrowStream) -> None: ...
    def update_bytes(self, buffer: Buffer) -> None: ...
    @property
    def value(self) -> int: ...
    @property
    def rows(self) -> int: ...
    @property
    def bytes(self) -> int: ...

class Dataset:
    @property
    def rows(self) -> int: ...
    @property
    def columns(self) -> list[str]: ...
    @property
    def files(self) -> list[str]: ...
    @property
    def fingerprint(self) -> int: ...
    def select(self, columns: list[bytes]) -> Dataset: ...
    def slice(self, start: int, stop: int) -> Dataset: ...
    def take(self, indices: NDArray[np.int64]) -> Batch: ...
    def __arrow_c_schema__(self) -> object: ...

def open_dataset(
    sources: list[bytes], split: bytes | None, format: bytes | None, columns: list[bytes] | None
) -> Dataset: ...

class ByteSource:
    @property
    def size(self) -> int: ...
    def read(self, offset: int, size: int) -> bytes: ...

class Shuffle(enum.Enum):
    NONE = 0
    BLOCKS = 1
    ROWS = 2

class LastBatch(enum.Enum):
    SHORT = 0
    PAD = 1
    DROP = 2

class IoMode(enum.Enum):
    AUTO = 0
    MMAP = 1
    PREAD = 2
    DIRECT = 3

class LoaderSettings:
    batch_size: int
    shuffle: Shuffle
    seed: int
    shuffle_window: int | None
    last_batch: LastBatch
    epochs: int | None
    steps: int | None
    threads: int | None
    memory: int | None
    prefetch: int | None
    io: IoMode

class BatchIterator:
    def __iter__(self) -> Self: ...
    def __next__(self) -> Batch: ...

class Loader:
    def __init__(self, dataset: Dataset, settings: LoaderSettings) -> None: ...
    def length(self) -> int | None: ...
    def shuffle_window(self) -> int | None: ...
    def start(self) -> BatchIterator: ...
    def close(self) -> None: ...
    def save_state(self) -> str: ...
    def load_state(self, json: str) -> None: ...
    def set_epoch(self, epoch: int) -> None: ...
    def statistics(self) -> dict[str, Any]: ...

class _Spread(TypedDict):
    count: int
    total: int
    smallest: int
    largest: int

class _ColumnStorage(TypedDict):
    stored_bytes: int
    uncompressed_bytes: int
    codecs: list[str]
    encodings: list[str]

class _DatasetLayout(TypedDict):
    formats: list[str]
    block_nouns: list[str]
    writers: list[str]
    file_bytes: _Spread
    block_rows: _Spread
    block_bytes: _Spread
    columns: list[_ColumnStorage]
    delegated_columns: list[str]

class _Finding(TypedDict):
    file: str
    place: str
    cause: str

class _Verification(TypedDict):
    rows: int
    stored_bytes: int
    findings: list[_Finding]

def inspect(dataset: Dataset, progress: Callable[[int, int], None] | None) -> _DatasetLayout: ...
def verify(dataset: Dataset, progress: Callable[[int, int], None] | None) -> _Verification: ...
def triage(
    sources: list[bytes],
    split: bytes | None,
    format: bytes | None,
    progress: Callable[[int, int], None] | None,
) -> tuple[list[str], list[_Finding]]: ...
def available_cores() -> int: ...
def vector_targets() -> list[str]: ...
def force_vector_target(name: str | None) -> None: ...
