"""Features: the arrays that a loader's threads make of columns."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TypeAlias

import numpy as np

from headrace import _core, arguments
from headrace.errors import UsageError


@dataclass(frozen=True)
class Feature:
    """One array of a batch, for a loader's `columns={name: Feature(...)}`. It never holds a null.

    Args:
        columns: One name keeps that column's shape. A list of them gives `[rows, columns]`.
        dtype: A name, or a NumPy or torch type. By default the columns' own, or int64 if they are hashed.
        fill_null: What a null becomes, after any hashing. By default the loader's; else a null is an error.
        hash_buckets: Hashes integers or strings into `range(hash_buckets)`. A list has one for each column.
        feature_major: Gives `[columns, rows]`, or ragged lists in that order.
    """

    columns: str | Sequence[str]
    dtype: object = None
    _: KW_ONLY
    fill_null: float | None = None
    hash_buckets: int | Sequence[int] | None = None
    feature_major: bool = False


Columns: TypeAlias = Iterable[str] | Mapping[str, str | Feature]
FillNull: TypeAlias = float | Mapping[str, float] | None


def choose_columns(settings: _core.LoaderSettings, columns: Columns | None) -> list[str] | None:
    """Adds any features to the settings, and gives the columns to read."""
    if not isinstance(columns, Mapping):
        names = None if columns is None else arguments.listed_names(columns)
        if any(isinstance(name, Feature) for name in names or ()):
            raise UsageError("a Feature needs a name", "pass columns={name: Feature(...), ...}")
        return names
    read = [name for key, feature in columns.items() for name in _add_feature(settings, key, feature)]
    return list(dict.fromkeys(read))


def choose_fills(settings: _core.LoaderSettings, fill_null: FillNull) -> None:
    if isinstance(fill_null, Mapping):
        for name, fill in fill_null.items():
            settings.set_fill(arguments.encoded_name("each key of fill_null", name), _fill(fill))
    elif fill_null is not None:
        settings.set_fill(None, _fill(fill_null))


def feature_major_names(columns: Columns | None) -> set[str]:
    features = columns.items() if isinstance(columns, Mapping) else ()
    return {name for name, feature in features if isinstance(feature, Feature) and feature.feature_major}


def _add_feature(settings: _core.LoaderSettings, name: str, feature: str | Feature) -> list[str]:
    key = arguments.encoded_name("each key of columns", name)
    if isinstance(feature, str):
        settings.add_feature(
            key, arguments.column_names([feature]), _core.FeatureForm.AS_STORED, None, None, []
        )
        return [feature]
    if not isinstance(feature, Feature):
        raise UsageError(f"columns[{name!r}] must be a column's name or a headrace.Feature, not {feature!r}")
    if isinstance(feature.columns, str):
        if feature.feature_major:
            raise UsageError(f"feature {name!r} is feature-major, so it needs a list of columns")
        names, form = [feature.columns], _core.FeatureForm.SINGLE
    else:
        names = arguments.listed_names(feature.columns)
        form = _core.FeatureForm.FEATURE_MAJOR if feature.feature_major else _core.FeatureForm.ROW_MAJOR
    if not names:
        raise UsageError(f"feature {name!r} has no column")
    settings.add_feature(
        key,
        arguments.column_names(names),
        form,
        None if feature.dtype is None else _number_type(feature.dtype),
        None if feature.fill_null is None else _fill(feature.fill_null),
        _buckets(name, feature.hash_buckets, len(names)),
    )
    return names


def _number_type(dtype: object) -> _core.NumberType:
    name = str(dtype).removeprefix("torch.")
    if isinstance(dtype, type):
        name = np.dtype(dtype).name
    return arguments.member("dtype", name, _core.NumberType)


def _fill(value: object) -> float:
    if isinstance(value, numbers.Integral | np.bool_):
        return arguments.integer("fill_null", int(value))
    return arguments.number("fill_null", value)


def _buckets(name: str, buckets: object, columns: int) -> list[int]:
    if buckets is None:
        return []
    each = list(buckets) if isinstance(buckets, Iterable) else [buckets] * columns
    if len(each) != columns:
        raise UsageError(f"feature {name!r} has {columns} columns, but {len(each)} hash_buckets")
    return [arguments.integer("hash_buckets", size, arguments.POSITIVE) for size in each]
