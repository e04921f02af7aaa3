"""How documents become rows of tokens."""

from __future__ import annotations

import os
from typing import Literal, TypeAlias

from headrace import _core, arguments
from headrace.errors import UsageError
from headrace.tokenizing.tokenizer import Tokenizer

Method: TypeAlias = Literal["best_fit", "first_fit", "concatenate", "none"]
Layout: TypeAlias = Literal["headrace", "maxtext", "hf", "shifted"]
TokenChoice: TypeAlias = bool | int | str | None
TokenizerSource: TypeAlias = str | os.PathLike[str] | object

_WEIGHS_TOKENS = {"documents": False, "tokens": True}
_MOST_OPEN_ROWS = 1 << 16


class Pack:
    """Tokenizes a column of documents, and packs them into rows of `seq_len` tokens.

    By default no token is lost: long documents are split, each ends in EOS, and rows are filled by best fit.

    Args:
        tokenizer: A `Tokenizer`, or whatever that takes. `None` packs a column of token ids.
        seq_len: The tokens in a row.
        column: It holds text or lists of ids. By default `"text"`, or `"tokens"` without a tokenizer.
        method: `"best_fit"` (decreasing), `"first_fit"`, `"concatenate"` (and split anywhere) or `"none"`.
        truncate: Cuts a long document off, keeping its EOS, instead of splitting it.
        bos: What starts a document: `True` for the tokenizer's own, `False`, an id or a special token's text.
            By default nothing, or the tokenizer's own under the `"maxtext"` layout.
        eos: What ends one. By default the tokenizer's own.
        pad: What fills a row. By default the tokenizer's own, or else EOS, or else 0.
        layout: `"headrace"`, or the arrays that `"maxtext"`, `"hf"` or torchtitan (`"shifted"`) expect.
        weights: Whether streams' proportions are of `"documents"` or of `"tokens"`.
        open_rows: How many rows `"first_fit"` chooses from. By default a lane's part of a step.
        prompt: With `completion`, columns of text or of messages to fine-tune on. An example is never split,
            and only its answers have a loss.
        completion: See `prompt`.
        messages: A column of conversations to fine-tune on. The answers are the assistant's messages.
        chat_template: Jinja source, in place of the tokenizer's own.
    """

    def __init__(
        self,
        tokenizer: TokenizerSource | None,
        seq_len: int,
        column: str | None = None,
        *,
        method: Method = "best_fit",
        truncate: bool = False,
        bos: TokenChoice = None,
        eos: TokenChoice = None,
        pad: int | str | None = None,
        layout: Layout = "headrace",
        weights: Literal["documents", "tokens"] = "documents",
        open_rows: int | None = None,
        prompt: str | None = None,
        completion: str | None = None,
        messages: str | None = None,
        chat_template: str | None = None,
    ) -> None:
        self.seq_len = arguments.integer("seq_len", seq_len, range(1, _core.PackSettings.MAX_ROW_LENGTH + 1))
        self.method = method
        self.truncate = bool(truncate)
        self.layout = layout
        self.weights = weights
        self.open_rows = open_rows
        self.tokenizer = None if tokenizer is None else Tokenizer(tokenizer)
        self.chat_template = chat_template
        self.has_examples = (prompt, completion, messages) != (None, None, None)
        self.columns = _columns_of(column, prompt, completion, messages) or [
            "text" if self.tokenizer else "tokens"
        ]
        """Those that are read."""
        self.column = self.columns[-1]
        if self.has_examples and (self.tokenizer is None or method == "concatenate"):
            raise UsageError('examples need a tokenizer, and "concatenate" would split them')
        if messages is not None:
            if bos or eos:
                raise UsageError(
                    "bos and eos cannot be given with messages", "the chat template writes its own"
                )
            bos = eos = False
        if bos is None:
            bos = layout == "maxtext" and self.tokenizer is not None and self.tokenizer.bos_id is not None
        self.bos_id, self.eos_id = choose_framing(self.tokenizer, bos, eos)
        self.pad_id = self._default_pad() if pad is None else _token_id(self.tokenizer, "pad", pad)
        self.native()

    def _default_pad(self) -> int:
        own, unknown = (self.tokenizer.pad_id, self.tokenizer.unk_id) if self.tokenizer else (None, None)
        choices = (own, unknown, -1) if self.layout == "maxtext" else (own, self.eos_id, 0)
        return next(choice for choice in choices if choice is not None)

    def native(self) -> _core.PackSettings:
        settings = document_settings(self.tokenizer, self.column, self.bos_id, self.eos_id)
        settings.has_examples = self.has_examples
        settings.row_length = self.seq_len
        settings.method = arguments.member("method", self.method, _core.Packing)
        settings.truncates = self.truncate
        settings.layout = arguments.member("layout", self.layout, _core.PackLayout)
        settings.pad = self.pad_id
        settings.weighs_tokens = arguments.choice("weights", self.weights, _WEIGHS_TOKENS)
        if self.open_rows is not None:
            if self.method != "first_fit":
                raise UsageError("open_rows is given, but only first fit has any", 'pass method="first_fit"')
            settings.open_rows = arguments.integer("open_rows", self.open_rows, range(1, _MOST_OPEN_ROWS + 1))
        return settings

    def __repr__(self) -> str:
        source = repr(self.tokenizer.name) if self.tokenizer else "ids"
        return f"<headrace.Pack {source} seq_len={self.seq_len} {self.method} layout={self.layout}>"


def _columns_of(
    column: str | None, prompt: str | None, completion: str | None, messages: str | None
) -> list[str]:
    choices = [names for names in ([column], [prompt, completion], [messages]) if set(names) != {None}]
    if len(choices) > 1 or (prompt is None) != (completion is None):
        raise UsageError("give one of column, messages, or prompt with completion")
    return [name for names in choices for name in names if name is not None]


def document_settings(
    tokenizer: Tokenizer | None, column: str, bos: int | None, eos: int | None
) -> _core.PackSettings:
    """Settings that make each document's ids, and pack nothing."""
    settings = _core.PackSettings()
    if tokenizer is not None:
        settings.set_tokenizer(tokenizer.native)
    settings.set_column(arguments.encoded_name("column", column))
    settings.set_framing(bos, eos)
    return settings


def choose_framing(
    tokenizer: Tokenizer | None, bos: TokenChoice, eos: TokenChoice
) -> tuple[int | None, int | None]:
    if eos is None:
        eos = tokenizer is not None
    return (
        None if bos is None or bos is False else _token_id(tokenizer, "bos", bos),
        None if eos is False else _token_id(tokenizer, "eos", eos),
    )


def _token_id(tokenizer: Tokenizer | None, role: str, choice: int | str) -> int:
    if choice is not True and not isinstance(choice, str):
        return arguments.integer(role, choice, range(2**31))
    if tokenizer is None:
        raise UsageError(f"without a tokenizer, {role} must be an id, not {choice!r}")
    found: int | None = (
        getattr(tokenizer, f"{role}_id") if choice is True else tokenizer.special_tokens.get(choice)
    )
    if found is None:
        missing = f"{role.upper()} token" if choice is True else f"special token {choice!r}"
        raise UsageError(f"{tokenizer.name} has no {missing}", f"give {role} as an id, or as False")
    return found
