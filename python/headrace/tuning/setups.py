"""What a trial varies: how the files are written, and how the loader reads them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from headrace.loader import IoMode

Format = Literal["parquet", "aligned-parquet", "arrow", "arrow-stream"]

FORMAT_NAMES: dict[Format, str] = {
    "parquet": "pyarrow's Parquet",
    "aligned-parquet": "aligned Parquet",
    "arrow": "IPC file",
    "arrow-stream": "IPC stream",
}
CODECS: dict[Format, tuple[str, ...]] = {
    "parquet": ("none", "snappy", "lz4", "zstd", "gzip", "brotli"),
    "aligned-parquet": ("none",),
    "arrow": ("none", "lz4", "zstd"),
    "arrow-stream": ("none", "lz4", "zstd"),
}


@dataclass(frozen=True)
class Files:
    """One way to store the sample."""

    format: Format
    block_rows: int
    rows_per_file: int
    codec: str = "none"
    dictionary: bool | None = None
    """This and `page_bytes` are for pyarrow's Parquet only."""
    page_bytes: int | None = None
    uneven: bool = False
    """Whether the rows are spread unevenly over as many files."""
    copied: bool = False
    """Whether these are the source's own bytes, which the other fields only approximate."""

    def changed(self, **changes: Any) -> "Files":
        return replace(self, copied=False, **changes)

    def in_format(self, format: Format) -> "Files":
        """Keeps every setting that the format has."""
        if format == self.format:
            return self.changed()
        return self.changed(
            format=format,
            codec=self.codec if self.codec in CODECS[format] else "none",
            dictionary=False if format == "parquet" else None,
            page_bytes=None,
        )

    def write_options(self) -> dict[str, Any]:
        """As `convert` and `datagen` take them."""
        options: dict[str, Any] = {"format": self.format, "block_rows": self.block_rows}
        if self.format == "aligned-parquet":
            return options | {"format": "parquet", "layout": "tuned"}
        if self.format == "parquet":
            options |= {"layout": "general", "page_bytes": self.page_bytes, "dictionary": self.dictionary}
        return {name: value for name, value in options.items() if value is not None} | {"codec": self.codec}


@dataclass(frozen=True)
class Reading:
    """The `Loader` arguments that change its speed and nothing else."""

    threads: int | None = None
    prefetch: int | None = None
    io: IoMode = "auto"

    def loader_options(self) -> dict[str, Any]:
        """Those that are not the default."""
        return {name: value for name, value in vars(self).items() if value != getattr(Reading, name)}


@dataclass(frozen=True)
class Setup:
    files: Files
    reading: Reading = Reading()

    def writing(self, **changes: Any) -> "Setup":
        return replace(self, files=self.files.changed(**changes))

    def read_with(self, **changes: Any) -> "Setup":
        return replace(self, reading=replace(self.reading, **changes))
