"""Counts what 4 nodes of 8 ranks download from MinIO in an epoch, beside MosaicML Streaming's planner.

Every rank is a process, every node has a cache, and bytes are counted at the server. Each run must give
all ranks equal steps, and every row once. bench/streaming-requirements.txt says how to install the peer.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import headrace
from bench import markdown
from bench.arguments import new_parser
from headrace.order import Batching
from tests.python.servers.cluster import Cluster, RankResult, running_cluster
from tests.python.servers.minio import S3Endpoint, running_minio
from tests.python.servers.proxy import Proxy, running_proxy

NODES, DEVICES, BATCH_SIZE = 4, 8, 4
LARGE_ROW = 12_000_000
MEMORY_BUDGET, MEMORY_CAP = "400MB", 1536 << 20


@dataclass(frozen=True)
class Corpus:
    """MDS streams whose `id` counts on from one to the next."""

    folders: list[Path]

    @classmethod
    def write(cls, root: Path, streams: int, shards: int, rows: Sequence[int], row_bytes: int) -> "Corpus":
        """Each shard has one of `rows`, each of a size up to a half from `row_bytes`."""
        random, first_id = np.random.default_rng(0), 0
        folders = [root / f"{streams}x{shards}x{row_bytes}" / str(stream) for stream in range(streams)]
        for stream, folder in enumerate(folders):
            counts = random.choice(rows, len(range(stream, shards, streams)))
            ids = np.arange(first_id, first_id := first_id + counts.sum())
            if not (folder / "index.json").exists():
                _write_stream(folder, np.split(ids, np.cumsum(counts)[:-1]), row_bytes, stream)
        return cls(folders)

    @cached_property
    def shards(self) -> list[dict[str, Any]]:
        return [
            shard
            for folder in self.folders
            for shard in json.loads((folder / "index.json").read_text())["shards"]
        ]

    @property
    def shard_bytes(self) -> NDArray[np.int64]:
        return np.array([shard["raw_data"]["bytes"] for shard in self.shards])

    @property
    def shard_ends(self) -> NDArray[np.int64]:
        return np.cumsum([shard["samples"] for shard in self.shards])

    def upload(self, server: S3Endpoint) -> list[headrace.Stream]:
        server.filesystem().create_dir("downloads")
        keys = [f"downloads/{folder.parent.name}/{folder.name}" for folder in self.folders]
        for folder, key in zip(self.folders, keys, strict=True):
            if server.filesystem().get_file_info(key).type != pa.fs.FileType.Directory:
                server.upload(folder, key)
        return [headrace.Stream(f"s3://{key}") for key in keys]


def _write_stream(folder: Path, shards: list[NDArray[np.int64]], row_bytes: int, stream: int) -> None:
    """A writer caps its shards alike, so each is written alone and the indexes are merged."""
    random, entries = np.random.default_rng(stream), []
    folder.mkdir(parents=True, exist_ok=True)
    # Large rows come in two schemas.
    name = f"blob{stream}" if row_bytes == LARGE_ROW else "blob"
    for number, ids in enumerate(shards):
        columns: dict[str, Any] = {"id": ids}
        if row_bytes:
            columns[name] = [
                random.bytes(size) for size in random.integers(row_bytes // 2, row_bytes * 3 // 2, len(ids))
            ]
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            with headrace.Writer(Path(scratch, "one"), format="mds", max_rows=len(ids)) as writer:
                writer.write(pa.table(columns))
            (entry,) = json.loads(Path(scratch, "one", "index.json").read_text())["shards"]
            written, entry["raw_data"]["basename"] = entry["raw_data"]["basename"], f"shard.{number:05}.mds"
            Path(scratch, "one", written).rename(folder / entry["raw_data"]["basename"])
        entries.append(entry)
    (folder / "index.json").write_text(json.dumps({"version": 2, "shards": entries}))


def dealt_by_streaming(
    python: Path, corpus: Corpus, cases: Sequence[tuple[str, bool]]
) -> list[NDArray[np.int64]]:
    """For each batching method and shuffle, the shard of each slot by node and step."""
    cluster = {
        "nodes": NODES,
        "devices": DEVICES,
        "batch_size": BATCH_SIZE,
        "folders": list(map(str, corpus.folders)),
    }
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [
            cluster | {"batching": method, "shuffle": shuffle, "output": f"{scratch}/{number}.npy"}
            for number, (method, shuffle) in enumerate(cases)
        ]
        subprocess.run([python, "-m", "bench.peers.streaming_planner", json.dumps(jobs)], check=True)
        return [np.load(str(job["output"])) for job in jobs]


@dataclass(frozen=True)
class Counted:
    ratio: float
    """Of the shards' bytes."""
    ranks: list[RankResult]


def count_epoch(
    cluster: Cluster, proxy: Proxy, corpus: Corpus, streams: object, caches: Path, **options: Any
) -> Counted:
    proxy.forget()
    ranks = cluster.read(streams, caches, "20GB", batch_size=BATCH_SIZE, **options)
    ids = sorted(row for rank in ranks for batch in rank.batches for row in batch)
    if len({len(rank.batches) for rank in ranks}) != 1 or ids != list(range(corpus.shard_ends[-1])):
        raise RuntimeError(f"unequal steps, or other rows, with {options}")
    shard_requests = (
        request for request in proxy.requests() if request.is_download and ".mds" in request.target
    )
    return Counted(sum(request.body_bytes for request in shard_requests) / corpus.shard_bytes.sum(), ranks)


def grid(
    data: Path, peers_python: Path, server: S3Endpoint, proxy: Proxy, stream_counts: Sequence[int]
) -> Iterator[list[str]]:
    cases = list(product(get_args(Batching), (False, True)))
    with running_cluster(NODES, DEVICES, S3Endpoint(proxy.port).environment) as cluster:
        for count in stream_counts:
            corpus = Corpus.write(data, count, 2000, (8, 9), 2000)
            streams = corpus.upload(server)
            for (method, shuffle), dealt in zip(
                cases, dealt_by_streaming(peers_python, corpus, cases), strict=True
            ):
                theirs = sum(corpus.shard_bytes[np.unique(node[node >= 0])].sum() for node in dealt)
                with tempfile.TemporaryDirectory(dir=data) as caches:
                    options = {"batching": method, "shuffle": shuffle}
                    first, second = (
                        count_epoch(cluster, proxy, corpus, streams, Path(caches), epoch=epoch, **options)
                        for epoch in (0, 1)
                    )
                yield [
                    *(method, str(count), "yes" if shuffle else "no"),
                    *(f"{first.ratio:.4f}", f"{second.ratio:g}", f"{theirs / corpus.shard_bytes.sum():.2f}"),
                ]


def large_rows(data: Path, server: S3Endpoint, proxy: Proxy) -> str:
    corpus = Corpus.write(data, 2, 48, (8, 9), LARGE_ROW)
    streams = corpus.upload(server)
    with (
        running_cluster(NODES, DEVICES, S3Endpoint(proxy.port).environment, MEMORY_CAP) as cluster,
        tempfile.TemporaryDirectory(dir=data) as caches,
    ):
        options = {"batching": "device_per_stream", "shuffle": True, "memory": MEMORY_BUDGET}
        counted = count_epoch(cluster, proxy, corpus, streams, Path(caches), **options)
    peak = max(rank.peak_memory for rank in counted.ranks)
    return (
        f"12 MB rows, two schemas, {len(corpus.shards)} shards, {corpus.shard_bytes.sum() / 1e9:.1f} GB: "
        f"{counted.ratio:.4f} times the shards' bytes; at most {peak / 1e6:.0f} MB a process, "
        f"with memory={MEMORY_BUDGET!r} under a cap of {MEMORY_CAP >> 20} MiB"
    )


def mixing(name: str, dealt: NDArray[np.int64]) -> list[str]:
    """A shard is live on a node from the first step that needs it to the last."""
    live = 0
    for node in dealt:
        steps, shards = np.nonzero(node >= 0)[0], node[node >= 0]
        firsts = steps[np.unique(shards, return_index=True)[1]]
        lasts = steps[::-1][np.unique(shards[::-1], return_index=True)[1]]
        changes = np.bincount(firsts, minlength=len(node) + 1) - np.bincount(
            lasts + 1, minlength=len(node) + 1
        )
        live = max(live, np.cumsum(changes).max())
    batches = np.sort(dealt.transpose(1, 0, 2).reshape(dealt.shape[1], -1), axis=1)
    batches = batches[batches[:, 0] >= 0]
    return [name, str(live), f"{(np.diff(batches) > 0).sum(axis=1).mean() + 1:.1f}"]


def dealt_by_headrace(corpus: Corpus, window: int | None) -> NDArray[np.int64]:
    """One rank that serves every lane sees the cluster's global batches."""
    lanes = NODES * DEVICES
    loader = headrace.Loader(
        corpus.folders[0],
        lanes * BATCH_SIZE,
        columns=["id"],
        lanes=lanes,
        shuffle=True,
        shuffle_window=window,
        last_batch="drop",
    )
    shards = np.searchsorted(corpus.shard_ends, np.stack([batch["id"] for batch in loader]), side="right")
    return shards.reshape(len(shards), NODES, -1).transpose(1, 0, 2)


def shuffle_quality(data: Path, peers_python: Path) -> Iterator[list[str]]:
    for rows, row_bytes in (((8, 9), 2000), ((4000,), 0)):
        corpus = Corpus.write(data, 1, 2000, rows, row_bytes)
        (dealt,) = dealt_by_streaming(peers_python, corpus, [("random", True)])
        theirs = mixing("Streaming", dealt)
        # A little under its live shards, since windows begin and end within groups of shards.
        equal_window = int(theirs[1]) * rows[-1] // DEVICES * 9 // 10
        for cells in (
            theirs,
            mixing("Headrace", dealt_by_headrace(corpus, None)),
            mixing(f"Headrace, shuffle_window={equal_window}", dealt_by_headrace(corpus, equal_window)),
        ):
            yield [str(rows[-1]), *cells]


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument(
        "--peers", type=Path, required=True, metavar="VENV", help="the virtual environment that has it"
    )
    parser.add_argument(
        "--parts", nargs="+", choices=["grid", "large", "shuffle"], default=["grid", "large", "shuffle"]
    )
    parser.add_argument("--streams", nargs="+", type=int, default=[1, 3], help="for the grid")
    arguments = parser.parse_args()
    data = arguments.data / "downloads"
    results: dict[str, object] = {}
    with running_minio(data / "minio") as server, running_proxy(server.port) as proxy:
        if "grid" in arguments.parts:
            results["grid"] = rows = list(
                grid(data, arguments.peers / "bin/python", server, proxy, arguments.streams)
            )
            print(
                markdown.table(
                    ["Batching", "Streams", "Shuffled", "Headrace", "Second epoch", "Streaming"], rows
                )
            )
        if "large" in arguments.parts:
            results["large"] = text = large_rows(data, server, proxy)
            print(text)
    if "shuffle" in arguments.parts:
        results["shuffle"] = rows = list(shuffle_quality(data, arguments.peers / "bin/python"))
        print(
            markdown.table(
                ["Rows a shard", "Loader", "Most shards live on a node", "Shards in a global batch"], rows
            )
        )
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
