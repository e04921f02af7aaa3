"""The report of `dedup`."""

import json
import random
from html.parser import HTMLParser

import pytest
from command_line import run
from duplicates import OUT_OF_CORE, crawl, new_words, summary, write_jsonl

import headrace

HOSTILE = '</div></style><script>alert("&amp;")</script><img src=x> \x1b \u202e'


class Page(HTMLParser):
    def __init__(self, out):
        super().__init__()
        self.tags, self.text, self.marked = set(), "", []
        self.feed((out / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, _attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data
        if self.lasttag == "mark" and self.rawdata.startswith("</mark>", self.rawdata.find(data) + len(data)):
            self.marked.append(data.strip())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_it_adds_each_stages_cost_to_the_summary(tmp_path, out):
    source = write_jsonl(tmp_path / "in", crawl(count=300), files=2)
    result = headrace.dedup(source, out, **OUT_OF_CORE)
    report = json.loads((out / "report.json").read_text())
    stages = {stage["name"]: stage for stage in report.pop("stages")}
    assert report == summary(out)
    assert stages["sign"]["read_bytes"] >= sum(file.stat().st_size for file in source.iterdir())
    assert stages["write"]["written_bytes"] > result.stored_bytes
    assert stages["match"]["opens"] >= stages["match"]["units"] > 1
    assert 0 < stages["match"]["mean_seconds"] <= stages["match"]["slowest_seconds"]
    text = Page(out).text
    for expected in (
        f"Removed {result.duplicates / 300:.1%} of 300",
        "01.jsonl",
        "Borderline pairs",
        "Slowest",
    ):
        assert expected in text


def test_texts_and_names_stay_text_and_differences_are_marked(tmp_path, out):
    words = " ".join(new_words(random.Random(0), 200))
    rows = [{"text": f"{HOSTILE} {words} {last}"} for last in ("ALPHA", "OMEGA")]
    headrace.dedup(write_jsonl(tmp_path / "<b onclick='x'>", rows), out)
    page = Page(out)
    assert not page.tags & {"script", "img"}
    assert "<b onclick='x'>" in page.text
    assert HOSTILE.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e") in page.text
    assert set(page.marked) == {"ALPHA", "OMEGA"}


def test_references_annotations_and_no_duplicates(tmp_path, out):
    source = write_jsonl(tmp_path / "in", [{"text": "one"}])
    headrace.dedup(source, out)
    assert "Removed 0.0% of 1 document." in Page(out).text
    assert "clusters" not in Page(out).text
    headrace.dedup(source, tmp_path / "second", against=out, annotate=True)
    assert "Marked 100.0%" in Page(tmp_path / "second").text


def test_workers_elsewhere_write_it_too(tmp_path, out):
    source = write_jsonl(tmp_path / "in", crawl(count=100))
    assert run("dedup", source, out, "--executor", "external").out == f"headrace work {out}\n"
    assert headrace.work(out).is_finished
    headrace.dedup(source, tmp_path / "local")
    assert summary(out) == summary(tmp_path / "local")
    assert "Stages" in Page(out).text
