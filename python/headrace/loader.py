"""The loader: a dataset as a stream of batches."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from headrace import _core, arguments
from headrace.cache import CacheChoice, loader_cache
from headrace.dataset import as_dataset
from headrace.errors import UnknownLengthError, UsageError
from headrace.features import Columns, FillNull, choose_columns, choose_fills, feature_major_names
from headrace.frameworks.output import OutputName, choose_output
from headrace.frameworks.workers import Noticeboard, Position, WorkerLoop, open_noticeboard, worker_id
from headrace.latency import Latency
from headrace.order import Batching, LastBatch, Shuffle, order_settings
from headrace.stream import Sources, open_streams, with_datasets
from headrace.transforms.transformer import Transformer, choose_crew
from headrace.units import describe_count
from headrace.world import World, check_still_found, find_world

if TYPE_CHECKING:
    from typing_extensions import Self

    from headrace.locations import Filesystem
    from headrace.pack import Pack

State: TypeAlias = Mapping[str, Any]
IoMode: TypeAlias = Literal["auto", "mmap", "pread", "direct"]

_log = logging.getLogger("headrace")
_NOTABLE_DUPLICATION = 1.005
# What a copy of a loader does without, since it gets the open datasets.
_SPENT_ARGUMENTS = ("self", "split", "format", "filesystem")


class Loader:
    """Delivers one rank's batches of a dataset or a mix, which threads read and decode ahead of the loop.

    Each `for` loop starts from the top, or from a state just loaded, and stops the loop before it. If that
    one delivered anything, this is the next epoch. `threads`, `memory`, `prefetch` and `io` never change the
    order of rows.

    Args:
        source: A dataset, whatever `headrace.open` takes, or a list of `Stream`s to mix.
        batch_size: The rows in a batch of this rank.
        columns: Read only these. A dictionary names each array of a batch, and gives its column or `Feature`.
        fill_null: What a null among numbers becomes, or a dictionary of that by name.
        shuffle: `True` shuffles rows; `"blocks"` shuffles only files and row groups.
        seed: With the epoch, decides the shuffled order.
        shuffle_window: How many rows a lane shuffles together. By default it follows from the size of a row.
        batching: How streams share batches: row by row (`"random"`), alike in every global batch
            (`"stratified"`), a global batch each (`"per_stream"`) or a batch each (`"device_per_stream"`).
        epochs: How many passes one loop makes. `None` is endless.
        steps: How many global batches one loop gives, across epochs. It overrides `epochs`.
        last_batch: Whether an epoch's last batch is left `"short"`, filled (`"pad"`) or left out (`"drop"`).
        global_batch_size: The rows of a step over all ranks. Each may yield its part as several batches.
        lanes: How many parts of the data a global batch draws on, which changes the order.
            By default it follows from `global_batch_size`, or else is the first run's world size.
        world: This rank and the others. By default from torchrun, Slurm, MPI or JAX.
        pack: Tokenizes and packs a column of documents. `batch_size` then counts packed rows.
        transform: Turns each batch into what the loop receives, on threads and in order. If it has a
            parameter `rng`, that gets a NumPy generator which follows from the seed and the batch's place.
        transform_threads: How many batches are transformed at once. By default, as many as `threads`.
        transform_processes: Runs the transform in this many forked processes instead, which plain Python
            needs to use several cores. `"auto"` is this rank's share of the cores.
        output: Whose arrays a batch holds. Tensors have no mask, so a null that is not filled is an error.
        device: Where batches are sent ahead of the loop: a torch or JAX device, or a JAX `NamedSharding`.
        cache: Where downloads are kept, or `False`. By default the dataset's, or else `Cache.default()`.
        threads: By default, this rank's share of the cores.
        memory: The budget for buffers, in bytes or as text such as `"512MB"`.
        prefetch: How many batches to decode ahead.
        io: How local files are read. `"auto"` chooses by whether they are in the page cache.
        split: As for `headrace.open`.
        format: As for `headrace.open`.
        filesystem: As for `headrace.open`.
    """

    def __init__(
        self,
        source: Sources,
        batch_size: int,
        *,
        columns: Columns | None = None,
        fill_null: FillNull = None,
        shuffle: Shuffle = False,
        seed: int = 0,
        shuffle_window: int | None = None,
        batching: Batching = "random",
        epochs: int | None = 1,
        steps: int | None = None,
        last_batch: LastBatch = "short",
        global_batch_size: int | None = None,
        lanes: int | None = None,
        world: World | None = None,
        pack: Pack | None = None,
        transform: Callable[..., Any] | None = None,
        transform_threads: int | None = None,
        transform_processes: int | Literal["auto"] | None = None,
        output: OutputName = "numpy",
        device: object = None,
        cache: CacheChoice = None,
        threads: int | None = None,
        memory: int | str | None = None,
        prefetch: int | None = None,
        io: IoMode = "auto",
        split: str | None = None,
        format: str | None = None,
        filesystem: Filesystem = None,
    ) -> None:
        given = {name: value for name, value in locals().items() if name not in _SPENT_ARGUMENTS}
        self._output = choose_output(output, device, feature_major_names(columns))
        self.world, self._launcher = _choose_world(world, self._output.world)
        self._has_found_world = world is None and self._output.world is None
        settings = order_settings(
            batch_size=batch_size,
            shuffle=shuffle,
            seed=seed,
            shuffle_window=shuffle_window,
            batching=batching,
            last_batch=last_batch,
            global_batch_size=global_batch_size,
            lanes=lanes,
            world=self.world,
        )
        settings.epochs = arguments.optional_integer("epochs", epochs)
        settings.steps = arguments.optional_integer("steps", steps)
        settings.threads = arguments.optional_integer("threads", threads, range(2**31))
        settings.memory = None if memory is None else arguments.byte_size("memory", memory)
        settings.prefetch = arguments.optional_integer("prefetch", prefetch)
        settings.io = arguments.member("io", io, _core.IoMode)
        self.batch_size = settings.batch_size
        names = choose_columns(settings, columns)
        choose_fills(settings, fill_null)
        self.pack = pack
        if pack is not None:
            _check_pack(pack, columns if isinstance(columns, Mapping) else names, fill_null)
            names = pack.columns
            settings.pack = pack.native()
        self._output.configure(settings)
        self.datasets, streams = open_streams(
            source,
            lambda one: as_dataset(
                one, split=split, format=format, columns=names, filesystem=filesystem, cache=cache
            ),
            pack,
        )
        settings.cache = loader_cache(cache, self.datasets)
        self._native = _core.Loader(streams, settings)
        self._transformer = None
        if transform is not None or self._output.sends:
            usual_threads = 1 if transform is None else settings.decoding_threads()
            crew = choose_crew(transform_threads, transform_processes, usual_threads, self.world.local_size)
            self._transformer = Transformer(self._native, transform, self._output, crew)
        self._has_logged = False
        self._noticeboard = open_noticeboard(Loader)
        self._arguments = given | {
            "source": with_datasets(source, self.datasets),
            "columns": columns if isinstance(columns, Mapping) else names,
            "world": self.world,
        }

    @property
    def global_batch_size(self) -> int:
        return self._native.order().global_batch_size

    @property
    def lanes(self) -> int:
        return self._native.order().lanes

    @property
    def shuffle_window(self) -> int | None:
        """How many rows a lane shuffles together, or `None` unless rows are shuffled."""
        return self._native.order().shuffle_window or None

    def __iter__(self) -> Iterator[Any]:
        worker = worker_id()
        if worker is not None:
            return self._start_in_worker() if worker == 0 else iter(())
        if self._has_found_world:
            check_still_found(self.world)
        self._catch_up()
        self._post(None)
        return self._start()

    def _start_in_worker(self) -> Iterator[Any]:
        if self._output.sends:
            raise UsageError("a DataLoader's worker cannot send batches to a device", "pass num_workers=0")
        self._catch_up()
        batches = self._start()
        return WorkerLoop(batches, self._save_state, self._noticeboard) if self._noticeboard else batches

    def _start(self) -> Iterator[Any]:
        if not self._has_logged:
            self._has_logged = True
            self._log_start()
        if self._transformer:
            return self._output.receive(self._transformer.start())
        return self._output.convert(self._native.start())

    def _log_start(self) -> None:
        """Not before the first loop, since a loaded state may bring other lanes."""
        factor = self._native.download_factor()
        text = f"rank {self.world.rank} of {self.world.size}"
        text += f" (from {self._launcher})" if self._launcher else ""
        text += f", global batch {self.global_batch_size} in {describe_count(self.lanes, 'lane')}"
        text += f"; the nodes download {factor:.2f} times the data" if factor else ""
        is_wasteful = factor is not None and factor >= _NOTABLE_DUPLICATION and self.world.rank == 0
        _log.log(logging.WARNING if is_wasteful else logging.INFO, text)

    def __len__(self) -> int:
        """The batches in a whole loop. Rows that are not counted beforehand are read for this, once."""
        try:
            length = self._native.length()
        except UsageError as error:
            raise UnknownLengthError(str(error), error.hint) from None
        if length is None:
            raise UnknownLengthError("an endless loader has no length")
        return length

    def __bool__(self) -> bool:
        # Otherwise `if loader:` would ask an endless loader for its length.
        return not self._native.is_empty()

    def state_dict(self) -> dict[str, Any]:
        """What has been delivered so far, as a small dictionary that JSON can hold."""
        if self._board and worker_id() is None and self._board.read().is_from_worker:
            raise UsageError(
                "a DataLoader's worker has run this loader, and only the DataLoader knows what has arrived",
                "save a StatefulDataLoader's state instead, or pass num_workers=0",
            )
        state: dict[str, Any] = json.loads(self._save_state())
        # torch.distributed.checkpoint would load only as many phases as a fresh loader has.
        state["phases"], state["remixes"] = state["phases"][:1], json.dumps(state["phases"][1:])
        return state

    def _save_state(self) -> str:
        return (self._transformer or self._native).save_state()

    def load_state_dict(self, state: State | Sequence[State], *, remix: bool = False) -> None:
        """Makes the next loop resume from any one rank's `state`, in any world that keeps the global batch.

        Where rows are not counted beforehand, a list of all ranks' states spares reading up to the position.
        A state from other data or other settings is refused. With `remix`, this loader's weights take
        over, and each stream goes on where it was. Streams may then be added at the end of the list.
        """
        states: Sequence[Any] = state if isinstance(state, list | tuple) else [state]
        try:
            texts = [_state_text(dict(one)) for one in states]
        except (KeyError, TypeError, ValueError):
            raise UsageError("state must be a dictionary from a loader's state_dict()") from None
        self._stop_transform()
        self._native.load_state(texts, bool(remix))
        self._post(Position(self._save_state(), is_spent=False))

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop start at this epoch, counted from 0."""
        self._stop_transform()
        self._catch_up()
        self._native.set_epoch(arguments.integer("epoch", epoch))
        self._post(Position(self._save_state(), is_spent=False))

    @property
    def _board(self) -> Noticeboard | None:
        return self._noticeboard if self._noticeboard and self._noticeboard.is_for_this_process else None

    def _post(self, position: Position | None) -> None:
        if self._board:
            self._board.post(position)

    def _catch_up(self) -> None:
        """Takes the position that another copy of this loader has left."""
        note = self._board.read() if self._board else None
        if note and note.position and (note.is_from_worker or worker_id() is not None):
            self._move_to(note.position)

    def _move_to(self, position: Position) -> None:
        self._stop_transform()
        self._native.load_state([position.state], False)
        if position.is_spent:
            self._native.finish_loop()

    def _stop_transform(self) -> None:
        if self._transformer:
            self._transformer.stop()

    def stats(self) -> dict[str, Any]:
        """Totals over all loops: rows and bytes, the `seconds` of each stage, and the `bottleneck`.

        `read_latency` and `wait_latency`, which is of the loop's waits for a batch, each hold the fields of
        a `Latency` and the `histogram` that they come from.
        """
        stats = self._native.statistics()
        for name in ("read_latency", "wait_latency"):
            histogram = [(nanoseconds / 1e9, count) for nanoseconds, count in stats[name]]
            stats[name] = vars(Latency.of(histogram)) | {"histogram": histogram}
        if self._transformer:
            self._transformer.times.add_to(stats)
        if self.pack is not None:
            slots = stats["rows"] * self.pack.seq_len
            stats["padding"] = 1 - stats["tokens"] / slots if slots else 0.0
            tokenizer = self.pack.tokenizer
            stats["tokenizer"] = None if tokenizer is None else tokenizer.library or "headrace"
        return stats

    def close(self) -> None:
        """Stops the threads and closes the files for good. Batches, state and statistics stay valid."""
        self._stop_transform()
        self._native.close()
        if self._transformer:
            self._transformer.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<headrace.Loader batch_size={self.batch_size} of {', '.join(map(repr, self.datasets))}>"

    def __reduce__(self) -> tuple[object, ...]:
        from multiprocessing.context import get_spawning_popen

        if get_spawning_popen() is None:
            raise TypeError("a loader cannot be pickled: pickle its dataset, and save its state_dict()")
        self._stop_transform()
        position = Position(self._save_state(), self._native.has_delivered())
        return _respawn, (self._arguments, position, self._noticeboard, self._has_found_world)


def _respawn(
    given: dict[str, Any], position: Position, board: Noticeboard | None, has_found_world: bool
) -> Loader:
    """The copy that a forked process would have had."""
    loader = Loader(**given)
    loader._move_to(position)
    loader._noticeboard, loader._has_found_world = board, has_found_world
    return loader


def _choose_world(given: World | None, of_sharding: World | None) -> tuple[World, str | None]:
    if of_sharding is None:
        return find_world() if given is None else (given, None)
    if given is None:
        return of_sharding, "the sharding"
    if isinstance(given, World) and (given.rank, given.size) != (of_sharding.rank, of_sharding.size):
        raise UsageError(f"world is {given}, but the sharding's is {of_sharding}", "leave world out")
    return given, None


def _check_pack(pack: Pack, columns: object, fill_null: FillNull) -> None:
    from headrace.pack import Pack

    if not isinstance(pack, Pack):
        raise UsageError(f"pack must be a headrace.Pack, not {pack!r}")
    if columns not in (None, pack.columns):
        raise UsageError("columns cannot be given with pack", "name the column in Pack(column=...)")
    if fill_null is not None:
        raise UsageError("fill_null cannot be given with pack, whose rows have no null")


def _state_text(state: dict[str, Any]) -> str:
    if remixes := json.loads(state.pop("remixes", "[]")):
        state["phases"] = state["phases"] + remixes
    return json.dumps(state)
