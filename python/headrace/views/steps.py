"""What a view does to each batch that is read. Steps can be pickled and shared by threads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import pyarrow as pa

from headrace.errors import UsageError
from headrace.portable import Portable
from headrace.views.identity import identify, name_of
from headrace.views.schemas import no_rows, require_column


class Where(Portable):
    """It imports pyarrow.compute as it needs it, since that takes longer than a small job."""

    def __init__(self, condition: object, schema: pa.Schema) -> None:
        import pyarrow.compute as pc

        from headrace.views.condition import evaluate, parse_condition

        if not isinstance(condition, str | pc.Expression):
            raise UsageError(f"where takes text or a pyarrow expression, not {condition!r}")
        self._condition = condition
        with self._naming_itself():
            self._expression = parse_condition(condition, schema) if isinstance(condition, str) else condition
            if (kind := evaluate(self._expression, no_rows(schema)).type) != pa.bool_():
                raise UsageError(f"it gives {kind}, not true or false", "compare it with something")

    def apply(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        yield batch.filter(self.passes(batch))

    def passes(self, batch: pa.RecordBatch) -> "pa.Array[Any]":
        """For each row: true, false or null."""
        from headrace.views.condition import evaluate

        with self._naming_itself():
            return evaluate(self._expression, batch).combine_chunks()

    def may_read(self, column: str) -> bool:
        # pyarrow cannot list an expression's fields, but it prints them, unless they are given by position.
        return column in (text := str(self._expression)) or "FieldPath" in text

    def identify(self) -> str:
        from headrace.views.expression_text import spell_expression

        condition = self._condition
        return condition.strip() if isinstance(condition, str) else spell_expression(condition)

    @contextmanager
    def _naming_itself(self) -> Iterator[None]:
        try:
            yield
        except (UsageError, pa.ArrowException, OverflowError) as error:
            place = f"where {' '.join(str(self._condition).split())[:100]!r}"
            hint = getattr(error, "hint", "`headrace inspect` lists the columns and their types")
            raise UsageError(f"{place}: {_first_line(error)}", hint) from None


class Map(Portable):
    def __init__(self, function: Callable[[pa.RecordBatch], object], schema: pa.Schema | None) -> None:
        if not callable(function):
            raise UsageError(f"map takes a function from an Arrow batch to another, not {function!r}")
        if not isinstance(schema, pa.Schema | None):
            raise UsageError(f"schema must be a pyarrow schema, not {schema!r}")
        self._function = function
        self._is_declared = schema is not None
        self.schema = schema

    def learn_schema(self, batches: Iterable[pa.RecordBatch], input_schema: pa.Schema) -> pa.Schema:
        """From the first result with rows, since an empty list of Python values has no type."""
        result = None
        for batch in batches:
            if (result := self._call(batch)).num_rows:
                break
        self.schema = (self._call(no_rows(input_schema)) if result is None else result).schema
        return self.schema

    def apply(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        result = self._call(batch)
        if result.num_rows and self.schema is not None:
            yield from self._conform(result, self.schema).to_batches()

    def identify(self) -> str:
        return identify(self._function)

    def _call(self, batch: pa.RecordBatch) -> pa.Table:
        try:
            result: Any = self._function(batch)
        except Exception as error:
            raise self._error(
                f"{type(error).__name__}: {_first_line(error)}", "correct the function"
            ) from error
        hint = "return a pyarrow batch or table, a dict of columns, or a data frame"
        if not (isinstance(result, Mapping) or hasattr(result, "__arrow_c_stream__")):
            raise self._error(f"it returned {type(result).__name__}", hint)
        try:
            table = pa.table(result)
        except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
            raise self._error(f"its result is not a table: {_first_line(error)}", hint) from error
        if len(set(table.column_names)) < table.num_columns:
            raise self._error("its result has two columns of one name", "use set_column to replace a column")
        return table

    def _conform(self, table: pa.Table, schema: pa.Schema) -> pa.Table:
        if table.schema == schema:
            return table
        hint = "return the same columns and types for every batch, or give Dataset.map a schema"
        if sorted(table.column_names) != sorted(schema.names):
            raise self._error(f"it returned the columns {table.column_names}, not {schema.names}", hint)
        table = table.select(schema.names)
        for field, kind in zip(schema, table.schema.types, strict=True):
            if not (self._is_declared or _holds(field.type, kind)):
                raise self._error(f"column {field.name!r} is {kind}, but was {field.type} at first", hint)
        try:
            return table.cast(schema)
        except (pa.ArrowException, ValueError) as error:
            raise self._error(f"its result does not fit the schema: {_first_line(error)}", hint) from error

    def _error(self, cause: str, hint: str) -> UsageError:
        return UsageError(f"map {name_of(self._function)}: {cause}", hint)


class Select(Portable):
    def __init__(self, columns: list[str], schema: pa.Schema) -> None:
        if not columns or len(set(columns)) < len(columns):
            raise UsageError(f"columns must name one or more columns, each once, not {columns}")
        for name in columns:
            require_column(name, schema)
        self.columns = columns
        self.schema = pa.schema([schema.field(name) for name in columns], schema.metadata)  # type: ignore[arg-type]

    def apply(self, batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        yield batch.select(self.columns)

    def identify(self) -> str:
        return ",".join(self.columns)


Step: TypeAlias = Where | Map | Select


def _holds(wide: pa.DataType, narrow: pa.DataType) -> bool:
    """As a float holds integers, and any type holds nulls."""
    schemas = [pa.schema([("value", kind)]) for kind in (wide, narrow)]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive") == schemas[0]
    except pa.ArrowException:
        return False


def _first_line(error: BaseException) -> str:
    return str(error).partition("\n")[0][:300]
