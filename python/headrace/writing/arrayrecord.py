"""ArrayRecord, with a group for each record."""

import pyarrow as pa

from headrace import _core
from headrace.writing.encoder import NativeFile
from headrace.writing.settings import WriteSettings

_DEFAULT_ZSTD_LEVEL = 3


class ArrayRecordEncoder:
    only_copies = False
    takes_slices = True
    empty_bytes = _core.EMPTY_ARRAYRECORD_BYTES

    def __init__(self, schema: pa.Schema, settings: WriteSettings) -> None:
        self._examples = _core.ExampleEncoder(schema)
        codec, _, level = str(settings.codec).partition(":")
        self._zstd_level = None if codec == "none" else int(level or _DEFAULT_ZSTD_LEVEL)

    def encode(self, block: _core.Batch) -> _core.EncodedBlock:
        return self._examples.to_arrayrecord(block, self._zstd_level)

    def start(self, output: _core.OutputFile) -> NativeFile:
        return NativeFile(_core.start_arrayrecord(output, self._zstd_level))
