"""A folder of generated files that is never mistaken for a whole dataset before it is one.

Many files cannot appear at once, and the folder itself cannot be swapped in, since it may be a mount point.
So until the last file is there the folder holds a marker, named like a shard, on which every reader fails.
"""

import fcntl
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from headrace.errors import UsageError

_RECIPE_PREFIX = "_recipe-"
_MARKER_TEXT = "This dataset is not finished. Run the command that writes it again.\n"


class OutputFolder:
    """`recipe` is whatever decides the files' contents. Files left by the same recipe are kept."""

    def __init__(self, path: Path, names: Sequence[str], recipe: Mapping[str, str | int]) -> None:
        self.files = [path / name for name in names]
        self._path = path
        # The name holds it all: polars refuses a folder with a file of another kind, unless that is empty.
        self._recipe = path / (_RECIPE_PREFIX + ",".join(f"{key}={value}" for key, value in recipe.items()))
        self._marker = (path / "UNFINISHED").with_suffix(self.files[0].suffix)
        self._refuse_other_contents()

    def missing_files(self) -> list[Path]:
        return [file for file in self.files if not file.exists()]

    def is_finished(self) -> bool:
        return not self._marker.exists() and not self.missing_files()

    @contextmanager
    def unfinished(self) -> Iterator[None]:
        """Marks the folder, and keeps other runs out. The mark stays if the body fails."""
        self._path.mkdir(parents=True, exist_ok=True)
        with self._marker.open("w") as marker:
            try:
                fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(
                    f"{self._path}: another run is writing to this folder", hint="wait for it to finish"
                ) from None
            print(_MARKER_TEXT, end="", file=marker, flush=True)
            self._recipe.touch()
            _sync(self._path)
            yield
            _sync(self._path)
            self._marker.unlink()

    def _refuse_other_contents(self) -> None:
        if not self._path.exists():
            return
        if not self._path.is_dir():
            raise UsageError(f"{self._path}: it is not a folder", hint="name a new or empty folder")
        ours = {self._marker, self._path / "lost+found"}
        if self._recipe.exists():
            ours |= {self._recipe, *self.files, *map(_draft_of, self.files)}
        elif other := next(self._path.glob(f"{_RECIPE_PREFIX}*"), None):
            settings = other.name.removeprefix(_RECIPE_PREFIX).replace(",", ", ")
            raise UsageError(
                f"{self._path}: it holds a dataset with other settings: {settings}",
                hint="name a new or empty folder, or delete this one",
            )
        if others := set(self._path.iterdir()) - ours:
            raise UsageError(
                f"{self._path}: it holds other things, such as {min(others).name!r}",
                hint="name a new or empty folder",
            )


@contextmanager
def appearing_whole(file: Path) -> Iterator[Path]:
    """Gives a hidden path to write, which takes the file's name once it is all on storage."""
    draft = _draft_of(file)
    try:
        yield draft
        _sync(draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _draft_of(file: Path) -> Path:
    return file.with_name(f".{file.name}.draft")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
