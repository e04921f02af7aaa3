"""The loader: a dataset as a stream of batches."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

from headrace import _core, arguments
from headrace.cache import CacheChoice, loader_cache
from headrace.dataset import Dataset, Source, as_dataset
from headrace.errors import UsageError
from headrace.latency import Latency

if TYPE_CHECKING:
    from typing_extensions import Self

    from headrace.batch import Batch
    from headrace.locations import Filesystem

_SHUFFLES: dict[object, _core.Shuffle] = {
    False: _core.Shuffle.NONE,
    True: _core.Shuffle.ROWS,
    "blocks": _core.Shuffle.BLOCKS,
}
_LAST_BATCHES: dict[object, _core.LastBatch] = {policy.name.lower(): policy for policy in _core.LastBatch}
_IO_MODES: dict[object, _core.IoMode] = {mode.name.lower(): mode for mode in _core.IoMode}


class Loader:
    """Delivers a dataset as batches, which threads read and decode ahead of the loop.

    Each `for` loop starts from the top, or from a state just loaded, and stops the loop before it. If that
    one delivered anything, this is the next epoch. `threads`, `memory`, `prefetch` and `io` never change the
    order of rows.

    Args:
        source: A dataset, or whatever `headrace.open` takes.
        batch_size: The rows in a batch.
        columns: Read only these.
        shuffle: `True` shuffles rows; `"blocks"` shuffles only files and row groups.
        seed: With the epoch, decides the shuffled order.
        shuffle_window: How many rows are shuffled together. By default it follows from the size of a row.
        epochs: How many passes one loop makes. `None` is endless.
        steps: How many batches one loop gives, across epochs. It overrides `epochs`.
        last_batch: Whether an epoch's last batch is left `"short"`, filled (`"pad"`) or left out (`"drop"`).
        cache: Where downloads are kept, or `False`. By default the dataset's, or else `Cache.default()`.
        threads: By default, the cores that the process may use.
        memory: The budget for buffers, in bytes or as text such as `"512MB"`.
        prefetch: How many batches to decode ahead.
        io: How local files are read. `"auto"` chooses by whether they are in the page cache.
        split: As for `headrace.open`.
        format: As for `headrace.open`.
        filesystem: As for `headrace.open`.
    """

    def __init__(
        self,
        source: Source | Dataset,
        batch_size: int,
        *,
        columns: Iterable[str] | None = None,
        shuffle: bool | Literal["blocks"] = False,
        seed: int = 0,
        shuffle_window: int | None = None,
        epochs: int | None = 1,
        steps: int | None = None,
        last_batch: Literal["short", "pad", "drop"] = "short",
        cache: CacheChoice = None,
        threads: int | None = None,
        memory: int | str | None = None,
        prefetch: int | None = None,
        io: Literal["auto", "mmap", "pread", "direct"] = "auto",
        split: str | None = None,
        format: str | None = None,
        filesystem: Filesystem = None,
    ) -> None:
        settings = _core.LoaderSettings()
        settings.batch_size = arguments.integer("batch_size", batch_size)
        settings.shuffle = arguments.choice("shuffle", shuffle, _SHUFFLES)
        settings.seed = arguments.integer("seed", seed, range(2**64))
        settings.shuffle_window = arguments.optional_integer("shuffle_window", shuffle_window)
        settings.epochs = arguments.optional_integer("epochs", epochs)
        settings.steps = arguments.optional_integer("steps", steps)
        settings.last_batch = arguments.choice("last_batch", last_batch, _LAST_BATCHES)
        settings.threads = None if threads is None else arguments.integer("threads", threads, range(2**31))
        settings.memory = None if memory is None else arguments.byte_size("memory", memory)
        settings.prefetch = arguments.optional_integer("prefetch", prefetch)
        settings.io = arguments.choice("io", io, _IO_MODES)
        self.batch_size = settings.batch_size
        self.dataset = as_dataset(
            source, split=split, format=format, columns=columns, filesystem=filesystem, cache=cache
        )
        settings.cache = loader_cache(cache, [self.dataset])
        self._native = _core.Loader(self.dataset.native, settings)

    @property
    def shuffle_window(self) -> int | None:
        """How many rows are shuffled together, or `None` unless rows are shuffled."""
        return self._native.shuffle_window()

    def __iter__(self) -> Iterator[Batch]:
        return self._native.start()

    def __len__(self) -> int:
        """The batches in a whole loop."""
        length = self._native.length()
        if length is None:
            raise TypeError("an endless loader has no length")
        return length

    def __bool__(self) -> bool:
        # Otherwise `if loader:` would ask an endless loader for its length.
        return self._native.length() != 0

    def state_dict(self) -> dict[str, Any]:
        """What has been delivered so far, as a small dictionary that JSON can hold."""
        state: dict[str, Any] = json.loads(self._native.save_state())
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop resume from `state`. A state from other data or other settings is refused."""
        try:
            text = json.dumps(dict(state))
        except (TypeError, ValueError):
            raise UsageError("state must be a dictionary from a loader's state_dict()") from None
        self._native.load_state(text)

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop start at this epoch, counted from 0."""
        self._native.set_epoch(arguments.integer("epoch", epoch))

    def stats(self) -> dict[str, Any]:
        """Totals over all loops: rows and bytes, the `seconds` of each stage, and the `bottleneck`.

        `read_latency` and `wait_latency`, which is of the loop's waits for a batch, each hold the fields of
        a `Latency` and the `histogram` that they come from.
        """
        stats = self._native.statistics()
        for name in ("read_latency", "wait_latency"):
            histogram = [(nanoseconds / 1e9, count) for nanoseconds, count in stats[name]]
            stats[name] = vars(Latency.of(histogram)) | {"histogram": histogram}
        return stats

    def close(self) -> None:
        """Stops the threads and closes the files for good. Batches, state and statistics stay valid."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<headrace.Loader batch_size={self.batch_size} of {self.dataset!r}>"

    def __reduce__(self) -> tuple[object, ...]:
        raise TypeError("a loader cannot be pickled: pickle its dataset, and save its state_dict()")
