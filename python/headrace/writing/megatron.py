"""Megatron's indexed datasets. A shard is NAME.bin, and its index is NAME.idx beside it."""

import pyarrow as pa

from headrace import _core
from headrace.writing.encoder import NativeFile
from headrace.writing.settings import WriteSettings


class MegatronEncoder:
    only_copies = True
    takes_slices = True
    empty_bytes = 0

    def __init__(self, schema: pa.Schema, settings: WriteSettings) -> None:
        self._native = _core.MegatronEncoder(schema, settings.dtype)

    def encode(self, block: _core.Batch) -> _core.EncodedBlock:
        return self._native.encode(block)

    def start(self, output: _core.OutputFile, *companions: _core.OutputFile) -> NativeFile:
        return NativeFile(self._native.start(output, *companions))
