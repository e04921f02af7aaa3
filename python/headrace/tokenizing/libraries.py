"""Loads a tokenizer that the engine cannot run with the library that owns its file."""

import base64
import importlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from headrace.errors import CorruptError, UnsupportedError
from headrace.tokenizing.definition import ROLES, Definition, Roles


@dataclass(frozen=True)
class LibraryTokenizer:
    library: str
    encode_batch: Callable[[list[str]], list[list[int]]]
    vocabulary_size: int
    special_tokens: dict[str, int] = field(default_factory=dict)
    roles: Roles = field(default_factory=dict)

    def encode(self, texts: list[str]) -> list[list[int]]:
        try:
            return self.encode_batch(texts)
        except Exception as error:  # tokenizers raises Exception itself.
            raise UnsupportedError(f"{self.library} cannot encode it: {error}") from error


def _hugging_face(tokenizers: Any, definition: Definition) -> LibraryTokenizer:
    tokenizer = tokenizers.Tokenizer.from_str(definition.content.decode())
    if hasattr(tokenizer, "compile"):  # From version 1 on.
        tokenizer.truncation = tokenizer.padding = None
        tokenizer = tokenizer.compile()
        encode, added = tokenizer.encode_batch, tokenizer.added_tokens
    else:
        tokenizer.no_truncation()
        tokenizer.no_padding()
        encode, added = tokenizer.encode_batch_fast, tokenizer.get_added_tokens_decoder()
    return LibraryTokenizer(
        "tokenizers",
        lambda texts: [encoding.ids for encoding in encode(texts, add_special_tokens=False)],
        max(tokenizer.get_vocab().values()) + 1,
        {token.content: token_id for token_id, token in added.items()},
    )


def _sentencepiece(sentencepiece: Any, definition: Definition) -> LibraryTokenizer:
    processor = sentencepiece.SentencePieceProcessor(model_proto=definition.content)
    ids = range(processor.vocab_size())
    return LibraryTokenizer(
        "sentencepiece",
        lambda texts: processor.encode(texts, num_threads=1),
        len(ids),
        {processor.id_to_piece(i): i for i in ids if processor.is_control(i) or processor.is_unknown(i)},
        {role: getattr(processor, f"{role}_id")() for role in ROLES},
    )


def _tiktoken(tiktoken: Any, definition: Definition) -> LibraryTokenizer:
    lines = map(bytes.split, filter(bytes.strip, definition.content.splitlines()))
    encoding = tiktoken.Encoding(
        definition.name,
        pat_str=definition.pattern,
        mergeable_ranks={base64.b64decode(token): int(rank) for token, rank in lines},
        special_tokens=definition.special_tokens,
    )
    return LibraryTokenizer(
        "tiktoken", lambda texts: list(map(encoding.encode_ordinary, texts)), encoding.n_vocab
    )


_LOADERS = {
    "huggingface": ("tokenizers", _hugging_face),
    "sentencepiece": ("sentencepiece", _sentencepiece),
    "tiktoken": ("tiktoken", _tiktoken),
}


def load_with_library(definition: Definition, feature: str) -> LibraryTokenizer:
    """`feature` is what the engine lacks."""
    library, load = _LOADERS[definition.kind]
    try:
        module = importlib.import_module(library)
    except ImportError:
        raise UnsupportedError(
            f"{definition.name}: the {library} package is needed for {feature}", f"pip install {library}"
        ) from None
    try:
        return load(module, definition)
    except Exception as error:
        raise CorruptError(f"{definition.name}: {library} cannot load it: {error}") from error
