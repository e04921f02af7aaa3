"""Renders conversations with a tokenizer's chat template, and finds the answers in them."""

import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from os.path import commonprefix
from typing import Any, NoReturn

from headrace.errors import UsageError
from headrace.tokenizing.definition import ROLES
from headrace.tokenizing.tokenizer import Tokenizer

try:
    from jinja2 import TemplateError, TemplateSyntaxError, ext, nodes, parser, sandbox
except ImportError:
    raise UsageError("chat templates need jinja2", "pip install 'headrace[chat]'") from None

Message = Mapping[str, Any]

_BORDER = uuid.uuid4().hex


class BadConversationError(Exception):
    pass


class _Generation(ext.Extension):
    """`{% generation %}`, by which a template marks its answers."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: parser.Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_mark"), [], [], body).set_lineno(line)

    def _mark(self, caller: Callable[[], str]) -> str:
        return f"{_BORDER}{caller()}{_BORDER}"


def _refuse(cause: str) -> NoReturn:
    raise TemplateError(cause)


def _shared_length(first: str, second: str) -> int:
    return len(commonprefix([first, second]))  # noqa: RUF071  # These are not paths.


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


class ChatTemplate:
    """It runs in Jinja's sandbox, with the settings that templates on the Hugging Face Hub are written for.

    It has no clock, so that a conversation gives the same tokens on any day.
    """

    def __init__(self, source: str, tokens: Mapping[str, str]) -> None:
        self.source = source
        environment = sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, ext.loopcontrols]
        )
        environment.filters["tojson"] = _to_json
        try:
            self._template = environment.from_string(source, {"raise_exception": _refuse, **tokens})
        except TemplateSyntaxError as error:
            raise UsageError(f"the chat template: line {error.lineno}: {error.message}") from None

    @classmethod
    def of(cls, tokenizer: Tokenizer, source: str | None) -> "ChatTemplate":
        """By default the tokenizer's own."""
        if tokenizer.definition.kind != "huggingface":
            raise UsageError(
                f"{tokenizer.name} would encode a chat template's special tokens as ordinary text",
                "use the model's tokenizer.json",
            )
        source = source or tokenizer.chat_template
        if source is None:
            raise UsageError(f"{tokenizer.name} has no chat template", "pass chat_template=")
        texts = {token_id: text for text, token_id in tokenizer.special_tokens.items()}
        ids = {role: getattr(tokenizer, f"{role}_id") for role in ROLES}
        return cls(source, {f"{role}_token": texts[found] for role, found in ids.items() if found in texts})

    def parts(self, messages: Sequence[Message], first_answer: int = 0) -> list[str]:
        """The text, cut into context and answer in turn. Messages before `first_answer` are context."""
        whole = self._render(messages)
        if _BORDER in whole:
            parts = whole.split(_BORDER)
            earlier = self._render(messages[:first_answer]).count(_BORDER) if first_answer else 0
            return ["".join(parts[: earlier + 1]), *parts[earlier + 1 :]]
        borders = [0]
        for place in range(first_answer, len(messages)):
            if messages[place].get("role") == "assistant":
                borders += self._find_answer(whole, messages[: place + 1], borders[-1])
        if len(borders) == 1:
            raise BadConversationError('it has no message whose "role" is "assistant" to train on')
        return [whole[start:end] for start, end in pairwise([*borders, len(whole)])]

    def _find_answer(self, whole: str, messages: Sequence[Message], after: int) -> tuple[int, int]:
        """An answer is what its message adds to the prompt for it."""
        prompt = self._render(messages[:-1], add_generation_prompt=True) if len(messages) > 1 else ""
        answered = self._render(messages)
        if prompt and answered.startswith(prompt) and whole.startswith(answered):
            return len(prompt), len(answered)
        # Some templates write a turn differently once another follows it.
        content = str(messages[-1].get("content", "")).strip()
        start = whole.find(content, max(after, _shared_length(prompt, whole)))
        if not content or start < 0 or content not in answered:
            raise BadConversationError(
                f"message {len(messages) - 1} cannot be found in the chat template's text; "
                "mark the template's answers with {% generation %}"
            )
        end = start + len(content)
        return start, end + _shared_length(answered.rpartition(content)[2], whole[end:])

    def _render(self, messages: Sequence[Message], *, add_generation_prompt: bool = False) -> str:
        try:
            return self._template.render(messages=messages, add_generation_prompt=add_generation_prompt)
        except (TemplateError, TypeError, LookupError) as error:
            raise BadConversationError(f"the chat template refuses it: {error}") from None
