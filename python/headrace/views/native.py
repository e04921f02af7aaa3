"""Hands a view's steps to a loader, whose threads call them."""

from collections.abc import Iterator

import pyarrow as pa

from headrace import _core
from headrace.dataset import Dataset
from headrace.digests import digest
from headrace.pack import Pack
from headrace.views import scan
from headrace.views.examples import Examples
from headrace.views.steps import Select


def attach(stream: _core.Stream, dataset: Dataset, pack: Pack | None) -> None:
    examples = Examples(pack, dataset.schema) if pack is not None and pack.has_examples else None

    def apply(batch: _core.Batch) -> Iterator[pa.RecordBatch]:
        results = scan.apply(dataset.steps, pa.record_batch(batch))
        return results if examples is None else map(examples.apply, results)

    # Choosing columns never changes the order.
    identities = [step.identify() for step in dataset.steps if not isinstance(step, Select)]
    identities += [examples.identify()] if examples else []
    stream.set_view(apply, (examples or dataset).schema, int(digest(identities), 16), not dataset.steps)
