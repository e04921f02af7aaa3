"""What a format gives to `ShardSeries`. `format/shard_writer.h` is the same seam for native formats."""

from typing import Any, Protocol, TypeVar

from headrace import _core

_Encoded = TypeVar("_Encoded")
_Encoded_contra = TypeVar("_Encoded_contra", contravariant=True)


class FileEncoder(Protocol[_Encoded_contra]):
    """One file that is being written."""

    def fits(self, block: _Encoded_contra, max_bytes: int) -> bool:
        """Whether the finished file would be within `max_bytes`, if this block were its last."""

    def append(self, block: _Encoded_contra) -> None: ...

    def finish(self) -> dict[str, Any] | None:
        """Gives the file's entry in the format's own index, if it has one."""


class Encoder(Protocol[_Encoded]):
    """Serves all the files of one schema."""

    empty_bytes: int
    """The size of a file without rows."""
    only_copies: bool
    """Whether blocks are stored much as they are, so that other threads would cost more than they save."""
    takes_slices: bool
    """Whether a slice of larger arrays is encoded to the same bytes as a copy of it."""

    def encode(self, block: _core.Batch) -> _Encoded:
        """For any number of threads at once."""

    def start(self, output: _core.OutputFile) -> FileEncoder[_Encoded]:
        """A format whose shards have companions is given those files too."""


class NativeFile:
    def __init__(self, writer: _core.ShardWriter) -> None:
        self._writer = writer

    def fits(self, block: _core.EncodedBlock, max_bytes: int) -> bool:
        return self._writer.size_with(block) <= max_bytes

    def append(self, block: _core.EncodedBlock) -> None:
        self._writer.append(block)

    def finish(self) -> None:
        self._writer.finish()
