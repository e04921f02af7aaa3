"""Formats that are records end to end, plain or compressed as a whole."""

from collections.abc import Callable

from headrace import _core
from headrace.writing.encoder import NativeFile
from headrace.writing.settings import WriteSettings

_DEFAULT_LEVELS = {"none": 0, "gzip": 6, "zstd": 3}


def record_files(settings: WriteSettings) -> _core.RecordFiles:
    codec, _, level = (settings.codec or "none").partition(":")
    return _core.RecordFiles(codec, int(level or _DEFAULT_LEVELS[codec]))


class RecordFileEncoder:
    only_copies = False
    takes_slices = True

    def __init__(self, encode: Callable[[_core.Batch], _core.EncodedBlock], settings: WriteSettings) -> None:
        """`encode` gives a block's records, uncompressed."""
        self._encode = encode
        self._files = record_files(settings)
        self.empty_bytes = self._files.empty_bytes

    def encode(self, block: _core.Batch) -> _core.EncodedBlock:
        return self._files.compress(self._encode(block))

    def start(self, output: _core.OutputFile) -> NativeFile:
        return NativeFile(self._files.start(output))
