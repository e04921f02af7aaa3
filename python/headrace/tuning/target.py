"""What the user asked to tune: a workload or a dataset, and how training reads it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headrace import arguments
from headrace.benchmark.pace import DEFAULT_BATCH_SIZE
from headrace.dataset import Dataset, Source, as_dataset
from headrace.errors import UsageError
from headrace.locations import Filesystem
from headrace.order import SHUFFLES, Shuffle
from headrace.workload import WORKLOADS, Workload, WorkloadSource, load_workload
from headrace.workload.rows import VALUES

_WORKLOAD_SUFFIXES = (".yaml", ".yml")


@dataclass(frozen=True)
class Target:
    name: str
    rows: Dataset | Workload
    paths: list[str]
    """Where the data lies; for a workload, where it might. Empty for a dataset that came already open."""
    batch_size: int
    columns: list[str] | None
    shuffle: Shuffle
    open_options: dict[str, str] = field(default_factory=dict)
    overrides: Sequence[str] = ()
    values: str | None = None

    @property
    def workload(self) -> Workload | None:
        return self.rows if isinstance(self.rows, Workload) else None

    @property
    def is_remote(self) -> bool:
        return isinstance(self.rows, Dataset) and self.rows.is_remote

    @property
    def root(self) -> Path | None:
        """The file or folder that holds all that was named, which may include other splits."""
        if isinstance(self.rows, Workload):
            return None
        paths = [Path(os.path.normpath(source)) for source in self.rows.sources]
        before_wildcards = [next(part for part in (path, *path.parents) if part.exists()) for path in paths]
        return Path(os.path.commonpath(before_wildcards))

    @property
    def tuned_path(self) -> str:
        """Beside the source, since `convert` refuses a folder inside it."""
        if isinstance(self.rows, Dataset) and self.is_remote:
            return _beside_urls(self.rows)
        root = self.root
        if root is None:
            return f"{self.paths[0]}-tuned"
        path = root.parent / f"{root.stem if root.is_file() else root.name}-tuned"
        is_relative = self.paths and not Path(self.paths[0]).is_absolute()
        return os.path.relpath(path) if is_relative else str(path)

    def loader_options(self) -> dict[str, Any]:
        options = {"batch_size": self.batch_size, "columns": self.columns, "shuffle": self.shuffle}
        return {name: value for name, value in options.items() if value}


def choose_target(
    source: Dataset | Source,
    *,
    workload: WorkloadSource | None,
    overrides: Sequence[str],
    values: str | None,
    columns: Sequence[str] | None,
    all_columns: bool,
    batch_size: int | None,
    shuffle: Shuffle | None,
    split: str | None,
    format: str | None,
    filesystem: Filesystem = None,
) -> Target:
    generated = _workload_named_by(source)
    misplaced = {"workload": workload, "split": split, "format": format} if generated else {"values": values}
    for name in (name for name, value in misplaced.items() if value is not None):
        raise UsageError(
            f"{name} cannot be given when the source is a {'workload' if generated else 'dataset'}"
        )
    if all_columns and columns is not None:
        raise UsageError("give either some columns or all of them, not both")
    workload = generated or workload
    if workload is None and overrides:
        raise UsageError("overrides are given, but no workload")

    chosen = None if workload is None else load_workload(workload, overrides)
    if columns is not None:
        columns = list(map(os.fsdecode, arguments.column_names(columns)))
    elif chosen and not all_columns:
        columns = chosen.read_columns
    if batch_size is None:
        batch_size = chosen.batch_size if chosen else DEFAULT_BATCH_SIZE
    if shuffle is None:
        shuffle = chosen.shuffle if chosen else False
    batch_size = arguments.integer("batch_size", batch_size, range(1, 2**31))
    arguments.one_of("shuffle", shuffle, SHUFFLES)

    if generated and chosen:
        known = {column.name for column in chosen.columns}
        for name in (name for name in columns or () if name not in known):
            raise UsageError(f"{generated}: the workload has no column {name!r}")
        values = arguments.one_of("values", values or "random", VALUES)
        paths = [f"data/{Path(generated).stem}"]
        return Target(
            generated, chosen, paths, batch_size, columns, shuffle, overrides=overrides, values=values
        )

    dataset = _open(source, split, format, filesystem, columns)
    paths = _paths_of(source, dataset)
    options = {name: value for name, value in (("split", split), ("format", format)) if value is not None}
    return Target(" ".join(paths or dataset.sources), dataset, paths, batch_size, columns, shuffle, options)


def _workload_named_by(source: object) -> str | None:
    """A folder called like a built-in workload is named as "./dlrm"."""
    only, *others = source if isinstance(source, list | tuple) and source else [source]
    if others or not isinstance(only, str | os.PathLike):
        return None
    is_built_in = isinstance(only, str) and only in WORKLOADS
    return str(only) if is_built_in or Path(only).suffix.lower() in _WORKLOAD_SUFFIXES else None


def _open(
    source: Dataset | Source,
    split: str | None,
    format: str | None,
    filesystem: Filesystem,
    columns: list[str] | None,
) -> Dataset:
    """With all its columns: those that are not read still lie between those that are."""
    dataset = as_dataset(source, split=split, format=format, filesystem=filesystem)
    if dataset.steps:
        raise UsageError(
            "a filtered or mapped dataset cannot be tuned", hint="convert it, and tune the result"
        )
    if columns is not None:
        dataset.select(columns)
    return dataset


def _beside_urls(dataset: Dataset) -> str:
    """A local folder for what fills a bucket, or lies where nothing can be written."""
    folders = [re.split(r"/[^/]*[*?[]", source)[0].split("/") for source in dataset.sources]
    common = os.path.commonprefix(folders)  # noqa: RUF071 (these are lists of names)
    is_writable = len(common) > 3 and common[0] not in ("http:", "https:", "hf:")
    return "/".join(common) + "-tuned" if is_writable else "data/tuned"


def _paths_of(source: Dataset | Source, dataset: Dataset) -> list[str]:
    if isinstance(source, Dataset):
        return []
    if dataset.is_remote:
        return dataset.sources  # Without credentials.
    locations: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    # A quoted tilde means nothing to the shell.
    return [os.path.expanduser(os.fsdecode(location)) for location in locations]  # noqa: PTH111
