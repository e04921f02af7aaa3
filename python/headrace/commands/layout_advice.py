"""Rules that find what makes a layout slow to read, and say how to write it instead."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from headrace.commands.layout import ColumnLayout, Layout
from headrace.units import describe_count, describe_size

# With fewer files or blocks than this, their overhead is too small to matter whatever their size.
_MANY = 100
_SMALL_FILE_BYTES = 4_000_000
_SMALL_BLOCK_ROWS = 1000
_SMALL_BLOCK_BYTES = 1_000_000
_HUGE_BLOCK_BYTES = 512_000_000
# In shorter blocks, page headers outweigh what an encoding or a codec does.
_ROWS_TO_JUDGE_COLUMNS = 1000
_WORTHWHILE_SAVING = 0.1
_SLOW_CODECS = {"gzip", "brotli"}


@dataclass(frozen=True)
class Advice:
    rule: str
    """A name that stays the same when the wording changes."""
    problem: str
    remedy: str
    columns: list[str] = field(default_factory=list)


def advise(layout: Layout) -> list[Advice]:
    if layout.uncounted_files:
        return list(_no_index(layout))
    rules = [_small_files, _small_blocks, _huge_blocks, _delegated_columns]
    if layout.block_rows.mean >= _ROWS_TO_JUDGE_COLUMNS:
        rules += [_useless_dictionaries, _useless_compression, _slow_codecs]
    return [advice for rule in rules for advice in rule(layout)]


def _no_index(layout: Layout) -> Iterator[Advice]:
    yield Advice(
        "no-index",
        f"The rows of {describe_count(layout.uncounted_files, 'file')} are not counted, "
        "so len() and dataset[i] first read everything.",
        "Run `headrace index` on their folder.",
    )


def _small_files(layout: Layout) -> Iterator[Advice]:
    if layout.files >= _MANY and layout.file_bytes.mean < _SMALL_FILE_BYTES:
        yield Advice(
            "small-files",
            f"The {layout.files:,} files average {describe_size(layout.file_bytes.mean)}, "
            "and each one must be opened before the first batch.",
            "Merge them into files of 100 MB or more.",
        )


def _small_blocks(layout: Layout) -> Iterator[Advice]:
    rows, size = layout.block_rows.mean, layout.block_bytes.mean
    is_small = rows < _SMALL_BLOCK_ROWS and size < _SMALL_BLOCK_BYTES
    # Where each file is one block, it is the files that are small.
    if is_small and layout.blocks >= _MANY and layout.blocks > layout.files:
        yield Advice(
            "small-blocks",
            f"A {layout.block_noun} averages {describe_count(rows, 'row')} and {describe_size(size)}, "
            "so much of the time goes on metadata and small reads.",
            f"Write at least {_SMALL_BLOCK_ROWS:,} rows, better a batch, to each {layout.block_noun}.",
        )


def _huge_blocks(layout: Layout) -> Iterator[Advice]:
    if layout.block_bytes.largest > _HUGE_BLOCK_BYTES:
        yield Advice(
            "huge-blocks",
            f"The largest {layout.block_noun} holds about {describe_size(layout.block_bytes.largest)}, "
            "so it is read piece by piece, and shuffling by blocks hardly mixes the rows.",
            f"Write 10 to 100 MB to each {layout.block_noun}.",
        )


def _delegated_columns(layout: Layout) -> Iterator[Advice]:
    if columns := [column for column in layout.columns if column.delegated]:
        yield Advice(
            "delegated-columns",
            f"pyarrow decodes {_count(columns)} of a rare type, which is slower.",
            "Leave them out with columns=, or store them as numbers, strings, bytes, lists or structs.",
            _names(columns),
        )


def _useless_dictionaries(layout: Layout) -> Iterator[Advice]:
    columns, excess = [], 0
    for column in layout.columns:
        width = _plain_width(column)
        is_encoded = any("DICTIONARY" in encoding for encoding in column.encodings)
        if width and is_encoded and column.uncompressed_bytes > 1.05 * width * layout.rows:
            columns.append(column)
            excess += column.uncompressed_bytes - width * layout.rows
    if columns:
        yield Advice(
            "useless-dictionaries",
            f"Dictionary encoding adds {describe_size(excess)} to {_count(columns)} of nearly unique values, "
            "and a look-up to every value read.",
            "Write them without a dictionary (pyarrow: use_dictionary=False, or a list of the others).",
            _names(columns),
        )


def _useless_compression(layout: Layout) -> Iterator[Advice]:
    columns = [
        column
        for column in layout.columns
        if set(column.codecs) - {"none"}
        and column.stored_bytes > (1 - _WORTHWHILE_SAVING) * column.uncompressed_bytes
    ]
    if _is_notable_share(columns, layout):
        yield Advice(
            "useless-compression",
            f"Compression saves under {_WORTHWHILE_SAVING:.0%} on {_count(columns)}, "
            "but all their bytes must be decompressed.",
            "Write them uncompressed.",
            _names(columns),
        )


def _slow_codecs(layout: Layout) -> Iterator[Advice]:
    columns = [column for column in layout.columns if _SLOW_CODECS.intersection(column.codecs)]
    if _is_notable_share(columns, layout):
        codecs = sorted(_SLOW_CODECS & {codec for column in columns for codec in column.codecs})
        yield Advice(
            "slow-codecs",
            f"Decompressing {' and '.join(codecs)} is slow, and {_count(columns)} need it.",
            "Use zstd, which is about as small and decompresses faster.",
            _names(columns),
        )


def _plain_width(column: ColumnLayout) -> int | None:
    """The bytes that a number, date or time takes in Parquet's PLAIN encoding."""
    import pyarrow as pa

    if pa.types.is_floating(column.type):
        return column.type.bit_width // 8
    if pa.types.is_integer(column.type) or (pa.types.is_temporal(column.type) and not column.delegated):
        return max(4, column.type.bit_width // 8)
    return None


def _is_notable_share(columns: list[ColumnLayout], layout: Layout) -> bool:
    total = sum(column.uncompressed_bytes for column in layout.columns)
    return sum(column.uncompressed_bytes for column in columns) > total / 20


def _count(columns: list[ColumnLayout]) -> str:
    return describe_count(len(columns), "column")


def _names(columns: list[ColumnLayout]) -> list[str]:
    return [column.name for column in columns]
