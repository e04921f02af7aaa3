"""Nodes download each byte once between them, counted at the server. bench/downloads.py has the full grid."""

import logging
import random
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delivery import load_ids, raises_naming
from ranks import STREAM_SPAN
from servers.cluster import Cluster, running_cluster
from servers.minio import S3Endpoint
from servers.proxy import Proxy, running_proxy

import headrace

NODES, DEVICES = 2, 2
SHARDS_IN_STREAM, ROWS_IN_SHARD, LARGEST_ROW = 40, 9, 20_000


class Site(NamedTuple):
    urls: list
    shard_bytes: list  # Of each stream.
    proxy: Proxy
    cluster: Cluster

    def downloaded(self):
        """Of shards, since the last call."""
        requests = self.proxy.requests()
        self.proxy.forget()
        return sum(
            request.body_bytes for request in requests if request.is_download and ".mds" in request.target
        )


@pytest.fixture(scope="module")
def site(minio, tmp_path_factory):
    chance, urls, sizes = random.Random(0), [], []
    minio.filesystem().create_dir("downloads")
    for stream in range(3):
        folder = tmp_path_factory.mktemp("stream") / "mds"
        ids = range(stream * STREAM_SPAN, stream * STREAM_SPAN + SHARDS_IN_STREAM * ROWS_IN_SHARD)
        blobs = [chance.randbytes(chance.randint(LARGEST_ROW // 4, LARGEST_ROW)) for _ in ids]
        with headrace.Writer(folder, format="mds", max_rows=ROWS_IN_SHARD) as writer:
            writer.write(pa.table({"id": ids, "blob": blobs}))
        urls.append(minio.upload(folder, f"downloads/{stream}"))
        sizes.append(sum(shard.stat().st_size for shard in folder.glob("*.mds")))
    with (
        running_proxy(minio.port) as proxy,
        running_cluster(NODES, DEVICES, S3Endpoint(proxy.port).environment) as cluster,
    ):
        yield Site(urls, sizes, proxy, cluster)


def ids_of(ranks):
    assert len({len(rank.batches) for rank in ranks}) == 1
    return sorted(row for rank in ranks for batch in rank.batches for row in batch)


def all_ids(streams):
    return [
        stream * STREAM_SPAN + row
        for stream in range(streams)
        for row in range(SHARDS_IN_STREAM * ROWS_IN_SHARD)
    ]


def border_bytes(streams):
    return streams * (NODES - 1) * ROWS_IN_SHARD * LARGEST_ROW


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("method", ["random", "stratified", "per_stream", "device_per_stream"])
def test_only_border_shards_are_downloaded_twice_and_later_epochs_download_nothing(
    site, tmp_path, method, shuffle
):
    site.downloaded()
    streams = [headrace.Stream(url) for url in site.urls]
    ranks = site.cluster.read(streams, tmp_path, batch_size=4, batching=method, shuffle=shuffle, epochs=2)
    assert ids_of(ranks) == sorted(2 * all_ids(3))
    assert 0 <= site.downloaded() - sum(site.shard_bytes) <= border_bytes(3)


@pytest.mark.parametrize("order", [{"shuffle": False}, {"shuffle": True, "shuffle_window": 20}], ids=str)
def test_the_least_cache_is_enough_and_a_smaller_one_is_refused(site, tmp_path, monkeypatch, order):
    for variable, value in S3Endpoint(site.proxy.port).environment.items():
        monkeypatch.setenv(variable, value)
    dataset = headrace.open(site.urls[0], cache=False)
    plan = headrace.plan(dataset, nodes=NODES, devices=DEVICES, batch_size=4, **order)
    assert plan.least_cache_bytes < plan.warm_cache_bytes / 2
    site.downloaded()
    assert ids_of(
        site.cluster.read(site.urls[0], tmp_path, plan.least_cache_bytes, batch_size=4, **order)
    ) == all_ids(1)
    assert site.downloaded() == pytest.approx(sum(plan.node_bytes), rel=0.001)
    with raises_naming(headrace.UsageError, "cache is too small", "at least"):
        site.cluster.read(site.urls[0], tmp_path, plan.least_cache_bytes - 1, batch_size=4, **order)


def test_ranks_that_share_a_lane_download_it_once(site, tmp_path):
    site.downloaded()
    assert ids_of(
        site.cluster.read(site.urls[0], tmp_path, batch_size=4, lanes=NODES, shuffle=True)
    ) == all_ids(1)
    assert site.downloaded() <= site.shard_bytes[0] + border_bytes(1)


def test_faults_change_no_batch(site, tmp_path):
    options = {"batch_size": 4, "batching": "device_per_stream", "shuffle": True}
    streams = [headrace.Stream(url) for url in site.urls[:2]]
    expected = [rank.batches for rank in site.cluster.read(streams, tmp_path / "calm", **options)]
    site.proxy.inject("503", "429", "cut", every=7, latency=0.05)
    try:
        assert [
            rank.batches for rank in site.cluster.read(streams, tmp_path / "rough", **options)
        ] == expected
    finally:
        site.proxy.inject()


@pytest.mark.parametrize("shuffle", ["blocks", True])
def test_with_half_the_data_cached_an_epoch_downloads_about_half(s3, tmp_path, shuffle):
    chance = random.Random(0)
    for file in range(48):
        table = pa.table(
            {"id": range(file * 8, file * 8 + 8), "blob": [chance.randbytes(100_000) for _ in range(8)]}
        )
        pq.write_table(table, tmp_path / f"{file:02}.parquet", row_group_size=4, write_statistics=False)
    url, size = s3.upload(tmp_path, "data"), 48 * 800_000
    cache = headrace.Cache(tmp_path / "cache", size // 2)
    window = 16 if shuffle is True else None
    loader = headrace.Loader(url, 4, shuffle=shuffle, shuffle_window=window, cache=cache, memory="16MB")
    list(loader)
    s3.proxy.forget()
    list(loader)
    assert s3.proxy.downloaded_bytes() < 0.65 * size


def test_nodes_that_do_not_divide_the_lanes_are_told_the_cost(s3, folder, caplog):
    load_ids(s3.upload(folder), 4, lanes=4, world=headrace.World(0, 3))
    assert [(record.levelno, "1.50 times" in record.message) for record in caplog.records] == [
        (logging.WARNING, True)
    ]
