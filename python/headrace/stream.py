"""Streams: datasets that a loader mixes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

from headrace import _core, arguments
from headrace.dataset import Dataset, Source
from headrace.errors import UsageError

if TYPE_CHECKING:
    from headrace.pack import Pack


@dataclass(frozen=True)
class Stream:
    """A dataset and its weight in a mix. Without a weight, an epoch has each of its rows once.

    Args:
        source: A dataset, or whatever `headrace.open` takes.
        name: What `batch.stream` and messages call it. By default its place in the list.
        proportion: Its share of an epoch as long as all streams together. Give every stream one, or none.
        repeat: How many times an epoch has each row. It may be a fraction.
        choose: How many of its rows an epoch has.
    """

    source: Source | Dataset
    _: KW_ONLY
    name: str | None = None
    proportion: float | None = None
    repeat: float | None = None
    choose: int | None = None

    def __repr__(self) -> str:
        from headrace.remote.credentials import redacted

        return redacted(f"Stream({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})")


Sources: TypeAlias = Source | Dataset | Stream | Sequence[Stream]


def open_streams(
    source: Sources, open_dataset: Callable[[Source | Dataset], Dataset], pack: Pack | None = None
) -> tuple[list[Dataset], list[_core.Stream]]:
    """A plain source is one stream without a name."""
    streams = _listed(source)
    datasets = [open_dataset(stream.source) for stream in streams]
    return datasets, [
        _native(stream, dataset, pack) for stream, dataset in zip(streams, datasets, strict=True)
    ]


def with_datasets(source: Sources, datasets: list[Dataset]) -> Sources:
    """The same streams, of the datasets that were opened for them."""
    streams = [replace(one, source=dataset) for one, dataset in zip(_listed(source), datasets, strict=True)]
    return datasets[0] if streams[0].name is None else streams


def _listed(source: Sources) -> list[Stream]:
    items = source if isinstance(source, list | tuple) else [source]
    streams = [item for item in items if isinstance(item, Stream)]
    if source is items and any(isinstance(item, Dataset) for item in items):
        raise UsageError("open datasets in a list must be streams", "wrap each in a Stream")
    if not streams:
        return [Stream(source)]  # type: ignore[arg-type]
    if len(streams) < len(items):
        raise UsageError(
            "a list of sources cannot hold both streams and other things", "wrap each in a Stream"
        )
    return [
        replace(stream, name=str(place)) if stream.name is None else stream
        for place, stream in enumerate(streams)
    ]


def _native(stream: Stream, dataset: Dataset, pack: Pack | None) -> _core.Stream:
    stored = dataset.stored
    if dataset.steps:
        from headrace.views.scan import needed_columns

        stored = needed_columns(stored, dataset.steps)
    native = _core.Stream(
        stored,
        arguments.optional_name("a stream's name", stream.name),
        _optional_number("proportion", stream.proportion),
        _optional_number("repeat", stream.repeat),
        arguments.optional_integer("choose", stream.choose),
    )
    if dataset.steps or (pack is not None and pack.has_examples):
        from headrace.views.native import attach

        attach(native, dataset, pack)
    return native


def _optional_number(name: str, value: object) -> float | None:
    return None if value is None else arguments.number(name, value)
