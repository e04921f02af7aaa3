"""What `tokenize` does to the rows of a conversion."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from headrace import _core
from headrace.errors import UsageError
from headrace.pack import Pack, document_settings
from headrace.tokenizing.definition import Definition
from headrace.tokenizing.tokenizer import Tokenizer


@dataclass
class Tokenizing:
    definition: Definition | None
    column: str
    bos: int | None
    eos: int | None
    packing: dict[str, Any] | None
    """Further arguments of `Pack`. Without them, a row is a document."""
    kept: list[str]

    @cached_property
    def _engine(self) -> _core.DocumentEncoder:
        tokenizer = None if self.definition is None else Tokenizer(self.definition)
        if self.packing is None:
            return _core.DocumentEncoder(document_settings(tokenizer, self.column, self.bos, self.eos))
        bos, eos = (False if token is None else token for token in (self.bos, self.eos))
        pack = Pack(tokenizer, column=self.column, bos=bos, eos=eos, **self.packing)
        return _core.DocumentEncoder(pack.native())

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_engine"}

    def settings(self) -> dict[str, object]:
        own = {"column": self.column, "bos": self.bos, "eos": self.eos, "keep": ",".join(self.kept)}
        return own | {"tokenizer": f"{self._engine.fingerprint:016x}"} | (self.packing or {})

    def schema(self, given: pa.Schema) -> pa.Schema:
        self._engine.check(given)
        schema = pa.schema(self._engine)  # type: ignore[arg-type]  # The stubs omit __arrow_c_schema__.
        if clashing := set(self.kept) & set(schema.names):
            raise UsageError(f"column {clashing.pop()!r} cannot be kept, since the ids take its name")
        return pa.schema([*schema, *(given.field(name) for name in self.kept)])

    def apply(
        self, batches: Iterable[pa.RecordBatch], threads: int, on_bad: Callable[[int, str], None]
    ) -> Iterator[pa.RecordBatch]:
        """`on_bad` gets a row, counted over all batches, and the cause. Nulls and bad ones give no row."""
        work = _core.Tokenization(self._engine, threads)
        for batch in batches:
            result = pa.record_batch(work.push(batch.column(self.column), on_bad))
            for name in self.kept:
                result = result.append_column(batch.schema.field(name), batch.column(name))
            yield result.filter(result.column(0).is_valid()) if result.column(0).null_count else result
        if self.packing is not None:
            yield pa.record_batch(work.finish())
