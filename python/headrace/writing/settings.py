"""How a shard is laid out."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from headrace import _core, arguments
from headrace.errors import UsageError

_SUFFIXES = {
    "parquet": ".parquet",
    "arrow": ".arrow",
    "arrow-stream": ".arrows",
    "mds": ".mds",
    "jsonl": ".jsonl",
    "tfrecord": ".tfrecord",
    "arrayrecord": ".array_record",
    "webdataset": ".tar",
    "megatron": ".bin",
}
# By the suffix of a shard: those of the files that lie beside it, under the same stem.
COMPANIONS = {".bin": (".idx",)}

FORMATS = tuple(_SUFFIXES)
LAYOUTS = ("tuned", "general")
CODECS = ("none", "snappy", "lz4", "zstd", "gzip", "brotli")
IPC_CODECS = ("none", "lz4", "zstd")
# Each codec's name in MDS, which is also its extension, and its levels.
_MDS_CODECS = {
    "none": ("", range(0)),
    "zstd": ("zstd", range(1, 23)),
    "gzip": ("gz", range(1, 10)),
    "brotli": ("br", range(12)),
    "bz2": ("bz2", range(1, 10)),
    "snappy": ("snappy", range(0)),
}
# Streaming's defaults for gzip and brotli are their slowest levels.
_DEFAULT_LEVELS = {"zstd": 3, "gzip": 6, "brotli": 5, "bz2": 9}
# The codecs of each format that is compressed as a whole, and the extensions that they add.
_WHOLE_FILE_CODECS = {
    "jsonl": {"none": "", "gzip": ".gz", "zstd": ".zst"},
    "tfrecord": {"none": "", "gzip": ".gz"},
}
MEGATRON_DTYPES = ("uint16", "int32")
MDS_MOST_BYTES = 2**32 - 1
_MDS_DEFAULT_BYTES = 64 << 20

Encodings: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]]

# pyarrow writes no larger row group, and Parquet counts a page's bytes in 32 bits.
_BLOCK_ROWS = range(1, 2**26 + 1)
_PAGE_BYTES = range(1, 2**31)


@dataclass(frozen=True)
class WriteSettings:
    """None leaves a setting to the layout."""

    format: str = "parquet"
    layout: str = "tuned"
    """Either "tuned", for the speed of reading, or "general", which is pyarrow's defaults."""
    block_rows: int | None = None
    """Rows in a row group or record batch."""
    page_bytes: int | None = None
    codec: str | None = None
    dictionary: bool | None = None
    hashes: Iterable[str] | None = None
    """Those that MDS's index gives of each shard. They become a sorted tuple."""
    encodings: Encodings | None = None
    """MDS encodings, by column. They become a tuple of pairs."""
    dtype: str | None = None
    """That of Megatron's token ids. By default "uint16" if the column's type is within it, or "int32"."""

    def __post_init__(self) -> None:
        arguments.choice("format", self.format, dict.fromkeys(FORMATS))
        arguments.choice("layout", self.layout, dict.fromkeys(LAYOUTS))
        # Sizes become plain integers, so that equal settings compare equal and are valid JSON.
        if self.block_rows is not None:
            object.__setattr__(
                self, "block_rows", arguments.integer("block_rows", self.block_rows, _BLOCK_ROWS)
            )
        if self.page_bytes is not None:
            size = arguments.byte_size("page_bytes", self.page_bytes)
            object.__setattr__(self, "page_bytes", arguments.integer("page_bytes", size, _PAGE_BYTES))
        if self.format == "mds":
            self._settle_mds()
        elif self.hashes is not None or self.encodings is not None:
            name = "encodings" if self.hashes is None else "hashes"
            raise UsageError(f"{name} is a setting of MDS, not of {self.format}", hint="leave it out")
        else:
            object.__setattr__(self, "codec", _checked_codec(self.codec, self.format))
        if self.dtype is not None:
            if self.format != "megatron":
                raise UsageError(
                    f"dtype is a setting of Megatron files, not of {self.format}", "leave it out"
                )
            arguments.choice("dtype", self.dtype, dict.fromkeys(MEGATRON_DTYPES))
        if not isinstance(self.dictionary, bool | None):
            raise UsageError(f"dictionary must be True, False or None, not {self.dictionary!r}")
        if self.format != "parquet" and (self.page_bytes is not None or self.dictionary):
            name = "dictionary" if self.dictionary else "page_bytes"
            raise UsageError(f"{name} is a setting of Parquet, not of {self.format}", hint="leave it out")

    @property
    def codec_name(self) -> str:
        return (self.codec or "none").partition(":")[0]

    @property
    def codec_level(self) -> int | None:
        """For the formats whose codecs take one."""
        level = (self.codec or "").partition(":")[2]
        return int(level) if level else _DEFAULT_LEVELS.get(self.codec_name)

    @property
    def suffix(self) -> str:
        if self.format == "mds" and self.codec_name != "none":
            return f".mds.{_MDS_CODECS[self.codec_name][0]}"
        if self.format in _WHOLE_FILE_CODECS:
            return _SUFFIXES[self.format] + _WHOLE_FILE_CODECS[self.format][self.codec_name]
        return _SUFFIXES[self.format]

    def shard_bytes(self, max_rows: int | None, max_bytes: int | None) -> int | None:
        """The cap on a shard's size. MDS always has one, since a shard is built in memory."""
        if self.format != "mds":
            return max_bytes
        if max_bytes is None:
            return _MDS_DEFAULT_BYTES if max_rows is None else MDS_MOST_BYTES
        if max_bytes > MDS_MOST_BYTES:
            raise UsageError("an MDS shard must be smaller than 4 GiB", "lower max_bytes")
        return max_bytes

    def _settle_mds(self) -> None:
        if self.codec is not None:
            object.__setattr__(self, "codec", _codec_with_level(self.codec, "mds", _MDS_CODECS))
        if self.hashes is not None:
            given = self.hashes if isinstance(self.hashes, list | tuple | set) else [self.hashes]
            known: dict[object, str] = {name: name for name in _core.mds_hashes()}
            hashes = {arguments.choice("a hash", name, known) for name in given}
            object.__setattr__(self, "hashes", tuple(sorted(hashes)))
        if self.encodings is not None:
            object.__setattr__(self, "encodings", _pairs_of_text(self.encodings))


def _checked_codec(codec: str | None, format: str) -> str | None:
    if format == "arrayrecord":
        return _codec_with_level(codec or "zstd", format, ("none", "zstd"))
    if codec is None:
        return None
    if format in _WHOLE_FILE_CODECS:
        return _codec_with_level(codec, format, _WHOLE_FILE_CODECS[format])
    codecs = {"parquet": CODECS, "megatron": ("none",), "webdataset": ("none",)}.get(format, IPC_CODECS)
    arguments.choice(f"codec for {format}", codec, dict.fromkeys(codecs))
    return codec


def _codec_with_level(given: object, format: str, codecs: Iterable[str]) -> str:
    """Takes Streaming's names too, and a level as in "zstd:7"."""
    name, has_level, level = str(given).partition(":")
    names: dict[object, str] = {codec: codec for codec in codecs}
    names |= {short: codec for short, codec in (("gz", "gzip"), ("br", "brotli")) if codec in names}
    codec = arguments.choice(f"codec for {format}", name, names)
    levels = _MDS_CODECS[codec][1]
    if has_level and level not in map(str, levels):
        known = f"its levels are {levels[0]} to {levels[-1]}" if levels else "it has no levels"
        raise UsageError(f"the codec {codec} has no level {level!r}", known)
    return codec + has_level + level


def _pairs_of_text(encodings: Any) -> tuple[tuple[str, str], ...]:
    try:
        pairs = dict(encodings).items()
    except (TypeError, ValueError):
        pairs = None
    if pairs is None or not all(isinstance(text, str) for pair in pairs for text in pair):
        raise UsageError(f"encodings must map column names to MDS encodings, not {encodings!r}")
    return tuple(sorted(pairs))
