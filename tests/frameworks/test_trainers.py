"""The recipes of docs/trainers.md."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from word_data import documents, write_jsonl, write_tokenizer

import headrace


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trainers")
    write_jsonl(folder / "text.jsonl", documents(600))
    write_tokenizer(folder / "tokenizer")
    subprocess.run([sys.executable, Path(__file__).with_name("trainer_runs.py"), folder], check=True)
    return folder


@pytest.mark.parametrize("trainer", ["trainer", "accelerate", "lightning", "torchtitan"])
def test_each_rank_gets_its_own_batches_and_resumes(runs, trainer):
    pack = headrace.Pack(runs / "tokenizer", 128)
    for rank in range(2):
        loader = headrace.Loader(
            runs / "text.jsonl", 4, pack=pack, shuffle=True, steps=6, world=headrace.World(rank, 2)
        )
        expected = [batch["tokens"].tolist() for batch in loader]
        whole, resumed = json.loads((runs / f"{trainer}-{rank}.json").read_text())
        assert whole == expected
        assert resumed == expected[3:]
