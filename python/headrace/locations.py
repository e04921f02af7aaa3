"""Turns what a caller gives as a source into names for the engine, and the stores behind them."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from urllib.parse import unquote

from headrace.braces import expand_braces
from headrace.errors import UsageError
from headrace.local_files import expand_home

if TYPE_CHECKING:
    from headrace.remote.stores import Stores

Filesystem: TypeAlias = Any
"""One of pyarrow's or of fsspec's."""

_SCHEME = re.compile(r"[^/]+://")


class Locations(NamedTuple):
    names: list[bytes]
    """Absolute paths, since a pickled dataset may be opened in another working directory, and URLs."""
    stores: Stores | None
    """Unless all are local."""

    def describe(self) -> list[str]:
        names = map(os.fsdecode, self.names)
        return [self.stores.pinned(name) if self.stores and _is_url(name) else name for name in names]

    def shareable(self) -> list[str]:
        """What `locate` takes on another machine. It is refused if that takes credentials."""
        names = map(os.fsdecode, self.names)
        return [self.stores.shareable(name) if self.stores and _is_url(name) else name for name in names]


def locate(source: object, filesystem: Filesystem = None, *, expand: bool = False) -> Locations:
    """Makes no request. With `expand`, a pattern in braces gives each of its names."""
    if isinstance(source, Locations):
        return source
    texts = [_text_of(location) for location in (source if isinstance(source, list | tuple) else [source])]
    if filesystem is not None:
        filesystem, texts = _unwrap(filesystem, texts)
    if expand:
        texts = [name for text in texts for name in _expanded(text, filesystem)]
    if filesystem is None and not any(map(_is_url, texts)):
        return Locations([os.fsencode(_absolute_path(text)) for text in texts], None)

    from headrace.remote.stores import Stores

    stores = Stores()
    if filesystem is None:
        names = [stores.add_url(text) if _is_url(text) else _absolute_path(text) for text in texts]
    else:
        names = [stores.add_path(text, filesystem) for text in texts]
    return Locations([os.fsencode(name) for name in names], stores)


def _text_of(location: object) -> str:
    if not isinstance(location, str | bytes | os.PathLike):
        raise UsageError(f"source must be a path, folder, glob or URL, or a list of them, not {location!r}")
    return os.fsdecode(location)


def _expanded(text: str, filesystem: Filesystem) -> list[str]:
    """A local path that exists is literal, and so is a web URL's query."""
    if "{" not in text or (
        filesystem is None and not _is_url(text) and os.path.lexists(_absolute_path(text))
    ):
        return [text]
    path, mark, query = text.partition("?") if text.startswith(("http://", "https://")) else (text, "", "")
    return [name + mark + query for name in expand_braces(path)]


def _is_url(text: str) -> bool:
    return _SCHEME.match(text) is not None and not text.startswith("file://")


def _absolute_path(text: str) -> str:
    if text.startswith("file://"):
        text = unquote(text.removeprefix("file://").removeprefix("localhost"), errors="surrogateescape")
    return text and str(expand_home(text).absolute())


def _unwrap(filesystem: Filesystem, texts: list[str]) -> tuple[Filesystem, list[str]]:
    """The innermost filesystem and its paths. None for what the engine reads better without it."""
    import pyarrow.fs

    if isinstance(filesystem, pyarrow.fs.SubTreeFileSystem):
        return _unwrap(filesystem.base_fs, [filesystem.base_path + text.lstrip("/") for text in texts])
    if isinstance(filesystem, pyarrow.fs.LocalFileSystem):
        return None, texts
    if isinstance(filesystem, pyarrow.fs.PyFileSystem) and isinstance(
        filesystem.handler, pyarrow.fs.FSSpecHandler
    ):
        filesystem = filesystem.handler.fs
    if isinstance(filesystem, pyarrow.fs.FileSystem):
        from headrace.remote.choice import Url

        urls = [Url.parse(text) if _is_url(text) else text for text in texts]
        return filesystem, [url if isinstance(url, str) else f"{url.host}/{url.path}" for url in urls]
    if not hasattr(filesystem, "cat_file"):
        raise UsageError(
            f"filesystem must be one of pyarrow's or fsspec's, not a {type(filesystem).__name__}"
        )
    paths = [filesystem._strip_protocol(text) for text in texts]
    if type(filesystem).__module__ == "fsspec.implementations.local":
        return None, paths
    if any(map(_is_url, paths)):
        raise UsageError("a web URL is read without filesystem=", "give its login in the URL")
    return filesystem, paths
