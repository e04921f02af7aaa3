"""Seeded Arrow tables with random nested schemas, null patterns and value distributions.

Every function takes a `random.Random`, so a test's seed reproduces its data.
"""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
from pyarrow import types

INTEGERS = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
PORTABLE_LEAVES = [
    pa.bool_(),
    *INTEGERS,
    pa.float32(),
    pa.float64(),
    pa.date32(),
    pa.timestamp("ms"),
    pa.timestamp("us", "UTC"),
    pa.timestamp("ns"),
    pa.string(),
    pa.large_string(),
    pa.binary(),
    pa.decimal128(9, 2),
    pa.decimal128(30, 4),
]
ALL_LEAVES = [
    *PORTABLE_LEAVES,
    pa.float16(),
    pa.large_binary(),
    pa.binary(1),
    pa.binary(5),
    pa.binary(16),
    pa.string_view(),
    pa.binary_view(),
    pa.timestamp("s"),
    pa.timestamp("ns", "Europe/Paris"),
    pa.duration("us"),
    pa.time32("ms"),
    pa.time64("ns"),
    pa.dictionary(pa.int32(), pa.string()),
    pa.dictionary(pa.int16(), pa.int64()),
    pa.null(),
]

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


@dataclass(frozen=True)
class Vocabulary:
    """The types that one writer can be given."""

    leaves: list
    containers: list


def random_table(random, vocabulary):
    fields = [_random_field(random, vocabulary, f"c{i}", depth=3) for i in range(random.randint(1, 6))]
    row_count = random.choice(
        [1, random.randint(2, 70), random.randint(100, 600), random.randint(1000, 2500)]
    )
    return random_table_of(random, pa.schema(fields), row_count)


def random_table_of(random, schema, row_count):
    return pa.table([random_array(random, field, row_count) for field in schema], schema=schema)


def _random_field(random, vocabulary, name, depth):
    data_type = _random_type(random, vocabulary, depth)
    always_nullable = types.is_null(data_type) or types.is_run_end_encoded(data_type)
    return pa.field(name, data_type, nullable=always_nullable or random.random() < 0.7)


def _random_type(random, vocabulary, depth):
    if depth == 0 or random.random() < 0.55:
        return random.choice(vocabulary.leaves)

    def child(name):
        return _random_field(random, vocabulary, name, depth - 1)

    container = random.choice(vocabulary.containers)
    if container == "struct":
        return pa.struct([child(f"f{i}") for i in range(random.randint(1, 3))])
    if container == "fixed_size_list":
        return pa.list_(child("item"), random.randint(1, 4))
    if container == "map":
        return pa.map_(pa.int32(), child("value"))
    if container == "run_end_encoded":
        values = random.choice([pa.bool_(), pa.int64(), pa.float32(), pa.string()])
        return pa.run_end_encoded(random.choice([pa.int32(), pa.int64()]), values)
    list_types = {
        "list": pa.list_,
        "large_list": pa.large_list,
        "list_view": pa.list_view,
        "large_list_view": pa.large_list_view,
    }
    return list_types[container](child("item"))


def random_array(random, field, length):
    data_type = field.type
    numbers = np.random.default_rng(random.getrandbits(64))
    if types.is_null(data_type):
        return pa.nulls(length)
    if types.is_run_end_encoded(data_type):
        ends = np.unique([*numbers.integers(1, length + 1, length // 5), length]) if length else []
        values = random_array(random, pa.field("values", data_type.value_type), len(ends))
        return pa.RunEndEncodedArray.from_arrays(pa.array(ends, data_type.run_end_type), values)

    nulls = _random_nulls(random, numbers, length) if field.nullable else np.zeros(length, bool)
    validity = pa.array(~nulls).buffers()[1] if nulls.any() else None
    if types.is_nested(data_type):
        buffers, children = _nested_parts(random, numbers, data_type, nulls)
        return pa.Array.from_buffers(data_type, length, [validity, *buffers], children=children)
    if types.is_dictionary(data_type):
        entries = random_array(
            random, pa.field("", data_type.value_type, False), random.randint(1, 40)
        ).unique()
        indices = pa.array(numbers.integers(0, len(entries), length), data_type.index_type, mask=nulls)
        return pa.DictionaryArray.from_arrays(indices, entries)

    words = _random_words(random, numbers, length)
    if types.is_boolean(data_type):
        return pa.array(words % 2 == 1, mask=nulls)
    if types.is_decimal(data_type):
        decimals = [Decimal(word % 10**9 - 10**8).scaleb(-data_type.scale) for word in words.tolist()]
        return pa.array(decimals, data_type, mask=nulls)
    if types.is_primitive(data_type):
        raw = _within_range(words, data_type).astype(f"u{data_type.byte_width}")
        return pa.Array.from_buffers(data_type, length, [validity, pa.py_buffer(raw.tobytes())])
    return pa.array([_spell(word, data_type) for word in words.tolist()], data_type, mask=nulls)


def _random_nulls(random, numbers, length):
    share = random.choice([0, 0, 0.01, 0.2, 0.2, 0.5, 0.95, 1])
    run = random.choice([1, 1, 9, 150])
    return np.repeat(numbers.random(length // run + 1) < share, run)[:length]


def _random_words(random, numbers, length):
    """64-bit patterns, shaped so that each encoder takes each of its paths. As floats they include NaNs."""
    bits = numbers.integers(0, 2**64, length, np.uint64)
    shape = random.choice(["noise", "narrow", "few", "runs", "ascending", "extremes"])
    if shape == "narrow":
        return bits >> np.uint64(random.randint(1, 63))
    if shape == "few":
        return bits[numbers.integers(0, min(random.choice([1, 2, 5, 300]), max(length, 1)), length)]
    if shape == "runs":
        return np.repeat(bits, numbers.choice([1, 1, 7, 8, 9, 70], length))[:length]
    if shape == "ascending":
        return np.cumsum(bits % np.uint64(random.choice([2, 1000])), dtype=np.uint64)
    if shape == "extremes":
        # The least and greatest integers of every width, which are also -0.0 and NaN.
        edges = [2**power - less for power in (0, 7, 15, 31, 63) for less in (0, 1)]
        return numbers.choice(np.array([*edges, 2**64 - 1], np.uint64), length)
    return bits


def _within_range(words, data_type):
    """Keeps dates and times where every writer accepts them, on both sides of 1970."""
    if types.is_date32(data_type):
        return (words % np.uint64(100_000)).astype(np.int64) - 50_000
    if types.is_time(data_type):
        return words % np.uint64(86_400 * _TICKS_PER_SECOND[data_type.unit])
    if types.is_timestamp(data_type):
        span = 2**31 * _TICKS_PER_SECOND[data_type.unit]
        return (words % np.uint64(2 * span)).astype(np.int64) - span
    return words


def _spell(word, data_type):
    """Equal words give equal values, and near words share a prefix."""
    if types.is_fixed_size_binary(data_type):
        return (word.to_bytes(8, "big") * 2)[-data_type.byte_width :]
    repeats = 40 if word % 101 == 100 else word % 4
    if data_type in (pa.string(), pa.large_string(), pa.string_view()):
        return f"{word:x}é水"[: 3 + word % 17] * repeats
    return word.to_bytes(8, "big")[word % 3 :] * repeats


def _nested_parts(random, numbers, data_type, nulls):
    """The buffers after the validity bitmap, and the children."""
    length = len(nulls)
    if types.is_struct(data_type):
        return [], [random_array(random, field, length) for field in data_type]
    if types.is_fixed_size_list(data_type):
        return [], [random_array(random, data_type.value_field, length * data_type.list_size)]

    sizes = numbers.integers(0, random.choice([1, 2, 4, 4]), length, endpoint=True)
    if length and random.random() < 0.3:
        sizes[random.randrange(length)] = 300  # One row that outgrows a small page.
    sizes[nulls] = 0
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    if types.is_map(data_type):
        keys = pa.array(np.arange(offsets[-1]), data_type.key_type)
        items = random_array(random, data_type.item_field, len(keys))
        child = pa.StructArray.from_arrays([keys, items], fields=[data_type.key_field, data_type.item_field])
    else:
        child = random_array(random, data_type.value_field, int(offsets[-1]))

    parts = [offsets]
    if types.is_list_view(data_type) or types.is_large_list_view(data_type):
        parts = [numbers.integers(0, len(child) - sizes, endpoint=True), sizes]  # Unordered and overlapping.
    large = types.is_large_list(data_type) or types.is_large_list_view(data_type)
    return [pa.py_buffer(part.astype(np.int64 if large else np.int32).tobytes()) for part in parts], [child]
