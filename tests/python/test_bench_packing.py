import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import run
from small_tokenizers import owner_of

import headrace

TEXTS = [f"document {number} says " + "one two three " * (number % 17) for number in range(300)]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.model"
    path.write_bytes(owner_of("llama2.model").serialized_model_proto())
    return path


@pytest.fixture
def lines(tmp_path):
    path = tmp_path / "texts.jsonl"
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))
    return path


def test_the_batches_are_a_loaders(lines, model):
    digest, tokens = headrace.Digest(), 0
    for batch in headrace.Loader(lines, 32, pack=headrace.Pack(model, 64), steps=1000):
        digest.update(batch)
        tokens += (batch["segment_ids"] > 0).sum()
    result = headrace.bench(lines, tokenizer=model, seq_len=64)
    assert (result.batches, result.tokens, int(result.checksum, 16)) == (1000, tokens, digest.value)
    assert result.padding == pytest.approx(1 - tokens / (1000 * 32 * 64))
    assert result.tokens_per_second == pytest.approx(tokens / result.seconds)


def test_the_command_says_whether_loading_hides(lines, model):
    command = ["bench", lines, "--tokenizer", model, "--seq-len", 64, "--layout", "maxtext", "--steps", 20]
    missed = run(*command, "--step-seconds", 1e-6)
    assert missed.code == 1
    assert "does NOT hide behind the step" in missed.out
    assert run(*command, "--json").json()["bytes_delivered"] == 20 * 32 * 64 * 4 * 6
    assert "loading hides" in run(*command, "--step-seconds", 1e-3, "--pass-mark", 0).out


@pytest.mark.parametrize("accelerators", [1, 2])
def test_an_epoch_of_ids_has_each_once(tmp_path, accelerators):
    pq.write_table(pa.table({"ids": [[7] * size for size in range(1, 100)]}), tmp_path / "ids.parquet")
    result = headrace.bench(tmp_path, seq_len=16, columns=["ids"], epochs=1, accelerators=accelerators)
    assert result.tokens == sum(range(100))


def test_rows_need_not_be_counted(lines, tmp_path):
    digest = headrace.Digest()
    digest.update(pa.table({"text": TEXTS * 2}))
    result = headrace.bench(lines, batch_size=100, epochs=2, summary=tmp_path)
    assert (result.rows, int(result.checksum, 16)) == (600, digest.value)
    assert (result.dataset_rows, result.tokens) == (None, None)
    assert "(1 file)" in run("bench", lines).out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"layout": "hf"}, "nothing is packed"),
        ({"seq_len": 8, "accelerator": "b200"}, "not for packed text"),
        ({"seq_len": 8, "columns": ["a", "b"]}, "one column"),
        ({"step_seconds": 0.001}, "a single step"),
        ({"epochs": 0}, "no rows"),
    ],
)
def test_refusals(lines, options, message):
    with pytest.raises(headrace.UsageError, match=message):
        headrace.bench(lines, **options)
