"""Turns columns of fine-tuning data into what the engine packs: see `token/examples.h`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from headrace.digests import digest
from headrace.errors import UsageError
from headrace.pack import Pack

if TYPE_CHECKING:
    from headrace.tokenizing.chat import ChatTemplate


class Examples:
    """Gives one row for each that it takes."""

    def __init__(self, pack: Pack, given: pa.Schema) -> None:
        self._columns = pack.columns
        self.schema = pa.schema([(pack.column, pa.large_list(pa.large_string()))])
        kinds = [given.field(name).type for name in self._columns]
        self._template: ChatTemplate | None = None
        if pack.tokenizer and all(map(_holds_messages, kinds)):
            from headrace.tokenizing import chat

            self._template = chat.ChatTemplate.of(pack.tokenizer, pack.chat_template)
        elif len(kinds) == 1 or not all(kind in (pa.string(), pa.large_string()) for kind in kinds):
            found = " and ".join(
                f"{name!r} is {kind}" for name, kind in zip(self._columns, kinds, strict=True)
            )
            wanted = "a list of messages" if len(kinds) == 1 else "both text, or both lists of messages"
            raise UsageError(
                f"column {found}, and must be {wanted}", 'a message has a "role" and a "content"'
            )

    def identify(self) -> str:
        return digest([self._columns, self._template and self._template.source])

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [batch.column(name) for name in self._columns]
        examples = self._pair(*columns) if self._template is None else self._render(self._template, columns)
        return pa.record_batch([examples], schema=self.schema)

    def _pair(self, prompts: Any, completions: Any) -> Any:
        texts = pa.concat_arrays(
            [column.cast(pa.large_string()).fill_null("") for column in (prompts, completions)]
        )
        in_turn = np.arange(len(texts)).reshape(2, -1).T.ravel()
        starts: Any = np.arange(0, len(texts) + 1, 2)
        return pa.LargeListArray.from_arrays(starts, texts.take(in_turn), mask=completions.is_null())

    def _render(self, template: "ChatTemplate", columns: "list[pa.Array[Any]]") -> "pa.Array[Any]":
        from headrace.tokenizing.chat import BadConversationError

        def parts(*turns: list[dict[str, Any] | None] | None) -> list[str] | list[str | None] | None:
            if turns[-1] is None:
                return None
            # Arrow gives every message every key.
            messages = [_without_nulls(message or {}) for some in turns for message in some or ()]
            try:
                return template.parts(messages, len(messages) - len(turns[-1]))
            except BadConversationError as error:
                return [str(error), None]

        return pa.array(map(parts, *(column.to_pylist() for column in columns)), self.schema.types[0])


def _holds_messages(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    return (
        is_list
        and pa.types.is_struct(kind.field(0).type)
        and "role" in [field.name for field in kind.field(0).type]
    )


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
