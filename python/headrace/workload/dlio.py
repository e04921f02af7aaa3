"""Reads DLIO's workload files and overrides. A setting that is not listed here is refused."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from headrace.errors import UsageError, storage_errors
from headrace.workload.description import DTYPES, Column, Workload
from headrace.workload.yaml_value import YamlValue

_MAX_FILE_BYTES = 1 << 20
_MAX_LIST_SIZE = 1 << 24
_OVERRIDE = re.compile(r"\+{0,2}(?:workload\.)?(?P<key>[\w.]+)=(?P<value>.*)", re.DOTALL)
_SHUFFLES = {"seed": True, "off": False, "false": False}

_Reader = Callable[[YamlValue], Any]

_COLUMN_KEYS: dict[str, _Reader] = {
    "name": YamlValue.text,
    "dtype": lambda value: value.word(*DTYPES),
    "read": YamlValue.boolean,
    "size": lambda value: value.integer(most=_MAX_LIST_SIZE),
}


def _read_column(column: YamlValue) -> Column:
    fields = {}
    for key, value in column.entries():
        if key not in _COLUMN_KEYS:
            value.refuse_key([f"{column.key}.{known}" for known in _COLUMN_KEYS])
        fields[key] = _COLUMN_KEYS[key](value)
    if "name" not in fields:
        column.refuse("has a column with no name")
    return Column(**fields)


def _read_columns(value: YamlValue) -> tuple[Column, ...]:
    columns: dict[str, Column] = {}
    for item in value.items():
        column = _read_column(item)
        if columns.setdefault(column.name, column) is not column:
            item.refuse(f"has two columns named {column.name!r}")
    if not any(column.read for column in columns.values()):
        value.refuse("has no column that training reads")
    return tuple(columns.values())


def _require_off(value: YamlValue) -> None:
    if value.boolean():
        value.refuse("must be false", "Headrace generates and reads training data only")


def _require_zero(value: YamlValue) -> None:
    if value.number() != 0:
        value.refuse("must be 0, since Headrace does not support it")


def _only_in_file(read: _Reader, hint: str) -> _Reader:
    """For what published files all set, but an override would be expected to change."""
    return lambda value: read(value) if value.in_file else value.refuse("would have no effect", hint)


# Each setting's field of `Workload`, and how it is read.
_FIELDS: dict[str, tuple[str, _Reader]] = {
    "model.name": ("name", YamlValue.text),
    "dataset.format": ("format", lambda value: value.word("parquet", "arrow", "arrow-stream")),
    "dataset.num_files_train": ("files", YamlValue.integer),
    "dataset.num_samples_per_file": ("rows_per_file", YamlValue.integer),
    "dataset.compression": ("codec", lambda value: value.word("none", "snappy", "gzip", "lz4", "zstd")),
    "dataset.parquet.row_group_size": ("reference_block_rows", YamlValue.integer),
    "dataset.parquet.columns": ("columns", _read_columns),
    "reader.batch_size": ("batch_size", YamlValue.integer),
    "reader.file_shuffle": ("shuffle_files", lambda value: value.choice(_SHUFFLES)),
    "reader.sample_shuffle": ("shuffle_rows", lambda value: value.choice(_SHUFFLES)),
    "train.epochs": ("epochs", YamlValue.integer),
    "train.computation_time": ("step_seconds", lambda value: value.number() or None),
    "metric.au": ("passing_utilisation", lambda value: value.number(most=1)),
}

# Settings that are checked and change nothing: they steer DLIO's own program, or ask for what is done anyway.
_OWN_LOADER = "it steers DLIO's loader; `headrace bench --help` lists the settings of Headrace's"
_CHECKS: dict[str, _Reader] = {
    "framework": _only_in_file(YamlValue.text, _OWN_LOADER),
    "workflow.generate_data": YamlValue.boolean,
    "workflow.train": YamlValue.boolean,
    "workflow.checkpoint": _require_off,
    "workflow.evaluation": _require_off,
    "dataset.data_folder": _only_in_file(YamlValue.text, "give the folder as an argument"),
    "dataset.record_length_bytes": _only_in_file(YamlValue.integer, "the columns decide a row's size"),
    "dataset.num_files_eval": _require_zero,
    "dataset.num_subfolders_train": _require_zero,
    "dataset.parquet.read_mode": _only_in_file(YamlValue.text, _OWN_LOADER),
    "reader.data_loader": _only_in_file(YamlValue.text, _OWN_LOADER),
    "reader.prefetch_size": _only_in_file(lambda value: value.integer(least=0), _OWN_LOADER),
    "reader.read_threads": _only_in_file(lambda value: value.integer(least=0), _OWN_LOADER),
}

_KEYS = [*_FIELDS, *_CHECKS]
_SECTIONS = {"", *(key.rpartition(".")[0] for key in _KEYS)}


def read_workload_file(path: Path) -> Workload:
    with storage_errors(path, "read", "name a DLIO workload file"), path.open("rb") as file:
        text = file.read(_MAX_FILE_BYTES + 1)
    if len(text) > _MAX_FILE_BYTES:
        raise UsageError(f"{path}: it is over 1 MiB, too large for a workload file")
    fields = dict(_read_fields(YamlValue.parse(text, source=str(path), in_file=True)))
    if "columns" not in fields:
        raise UsageError(
            f"{path}: dataset.parquet.columns is missing", "list each column there, with its name and dtype"
        )
    return Workload(**{"name": path.stem, **fields})


def apply_overrides(workload: Workload, overrides: Iterable[str]) -> Workload:
    for override in overrides:
        match = _OVERRIDE.fullmatch(override) if isinstance(override, str) else None
        if match is None:
            raise UsageError(
                f"{override!r} is not an override", "write it as ++workload.dataset.num_files_train=8"
            )
        value = YamlValue.parse(match["value"], key=match["key"], source=override, in_file=False)
        workload = dataclasses.replace(workload, **dict(_read_fields(value)))
    return workload


def _read_fields(value: YamlValue) -> Iterator[tuple[str, Any]]:
    if value.key in _FIELDS:
        field, read = _FIELDS[value.key]
        # A file's row group size is the reference layout's. One given as an override is meant for this run.
        is_for_this_run = field == "reference_block_rows" and not value.in_file
        yield "block_rows" if is_for_this_run else field, read(value)
    elif value.key in _CHECKS:
        _CHECKS[value.key](value)
    elif value.key in _SECTIONS:
        for _, entry in value.entries():
            yield from _read_fields(entry)
    else:
        value.refuse_key([*_KEYS, *_SECTIONS])
