"""Prints the README's chart, as SVG, from the ratios in docs/benchmarks.md."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
TITLE = "Throughput per CPU-second, as a multiple of each peer's"
NOTE = "Warm local files, on a logarithmic scale. A range runs from the worst case measured to the best."
WIDTH, ROW_HEIGHT, PEER_X, AXIS_X, DECADE_WIDTH = 760, 22, 170, 385, 95
# The chart has its own background, since an image cannot know its page's.
STYLE = """
text { font: 13px sans-serif; fill: #1f2328 } .page { fill: #fff } .faint { fill: #59636e }
line { stroke: #d1d9e0 } .least { fill: #0969da } .most { fill: #9cc7f7 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .page { fill: #0d1117 } .faint { fill: #9198a1 }
  line { stroke: #3d444d } .least { fill: #4493f8 } .most { fill: #24508f }
}
"""


class Bar(NamedTuple):
    job: str
    peer: str
    ratios: list[str]


def find_bars(page: str) -> list[Bar]:
    def section(heading: str) -> str:
        return page.split(f"# {heading}\n")[1].split("\n##", maxsplit=1)[0]

    def cells(heading: str, rows: str, *columns: int, ratio: str = r"^\*?(\d[\d.,]*\d)") -> list[str]:
        table = [
            line.split("|") for line in section(heading).splitlines() if re.match(rf"\| ?({rows})", line)
        ]
        return [found for row in table for at in columns for found in re.findall(ratio, row[at].strip())]

    def large_loads(formats: str) -> list[str]:
        return cells("Loader", formats, 3, 4, ratio=r"\(([\d.,]+)\)")

    def in_text(peer: str) -> list[str]:
        return re.findall(rf"([\d.]+) times {peer}", section("Raw text to packed batches"))[:1]

    dlrm = cells("The DLRM table, text and lists", r"`(?!ipc|cold|first)[a-z]+-\d", 4)
    streaming, dedup = "Beside the streaming loaders", "Deduplication beside its peers"
    return [
        Bar("Reading DLRM Parquet", "the best of polars and pyarrow", dlrm),
        Bar("Reading other Parquet", "the best of polars and pyarrow", cells("Everyday files", "`", 4)),
        Bar("Reading JSONL, CSV", "the best of polars and pyarrow", large_loads("jsonl|csv")),
        Bar("TFRecord, ArrayRecord", "TensorFlow, array_record", large_loads("tfrecord|arrayrecord")),
        Bar("Shuffled shards", "litdata", cells(streaming, r"litdata \d", 3, 5)),
        Bar("", "MosaicML Streaming", cells(streaming, r"MosaicML Streaming \d", 3, 5)),
        Bar("Text to packed batches", "datasets with gigatoken", in_text("datasets with gigatoken")),
        Bar("", "Hugging Face datasets", in_text("datasets")),
        Bar("", "Grain", in_text("Grain")),
        Bar("", "tf.data", in_text("tf.data")),
        Bar("Deduplication", "FastSketchLSH with pyarrow", cells(dedup, "FastSketchLSH", 5)),
        Bar("", "datatrove", cells(dedup, "datatrove", 5)),
    ]


def _value(ratio: str) -> float:
    return float(ratio.replace(",", ""))


def _length(ratio: str) -> float:
    return DECADE_WIDTH * math.log10(_value(ratio))


def _elements(bars: list[Bar]) -> Iterator[str]:
    top, bottom = 52, 52 + ROW_HEIGHT * len(bars)
    yield f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {bottom + 28}">'
    yield f'<style>{STYLE}</style>\n<rect class="page" width="100%" height="100%" rx="6"/>'
    yield f'<text x="12" y="22" style="font-weight: bold">{TITLE}</text>'
    yield f'<text class="faint" x="12" y="40">{NOTE}</text>'
    for tick in ("1", "10", "100", "1,000"):
        x = AXIS_X + _length(tick)
        yield f'<line x1="{x:.0f}" x2="{x:.0f}" y1="{top}" y2="{bottom}"/>'
        yield f'<text class="faint" x="{x:.0f}" y="{bottom + 16}" text-anchor="middle">{tick}&#215;</text>'
    for y, bar in zip(range(top, bottom, ROW_HEIGHT), bars, strict=True):
        least, most = min(bar.ratios, key=_value), max(bar.ratios, key=_value)
        yield f'<text x="12" y="{y + 15}">{bar.job}</text>'
        yield f'<text class="faint" x="{PEER_X}" y="{y + 15}">{bar.peer}</text>'
        for kind, ratio in (("most", most), ("least", least)):
            yield f'<rect class="{kind}" x="{AXIS_X}" y="{y + 4}" width="{_length(ratio):.0f}" height="14"/>'
        label = most if least == most else f"{least}&#8211;{most}"
        yield f'<text x="{AXIS_X + _length(most) + 5:.0f}" y="{y + 15}">{label}&#215;</text>'
    yield "</svg>"


def chart() -> str:
    return "\n".join(_elements(find_bars(PAGE.read_text()))) + "\n"


if __name__ == "__main__":
    print(chart(), end="")
