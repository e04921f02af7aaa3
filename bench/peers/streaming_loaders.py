"""The loaders of bench/streaming_peers.py. Each job runs in a fresh process, which need not have Headrace.

Usage: python -m bench.peers.streaming_loaders JOB_AS_JSON
"""

import importlib
import json
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib import metadata
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow.parquet as pq

from tests.python.streaming_peer import import_streaming

SHARD_BYTES = 16 << 20
SEQUENCE = 2048

Row: TypeAlias = dict[str, Any]
Summary: TypeAlias = tuple[int, int]
"""A batch's rows, and a sum that depends on each of them."""


@dataclass(frozen=True)
class Job:
    action: str
    """"write" or "read"."""
    name: str
    """Of a format or a loader."""
    workload: str
    """"text" or "tokens"."""
    source: str
    scratch: str
    """An empty folder: the output, or the cache."""
    batch_size: int = 0
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def is_remote(self) -> bool:
        return "://" in self.source


def source_rows(job: Job) -> Iterator[Row]:
    for batch in pq.read_table(job.source).to_batches():
        if job.workload == "text":
            yield from batch.to_pylist()
        else:
            tokens: Any = batch["tokens"]
            yield from ({"tokens": row} for row in tokens.flatten().to_numpy().reshape(-1, SEQUENCE))


def write_mds(job: Job, streaming: Any) -> None:
    columns = (
        {"id": "int", "text": "str"} if job.workload == "text" else {"tokens": f"ndarray:int32:{SEQUENCE}"}
    )
    with streaming.MDSWriter(out=job.scratch, columns=columns, size_limit=SHARD_BYTES) as writer:
        for row in source_rows(job):
            writer.write(row)


def write_litdata(job: Job, litdata: Any) -> None:
    if job.workload == "text":
        cache = litdata.streaming.Cache(job.scratch, chunk_bytes=SHARD_BYTES)
    else:
        cache = litdata.streaming.Cache(
            job.scratch, chunk_size=SHARD_BYTES // 4, item_loader=litdata.TokensLoader()
        )
    for number, row in enumerate(source_rows(job)):
        cache[number] = row.get("tokens", row)
    cache.done()
    cache.merge()


def write_array_record(job: Job, module: Any) -> None:
    """Bare bytes, which are cheaper to decode than tf.Example, in the layout for random access."""
    writer = module.ArrayRecordWriter(f"{job.scratch}/rows.array_record", "group_size:1,uncompressed")
    for row in source_rows(job):
        writer.write(
            row["tokens"].tobytes()
            if "tokens" in row
            else row["id"].to_bytes(8, "little") + row["text"].encode()
        )
    writer.close()


def summarise_tokens(tokens: Any) -> Summary:
    return len(tokens), int(tokens[:, 0].sum() + tokens[:, -1].sum())


def summarise_rows(rows: list[Any]) -> Summary:
    """Token rows are stacked, as a trainer needs them. The text is ASCII."""
    if isinstance(rows[0], dict) and "text" in rows[0]:
        return len(rows), sum(row["id"] + len(row["text"]) for row in rows)
    return summarise_tokens(np.stack([row["tokens"] for row in rows] if isinstance(rows[0], dict) else rows))


def torch_batches(dataset: Iterable[Any], job: Job, workers: int) -> Iterable[Summary]:
    """Workers send only the summary, which spares them the cost of sending a batch."""
    if workers > 0:
        data = importlib.import_module("torch.utils.data")
        loader: Iterable[Summary] = data.DataLoader(
            dataset, job.batch_size, num_workers=workers, collate_fn=summarise_rows
        )
        return loader
    # litdata starts again at each iter(), which islice calls.
    rows = (row for row in dataset)
    return map(summarise_rows, iter(lambda: list(islice(rows, job.batch_size)), []))


def read_streaming(job: Job, streaming: Any) -> Iterable[Summary]:
    places = {"remote": job.source, "local": job.scratch} if job.is_remote else {"local": job.source}
    dataset = streaming.StreamingDataset(**places, batch_size=job.batch_size, shuffle=True, predownload=8192)
    return torch_batches(dataset, job, job.options.get("workers", 0))


def read_litdata(job: Job, litdata: Any) -> Iterable[Summary]:
    options = dict(job.options)
    workers = options.pop("workers", 0)
    if job.workload == "tokens":
        options["item_loader"] = litdata.TokensLoader(block_size=SEQUENCE)
    if job.is_remote:
        options["cache_dir"] = job.scratch
        # It has no setting for an endpoint without TLS.
        litdata.streaming.downloader._OBSTORE_CLIENT_OPTIONS["allow_http"] = True
    return torch_batches(litdata.StreamingDataset(job.source, shuffle=True, **options), job, workers)


def read_grain(job: Job, grain: Any) -> Iterable[Summary]:
    def collate(records: list[bytes]) -> Summary:
        if job.workload == "tokens":
            return summarise_tokens(np.frombuffer(b"".join(records), np.int32).reshape(-1, SEQUENCE))
        return len(records), sum(
            int.from_bytes(record[:8], "little") + len(record[8:].decode()) for record in records
        )

    source = grain.sources.ArrayRecordDataSource(
        [f"{job.source}/rows.array_record"], reader_options={"index_storage_option": "in_memory"}
    )
    batches = grain.MapDataset.source(source).shuffle(seed=0).batch(job.batch_size, batch_fn=collate)
    summaries: Iterable[Summary] = batches.to_iter_dataset(grain.ReadOptions(**job.options))
    return summaries


def read_zephon(job: Job, zephon: Any) -> Iterable[Summary]:
    io, work = (importlib.import_module(f"zephon.{name}") for name in ("io", "work"))
    rows = work.StaticMixtureWorkSource(
        [io.Dataset.from_path("rows", job.source)],
        {"rows": 1.0},
        shuffle_within_shard=True,
        **job.options["source"],
    )
    cache = io.CacheOptions(enabled=job.is_remote, root=job.scratch)
    pipeline = zephon.Pipeline(rows).fetch(1, max_batch=1024)
    if job.is_remote:
        pipeline = pipeline.prefetch(8192)
    pipeline = pipeline.batch(job.batch_size, drop_last=False)
    pipeline = pipeline.options(io_options=io.StoreOptions(cache=cache), runner=job.options["runner"])
    return (summarise_rows([record.payload for record in batch.records]) for batch in pipeline)


def text_bytes(strings: Any) -> int:
    offsets = memoryview(strings.buffers()[1]).cast("i")
    return int(offsets[strings.offset + len(strings)] - offsets[strings.offset])


def read_headrace(job: Job, headrace: Any) -> Iterable[Summary]:
    cache = headrace.Cache(job.scratch) if job.options.get("cache") else False
    for batch in headrace.Loader(job.source, job.batch_size, shuffle=True, cache=cache):
        if job.workload == "tokens":
            yield summarise_tokens(batch["tokens"])
        else:
            yield batch.num_rows, int(batch["id"].sum()) + text_bytes(batch["text"])


# With the module that each takes, whose import is not timed.
ACTIONS: dict[tuple[str, str], tuple[str, Callable[[Job, Any], Any]]] = {
    ("write", "mds"): ("streaming", write_mds),
    ("write", "litdata"): ("litdata", write_litdata),
    ("write", "array_record"): ("array_record.python.array_record_module", write_array_record),
    ("read", "mosaicml-streaming"): ("streaming", read_streaming),
    ("read", "litdata"): ("litdata", read_litdata),
    ("read", "grain"): ("grain", read_grain),
    ("read", "zephon"): ("zephon", read_zephon),
    ("read", "headrace"): ("headrace", read_headrace),
}


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main(job: Job) -> None:
    name, action = ACTIONS[job.action, job.name]
    # Zephon reads MDS and litdata's format with their own packages.
    if job.name in ("mds", "mosaicml-streaming", "zephon"):
        import_streaming()
    if job.name == "zephon":
        importlib.import_module("litdata")
    module = importlib.import_module(name)
    if job.action == "write":
        action(job, module)
        return
    started, cpu_started = time.perf_counter(), cpu_seconds()
    summaries = list(action(job, module))
    measured = {"seconds": time.perf_counter() - started, "cpu_seconds": cpu_seconds() - cpu_started}
    rows, checksum = (int(sum(column)) for column in zip(*summaries, strict=True))
    print(json.dumps(measured | {"rows": rows, "checksum": checksum, "version": metadata.version(job.name)}))


if __name__ == "__main__":
    main(Job(**json.loads(sys.argv[1])))
