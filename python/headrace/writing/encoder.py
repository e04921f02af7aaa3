"""What a format gives to `ShardSeries`. `format/shard_writer.h` is the same seam in the engine."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from headrace import _core


class FileWriter(Protocol):
    """One file that is being written. It takes the blocks of its encoder."""

    def size_with(self, block: Any, /) -> int:
        """What `max_bytes` caps, if this block were the file's last."""

    def append(self, block: Any, /) -> None: ...

    def finish(self) -> dict[str, Any] | None:
        """Gives the file's entry in the format's own index, if it has one."""


class Encoder(NamedTuple):
    """Serves all the files of one schema."""

    encode: Callable[[_core.Batch], Any]
    """For any number of threads at once."""
    start: Callable[..., FileWriter]
    """Takes the output file, and its companions if the format has any."""
    empty_bytes: int
    """The size of a file without rows."""
    only_copies: bool = False
    """Whether blocks are stored much as they are, so that other threads would cost more than they save."""
    takes_slices: bool = True
    """Whether a slice of larger arrays is encoded to the same bytes as a copy of it."""
