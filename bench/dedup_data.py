"""The corpora of the deduplication benchmarks. Each is made once, and kept."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import headrace

FORMATS = {
    "jsonl": ("jsonl", None),
    "jsonl.zst": ("jsonl", "zstd"),
    "json.gz": ("jsonl", "gzip"),
    "parquet": ("parquet", "snappy"),
}
# Runs of letters that a copy shuffles among themselves: Latin, Greek, Cyrillic, Arabic, kana, Han, Hangul.
_CASED = [(0x61, 0x41, 26), (0x3B1, 0x391, 17), (0x430, 0x410, 32)]
_CASELESS = [(0x627, 20), (0x3041, 86), (0x30A1, 90), (0x4E00, 20000), (0xAC00, 11172)]
_REPEATED_SHARE = 0.05
_FILES_OF_COPY = 4
_SHORT_WORDS = 8
_SHORT_FILE_ROWS = 1_000_000


def real_documents(corpus: Path) -> list[str]:
    return [json.loads(line)["text"] for file in sorted(corpus.glob("*.jsonl")) for line in file.open("rb")]


def copies(corpus: Path, data: Path, gigabytes: float, format: str = "jsonl") -> Path:
    """Copies of real text, each under its own substitution of letters, so that no two share a shingle.

    A copy has the corpus's own near duplicates, and a twentieth of its documents again with a line added.
    """
    if format == "jsonl":
        return _made(data / f"dedup-{gigabytes:g}GB-jsonl", lambda to: _write_copies(corpus, to, gigabytes))
    plain, (name, codec) = copies(corpus, data, gigabytes), FORMATS[format]

    def convert(to: Path) -> None:
        for file in sorted(plain.iterdir()):
            headrace.convert(file, to / "one", format=name, codec=codec)
            (shard,) = (to / "one").glob("part-*")
            shard.rename(to / f"{file.stem}.{format}")
            shutil.rmtree(to / "one")

    return _made(data / f"dedup-{gigabytes:g}GB-{format}", convert)


def short_documents(data: Path, count: int) -> Path:
    """Of eight random words. Every third is the same page."""

    def write(to: Path) -> None:
        head, tail = np.frombuffer(b'{"text":"', np.uint8), np.frombuffer(b'"}\n', np.uint8)
        for first in range(0, count, _SHORT_FILE_ROWS):
            rows = min(_SHORT_FILE_ROWS, count - first)
            texts = np.random.default_rng(first).integers(97, 123, (rows, _SHORT_WORDS * 6), np.uint8)
            texts[:, 5::6] = ord(" ")
            texts[-first % 3 :: 3] = np.frombuffer(
                b"Sorry, the page that you wanted cannot be found.", np.uint8
            )
            lines = np.hstack([np.tile(head, (rows, 1)), texts, np.tile(tail, (rows, 1))])
            lines.tofile(to / f"{first // _SHORT_FILE_ROWS:05d}.jsonl")

    return _made(data / f"dedup-short-{count}", write)


def _made(folder: Path, write: Callable[[Path], None]) -> Path:
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}-draft")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        write(draft)
        draft.rename(folder)
    return folder


def _substitution(rng: np.random.Generator) -> NDArray[np.uint32]:
    table = np.arange(0x110000, dtype=np.uint32)
    for lower, upper, count in _CASED:
        order = rng.permutation(count)
        table[lower : lower + count], table[upper : upper + count] = lower + order, upper + order
    for first, count in _CASELESS:
        table[first : first + count] = first + rng.permutation(count)
    return table


def _lines_of_copy(documents: list[str], copy: int) -> list[bytes]:
    rng = np.random.default_rng(copy)
    table = _substitution(rng)
    repeated = rng.choice(len(documents), int(len(documents) * _REPEATED_SHARE), replace=False)
    texts = documents + [f"{documents[number]}\nLast updated {number} days ago." for number in repeated]
    lines = []
    for number in rng.permutation(len(texts)):
        codes = table[np.frombuffer(texts[number].encode("utf-32-le"), np.uint32)]
        row = {"id": f"{copy}-{number}", "text": codes.tobytes().decode("utf-32-le")}
        lines.append(json.dumps(row, ensure_ascii=False).encode() + b"\n")
    return lines


def _write_copies(corpus: Path, to: Path, gigabytes: float) -> None:
    documents, total, copy = real_documents(corpus), 0, 0
    while total < gigabytes * 1e9:
        lines = _lines_of_copy(documents, copy)
        step = -(-len(lines) // _FILES_OF_COPY)
        for part in range(_FILES_OF_COPY):
            total += (to / f"{copy:03d}-{part}.jsonl").write_bytes(
                b"".join(lines[part * step : (part + 1) * step])
            )
        copy += 1
