"""Whole deduplication pipelines on the peers' MinHash, on one thread. They need no Headrace.

Usage: python -m bench.peers.dedup_pipelines NAME SOURCE_FOLDER OUT_FOLDER

Each reads the files, signs word 5-grams with 14 bands of 8 hashes, keeps the first of each cluster and writes
the kept rows in the input's format. It prints its counts and its CPU time as JSON.

Only datatrove is a pipeline of itself. The others are libraries, so the rest is written here, to be as fast
as NumPy and pyarrow allow. They do less than Headrace: all signatures stay in memory, clusters are transitive
and unconfirmed, nothing is recorded or synced, and for rensa and FastSketchLSH only ASCII is normalised.
"""

import importlib
import itertools
import json
import os
import string
import sys
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Any, TypeAlias

# Before the libraries load: no telemetry, and no pool of threads that would spin.
os.environ |= {"DO_NOT_TRACK": "1", "DAFT_ANALYTICS_ENABLED": "0", "DAFT_PROGRESS_BAR": "0"}
os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"], "1")

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

NGRAM, BANDS, ROWS = 5, 14, 8
HASHES = BANDS * ROWS

Array: TypeAlias = np.ndarray[Any, Any]
Texts: TypeAlias = "pa.StringArray"
Signer: TypeAlias = Callable[[Texts], Array]
"""Gives each text's band keys."""

_CHUNK_BYTES = 16 << 20
# NumPy makes many passes over these, which then stay in the cache.
_SHINGLE_BYTES = 256 << 10
_ODD = np.random.default_rng(0).integers(1 << 63, size=ROWS, dtype=np.uint64) * np.uint64(2) + np.uint64(1)
_MASKS = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_SEPARATORS = (string.punctuation + string.whitespace).encode()
_FOLDED = bytes.maketrans(
    string.ascii_uppercase.encode() + _SEPARATORS, string.ascii_lowercase.encode() + bytes(len(_SEPARATORS))
)
_TEXT_ONLY = pyarrow.json.ParseOptions(pa.schema({"text": pa.string()}), unexpected_field_behavior="ignore")


def shingle_hashes(texts: Texts) -> tuple[Array, Array]:
    """The hashes, and where each text's start. A word is hashed by its first and last 8 bytes."""
    bounds = _offsets(texts).astype(np.int64)
    folded = _bytes_of(texts)[bounds[0] : bounds[-1]].tobytes().translate(_FOLDED) + bytes(9)
    bounds -= bounds[0]
    in_word = np.frombuffer(folded, np.uint8) != 0
    # The last byte of a text is given up to part its words from the next text's.
    in_word[bounds[1:] - 1] = False
    edges = np.flatnonzero(np.diff(in_word, prepend=False))
    starts, sizes = edges[::2], edges[1::2] - edges[::2]
    eights = np.ndarray(len(folded) - 7, np.uint64, folded, strides=(1,))
    words = np.zeros(len(starts) + NGRAM, np.uint64)
    words[: len(starts)] = eights[starts] & _MASKS.take(sizes, mode="clip")
    long = np.flatnonzero(sizes > 8)
    words[long] += eights[starts[long] + sizes[long] - 8] * _ODD[-1]
    words ^= words >> np.uint64(29)
    shingles = words[: len(starts)] * _ODD[0]
    for place in range(1, NGRAM):
        shingles += words[place : place + len(starts)] * _ODD[place]
    shingles ^= shingles >> np.uint64(32)
    # The last four of a text reach into the next, and become copies of its first.
    firsts = np.searchsorted(starts, bounds)
    for back in range(1, NGRAM):
        has = firsts[1:] - back > firsts[:-1]
        shingles[firsts[1:][has] - back] = shingles[firsts[:-1][has]]
    return shingles, firsts.astype(np.uint64)


def on_shingles(sketch: Callable[[Array, Array], Any]) -> Signer:
    def sign(texts: Texts) -> Array:
        offsets = _offsets(texts)
        cuts = np.unique(
            [0, *np.searchsorted(offsets, range(offsets[0], offsets[-1], _SHINGLE_BYTES)), len(texts)]
        )
        pieces = (texts[start:stop] for start, stop in itertools.pairwise(cuts))
        return np.concatenate([band_keys(sketch(*shingle_hashes(piece))) for piece in pieces])

    return sign


def band_keys(signatures: Any) -> Array:
    keys: Array = np.asarray(signatures, np.uint64).reshape(-1, BANDS, ROWS) @ _ODD
    return keys


def rensa() -> Signer:
    """With every shingle. Its faster "rho" sketch samples them."""
    sketch = importlib.import_module("rensa").RMinHash.digest_matrix_from_flat_token_hashes
    return on_shingles(lambda hashes, starts: sketch(hashes, starts, HASHES, 1).to_rows())


def fastsketchlsh() -> Signer:
    sketcher = importlib.import_module("FastSketchLSH").FastSimilaritySketch(size=128, seed=1)
    # Its size must be a power of two.
    return on_shingles(
        lambda hashes, starts: sketcher.batch_csr(hashes, starts, prehashed=True, num_threads=1)[:, :HASHES]
    )


def daft() -> Signer:
    library = importlib.import_module("daft")
    tables = importlib.import_module("daft.recordbatch").MicroPartition
    clean = library.functions.normalize(
        library.col("text"), remove_punct=True, lowercase=True, white_space=True
    )
    hashes = library.functions.minhash(clean, num_hashes=HASHES, ngram_size=NGRAM, hash_function="xxhash")

    def sign(texts: Texts) -> Array:
        signed = tables.from_arrow(pa.table({"text": texts})).eval_expression_list([hashes]).to_arrow()
        return band_keys(signed.column(0).combine_chunks().flatten())

    return sign


def dupekit() -> Signer:
    """It has only character n-grams. Five words are about 25."""
    library = importlib.import_module("dupekit")
    steps = [
        library.Transformation.CleanText("text", "clean"),
        library.Transformation.MinHash("clean", "signature", HASHES, 25, 1),
    ]
    return lambda texts: band_keys(
        library.transform(pa.record_batch({"text": texts}), steps)["signature"].flatten()
    )


def first_of_clusters(keys: Array) -> Array:
    """Whether each document is kept."""
    pairs = []
    for band in keys.T:
        order = np.argsort(band)
        same = np.flatnonzero(band[order[1:]] == band[order[:-1]])
        pairs.append(np.stack([order[same], order[same + 1]]))
    edges, labels = np.concatenate(pairs, axis=1), np.arange(len(keys))
    while (edges := (ends := labels[edges])[:, ends[0] != ends[1]]).size:
        np.minimum.at(labels, edges.max(axis=0), edges.min(axis=0))
        while not np.array_equal(jumped := labels[labels], labels):
            labels = jumped
    kept: Array = labels == np.arange(len(keys))
    return kept


def chunks_of_lines(file: Path) -> Iterator[memoryview]:
    buffer, held = bytearray(_CHUNK_BYTES), 0
    with pa.input_stream(str(file)) as stream:
        while size := stream.readinto(memoryview(buffer)[held:]):
            end = buffer.rfind(b"\n", 0, held + size) + 1
            yield memoryview(buffer)[:end]
            held += size - end
            buffer[:held] = buffer[end : end + held]


def texts_of(file: Path) -> Iterator[Texts]:
    if file.suffix == ".parquet":
        yield from (
            batch[0] for batch in pq.ParquetFile(file).iter_batches(4096, columns=["text"], use_threads=False)
        )  # type: ignore[misc]
        return
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=_CHUNK_BYTES)
    for chunk in chunks_of_lines(file):
        yield from pyarrow.json.read_json(pa.BufferReader(pa.py_buffer(chunk)), options, _TEXT_ONLY)[0].chunks  # type: ignore[misc,arg-type]


def write_kept(file: Path, out: Path, kept: Array) -> int:
    """Returns the rows that it read."""
    row = 0
    if file.suffix == ".parquet":
        stored = pq.ParquetFile(file)
        codec = stored.metadata.row_group(0).column(0).compression.replace("UNCOMPRESSED", "NONE")
        with pq.ParquetWriter(out, stored.schema_arrow, compression=codec, use_dictionary=False) as writer:  # type: ignore[arg-type]
            for batch in stored.iter_batches(4096, use_threads=False):
                writer.write(batch.filter(kept[row : row + len(batch)]))
                row += len(batch)
        return row
    with pa.output_stream(str(out)) as stream:
        for chunk in chunks_of_lines(file):
            starts = np.concatenate([[0], np.flatnonzero(np.frombuffer(chunk, np.uint8) == ord("\n")) + 1])
            runs = np.flatnonzero(np.diff(kept[row : row + len(starts) - 1], prepend=False, append=False))
            stream.write(b"".join(chunk[start:stop] for start, stop in starts[runs].reshape(-1, 2).tolist()))
            row += len(starts) - 1
    return row


def run_assembled(sign: Signer, files: list[Path], out: Path) -> tuple[int, int]:
    kept = first_of_clusters(np.concatenate([sign(texts) for file in files for texts in texts_of(file)]))
    row = 0
    for file in files:
        row += write_kept(file, out / file.name, kept[row:])
    return len(kept), int(kept.sum())


def run_datatrove(source: Path, out: Path) -> tuple[int, int]:
    """Its four stages at their defaults, in this process."""
    executor = importlib.import_module("datatrove.executor").LocalPipelineExecutor
    minhash = importlib.import_module("datatrove.pipeline.dedup.minhash")
    reader = importlib.import_module("datatrove.pipeline.readers").JsonlReader
    writer = importlib.import_module("datatrove.pipeline.writers").JsonlWriter
    signatures, pairs, removals = (str(out / name) for name in ("signatures", "pairs", "removals"))
    stages = [
        [reader(str(source)), minhash.MinhashDedupSignature(signatures)],
        [minhash.MinhashDedupBuckets(signatures, pairs)],
        [minhash.MinhashDedupCluster(pairs, removals)],
        [
            reader(str(source)),
            minhash.MinhashDedupFilter(removals),
            writer(str(out / "data"), compression=None),
        ],
    ]
    for number, stage in enumerate(stages):
        executor(
            stage, tasks=BANDS if number == 1 else 1, workers=1, logging_dir=str(out / f"logs-{number}")
        ).run()
    documents, kept = (
        sum(f.read_bytes().count(b"\n") for f in each.iterdir()) for each in (source, out / "data")
    )
    return documents, kept


SIGNERS = {"rensa": rensa, "fastsketchlsh": fastsketchlsh, "daft": daft, "marin-dupekit": dupekit}


def main(name: str, source: Path, out: Path) -> None:
    """Imports are not timed."""
    pa.set_cpu_count(1)
    out.mkdir(parents=True)
    files = sorted(file for file in source.iterdir() if file.is_file())
    sign = SIGNERS[name]() if name != "datatrove" else None
    for module in () if sign else ("spacy", "datatrove.pipeline.dedup.minhash", "datatrove.pipeline.readers"):
        importlib.import_module(module)
    start, cpu_start = time.perf_counter(), time.process_time()
    documents, kept = run_assembled(sign, files, out) if sign else run_datatrove(source, out)
    times = {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}
    print(json.dumps({"version": metadata.version(name), "documents": documents, "kept": kept, **times}))


def _offsets(texts: Texts) -> Array:
    return np.frombuffer(texts.buffers()[1], np.int32)[texts.offset : texts.offset + len(texts) + 1]  # type: ignore[call-overload,no-any-return]


def _bytes_of(texts: Texts) -> Array:
    return np.frombuffer(texts.buffers()[2], np.uint8)  # type: ignore[call-overload,no-any-return]


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
