"""The pipelines of bench/text_pipelines.py. Each job runs in a fresh process, which need not have Headrace.

Usage: python -m bench.peers.text_loaders JOB_AS_JSON

The peers concatenate their documents and split them anywhere, on whole arrays. That loses no token either,
and costs less than any packer of their own.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

ROWS, SEQUENCE = 32, 2048
SHUFFLED_DOCUMENTS = 10_000
DOCUMENTS_AT_ONCE = 256
SAMPLED_EVERY = 25

Ids: TypeAlias = NDArray[np.int32]
Batch: TypeAlias = tuple[Ids, Ids, Ids]
"""Tokens, segment ids and positions."""


@dataclass(frozen=True)
class Job:
    loader: str
    format: str
    source: str
    """A folder or its URL."""
    files: list[str]
    model: str
    """The SentencePiece file."""
    converted_model: str
    """The same as a tokenizer.json."""
    eos: int
    scratch: str
    """An empty folder, for a cache and the sample."""
    ranks: int
    batches: int
    patience: float
    """Seconds after the first batch at which to stop early."""
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def paths(self) -> list[str]:
        return [f"{self.source}/{name}" for name in self.files]


@cache
def load_tokenizer(library: str, model: str, converted_model: str, threads: int) -> Callable[[Any], Any]:
    """Gives a function from texts to all their ids and the number in each."""
    module = import_module(library)

    def joined(rows: list[Any]) -> tuple[Any, Any]:
        return np.concatenate(rows), [len(row) for row in rows]

    if library == "sentencepiece":
        processor = module.SentencePieceProcessor(model_file=model)
        return lambda texts: joined(processor.encode(texts, out_type="numpy", num_threads=threads))
    if library == "tokenizers":
        module.set_max_threads(threads)
        compiled = module.Tokenizer.from_file(converted_model).compile()
        return lambda texts: joined(
            [np.from_dlpack(row.ids_dlpack) for row in compiled.encode_batch(texts, add_special_tokens=False)]
        )
    tokenizer, awkward = module.Tokenizer.from_sentencepiece(model), import_module("awkward")

    def encode(texts: Any) -> tuple[Any, Any]:
        rows = tokenizer.encode_batch(texts, parallel=threads > 1)
        return awkward.flatten(rows).to_numpy(), awkward.num(rows).to_numpy()

    return encode


def tokenize(job: Job, texts: list[str]) -> Ids:
    options = job.options
    encode = load_tokenizer(options["tokenizer"], job.model, job.converted_model, options.get("threads", 1))
    ids, lengths = encode(texts)
    return np.insert(ids.astype(np.int32, copy=False), np.cumsum(lengths), job.eos)


def concatenate_and_split(job: Job, runs: Iterable[Ids]) -> Iterator[Batch]:
    places = np.arange(ROWS * SEQUENCE, dtype=np.int32)
    rest = places[:0]
    for run in runs:
        rest = np.concatenate([rest, run])
        while len(rest) >= len(places):
            tokens, rest = np.split(rest, [len(places)])
            starts = np.union1d(np.flatnonzero(tokens[:-1] == job.eos) + 1, places[::SEQUENCE])
            lengths = np.diff(starts, append=len(places))
            segments = np.repeat(places[: len(starts)], lengths).reshape(ROWS, -1)
            positions = places - np.repeat(starts.astype(np.int32), lengths)
            yield tokens.reshape(ROWS, -1), segments - (segments[:, :1] - 1), positions.reshape(ROWS, -1)


def datasets_ids(job: Job) -> Iterable[Ids]:
    datasets = import_module("datasets")
    if "://" in job.source:
        import_module("obstore.fsspec").register("s3")
    builder = "parquet" if job.format == "parquet" else "json"
    rows = datasets.load_dataset(builder, data_files=job.paths, split="train", streaming=True)
    rows = rows.shuffle(seed=0, buffer_size=SHUFFLED_DOCUMENTS)
    rows = import_module("datasets.distributed").split_dataset_by_node(rows, 0, job.ranks).repeat(None)
    return (tokenize(job, batch["text"]) for batch in rows.iter(DOCUMENTS_AT_ONCE))


def tokenize_examples(job: Job, records: list[bytes]) -> Ids:
    return tokenize(job, list(map(text_of_example, records)))


def text_of_example(record: bytes) -> str:
    """Of a tf.Example with one feature. Importing TensorFlow's parser would cost each worker seconds."""
    at = 0
    for _ in range(6):  # Features, their entry, its key, its value, its list and the text.
        is_key = record[at : at + 6] == b"\n\x04text"
        at += 1
        while record[at] >= 0x80:
            at += 1
        at += 5 if is_key else 1
    return record[at:].decode()


def grain_ids(job: Job) -> Iterable[Ids]:
    grain = import_module("grain")
    import_module("absl.flags").FLAGS.mark_as_parsed()
    source = grain.sources.ArrayRecordDataSource(job.paths)
    records = grain.MapDataset.source(source).shuffle(seed=0).repeat()[:: job.ranks]
    runs = records.batch(DOCUMENTS_AT_ONCE, batch_fn=partial(tokenize_examples, job))
    runs = runs.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    if workers := job.options["workers"]:
        runs = runs.mp_prefetch(grain.MultiprocessingOptions(num_workers=workers))
    return map(np.asarray, runs)


def tf_data_ids(job: Job) -> Iterable[Ids]:
    tf = import_module("tensorflow")
    model = Path(job.model).read_bytes()
    tokenizer = import_module("tensorflow_text").SentencepieceTokenizer(model, add_eos=True)

    def encode(records: Any) -> Any:
        texts = tf.io.parse_example(records, {"text": tf.io.FixedLenFeature([], tf.string)})["text"]
        return tokenizer.tokenize(texts).flat_values

    files = tf.data.Dataset.from_tensor_slices(job.paths).shard(job.ranks, 0).shuffle(len(job.paths)).repeat()
    records = files.interleave(tf.data.TFRecordDataset, cycle_length=4).shuffle(SHUFFLED_DOCUMENTS)
    runs = records.batch(DOCUMENTS_AT_ONCE).map(encode, num_parallel_calls=os.cpu_count())
    return map(np.asarray, runs.prefetch(2).as_numpy_iterator())


def zephon_ids(job: Job) -> Iterable[Ids]:
    io, work = (import_module(f"zephon.{name}") for name in ("io", "work"))
    is_remote = "://" in job.source
    rows = work.StaticMixtureWorkSource(
        [io.Dataset.from_path("text", job.source)],
        {"text": 1.0},
        shuffle_block_size=SHUFFLED_DOCUMENTS,
        stop_after_passes=100,
    )
    pipeline = import_module("zephon").Pipeline(rows).fetch(1, max_batch=1024)
    pipeline = (pipeline.prefetch(8192) if is_remote else pipeline).batch(DOCUMENTS_AT_ONCE)
    pipeline = pipeline.options(
        io_options=io.StoreOptions(cache=io.CacheOptions(enabled=is_remote, root=f"{job.scratch}/cache")),
        runner="threads" if is_remote else "inline",
        world_size=job.ranks,
        aggregate_dir=f"{job.scratch}/state",
    )
    return (tokenize(job, [record.payload["text"] for record in batch.records]) for batch in pipeline)


def headrace_batches(job: Job) -> Iterator[Batch]:
    import headrace

    pack, world = headrace.Pack(job.model, SEQUENCE), headrace.World(0, job.ranks)
    loader = headrace.Loader(job.source, ROWS, pack=pack, shuffle=True, epochs=None, world=world, cache=False)
    return ((batch["tokens"], batch["segment_ids"], batch["positions"]) for batch in loader)


PEERS = {"datasets": datasets_ids, "grain": grain_ids, "tensorflow-text": tf_data_ids, "zephon": zephon_ids}
# What would otherwise be imported while it is timed.
LATE_IMPORTS = {"zephon": ("pandas", "pyarrow.parquet")}


def usage() -> tuple[float, int]:
    """The CPU-seconds and the peak resident bytes of this process and its children."""
    seconds, kibibytes = time.process_time(), 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            status = (process / "status").read_text()
            if re.search(rf"\nP?Pid:\t{os.getpid()}\n", status):
                kibibytes += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
            if f"\nPPid:\t{os.getpid()}\n" in status:
                ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
                seconds += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return seconds, kibibytes * 1024


def measure(job: Job) -> dict[str, float]:
    for name in (job.loader.replace("-", "_"), job.options.get("tokenizer", "numpy")):
        import_module(name)
    for name in LATE_IMPORTS.get(job.loader, ()):
        import_module(name)
    cpu_start, start = usage()[0], time.perf_counter()
    is_ours = job.loader == "headrace"
    batches = headrace_batches(job) if is_ours else concatenate_and_split(job, PEERS[job.loader](job))
    count, tokens, sample = 0, 0, []
    for count, batch in enumerate(batches, 1):
        if count == 1:
            first, first_cpu = time.perf_counter() - start, usage()[0] - cpu_start
        if any(array.shape != (ROWS, SEQUENCE) or array.max() <= 0 for array in batch):
            raise RuntimeError(f"batch {count} is malformed")
        tokens += int(np.count_nonzero(batch[1]))
        if count % SAMPLED_EVERY == 1:
            sample.append(np.stack(batch))
        seconds = time.perf_counter() - start
        if count == job.batches or seconds > first + job.patience:
            break
    cpu_end, peak = usage()
    np.save(f"{job.scratch}/sample.npy", np.concatenate(sample, axis=1))
    # Only what follows the first batch is extrapolated, so that the start weighs as in a whole run.
    stretch = (job.batches - 1) / (count - 1)
    return {
        "timed_batches": count,
        "first_seconds": first,
        "seconds": first + (seconds - first) * stretch,
        "cpu_seconds": first_cpu + (cpu_end - cpu_start - first_cpu) * stretch,
        "peak_bytes": peak,
        "padding": 1 - tokens / (count * ROWS * SEQUENCE),
    }


if __name__ == "__main__":
    job = Job(**json.loads(sys.argv[1]))
    Path(job.scratch, "figures.json").write_text(json.dumps(measure(job)))
