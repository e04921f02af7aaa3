"""How a shard is laid out."""

from dataclasses import dataclass

from headrace import arguments
from headrace.errors import UsageError

_SUFFIXES = {"parquet": ".parquet", "arrow": ".arrow", "arrow-stream": ".arrows"}

FORMATS = tuple(_SUFFIXES)
LAYOUTS = ("tuned", "general")
CODECS = ("none", "snappy", "lz4", "zstd", "gzip", "brotli")
IPC_CODECS = ("none", "lz4", "zstd")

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
        if self.codec is not None:
            codecs = CODECS if self.format == "parquet" else IPC_CODECS
            arguments.choice(f"codec for {self.format}", self.codec, dict.fromkeys(codecs))
        if not isinstance(self.dictionary, bool | None):
            raise UsageError(f"dictionary must be True, False or None, not {self.dictionary!r}")
        if self.format != "parquet" and (self.page_bytes is not None or self.dictionary):
            name = "dictionary" if self.dictionary else "page_bytes"
            raise UsageError(f"{name} is a setting of Parquet, not of {self.format}", hint="leave it out")

    @property
    def suffix(self) -> str:
        return _SUFFIXES[self.format]
