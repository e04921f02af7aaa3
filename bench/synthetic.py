"""Seeded tables with the skew of real training data."""

import math
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

VOCABULARY_SIZE = 50_000
MEAN_DOCUMENT_BYTES = 2048
DISTINCT_IDS = 10_000_000
MEAN_IDS_PER_ROW = 32
CLICK_BYTES = 250
EMBEDDING_SIZE = 768
MEAN_TOKENS_PER_ROW = 512
MEAN_IMAGE_BYTES = 110_000

_LETTERS_BY_FREQUENCY = np.frombuffer(b"etaoinshrdlcumwfgypbvkjxqz", np.uint8)


def documents(rows: int, seed: int) -> pa.Table:
    """Documents of Zipf-distributed words, with log-normal lengths."""
    return pa.table({"text": texts(np.random.default_rng(seed), rows, MEAN_DOCUMENT_BYTES)})


def texts(random: np.random.Generator, rows: int, mean_bytes: float, least_words: int = 0) -> Any:
    vocabulary = vocabulary_by_frequency()
    sample = vocabulary.take(zipf_ranks(random, VOCABULARY_SIZE, 100_000))
    bytes_per_word = float(pc.binary_length(sample).to_numpy().mean()) + len(" ")
    offsets = log_normal_offsets(random, rows, mean_bytes / bytes_per_word - least_words)
    offsets += least_words * np.arange(rows + 1, dtype=np.int32)
    words = vocabulary.take(zipf_ranks(random, VOCABULARY_SIZE, offsets[-1]))
    return pc.binary_join(as_lists(offsets, words), " ")


def id_lists(rows: int, seed: int) -> pa.Table:
    """Lists of Zipf-distributed ids, with log-normal lengths."""
    random = np.random.default_rng(seed)
    offsets = log_normal_offsets(random, rows, MEAN_IDS_PER_ROW)
    ranks = zipf_ranks(random, DISTINCT_IDS, offsets[-1])
    # Popular items do not have small ids. The multiplier is prime, so no two ranks share an id.
    ids = ranks * 2_654_435_761 % DISTINCT_IDS
    return pa.table({"ids": as_lists(offsets, pa.array(ids))})


def clicks(rows: int, seed: int) -> pa.Table:
    """Shaped like Criteo's logs: a label, 13 counts, 20 hashes and 6 words, with none to most missing."""
    random = np.random.default_rng(seed)

    def missing(column: int) -> NDArray[np.bool_]:
        return random.random(rows) < (0, 0.03, 0, 0.2, 0.45, 0.03, 0.75)[column % 7]

    columns: dict[str, pa.Array[Any]] = {"label": pa.array((random.random(rows) < 0.03).astype(np.int32))}
    for column in range(13):
        counts = zipf_ranks(random, 10 ** (1 + column % 5), rows).astype(np.int32)
        columns[f"count_{column}"] = pa.array(counts, mask=missing(column))
    for column in range(20):
        hashes = zipf_ranks(random, 4 * 10 ** (column % 8), rows) * 2_654_435_761
        digits = np.frombuffer(hashes.astype(np.uint32).tobytes().hex().encode(), "S8")
        columns[f"category_{column}"] = pa.array(digits, mask=missing(column)).cast(pa.string())
    vocabulary = vocabulary_by_frequency()
    for column in range(6):
        ranks = zipf_ranks(random, VOCABULARY_SIZE // 4**column, rows)
        columns[f"word_{column}"] = vocabulary.take(pa.array(ranks, mask=missing(column)))  # type: ignore[arg-type]
    return pa.table(columns)


def embeddings(rows: int, seed: int) -> pa.Table:
    values = np.random.default_rng(seed).standard_normal(rows * EMBEDDING_SIZE, np.float32)
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(values), EMBEDDING_SIZE)
    return pa.table({"id": pa.array(np.arange(rows) + seed * rows), "embedding": vectors})


def token_lists(rows: int, seed: int) -> pa.Table:
    """Tokenized documents as Hugging Face's `map` leaves them, with a mask of ones."""
    random = np.random.default_rng(seed)
    offsets = log_normal_offsets(random, rows, MEAN_TOKENS_PER_ROW)
    ids = zipf_ranks(random, VOCABULARY_SIZE, offsets[-1]).astype(np.int32)
    mask = np.ones(len(ids), np.int8)
    return pa.table(
        {"input_ids": as_lists(offsets, pa.array(ids)), "attention_mask": as_lists(offsets, pa.array(mask))}
    )


def images(rows: int, seed: int) -> pa.Table:
    """Hugging Face's image struct and a label. Like JPEG, the bytes do not compress."""
    random = np.random.default_rng(seed)
    sizes = np.diff(log_normal_offsets(random, rows, MEAN_IMAGE_BYTES))
    image = [{"bytes": random.bytes(size), "path": f"{seed}_{row}.jpg"} for row, size in enumerate(sizes)]
    return pa.table({"image": pa.array(image), "label": pa.array(random.integers(1000, size=rows))})


def as_lists(offsets: NDArray[np.int32], values: "pa.Array[Any]") -> Any:
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), values)


@cache
def vocabulary_by_frequency() -> pa.StringArray:
    """Made-up words by falling frequency, the same for every seed. As in English, common ones are short."""
    random = np.random.default_rng(0)
    lengths = 1 + random.poisson(1 + 0.5 * np.log1p(np.arange(VOCABULARY_SIZE)))
    letters = _LETTERS_BY_FREQUENCY[zipf_ranks(random, len(_LETTERS_BY_FREQUENCY), lengths.sum())]
    words = np.split(letters, np.cumsum(lengths)[:-1])
    return pa.array([word.tobytes().decode() for word in words])


def zipf_ranks(random: np.random.Generator, distinct: int, count: int) -> NDArray[np.int64]:
    """Ranks below `distinct`, with probability near 1 / (rank + 1). NumPy's `zipf` has no upper bound."""
    return np.exp(random.random(count) * math.log(distinct + 1)).astype(np.int64) - 1


def log_normal_offsets(random: np.random.Generator, rows: int, mean_length: float) -> NDArray[np.int32]:
    sigma = 1.0
    lengths = random.lognormal(np.log(mean_length) - sigma**2 / 2, sigma, rows).round()
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
