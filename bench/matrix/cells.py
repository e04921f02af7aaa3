"""The cells. Each group varies one thing, and holds the rest at mixed rows in 8 large local files."""

from collections.abc import Iterator
from itertools import chain, product

from bench.matrix.cell import FORMATS, SIZES, Cell, Group

_ONLY_SHAPE = {"text": "lines", "webdataset": "thumbnails", "npy": "packed", "megatron": "tokens"}
_ALL = " ".join(FORMATS)
_WRITTEN = " ".join(name for name in FORMATS if name not in ("csv", "text", "npy"))
_COMMON = "parquet.snappy arrow jsonl mds tfrecord"
_JOB_SIZES = "small large large@minio"


def _cells(
    tasks: str, formats: str, sizes: str = "large", shapes: str = "", batches: str = "0"
) -> Iterator[Cell]:
    """Every combination of their words. A size may end in "@minio", and a format in ">" and a target."""
    for task, name, shape, size, rows in product(
        tasks.split(), formats.split(), shapes.split() or [""], sizes.split(), batches.split()
    ):
        source, _, target = name.partition(">")
        size_name, _, place = size.partition("@")
        yield Cell(
            task,
            FORMATS[source],
            shape or _ONLY_SHAPE.get(source, "mixed"),
            SIZES[size_name],
            is_remote=bool(place),
            batch_rows=int(rows) or None,
            target=FORMATS.get(target),
        )


def _group(title: str, down: str, across: str, *cells: Iterator[Cell]) -> Group:
    return Group(title, tuple(down.split()), tuple(across.split()), list(chain(*cells)))


GROUPS = [
    _group(
        "Loader",
        "format",
        "task size",
        _cells("load", _ALL, "small large"),
        _cells("shuffle", _ALL),
        _cells("load", f"{_COMMON} jsonl.zstd csv arrayrecord.zstd webdataset", "huge tiny"),
    ),
    _group(
        "Loader, with an index",
        "format",
        "task",
        _cells("load-indexed shuffle-indexed", "jsonl jsonl.zstd csv tfrecord"),
    ),
    _group(
        "Loader, by kind of row",
        "task format",
        "shape",
        _cells("load", _COMMON, shapes="numbers long-strings ragged"),
        _cells("load", "parquet.snappy arrow jsonl csv", shapes="nulls"),
        _cells("load", "csv", shapes="numbers long-strings"),
        _cells("load", "parquet.snappy mds webdataset", shapes="photos"),
        _cells("load", "parquet.snappy arrow mds", shapes="packed"),
        _cells("shuffle", "parquet.snappy arrow", shapes="numbers nulls long-strings ragged"),
    ),
    _group(
        "Loader, by batch size",
        "format",
        "size",
        _cells("load", _COMMON, "medium", batches="1"),
        _cells("load", _COMMON, batches="32 65536"),
    ),
    _group(
        "Loader, from MinIO",
        "format",
        "task size",
        _cells("load", f"{_COMMON} jsonl.gzip csv arrayrecord.zstd webdataset megatron", "large@minio"),
        _cells("shuffle", "parquet.snappy mds", "large@minio"),
        _cells("load", "parquet.snappy jsonl", "small@minio huge@minio tiny@minio"),
    ),
    _group(
        "Dataset, in order",
        "format",
        "task size",
        _cells("batches", "parquet.snappy arrow jsonl jsonl.gzip jsonl.zstd csv", "small large"),
        _cells("where", "parquet.snappy arrow jsonl"),
        _cells("len", "parquet.snappy arrow jsonl jsonl.gzip csv mds tfrecord arrayrecord.zstd"),
        _cells("len", "parquet.snappy jsonl", "tiny large@minio"),
    ),
    _group(
        "Dataset, at random",
        "format",
        "task size",
        _cells("item take", "parquet parquet.snappy arrow jsonl mds arrayrecord.zstd npy megatron"),
        _cells("take", "parquet.snappy arrow mds", "small tiny large@minio"),
    ),
    _group(
        "Writer",
        "format",
        "task size",
        _cells("write", _WRITTEN, "small large"),
        _cells("write", "parquet.snappy", "huge tiny"),
        _cells("write", "parquet.snappy jsonl mds", "small@minio large@minio"),
        _cells("write-rows", "parquet mds tfrecord", "medium"),
    ),
    _group(
        "Writer, by kind of row",
        "format",
        "shape",
        _cells("write", "parquet parquet.snappy arrow jsonl", shapes="numbers nulls long-strings ragged"),
        _cells("write", "mds tfrecord", shapes="numbers long-strings ragged"),
    ),
    _group(
        "Commands",
        "task format",
        "size",
        _cells("inspect", "parquet.snappy", "small large tiny large@minio"),
        _cells("head", "parquet.snappy arrow jsonl jsonl.gzip csv"),
        _cells("head", "parquet.snappy jsonl", "tiny large@minio"),
        _cells("index verify", "parquet.snappy jsonl jsonl.gzip tfrecord"),
        _cells("index verify", "parquet.snappy", "tiny large@minio"),
        _cells("bench plan", "parquet.snappy", "small large large@minio"),
        _cells("convert", "jsonl>parquet.zstd", "small large huge tiny large@minio"),
        _cells("convert", "parquet.snappy>parquet parquet.snappy>arrow parquet.snappy>jsonl"),
        _cells("convert", "csv>parquet.snappy jsonl.gzip>parquet.snappy arrow>parquet.zstd"),
        _cells("tokenize", "parquet.snappy>parquet jsonl.gzip>parquet", _JOB_SIZES, "documents"),
        _cells("dedup dedup-exact", "jsonl parquet.snappy", _JOB_SIZES, "documents"),
        _cells("datagen", "parquet", _JOB_SIZES),
        _cells("shell-head shell-inspect", "parquet.snappy", "small"),
        _cells("shell-convert", "jsonl>parquet", "small"),
    ),
]
