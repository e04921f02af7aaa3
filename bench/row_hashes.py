"""A hash of each row, to compare outputs whose order or bits may rightly differ from the source's."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(table: pa.Table, by_value: bool) -> NDArray[np.uint64]:
    """Floats have no nulls. With `by_value`, float16 equals float32 and all NaNs are equal."""
    hashes = np.zeros(table.num_rows, np.uint64)
    for column in table.columns:
        values = column.to_numpy() if pa.types.is_floating(column.type) else _value_hashes(column)
        if by_value and values.dtype.kind == "f":
            with np.errstate(invalid="ignore"):
                values = values.astype(np.promote_types(values.dtype, np.float32))
            values[np.isnan(values)] = np.nan
        hashes ^= values.view(f"u{values.itemsize}")
        hashes *= _MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _value_hashes(column: "pa.ChunkedArray[Any]") -> NDArray[Any]:
    import polars as pl  # Late, so that a worker that checks no rows does not load it.

    return pl.Series(column).hash().to_numpy()
