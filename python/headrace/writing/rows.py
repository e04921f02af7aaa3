"""Gathers the rows that `_core.RowBuilder` does not take, so that they are converted a column at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from headrace.writing.blocks import check_names

# Without a schema, types are inferred from the first this many.
_MOST_ROWS = 1024
_MOST_BYTES = 16 << 20
_SCALAR_BYTES = 32
_SCALARS = frozenset({int, float, bool, type(None)})


class RowBuffer:
    def __init__(self) -> None:
        self._columns: dict[str, list[Any]] = {}
        self._bytes = 0
        self.rows = 0

    def is_full(self) -> bool:
        return self.rows >= _MOST_ROWS or self._bytes >= _MOST_BYTES

    def add(self, row: Mapping[str, Any]) -> None:
        if self.rows == 0:
            self._columns = {name: [] for name in row}
        elif row.keys() != self._columns.keys():
            check_names(list(row), list(self._columns))
        for name, value in row.items():
            self._columns[name].append(value if type(value) in _SCALARS else self._keep(value))
        self.rows += 1

    def take(self) -> dict[str, list[Any]]:
        columns, self._columns = self._columns, {}
        self.rows = self._bytes = 0
        return columns

    def _keep(self, value: Any) -> Any:
        """Copies what the caller might change before the buffer is full, and counts its size."""
        if isinstance(value, str | bytes | bytearray | memoryview):
            self._bytes += len(value)
            return value if isinstance(value, str) else bytes(value)
        if isinstance(value, list | tuple):
            self._bytes += _SCALAR_BYTES * len(value)
            if value and type(value[0]) in (int, float):
                return value[:]
            items = map(self._keep, value)
            return list(items) if isinstance(value, list) else tuple(items)
        if isinstance(value, Mapping):
            return {key: self._keep(item) for key, item in value.items()}
        if hasattr(value, "__array__") and not isinstance(value, np.generic):
            array = np.asanyarray(value).copy()
            self._bytes += array.nbytes
            return array if array.ndim > 0 else array[()]
        return value
