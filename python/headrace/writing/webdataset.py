"""WebDataset: tar files in which a row is the neighbouring members that share a key."""

import pyarrow as pa

from headrace import _core
from headrace.writing.encoder import NativeFile


class WebDatasetEncoder:
    only_copies = False
    takes_slices = True
    empty_bytes = _core.EMPTY_TAR_BYTES

    def __init__(self, schema: pa.Schema) -> None:
        self._native = _core.WebDatasetEncoder(schema)

    def encode(self, block: _core.Batch) -> _core.EncodedBlock:
        return self._native.encode(block)

    def start(self, output: _core.OutputFile) -> NativeFile:
        return NativeFile(self._native.start(output))
