"""Tiny text, and a tokenizer of its words."""

import json
import random

import tokenizers

WORDS = [f"w{number}" for number in range(50)]


def write_tokenizer(folder):
    vocabulary = {word: number for number, word in enumerate([*WORDS, "<eos>"])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(["<eos>"])
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "<eos>"}))
    return folder


def documents(count, seed=0):
    """Each counts up from a random word, so there is something to learn."""
    rng = random.Random(seed)
    starts = [rng.randrange(len(WORDS)) for _ in range(count)]
    return [" ".join((WORDS * 2)[start : start + rng.randrange(10, 50)]) for start in starts]


def write_jsonl(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path
