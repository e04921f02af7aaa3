"""What a cell of the matrix is made of."""

from dataclasses import dataclass
from typing import NamedTuple


class Format(NamedTuple):
    family: str
    """As Headrace's `format=` names it."""
    codec: str
    extension: str

    @property
    def name(self) -> str:
        return self.family if self.codec == "none" else f"{self.family}.{self.codec}"


class Size(NamedTuple):
    name: str
    megabytes: float
    """In memory."""
    files: int


FORMATS = {
    each.name: each
    for each in (
        Format("parquet", "none", ".parquet"),
        Format("parquet", "snappy", ".parquet"),
        Format("parquet", "zstd", ".parquet"),
        Format("arrow", "none", ".arrow"),
        Format("arrow", "lz4", ".arrow"),
        Format("arrow-stream", "none", ".arrows"),
        Format("jsonl", "none", ".jsonl"),
        Format("jsonl", "gzip", ".jsonl.gz"),
        Format("jsonl", "zstd", ".jsonl.zst"),
        Format("csv", "none", ".csv"),
        Format("text", "none", ".txt"),
        Format("mds", "none", ".mds"),
        Format("mds", "zstd", ".mds.zstd"),
        Format("tfrecord", "none", ".tfrecord"),
        Format("tfrecord", "gzip", ".tfrecord.gz"),
        Format("arrayrecord", "zstd", ".array_record"),
        Format("webdataset", "none", ".tar"),
        Format("npy", "none", ".npy"),
        Format("megatron", "none", ".bin"),
    )
}
SIZES = {
    each.name: each
    for each in (
        Size("small", 1, 1),
        Size("medium", 8, 2),
        Size("large", 128, 8),
        Size("huge", 512, 1),
        Size("tiny", 20, 10_000),
    )
}


@dataclass(frozen=True)
class Cell:
    task: str
    format: Format
    shape: str
    size: Size
    is_remote: bool = False
    batch_rows: int | None = None
    """Set only where it is what the cell is about."""
    target: Format | None = None
    """What a conversion writes."""

    @property
    def traits(self) -> dict[str, str]:
        target = f"-to-{self.target.name}" if self.target else ""
        extras = [f"batch-{self.batch_rows}"] * bool(self.batch_rows) + ["minio"] * self.is_remote
        size = "/".join([self.size.name, *extras])
        return {"task": self.task, "format": self.format.name + target, "shape": self.shape, "size": size}

    @property
    def name(self) -> str:
        return "/".join(self.traits.values())


class Group(NamedTuple):
    """One table of the report. Its rows and its columns are named by some of the cells' traits."""

    title: str
    down: tuple[str, ...]
    across: tuple[str, ...]
    cells: list[Cell]
