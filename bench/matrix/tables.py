"""The rows of the matrix. Their types are those that every format can hold, and floats are exact as text."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from bench import synthetic
from bench.matrix.cell import Size

Columns = dict[str, Any]
Shape = Callable[[np.random.Generator, int], Columns]

PACKED_TOKENS = 1024
_SEED = 2027
_PART_BYTES = 32 << 20


def _floats(random: np.random.Generator, count: int) -> Any:
    return (random.integers(-(2**20), 2**20, count) / 64 + 1 / 64).astype(np.float32)


def _words(random: np.random.Generator, rows: int, distinct: int) -> Any:
    return synthetic.vocabulary_by_frequency().take(1000 + synthetic.zipf_ranks(random, distinct, rows))


def _lists(random: np.random.Generator, rows: int, mean: int, values: Callable[[int], Any]) -> Any:
    offsets = synthetic.log_normal_offsets(random, rows, mean - 1)
    offsets += np.arange(rows + 1, dtype=np.int32)
    return synthetic.as_lists(offsets, pa.array(values(offsets[-1])))


def mixed(random: np.random.Generator, rows: int) -> Columns:
    return {
        "country": _words(random, rows, 200),
        "label": random.integers(10, size=rows),
        "score": _floats(random, rows),
        "text": synthetic.texts(random, rows, 300, least_words=1),
        "user": random.integers(2**40, size=rows),
    }


def numbers(random: np.random.Generator, rows: int) -> Columns:
    floats = {f"dense_{at:02}": _floats(random, rows) for at in range(16)}
    return floats | {f"id_{at:02}": random.integers(2 ** (3 + 3 * at), size=rows) for at in range(12)}


def nulls(random: np.random.Generator, rows: int) -> Columns:
    def sparse(values: Any, share: float) -> Any:
        return pa.array(values).take(pa.array(np.arange(rows), mask=random.random(rows) < share))

    shares = list(enumerate((0.01, 0.1, 0.5, 0.8)))
    return (
        {f"count_{at}": sparse(random.integers(10 ** (2 + 2 * at), size=rows), share) for at, share in shares}
        | {f"price_{at}": sparse(_floats(random, rows), share) for at, share in shares}
        | {f"word_{at}": sparse(_words(random, rows, 10 * 8**at), share) for at, share in shares}
    )


def long_strings(random: np.random.Generator, rows: int) -> Columns:
    return {
        "text": synthetic.texts(random, rows, 60_000, least_words=1),
        "user": random.integers(2**40, size=rows),
    }


def ragged(random: np.random.Generator, rows: int) -> Columns:
    return {
        "history": _lists(random, rows, 40, lambda count: random.integers(10**7, size=count)),
        "tags": _lists(random, rows, 3, lambda count: random.integers(500, size=count)),
        "weights": _lists(random, rows, 12, lambda count: _floats(random, count)),
    }


def documents(random: np.random.Generator, rows: int) -> Columns:
    """A fifth are copies of others, and the rest are unlike each other."""
    picks = np.where(random.random(rows) < 0.2, random.integers(rows, size=rows), np.arange(rows))
    texts = synthetic.texts(random, rows, 2500, least_words=40)
    return {"text": texts.take(picks), "user": random.integers(2**40, size=rows)}


def lines(random: np.random.Generator, rows: int) -> Columns:
    return {"text": synthetic.texts(random, rows, 120, least_words=1)}


def _samples(mean_bytes: int) -> Shape:
    def samples(random: np.random.Generator, rows: int) -> Columns:
        sizes = 1 + np.diff(synthetic.log_normal_offsets(random, rows, mean_bytes))
        return {
            "cls": random.integers(1000, size=rows),
            "jpg": [random.bytes(size) for size in sizes],
            "txt": synthetic.texts(random, rows, 60, least_words=1),
        }

    return samples


def _token_ids(random: np.random.Generator, count: int) -> Any:
    return synthetic.zipf_ranks(random, synthetic.VOCABULARY_SIZE, count).astype(np.uint16)


def tokens(random: np.random.Generator, rows: int) -> Columns:
    return {"tokens": _lists(random, rows, 700, lambda count: _token_ids(random, count))}


def packed(random: np.random.Generator, rows: int) -> Columns:
    ids = pa.array(_token_ids(random, rows * PACKED_TOKENS))
    return {"tokens": pa.FixedSizeListArray.from_arrays(ids, PACKED_TOKENS)}


SHAPES: dict[str, Shape] = {
    "mixed": mixed,
    "numbers": numbers,
    "nulls": nulls,
    "long-strings": long_strings,
    "ragged": ragged,
    "documents": documents,
    "lines": lines,
    "thumbnails": _samples(1500),
    "photos": _samples(120_000),
    "tokens": tokens,
    "packed": packed,
}


def make_table(shape: str, size: Size) -> pa.Table:
    """Every file gets as many rows."""
    random = np.random.default_rng(_SEED)
    row_bytes = pa.table(SHAPES[shape](random, 200)).nbytes / 200
    rows = size.files * max(1, round(size.megabytes * 1e6 / row_bytes / size.files))
    step = int(_PART_BYTES / row_bytes)
    parts = (pa.table(SHAPES[shape](random, min(step, rows - start))) for start in range(0, rows, step))
    return pa.concat_tables(parts).combine_chunks()
