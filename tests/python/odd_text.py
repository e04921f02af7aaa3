"""Seeded texts made of whatever tokenizers get wrong."""

import random
import unicodedata
from functools import cache
from pydoc_data.topics import topics

_FRAGMENTS = [
    [" ", " ", "  ", "   ", "\n", "\n\n", "\r\n", "\r", "\t", " \n", "\n ", "\v", "\f"],
    list("\x85\xa0\u1680\u2003\u2028\u202f\u3000\u200b\u180e\ufeff\x00\x01\x1c\x7f\xad\ufffd\u2581\u2581"),
    ["'s", "'S", "'t", "'re", "'RE", "'ve", "'m", "'ll", "'lL", "'d", "'", "'l", "'\u017f", "\u2019s"],
    ["a", "the", "The", "HTTP", "camelCase", "x", "I", "unbelievable", "Z", "e", "ing"],
    [
        "0",
        "12",
        "345",
        "000",
        "6789012",
        "\xb2",
        "\xbd",
        "\u0663",
        "\u2167",
        "\uff11",
        "\U0001d7d8",
        "\U00011de0",
    ],
    [
        *'.,!?/-=_*#()<>|"',
        "//",
        "...",
        "--",
        "\u2014",
        "\u2026",
        "\u3002",
        "\uff0c",
        "\u20ac",
        "\u2122",
        "\xa9",
    ],
    [
        "\xe9",
        "\xc9",
        "\xdf",
        "\u01c5",
        "\u02b0",
        "\xaa",
        "\u0416",
        "\u043c\u0438\u0440",
        "\u212b",
        "\ufb01",
        "\ufdfa",
    ],
    [
        "\u4e2d",
        "\u6587",
        "\u65e5\u672c\u8a9e",
        "\u306e",
        "\u304b",
        "\uff76",
        "\ud55c",
        "\U00020000",
        "\uf900",
    ],
    list("\u0301\u0301\u0308\u0323\u0340\u0344\u3099\uff9e\u1100\u1161\u11a7\u11a8\u1df6\u1acf\u0600"),
    [
        "\u0915",
        "\u094d",
        "\u093f",
        "\u093c",
        "\u0958",
        "\u0e01",
        "\u0e33",
        "\u0e31",
        "\u0645",
        "\u064e",
        "\u05d0",
    ],
    ["\U0001f600", "\u200d", "\u200d", "\ufe0f", "\U0001f1fa", "\U0001f3fd", "\u203c", "\U0010ffff"],
    [
        "<s>",
        "</s>",
        "<unk>",
        "<mask>",
        "<|endoftext|>",
        "<|end",
        "<0x41>",
        "<extra_id_1>",
        "\uff1cunk\uff1e",
        "<b>",
    ],
]


def _any_character(rng):
    code = rng.randrange(rng.choice([0x300, 0x3400, 0x10000, 0x20000, 0x110000]))
    return "?" if 0xD800 <= code < 0xE000 else chr(code)


def odd_text(rng):
    """Each text keeps to a few kinds of fragment, so that each pair of kinds meets often."""
    kinds = rng.sample(_FRAGMENTS, rng.randint(1, 6))
    wild = rng.choice([0, 0, 0.05, 0.5])
    parts = []
    for _ in range(rng.choice([1, 3, 10, 40, 150])):
        fragment = _any_character(rng) if rng.random() < wild else rng.choice(rng.choice(kinds))
        parts.append(fragment * (rng.randint(2, 90) if rng.random() < 0.02 else 1))
    return "".join(parts)


def odd_texts(seed, count):
    rng = random.Random(seed)
    return ["", " ", *(odd_text(rng) for _ in range(count))]


def prose():
    """Python's own manual: a few dozen documents of English and code."""
    return list(topics.values())


@cache
def assigned_characters():
    """Those that this Python knows, and the blocks where newer ones appear."""
    codes = (code for code in range(0x20000) if not 0xD800 <= code < 0xF900)
    return [chr(code) for code in codes if "CJK UNIFIED" not in unicodedata.name(chr(code), "")]
