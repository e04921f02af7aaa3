"""Text to token ids."""

import logging
import os
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray

from headrace import _core, arguments
from headrace.errors import CorruptError, UnsupportedError, UsageError
from headrace.escaping import escape
from headrace.tokenizing.definition import Definition, Roles
from headrace.tokenizing.libraries import load_with_library
from headrace.tokenizing.sources import chat_template_of, definition_of

if TYPE_CHECKING:
    import pyarrow as pa

_log = logging.getLogger("headrace")

# For a file that comes with nothing to say which token has which role.
_USUAL_TOKENS = {
    "bos": ("<s>", "<|begin_of_text|>", "<bos>", "[CLS]"),
    "eos": ("</s>", "<|end_of_text|>", "<eos>", "<|endoftext|>", "[SEP]"),
    "pad": ("<pad>", "[PAD]"),
    "unk": ("<unk>", "[UNK]"),
}


class Tokenizer:
    """Gives exactly the ids that the library which owns the tokenizer's file gives. Threads may share one.

    `source` is a tokenizer.json, a SentencePiece or tiktoken file, a folder that holds one, a name on the
    Hugging Face Hub, or an object of tokenizers, transformers, sentencepiece or tiktoken.
    """

    def __init__(self, source: str | os.PathLike[str] | object) -> None:
        if isinstance(source, Tokenizer):
            vars(self).update(vars(source))
            return
        self.definition = source if isinstance(source, Definition) else definition_of(source)
        self._library: str | None = None
        self.native, special_tokens, roles = self._load(self.definition)
        self._special_tokens = special_tokens | self.definition.special_tokens
        # A SentencePiece model's own word comes before that of settings, which may describe a converted copy.
        self._roles = self.definition.roles | roles

    def _load(self, definition: Definition) -> tuple[_core.Tokenizer, dict[str, int], Roles]:
        content, pattern = definition.content, definition.pattern
        identity = definition.identity or content
        least_size = max(definition.special_tokens.values(), default=-1) + 1
        try:
            engine, special_tokens, roles = _core.load_tokenizer(
                definition.kind, content, identity, pattern, least_size
            )
        except CorruptError as error:
            raise CorruptError(f"{definition.name}: {error}") from None
        except UnsupportedError as feature:
            loaded = load_with_library(definition, str(feature))
            _log.info(escape(f"{definition.name} runs through {loaded.library}, because of {feature}"))
            self._library = loaded.library
            engine = _core.library_tokenizer(loaded.encode, loaded.vocabulary_size, identity, pattern)
            return engine, loaded.special_tokens, loaded.roles
        return engine, dict(special_tokens), dict(roles)

    def encode(self, text: str, *, bos: bool = False, eos: bool = False) -> NDArray[np.int32]:
        """The ids, as a NumPy int32 array."""
        if not isinstance(text, str):
            raise UsageError(f"text must be a string, not {type(text).__name__}")
        return np.frombuffer(self.native.encode(text, *self._framing(bos, eos)), np.int32)

    def encode_batch(
        self, texts: Iterable[Any], *, bos: bool = False, eos: bool = False, threads: int | None = None
    ) -> "pa.ChunkedArray[Any]":
        """A list of ids for each of some strings, or for each row of an Arrow array. A null stays null.

        The result is a `pyarrow.ChunkedArray` of `large_list<int32>`. It is made without the GIL.
        """
        import pyarrow as pa

        options = (
            *self._framing(bos, eos),
            arguments.optional_integer("threads", threads, arguments.THREAD_COUNTS),
        )
        if hasattr(texts, "__arrow_c_array__"):
            chunks = self.native.encode_arrays([texts], *options)
        elif hasattr(texts, "__arrow_c_stream__"):
            chunks = self.native.encode_arrays(pa.chunked_array(cast("Any", texts)).chunks, *options)
        elif isinstance(texts, Iterable) and not isinstance(texts, str | bytes | Mapping):
            chunks = self.native.encode_strings(tuple(texts), *options)
        else:
            raise UsageError(f"texts must be a list of strings or an Arrow array, not {type(texts).__name__}")
        return pa.chunked_array(chunks, cast("Any", pa.large_list(pa.int32())))

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def vocab_size(self) -> int:
        """One more than the largest id, special tokens included."""
        return self.native.vocabulary_size

    @property
    def special_tokens(self) -> Mapping[str, int]:
        """The ids of the special and added tokens, by their text."""
        return MappingProxyType(self._special_tokens)

    @property
    def chat_template(self) -> str | None:
        """The Jinja source that fine-tuning uses, or `None`."""
        return chat_template_of(self.definition)

    @property
    def bos_id(self) -> int | None:
        """`None` if there is no such token, as for `eos_id`, `pad_id` and `unk_id`."""
        return self._id_of("bos")

    @property
    def eos_id(self) -> int | None:
        return self._id_of("eos")

    @property
    def pad_id(self) -> int | None:
        return self._id_of("pad")

    @property
    def unk_id(self) -> int | None:
        return self._id_of("unk")

    @property
    def is_native(self) -> bool:
        """False if `library` does the work, which is many times slower."""
        return self._library is None

    @property
    def library(self) -> str | None:
        """The library that does the work, or `None` if the engine does."""
        return self._library

    @property
    def fingerprint(self) -> str:
        """A hash of the tokenizer's file, or of what decides an object's ids."""
        return f"{self.native.fingerprint:016x}"

    def _id_of(self, role: str) -> int | None:
        usual = next((text for text in _USUAL_TOKENS[role] if text in self._special_tokens), None)
        token = self._roles.get(role, usual)
        token_id = self._special_tokens.get(token) if isinstance(token, str) else token
        return token_id if token_id is not None and 0 <= token_id < self.vocab_size else None

    def _framing(self, bos: bool, eos: bool) -> tuple[int | None, int | None]:
        return self._required_id("bos") if bos else None, self._required_id("eos") if eos else None

    def _required_id(self, role: str) -> int:
        token_id = self._id_of(role)
        if token_id is None:
            raise UsageError(f"{self.name} has no {role.upper()} token")
        return token_id

    def __reduce__(self) -> tuple[type["Tokenizer"], tuple[Definition]]:
        return type(self), (self.definition,)

    def __repr__(self) -> str:
        through = "" if self.is_native else f", through {self._library}"
        return f"<Tokenizer {self.name!r}: {self.vocab_size} ids{through}>"
