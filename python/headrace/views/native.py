"""Hands a view's steps to a loader, whose threads call them."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from headrace import _core
from headrace.jobs.plan import digest
from headrace.views import scan
from headrace.views.steps import Select, Step


def attach(stream: _core.Stream, steps: Sequence[Step], schema: pa.Schema) -> None:
    def apply(batch: _core.Batch) -> Iterator[pa.RecordBatch]:
        return scan.apply(steps, pa.record_batch(batch))

    # Choosing columns never changes the order.
    identity = digest([step.identify() for step in steps if not isinstance(step, Select)])
    stream.set_view(apply, schema, int(identity[:16], 16))
