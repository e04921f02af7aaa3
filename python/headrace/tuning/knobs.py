"""The settings that are swept, and the values that are tried for each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, get_args

from headrace import _core
from headrace.loader import IoMode
from headrace.tuning.sample import Sample
from headrace.tuning.setups import CODECS, FORMAT_NAMES, Setup
from headrace.units import describe_count

_PAGE_BYTES = (4 << 10, 32 << 10, 256 << 10)
_FILE_COUNTS = (1, 4, 16, 64)
_PREFETCHES = (1, 4, 16)
_SLOW_CODECS = ("gzip", "brotli")


@dataclass(frozen=True)
class Knob:
    title: str
    get: Callable[[Setup], Any]
    set: Callable[[Setup, Any], Setup]
    values: Callable[[Setup, Sample], Iterable[Any]]
    describe: Callable[[Any, Sample], str]
    inapplicable: str = ""
    """Why there may be no other value to try."""

    def variations(self, reference: Setup, sample: Sample) -> list[Setup]:
        values = dict.fromkeys(self.values(reference, sample))
        return [self.set(reference, value) for value in values if value != self.get(reference)]

    def label(self, setup: Setup, sample: Sample) -> str:
        return self.describe(self.get(setup), sample)


def _of_files(field: str) -> tuple[Callable[[Setup], Any], Callable[[Setup, Any], Setup]]:
    return lambda setup: getattr(setup.files, field), lambda setup, value: setup.writing(**{field: value})


def _of_reading(field: str) -> tuple[Callable[[Setup], Any], Callable[[Setup, Any], Setup]]:
    return lambda setup: getattr(setup.reading, field), lambda setup, value: setup.read_with(**{field: value})


def _block_rows(setup: Setup, sample: Sample) -> list[int]:
    unit = sample.block_rows
    return [rows for rows in (unit // 4, unit, 4 * unit, 16 * unit) if 0 < rows <= setup.files.rows_per_file]


def _rows_per_file(setup: Setup, sample: Sample) -> list[int]:
    present = sample.file_count(setup.files.rows_per_file)
    sizes = [sample.whole_batches(-(-sample.rows // count)) for count in _FILE_COUNTS]
    return [rows for rows in sizes if sample.file_count(rows) != present]


def _spreads(setup: Setup, sample: Sample) -> list[bool]:
    return [True] if sample.file_count(setup.files.rows_per_file) > 1 else []


def _threads(_setup: Setup, _sample: Sample) -> list[int]:
    cores = _core.available_cores()
    return [count for count in (1, cores // 4, cores // 2, 2 * cores) if 0 < count != cores]


KNOBS = {
    "format": Knob(
        "Format",
        lambda setup: setup.files.format,
        lambda setup, format: replace(setup, files=setup.files.in_format(format)),
        lambda _, sample: sample.formats,
        lambda format, _: FORMAT_NAMES[format],
    ),
    "block-rows": Knob(
        "Row group or chunk size",
        *_of_files("block_rows"),
        _block_rows,
        lambda rows, _: describe_count(rows, "row"),
        "the files are too short for another size",
    ),
    "codec": Knob(
        "Codec",
        *_of_files("codec"),
        lambda setup, _: [codec for codec in CODECS[setup.files.format] if codec not in _SLOW_CODECS],
        lambda codec, _: "uncompressed" if codec == "none" else codec,
        "aligned Parquet is never compressed",
    ),
    "dictionary": Knob(
        "Dictionary",
        *_of_files("dictionary"),
        lambda setup, _: (False, True) if setup.files.format == "parquet" else (),
        lambda dictionary, _: "dictionary" if dictionary else "no dictionary",
        "only pyarrow's Parquet has this setting",
    ),
    "io": Knob("I/O mode", *_of_reading("io"), lambda *_: get_args(IoMode), lambda io, _: f"io={io}"),
    "threads": Knob(
        "Threads",
        *_of_reading("threads"),
        _threads,
        lambda threads, _: describe_count(threads, "thread") if threads else "default threads",
    ),
    "prefetch": Knob(
        "Prefetch",
        *_of_reading("prefetch"),
        lambda *_: _PREFETCHES,
        lambda batches, _: f"{describe_count(batches, 'batch')} ahead" if batches else "default prefetch",
    ),
    "page-bytes": Knob(
        "Page size",
        *_of_files("page_bytes"),
        lambda setup, _: _PAGE_BYTES if setup.files.format == "parquet" else (),
        lambda size, _: f"{size >> 10} KiB pages" if size else "default pages",
        "only pyarrow's Parquet has this setting",
    ),
    "files": Knob(
        "File count",
        *_of_files("rows_per_file"),
        _rows_per_file,
        lambda rows, sample: describe_count(sample.file_count(rows), "file"),
        "the sample is too short to split",
    ),
    "spread": Knob(
        "File size spread",
        *_of_files("uneven"),
        _spreads,
        lambda uneven, _: "uneven sizes" if uneven else "even sizes",
        "the sample is one file",
    ),
}
"""Those that usually matter most come first, since time may run out."""


def describe_setup(setup: Setup, sample: Sample) -> str:
    """Such as "IPC file, chunks of 12,288 rows, uncompressed, 4 files, io=mmap"."""
    files = setup.files
    noun = "row groups" if files.format.endswith("parquet") else "chunks"
    optional = ("codec", "dictionary", "page-bytes", "files", "threads", "prefetch")
    shown = [name for name in optional if KNOBS[name].get(setup) is not None]
    shown += ["spread"] * files.uneven + ["io"] * (setup.reading.io != "auto")
    return ", ".join(
        [
            "Parquet" if files.copied and files.format == "parquet" else FORMAT_NAMES[files.format],
            f"{noun} of {describe_count(files.block_rows, 'row')}",
            *(KNOBS[name].label(setup, sample) for name in shown),
        ]
    )
