"""Each program in examples/ learns something from tiny generated data."""

import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image
from word_data import documents, write_jsonl, write_tokenizer

import headrace

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def losses_of(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        torch.manual_seed(0)
        runpy.run_path(str(EXAMPLES / name))
        return [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]

    return run


def test_dlrm(tmp_path, losses_of):
    rng = np.random.default_rng(0)
    counts = {
        f"I{n}": pa.array(rng.integers(-1, 99, 2000), mask=rng.random(2000) < 0.1) for n in range(1, 14)
    }
    ids = {f"C{n}": [f"{value:08x}" for value in rng.integers(0, 8, 2000)] for n in range(1, 27)}
    labels = [int(value, 16) % 2 for value in ids["C3"]]
    pq.write_table(pa.table({"label": labels, **counts, **ids}), tmp_path / "day.parquet")
    losses = losses_of("dlrm.py", tmp_path, "--steps", 40)
    assert losses[-1] < 0.7 * losses[0]


def test_language_model_and_its_resume(tmp_path, losses_of):
    (tmp_path / "books.txt").write_text("\n".join(documents(100, seed=1)))
    data = [write_jsonl(tmp_path / "web.jsonl", documents(300)), tmp_path / "books.txt"]
    options = ["--tokenizer", write_tokenizer(tmp_path / "tokenizer"), "--checkpoint", tmp_path / "saved.pt"]
    losses = losses_of("language_model.py", *data, *options, "--steps", 25)
    assert losses[-1] < 0.7 * losses[0]
    assert losses_of("language_model.py", *data, *options, "--steps", 25) == pytest.approx(
        losses[20:], abs=0.002
    )


def test_image_classifier(tmp_path, losses_of):
    with headrace.Writer(tmp_path, format="webdataset", max_rows=32) as writer:
        for row in range(96):
            jpeg = io.BytesIO()
            Image.new("RGB", (80 + row, 72), ["red", "green", "blue"][row % 3]).save(jpeg, "JPEG")
            writer.write_row({"jpg": jpeg.getvalue(), "cls": row % 3})
    losses = losses_of(
        "image_classifier.py", tmp_path / "part-{00000..00002}.tar", "--classes", 3, "--steps", 12
    )
    assert losses[-1] < 0.7 * losses[0]
