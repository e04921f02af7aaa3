"""`report.json` and `report.html`: the summary, and what each stage cost. Only these hold timings."""

from __future__ import annotations

import difflib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from headrace.deduplication.summary import EXCERPT_CHARACTERS
from headrace.jobs.costs import StageCost, stage_costs
from headrace.pages.markup import Content, Markup, tag
from headrace.pages.page import definitions, table, whole_page
from headrace.units import describe_count, describe_size, describe_time

if TYPE_CHECKING:
    from headrace.jobs.stage import Json, Results

NAMES = ("report.json", "report.html")
_MOST_SOURCES = 200
# Scripts without spaces are compared character by character.
_WORDS = re.compile(r"[0-9A-Za-z\u00c0-\u052f]+\s*|\s+|.\s*", re.DOTALL)


def report_files(summary: Json, results: Results) -> dict[str, bytes]:
    stages = stage_costs(results)
    facts = json.dumps(summary | {"stages": [vars(stage) for stage in stages]}, indent=1, ensure_ascii=False)
    texts = (facts + "\n", _as_html(summary, stages))
    return {name: text.encode(errors="backslashreplace") for name, text in zip(NAMES, texts, strict=True)}


def _as_html(summary: Json, stages: Sequence[StageCost]) -> str:
    files = [source["file"] for source in summary["sources"]]
    folder = os.path.commonprefix(files).rpartition("/")[0]  # noqa: RUF071 (commonpath would break a URL)
    subject = files[0] if len(files) == 1 else folder or describe_count(len(files), "file")
    verb = "Marked" if summary["settings"].get("annotate") else "Removed"
    largest, borderline = summary["largest_clusters"], summary["borderline_pairs"]
    return whole_page(
        f"headrace dedup: {subject}",
        "headrace.deduplication",
        _opening(summary, subject, verb),
        _section(f"{verb} by source", *_sources(summary["sources"], folder, verb)),
        _section(
            "Cluster sizes",
            "A cluster is a kept document and its duplicates.",
            _cluster_sizes(summary["cluster_sizes"], verb),
        ),
        _section(
            "The largest clusters",
            "Each keeper, beside one of its duplicates. Words that differ are highlighted.",
            [_pair(f"{each['rows']:,} documents", each, folder, verb) for each in largest],
        ),
        _section(
            "Borderline pairs",
            "The duplicates that are least like their keepers. If they should stay, raise the threshold.",
            [_pair(f"Similarity {each['similarity']:.2f}", each, folder, verb) for each in borderline],
        ),
        _section(
            "Stages",
            "Opens, reads and bytes are those of the input, scratch and output, for any number of workers.",
            _stages(stages),
        ),
    )


def _section(title: str, note: str, contents: Content) -> Content:
    return tag("section", tag("h2", title), tag("p.dim", note), contents) if contents else None


def _opening(summary: Json, subject: str, verb: str) -> Markup:
    documents, duplicates = summary["documents"], summary["duplicates"]
    counts = {
        "Documents": documents,
        verb: duplicates,
        "Distinct": documents - duplicates,
        "Clusters": sum(size["clusters"] for size in summary["cluster_sizes"]),
    }
    others = {
        "Kept without a text": "without_text",
        "Filtered out": "filtered_out",
        "Bad rows skipped": "skipped",
        "References": "references",
    }
    counts |= {title: summary[key] for title, key in others.items() if summary[key]}
    settings = {name: str(value) for name, value in summary["settings"].items() if value is not None}
    return tag(
        "header",
        tag("p.dim", "headrace dedup"),
        tag("h1", subject),
        tag(
            "p.verdict", f"{verb} {_share(duplicates, documents)} of {describe_count(documents, 'document')}."
        ),
        tag(
            "div.tiles", (tag("div.card", tag("span.dim", t), tag("b", f"{n:,}")) for t, n in counts.items())
        ),
        tag("details", tag("summary", "Settings"), definitions(settings)),
    )


def _sources(sources: Sequence[Json], folder: str, verb: str) -> tuple[str, Content]:
    def by_file(chosen: Sequence[Json], corner: str) -> Markup:
        ranked = sorted(chosen, key=lambda source: -source["duplicates"] / max(source["rows"], 1))
        rows = (
            _row(
                _below(each["file"], folder) or "./",
                f"{each['rows']:,}",
                f"{each['duplicates']:,}",
                _share(each["duplicates"], each["rows"]),
                _bar(each["duplicates"], each["rows"]),
            )
            for each in ranked[:_MOST_SOURCES]
        )
        return table(corner, ["Rows", verb, "Share", ""], tag("tbody", rows))

    folders: dict[str, Json] = {}
    for source in sources:
        name = source["file"].rpartition("/")[0] + "/"
        total = folders.setdefault(name, {"file": name, "rows": 0, "duplicates": 0})
        total["rows"] += source["rows"]
        total["duplicates"] += source["duplicates"]
    note = "Those that lost the largest share come first."
    if len(sources) > _MOST_SOURCES:
        note += f" These are the first {_MOST_SOURCES} of {len(sources):,}; report.json has them all."
    by_folder = by_file(list(folders.values()), "Folder") if 1 < len(folders) < len(sources) else None
    return note, [by_folder, by_file(sources, "File")] if sources else None


def _cluster_sizes(sizes: Sequence[Json], verb: str) -> Content:
    """In ranges that double."""
    clusters: Counter[int] = Counter()
    duplicates: Counter[int] = Counter()
    for size in sizes:
        most = 1 << (size["rows"] - 1).bit_length()
        clusters[most] += size["clusters"]
        duplicates[most] += size["clusters"] * (size["rows"] - 1)
    rows = [
        _row(
            f"{most // 2 + 1:,} to {most:,}" if most > 2 else str(most),
            f"{clusters[most]:,}",
            f"{duplicates[most]:,}",
            _share(duplicates[most], duplicates.total()),
            _bar(duplicates[most], duplicates.total()),
        )
        for most in sorted(clusters)
    ]
    return table("Documents", ["Clusters", verb, "Share of those", ""], tag("tbody", rows)) if rows else None


def _pair(title: str, pair: Json, folder: str, verb: str) -> Markup:
    keeper, removed = pair["keeper"], pair["removed"]
    kept_text, removed_text = _highlighted(keeper["text"], removed and removed["text"])

    def side(role: str, document: Json, text: Content) -> Markup:
        place = f"{role}: {_below(document['file'], folder)}, row {document['row']:,}"
        if document["text"] is None:
            return tag("div", tag("small", place), tag("p.dim", "Its text is in the reference."))
        cut = tag("span.dim", " …") if len(document["text"]) >= EXCERPT_CHARACTERS else None
        return tag("div", tag("small", place), tag("div.text", text, cut, dir="auto", tabindex=0))

    other = side(verb, removed, removed_text) if removed else tag("p.dim", "The rest are copies of it.")
    return tag("article.card", tag("h3", title), tag("div.pair", side("Kept", keeper, kept_text), other))


def _highlighted(first: str | None, second: str | None) -> tuple[Content, Content]:
    if first is None or second is None or first == second:
        return first, second
    words = [_WORDS.findall(text) for text in (first, second)]
    sides: tuple[list[Content], list[Content]] = [], []
    for change, *bounds in difflib.SequenceMatcher(None, words[0], words[1]).get_opcodes():
        for side, its_words, start, stop in zip(sides, words, bounds[::2], bounds[1::2], strict=True):
            if text := "".join(its_words[start:stop]):
                side.append(text if change == "equal" else tag("mark", text))
    return sides


def _stages(stages: Iterable[StageCost]) -> Markup:
    def cells(stage: StageCost) -> Iterator[str]:
        yield from (
            f"{stage.units:,}",
            describe_time(stage.mean_seconds),
            describe_time(stage.slowest_seconds),
        )
        yield from (f"{stage.opens:,}", f"{stage.reads:,}", describe_size(stage.read_bytes))
        yield from (f"{stage.written_files:,}", describe_size(stage.written_bytes))

    headings = ["Units", "Mean unit", "Slowest unit", "Opens", "Reads", "Read", "Files written", "Written"]
    return table("Stage", headings, tag("tbody", (_row(s.name, *cells(s)) for s in stages if s.units)))


def _row(name: str, *cells: Content) -> Markup:
    return tag("tr", tag("th", name, scope="row"), (tag("td", cell) for cell in cells))


def _bar(part: int, whole: int) -> Markup:
    return tag("div.share", tag("div", style=f"width: {_share(part, whole)}"))


def _share(part: int, whole: int) -> str:
    return f"{part / max(whole, 1):.1%}"


def _below(file: str, folder: str) -> str:
    return file.removeprefix(f"{folder}/") if folder else file
