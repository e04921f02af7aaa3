"""Keeps a job from writing where it reads."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from headrace.errors import UsageError


def refuse_overlap(out: Path, suffix: str, sources: Iterable[str], files: Iterable[str]) -> None:
    """No input may lie in `out`, and no source may come to include it. Links are followed.

    Args:
        out: The output folder, which need not exist.
        suffix: That of its shards.
        sources: The absolute paths and globs that were given. URLs among them are passed over.
        files: What they led to.
    """
    folder = Path(os.path.realpath(out))
    hint = "name a folder outside the input"
    for file in filter(os.path.isabs, files):
        if Path(os.path.realpath(file)).is_relative_to(folder):
            raise UsageError(f"{out}: the output overlaps the input {file}", hint)
    shard_name = f"part-00000{suffix}"
    # The second spelling catches a link that lies in a source and leads out of it.
    spellings = (folder, Path(os.path.realpath(out.absolute().parent), out.name))
    for source in filter(os.path.isabs, sources):
        if any(_reaches(Path(source), spelling / shard_name) for spelling in spellings):
            raise UsageError(f"{out}: the output would become part of the input {source}", hint)


def _reaches(source: Path, shard: Path) -> bool:
    root = next(path for path in (source, *source.parents) if path.exists())
    real_root = Path(os.path.realpath(root))
    return shard.is_relative_to(real_root) and _matches(
        source.relative_to(root).parts, shard.relative_to(real_root).parts
    )


def _matches(pattern: Sequence[str], names: Sequence[str]) -> bool:
    """Whether the glob matches the path, or a folder on the way to it."""
    if not pattern or not names:
        return not pattern
    if pattern[0] == "**":
        return _matches(pattern[1:], names) or _matches(pattern, names[1:])
    return fnmatchcase(names[0], pattern[0]) and _matches(pattern[1:], names[1:])
