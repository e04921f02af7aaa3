"""What `dedup` takes for a duplicate. Most of these are mistakes that other tools have made."""

import datetime as dt
import functools
import random

import numpy as np
import pyarrow as pa
import pytest
from duplicates import crawl, edited, jaccard, keepers_among, new_words

import headrace


@pytest.fixture
def keepers(tmp_path):
    return functools.partial(keepers_among, tmp_path)


@pytest.fixture
def rng():
    return random.Random(1)


def planted_pairs(pairs, shingles, shared):
    """The second of each pair has the first `shared` of the first's shingles, and as many in all."""
    words = np.random.default_rng(shared).integers(97, 123, (pairs, 2, shingles + 4, 8), np.uint8)
    words[:, 1, : shared + 4] = words[:, 0, : shared + 4]
    words[..., -1] = ord(" ")
    return pa.array(words.reshape(2 * pairs, -1).view(f"S{8 * (shingles + 4)}").ravel())


@pytest.mark.parametrize(
    ("shingles", "shared"), [(4, 3), (7, 6), (12, 10), (20, 19), (150, 100), (150, 124), (150, 133)]
)
def test_candidates_are_as_frequent_as_theory_says(keepers, shingles, shared):
    pairs, similarity = 8000, shared / (2 * shingles - shared)
    found = keepers(planted_pairs(pairs, shingles, shared), transitive=True)
    assert all(row == keeper + 1 and row % 2 for row, keeper in found.items())
    assert len(found) / pairs == pytest.approx(1 - (1 - similarity**8) ** 14, abs=0.02)


def test_other_bands_and_rows(keepers):
    found = keepers(planted_pairs(8000, 30, 20), transitive=True, bands=9, rows=3)
    assert len(found) / 8000 == pytest.approx(1 - (1 - 0.5**3) ** 9, abs=0.02)


def test_the_removed_resemble_a_keeper_and_close_pairs_lose_a_member(keepers):
    texts = [row["text"] for row in crawl(count=400)]
    found = keepers(texts)
    assert not found.keys() & set(found.values())
    assert all(keeper < row and jaccard(texts[row], texts[keeper]) >= 0.5 for row, keeper in found.items())
    kept = [text for row, text in enumerate(texts) if row not in found]
    related = [(a, b) for n, a in enumerate(kept) for b in kept[:n] if a[:20] == b[:20] or a[-20:] == b[-20:]]
    assert related
    assert max(jaccard(*pair) for pair in related) < 0.9


def test_numbers_and_operators_count(keepers):
    sums = [f"Tom has {a} apples and buys {a + 7} more. How many has he now?" for a in range(10, 40)]
    assert keepers(sums) == {}
    assert (
        keepers(["What is 6 + 2?", "What is 6 - 2?", "What is 6 / 2?", "C", "C#", "C++", "ok 👍", "ok 👎"])
        == {}
    )
    assert len(keepers(sums, preset="datatrove")) == len(keepers(sums, normalize="digits")) == len(sums) - 1


def test_punctuation_counts_in_short_code(keepers):
    texts = ["a != b", "a = b", "ok :)", "ok :(", "(1 + 2) * 3", "1 + (2 * 3)", "f(1.5)", "f(1, 5)", "A != B"]
    assert keepers(texts) == {8: 0}


def test_combining_marks_count(keepers):
    texts = ["कुल मेल", "कल मल", "かき", "かぎ", "côte", "cote"]
    assert keepers(texts) == {}
    assert keepers(texts, preset="datatrove") == keepers(texts, normalize=["marks"]) == {1: 0, 3: 2, 5: 4}


def test_case_punctuation_and_composition_do_not(keepers):
    texts = ["Café, s'il vous plaît!", "cafe\u0301 s il  vous\nplai\u0302t", "CAFÉ S\u2019IL VOUS PLAÎT"]
    assert keepers(texts) == {1: 0, 2: 0}
    assert keepers(texts, normalize="none") == {}


def test_short_texts_match_only_each_other(keepers):
    texts = ["yes", "no", "yes no", "no yes", "", "?", "...", "🙂", "🙃", " ", None]
    assert keepers(texts * 2) == {len(texts) + row: row for row in range(len(texts) - 1)}


@pytest.mark.parametrize("script", [(0x4E00, 0x5E00), (0x3042, 0x3093), (0x0E01, 0x0E2E)])
def test_scripts_without_spaces(keepers, rng, script):
    first, other = ("".join(chr(rng.randrange(*script)) for _ in range(400)) for _ in range(2))
    assert keepers([first, other, first[:200] + other[0] + first[200:]]) == {2: 0}


def test_a_chain_keeps_more_than_its_first_link(keepers, rng):
    words = new_words(rng, 3000)
    texts = [" ".join(words[start : start + 200]) for start in range(0, 2800, 4)]
    found = keepers(texts)
    assert min(jaccard(texts[row], texts[keeper]) for row, keeper in found.items()) >= 0.5
    assert 40 < len(texts) - len(found) < 120
    assert keepers(texts, shuffle_bytes=3000) == found
    assert set(keepers(texts, preset="datatrove").values()) == {0}


def test_threshold_and_ngram(keepers, rng):
    words = new_words(rng, 300)
    texts = [" ".join(each) for each in (words, edited(rng, words, 4), words[::-1])]
    assert keepers(texts) == {1: 0}
    assert keepers(texts, threshold=0.99) == {}
    assert keepers(texts, ngram=1) == {1: 0, 2: 0}


def test_exact(keepers, rng):
    words = new_words(rng, 300)
    text = " ".join(words)
    texts = [text, text.upper(), text + " more", text, "", ""]
    assert keepers(texts, exact=True) == {3: 0, 5: 4}
    assert keepers(texts, exact=True, normalize="case") == {1: 0, 3: 0, 5: 4}


DAYS = [dt.date(1960, 1, 1), None, dt.date(2030, 1, 1), dt.date(2001, 1, 1)]


@pytest.mark.parametrize(
    "values",
    [
        [-5, None, 7, 7],
        pa.array([0, None, 2**64 - 1, 3], pa.uint64()),
        [-2.5, float("nan"), 1e300, -0.5],
        [False, None, True, True],
        DAYS,
        [day and f"{day}T10:00:00Z" for day in DAYS],
        ["2024-01-01", None, "2024-01-01T00:00:01.123456789-01:00", "2024-01-01 00:30:00"],
    ],
)
def test_the_best_by_a_column_is_kept(keepers, rng, values):
    text = " ".join(new_words(rng, 200))
    columns = {"text": [text, text, text + " more", text], "score": values}
    assert keepers(columns, keep="max:score") == {0: 2, 1: 2, 3: 2}
    assert keepers(columns, keep="min:score") == {1: 0, 2: 0, 3: 0}


def test_a_null_ranks_below_an_unsigned_zero(keepers):
    assert keepers({"text": ["a", "a"], "votes": pa.array([None, 0], pa.uint32())}, keep="max:votes") == {
        0: 1
    }


def test_the_longest_is_kept(keepers, rng):
    text = " ".join(new_words(rng, 200))
    assert keepers([text, text + " more", text + " more!", text + " more?"], keep="longest") == {
        0: 2,
        1: 2,
        3: 2,
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"column": "body"}, "no column 'body'"),
        ({"column": "score"}, "int64, not text"),
        ({"keep": "best"}, "keep must be"),
        ({"keep": "max:votes"}, "no column 'votes'"),
        ({"keep": "max:text"}, "not an ISO 8601 time"),
        ({"threshold": 70}, "threshold must be"),
        ({"exact": True, "bands": 3}, "bands has no meaning with exact"),
        ({"transitive": True, "threshold": 0.8}, "threshold has no meaning"),
        ({"normalize": "accents"}, "must be one of"),
        ({"bands": 1000, "rows": 100}, "over 16,384"),
        ({"memory": "100MB"}, "needs 384MB"),
        ({"codec": "rar"}, "codec"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(keepers, tmp_path, options, message):
    with pytest.raises(headrace.UsageError, match=message):
        keepers({"text": ["a"], "score": [1]}, **options)
    assert not list(tmp_path.glob("*-out/*"))
