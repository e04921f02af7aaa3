"""What views ask of a schema. Unlike conditions, it does without pyarrow.compute, which is slow to import."""

import pyarrow as pa

from headrace.errors import UsageError


def no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.record_batch([pa.nulls(0, field.type) for field in schema], schema=schema)


def require_column(name: str, schema: pa.Schema) -> None:
    if name not in schema.names:
        import difflib

        close = difflib.get_close_matches(name, schema.names, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"there are {', '.join(schema.names[:10])}"
        raise UsageError(f"there is no column {name!r}", hint)
