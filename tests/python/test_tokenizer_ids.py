"""Our ids are those of the library that owns the tokenizer."""

import base64
import random

import pyarrow.parquet as pq
import pytest
import sentencepiece
import tiktoken
import tokenizers
from odd_text import assigned_characters, odd_texts, prose
from sample_files import SAMPLES, needs_samples
from small_tokenizers import NATIVE, NOT_NATIVE, encode_with, owner_of
from tiktoken_ext import openai_public

import headrace


def assert_same_ids(tokenizer, owner, texts):
    ours = tokenizer.encode_batch(texts).to_pylist()
    wrong = [
        text for text, ids, right in zip(texts, ours, encode_with(owner, texts), strict=True) if ids != right
    ]
    assert not wrong, f"{len(wrong)} texts differ; the shortest is {min(wrong, key=len)[:2000]!a}"


@pytest.mark.parametrize("name", NATIVE)
def test_odd_text(name):
    tokenizer = headrace.Tokenizer(owner_of(name))
    assert tokenizer.is_native
    assert_same_ids(tokenizer, owner_of(name), odd_texts(seed=name, count=500) + prose()[40:50])


@pytest.mark.parametrize("name", NOT_NATIVE)
def test_the_rest_run_through_their_library(name):
    tokenizer = headrace.Tokenizer(owner_of(name))
    assert (tokenizer.is_native, tokenizer.library) == (False, NOT_NATIVE[name][1])
    assert_same_ids(tokenizer, owner_of(name), odd_texts(seed=name, count=100))


@pytest.mark.parametrize(
    ("name", "context"), [("o200k", "a{0}A{0}1{0} "), ("qwen2", "a\u0345{0}\u0334"), ("t5.json", "\xaa{0}")]
)
def test_every_character_is_treated_as_in_the_same_unicode_version(name, context):
    characters = assigned_characters()
    texts = ["".join(map(context.format, characters[at : at + 50])) for at in range(0, len(characters), 50)]
    assert_same_ids(headrace.Tokenizer(owner_of(name)), owner_of(name), texts)


@pytest.mark.parametrize("name", ["gpt2", "merges out of order", "cl100k", "llama2.model", "t5.model"])
def test_words_longer_than_a_window_of_merges(name):
    rng = random.Random(name)
    alphabets = [" ", "-", "e", "\u4e2d", "\n ", "=-", "etaoin", "\u4e2d\u6587\u306e"]
    texts = ["".join(rng.choices(alphabet, k=rng.randint(4000, 9000))) for alphabet in alphabets]
    assert_same_ids(headrace.Tokenizer(owner_of(name)), owner_of(name), texts)


@pytest.mark.parametrize("name", ["t5.model", "umt5.model", "unsplit and folded"])
def test_unigram_ties_go_by_the_running_score_of_a_long_text(name):
    text = " ".join(odd_texts(seed=1, count=1000) + prose()[:30]).replace("<", "").replace("HTTP", "")
    assert_same_ids(headrace.Tokenizer(owner_of(name)), owner_of(name), [text, text[1001:]])


@pytest.mark.parametrize("name", ["gpt2", "cl100k", "llama2.model", "t5.model"])
def test_new_words_that_recur_before_they_are_cached(name):
    rng = random.Random(name)
    alphabets = ["etaoin", "\u4e2d\u6587\u306e"]
    words = ["".join(rng.choices(rng.choice(alphabets), k=rng.choice([2, 7, 20, 300]))) for _ in range(300)]
    text = " ".join(rng.choice(words[at : at + 4]) + " the" * rng.choice([0, 0, 200]) for at in range(300))
    assert_same_ids(headrace.Tokenizer(owner_of(name)), owner_of(name), [text, text])


def test_ids_survive_a_full_cache():
    rng = random.Random(0)
    texts = [
        " ".join(rng.randbytes(12).hex().translate({48 + i: 103 + i for i in range(10)}) for _ in range(500))
        for _ in range(120)
    ]
    owner = owner_of("cl100k")
    ours = headrace.Tokenizer(owner).encode_batch(texts * 2, threads=1)
    assert ours.to_pylist() == encode_with(owner, texts) * 2


@pytest.mark.parametrize("name", ["qwen2", "o200k", "llama2.model", "t5.model", "t5.json"])
def test_long_runs_finish(name):
    """In quadratic time, each would take hours."""
    tokenizer = headrace.Tokenizer(owner_of(name))
    for unit in ("e", " ", "\n ", "7", "A", "\u4e2d", "\u0301\u0323"):
        assert len(tokenizer.encode(f"a{unit * 300_000}a")) > 0


def _load_owner(path, monkeypatch):
    if path.suffix == ".json":
        return tokenizers.Tokenizer.from_file(str(path))
    if path.suffix == ".model":
        return sentencepiece.SentencePieceProcessor(model_file=str(path))
    ranks = {
        base64.b64decode(token): int(rank) for token, rank in map(str.split, path.read_text().splitlines())
    }
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: ranks)
    return tiktoken.Encoding(**getattr(openai_public, path.stem)())


@needs_samples("tokenizers")
@pytest.mark.parametrize(
    ("file", "vocab_size", "bos", "eos", "pad"),
    [
        ("gpt2.json", 50257, None, 50256, None),
        ("cl100k_base.tiktoken", 100277, None, 100257, None),
        ("o200k_base.tiktoken", 200019, None, 199999, None),
        ("mistral_v1.model", 32000, 1, 2, None),
        ("t5.model", 32000, None, 1, 0),
    ],
)
def test_real_vocabularies_on_c4(file, vocab_size, bos, eos, pad, monkeypatch):
    path = SAMPLES / "tokenizers" / file
    tokenizer = headrace.Tokenizer(path)
    assert tokenizer.is_native
    assert (tokenizer.vocab_size, tokenizer.bos_id, tokenizer.eos_id, tokenizer.pad_id) == (
        vocab_size,
        bos,
        eos,
        pad,
    )
    c4 = pq.read_table(min((SAMPLES / "parquet" / "maxtext-c4").rglob("*.parquet")))["text"].to_pylist()
    assert_same_ids(tokenizer, _load_owner(path, monkeypatch), c4[:300] + odd_texts(seed=file, count=300))
