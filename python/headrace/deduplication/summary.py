"""`summary.json`: what was removed, and examples to check by eye. Workers and memory change none of it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from headrace.deduplication.numbering import Numbering

if TYPE_CHECKING:
    from headrace.jobs.stage import Json, Results

NAME = "summary.json"
VERSION = 1
"""Of the summary, and of the signatures in an index."""
EXCERPT_CHARACTERS = 4000
_EXAMPLES = 10


class Pair(NamedTuple):
    row: int
    keeper: int
    similarity: float


class Examples(NamedTuple):
    largest: list[tuple[int, Pair]]
    """Clusters, with their sizes."""
    borderline: list[Pair]

    @classmethod
    def of(cls, results: Results) -> Examples:
        confirmed = results["confirm"].results
        largest = [(size, Pair(*pair)) for result in confirmed for size, *pair in result["largest"]]
        borderline = [Pair(*pair) for result in confirmed for pair in result["borderline"]]
        largest.sort(key=lambda cluster: (-cluster[0], cluster[1].keeper))
        borderline.sort(key=lambda pair: (pair.similarity, pair.row))
        return cls(largest[:_EXAMPLES], borderline[:_EXAMPLES])

    def rows(self) -> list[int]:
        pairs = [*(pair for _, pair in self.largest), *self.borderline]
        return sorted({row for pair in pairs for row in (pair.row, pair.keeper)})


def summarize(
    results: Results, settings: Mapping[str, object], files: Sequence[str], first_own_file: int
) -> Json:
    numbering, examples, written = Numbering.of(results), Examples.of(results), results["write"].results
    texts = {row: text for result in written for row, text in result["texts"]}

    def describe_row(row: int) -> Json:
        file, place = numbering.place_of(row)
        return {"file": files[file], "row": place, "text": texts.get(row)}

    def describe_pair(pair: Pair) -> Json:
        removed = None if pair.row == pair.keeper else describe_row(pair.row)
        return {
            "similarity": round(pair.similarity, 4),
            "keeper": describe_row(pair.keeper),
            "removed": removed,
        }

    rows: Counter[int] = Counter()
    removed: Counter[int] = Counter()
    for file, file_rows, file_removed in (counts for result in written for counts in result["files"]):
        rows[file] += file_rows
        removed[file] += file_removed
    sizes: Counter[int] = Counter()
    for result in results["confirm"].results:
        sizes.update(dict(result["sizes"]))
    filtered_out = sum(result["filtered_out"] for result in written)
    return {
        "version": VERSION,
        "settings": settings,
        "documents": rows.total() - filtered_out,
        "duplicates": removed.total(),
        "without_text": sum(signed.get("without_text", 0) for signed in results["sign"].results),
        "filtered_out": filtered_out,
        "skipped": sum(signed["skipped"] for signed in results["sign"].results),
        "references": numbering.first_own_row,
        "sources": [
            {"file": files[first_own_file + file], "rows": rows[file], "duplicates": removed[file]}
            for file in sorted(rows)
        ],
        "cluster_sizes": [{"rows": size, "clusters": sizes[size]} for size in sorted(sizes)],
        "largest_clusters": [{"rows": size, **describe_pair(pair)} for size, pair in examples.largest],
        "borderline_pairs": [describe_pair(pair) for pair in examples.borderline],
    }
