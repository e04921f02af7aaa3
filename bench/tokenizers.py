"""Time tokenizers on one core, each newly loaded, in one pass over text that it has not seen.

Usage: python -m bench.tokenizers --texts FOLDER TOKENIZER_FILE...
`python -m bench.texts FOLDER` writes the texts, and bench/tokenizers-requirements.txt lists the peers.
"""

import argparse
import base64
import importlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import headrace
from bench.markdown import table
from headrace.tokenizing.definition import Definition
from headrace.tokenizing.sources import definition_of

BATCH_DOCUMENTS = 1000
# gigatoken's names for patterns, by the file's.
GIGATOKEN_PATTERNS = {"qwen": "qwen2"}


@dataclass(frozen=True)
class Contender:
    name: str
    load: Callable[[], Callable[[Any], Any]]
    # Puts a batch in the form that it takes fastest. This is not timed.
    prepare: Callable[["pa.Array[Any]"], Any] = lambda texts: texts.to_pylist()
    rows: Callable[[Any], Iterator[Any]] = iter


@dataclass(frozen=True)
class Pass:
    load_seconds: float
    rate: float
    results: list[Any]


def ours(path: Path) -> Contender:
    def load() -> Callable[[Any], Any]:
        tokenizer = headrace.Tokenizer(path)
        return lambda texts: tokenizer.encode_batch(texts, threads=1)

    return Contender("headrace", load, lambda texts: texts, lambda result: (row.values for row in result))


def gigatoken(path: Path) -> Contender:
    library = importlib.import_module("gigatoken")

    def load() -> Callable[[Any], Any]:
        if path.suffix == ".tiktoken":
            tokenizer = library.Tokenizer.from_tiktoken(path, GIGATOKEN_PATTERNS.get(path.stem))
        else:
            tokenizer = (
                library.Tokenizer if path.suffix == ".json" else library.Tokenizer.from_sentencepiece
            )(path)
        return lambda texts: tokenizer.encode_batch(texts, parallel=False)

    return Contender(
        "gigatoken", load, lambda texts: library.BytesSource(texts.cast(pa.binary()).to_pylist())
    )


def owner(definition: Definition) -> Contender:
    name = "tokenizers" if definition.kind == "huggingface" else definition.kind
    library = importlib.import_module(name)

    def load() -> Callable[[Any], Any]:
        if name == "sentencepiece":
            processor = library.SentencePieceProcessor(model_proto=definition.content)
            return lambda texts: processor.encode(texts, out_type="numpy", num_threads=1)
        if name == "tokenizers":
            library.set_max_threads(1)
            tokenizer = library.Tokenizer.from_str(definition.content.decode()).compile()
            return lambda texts: tokenizer.encode_batch(texts, add_special_tokens=False)
        lines = map(bytes.split, definition.content.splitlines())
        ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
        encoding = library.Encoding("", pat_str=definition.pattern, mergeable_ranks=ranks, special_tokens={})
        return lambda texts: [encoding.encode_to_numpy(text, disallowed_special=()) for text in texts]

    return Contender(name, load, rows=lambda result: (getattr(row, "ids", row) for row in result))


def run_pass(contender: Contender, batches: Sequence["pa.Array[Any]"], patience: float) -> Pass:
    """Stops early once `patience` CPU-seconds are spent. Only the slow contenders do."""
    start = time.process_time()
    encode = contender.load()
    load_seconds = time.process_time() - start
    results, seconds, size = [], 0.0, 0
    for batch in batches:
        texts = contender.prepare(batch)
        start = time.process_time()
        results.append(encode(texts))
        seconds += time.process_time() - start
        size += batch.nbytes
        if seconds > patience:
            break
    return Pass(load_seconds, size / seconds / 1e6, results)


def rows_of(contender: Contender, run: Pass) -> Iterator[Any]:
    return (row for result in run.results for row in contender.rows(result))


def compare(path: Path, text_path: Path, repeats: int, patience: float) -> tuple[list[str], int]:
    """A row of the table, and the number of documents where our ids are not the owner's."""
    batches = [batch["text"] for batch in pq.ParquetFile(text_path).iter_batches(BATCH_DOCUMENTS)]
    fast = [ours(path), gigatoken(path)]
    try:
        fast[1].load()
    except (ValueError, RuntimeError, NotImplementedError):  # It has no Unigram.
        fast.pop()
    passes = [[run_pass(contender, batches, patience) for contender in fast] for _ in range(repeats)]
    typical = {
        contender.name: sorted(runs, key=lambda run: run.rate)[repeats // 2]
        for contender, runs in zip(fast, zip(*passes, strict=True), strict=True)
    }
    reference = owner(definition_of(path))
    typical[reference.name] = run_pass(reference, batches, patience)

    def cell(name: str) -> str:
        return (
            f"{typical[name].rate:.0f} ({typical['headrace'].rate / typical[name].rate:.1f}x)"
            if name in typical
            else "-"
        )

    own = typical["headrace"]
    row = [
        path.name,
        text_path.stem,
        f"{own.rate:.0f}",
        cell("gigatoken"),
        f"{reference.name} {cell(reference.name)}",
    ]
    pairs = zip(rows_of(fast[0], own), rows_of(reference, typical[reference.name]), strict=False)
    differences = sum(not np.array_equal(one, other) for one, other in pairs)
    return [*row, f"{own.load_seconds * 1000:.0f}"], differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizers", type=Path, nargs="+")
    parser.add_argument(
        "--texts", type=Path, required=True, help="a folder of Parquet files with a text column"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--patience", type=float, default=1.0, help="CPU-seconds after which a pass stops")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

    outcomes = [
        compare(path, text_path, arguments.repeats, arguments.patience)
        for path in arguments.tokenizers
        for text_path in sorted(arguments.texts.glob("*.parquet"))
    ]
    print("MB per CPU-second, and Headrace's ratio to each peer\n")
    print(
        table(
            ["Tokenizer", "Text", "Headrace", "gigatoken", "Its own library", "Load, ms"],
            [row for row, _ in outcomes],
        )
    )
    peers = ("gigatoken", "sentencepiece", "tiktoken", "tokenizers")
    print("\n" + ", ".join(f"{name} {version(name)}" for name in peers))
    differences = sum(count for _, count in outcomes)
    print(f"Documents whose ids are not those of the tokenizer's own library: {differences}")
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main())
