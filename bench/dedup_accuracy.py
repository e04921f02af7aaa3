"""Checks a run of `dedup` against exact Jaccard similarities, worked out apart from it in plain Python."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

import headrace

_UNSPACED = "\u0e00-\u0eff\u3041-\u3096\u30a1-\u30fa\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_NGRAM = 5
CLOSE = 0.9
FAR = 0.5


@dataclass(frozen=True)
class Accuracy:
    documents: int
    removed: int
    close_pairs: int
    close_pairs_whole: int
    """Those of which both are kept."""
    far_removals: int
    least_similarity: float
    """Of a removed document to its keeper."""


def shingles_of(text: str) -> frozenset[int]:
    words = _WORD.findall(unicodedata.normalize("NFC", text).casefold())
    return frozenset(hash(tuple(words[n : n + _NGRAM])) for n in range(max(len(words) - _NGRAM + 1, 1)))


def jaccard(first: frozenset[int], second: frozenset[int]) -> float:
    shared = len(first & second)
    return shared / (len(first) + len(second) - shared)


def keepers_in(out: Path, files: Sequence[Path]) -> dict[int, int]:
    """From the place of each removed document among the files to that of its keeper."""
    starts, total = {}, 0
    for file in files:
        starts[str(file.absolute())], total = total, total + len(headrace.open(file))
    return {
        starts[each["file"]] + each["row"]: starts[each["keeper_file"]] + each["keeper_row"]
        for each in pq.read_table(out / "removed").to_pylist()
    }


def close_pairs(sets: Sequence[frozenset[int]]) -> Iterator[tuple[int, int]]:
    """All of them. Two sets that close share one of the rarest tenth of either's shingles."""
    counts = Counter(shingle for shingles in sets for shingle in shingles)
    holders: dict[int, list[int]] = defaultdict(list)
    for number, shingles in enumerate(sets):
        rarest = sorted((counts[shingle], shingle) for shingle in shingles)
        prefix = [each for count, each in rarest[: math.ceil(len(rarest) * (1 - CLOSE)) + 1] if count > 1]
        for other in {other for shingle in prefix for other in holders[shingle]}:
            if jaccard(shingles, sets[other]) > CLOSE:
                yield other, number
        for shingle in prefix:
            holders[shingle].append(number)


def measure_accuracy(documents: Sequence[str], runs: Mapping[str, Mapping[int, int]]) -> dict[str, Accuracy]:
    """Each run is given by its keepers."""
    sets = [shingles_of(text) for text in documents]
    pairs = list(close_pairs(sets))
    results = {}
    for name, keepers in runs.items():
        similarities = [jaccard(sets[row], sets[keeper]) for row, keeper in keepers.items()]
        results[name] = Accuracy(
            documents=len(documents),
            removed=len(keepers),
            close_pairs=len(pairs),
            close_pairs_whole=sum(first not in keepers and second not in keepers for first, second in pairs),
            far_removals=sum(similarity < FAR for similarity in similarities),
            least_similarity=min(similarities),
        )
    return results
