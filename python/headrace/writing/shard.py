"""One file of rows."""

import os

from headrace.writing.series import ArrowSchema, ShardSeries
from headrace.writing.settings import WriteSettings


class ShardFile(ShardSeries):
    """A file that appears whole at `commit()`, or not at all. Until then it is `.NAME.draft`, beside `path`.

    Its bytes do not depend on how the rows were batched. Batches of `block_rows` rows are the cheapest.
    """

    def __init__(self, path: str | os.PathLike[str], schema: ArrowSchema, settings: WriteSettings) -> None:
        super().__init__(lambda _: path, schema, settings, keep_empty=True)
