"""Single shards and series of them, in every format and layout."""

import json
import os
import pickle
import resource
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from random import Random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from child_process import run_in_child
from oracle import assert_same_rows, read_with_pyarrow, rows_of
from random_tables import PORTABLE_LEAVES, Vocabulary, random_table, random_table_of
from written_files import ANY_TYPE, FIXED_WIDTH, FORMATS, needs_recent_pyarrow, random_batches, write_shard

import headrace
from headrace.local_files import create_file
from headrace.writing.series import ShardSeries
from headrace.writing.settings import CODECS, IPC_CODECS, WriteSettings
from headrace.writing.shard import ShardFile

UNENCODED = Vocabulary(PORTABLE_LEAVES, ["list", "large_list", "struct", "map"])


def random_settings(random):
    format = random.choice(["parquet", *FORMATS])
    return WriteSettings(
        format,
        random.choice(["tuned", "tuned", "general"]),
        block_rows=random.choice([None, 100, 1001]),
        codec=random.choice([None, random.choice(CODECS if format == "parquet" else IPC_CODECS)]),
    )


def write_series(folder, batches, settings, **options):
    folder.mkdir()
    with ShardSeries(lambda index: folder / str(index), batches[0].schema, settings, **options) as series:
        for batch in batches:
            series.write(batch)
        return series.commit()


def noise(rows):
    return pa.record_batch({"x": np.random.default_rng(0).integers(0, 2**63, rows)})


@pytest.mark.parametrize("seed", range(80))
@needs_recent_pyarrow
def test_neither_batching_nor_threads_change_a_byte(tmp_path, seed):
    random = Random(seed)
    table = random_table(random, random.choice([ANY_TYPE, FIXED_WIDTH]))
    settings = random_settings(random)
    caps = {"max_rows": random.choice([None, 333]), "max_bytes": random.choice([None, 30_000])}
    print(table.schema, settings, caps)
    whole = write_series(tmp_path / "whole", table.to_batches(), settings, **caps)
    batches = random_batches(random, table)
    cut = write_series(tmp_path / "cut", batches, settings, threads=3, overlap_shards=True, **caps)
    assert [shard.path.read_bytes() for shard in cut] == [shard.path.read_bytes() for shard in whole]


@pytest.mark.parametrize("bypass_cache", [False, True])
@pytest.mark.parametrize("size", [0, 65_537, 4 << 20, (4 << 20) + 1, (8 << 20) + 4096, (13 << 20) + 4097])
def test_a_file_holds_the_bytes_that_it_was_given(tmp_path, size, bypass_cache):
    random = Random(size)
    content = random.randbytes(size)
    cuts = [0, *sorted(random.randint(0, size) for _ in range(random.choice([1, 50]))), size]
    output = create_file(tmp_path / "a", bypass_cache=bypass_cache)
    for start, end in pairwise(cuts):
        output.write(content[start:end])
    output.commit()
    assert (tmp_path / "a").read_bytes() == content


def fork_while_writing(folder):
    content = Random(0).randbytes(9 << 20)
    output = create_file(Path(folder, "a"), bypass_cache=True)
    output.write(content)
    if (child := os.fork()) == 0:
        del output
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    output.commit()
    return [status, Path(folder, "a").read_bytes() == content]


def test_a_forked_child_leaves_its_parents_writes_alone(tmp_path):
    assert run_in_child(fork_while_writing, tmp_path) == [0, True]


@pytest.mark.parametrize("seed", range(60))
@needs_recent_pyarrow
def test_every_format_reads_back_the_same(tmp_path, seed):
    random = Random(seed)
    table = random_table(random, ANY_TYPE)
    print(table.schema)
    found = []
    for format in FORMATS:
        path = write_shard(tmp_path / format, random_batches(random, table), WriteSettings(format))
        found.append(pa.Table.from_batches(map(pa.record_batch, headrace.Loader(path, 1000))))
    for other in found[1:]:
        assert other.schema == found[0].schema
        assert_same_rows(rows_of(other), rows_of(found[0]))
    # Seconds are stored as milliseconds.
    unchanged = [field.name for field in table.schema if "timestamp[s]" not in str(field.type)]
    assert_same_rows(rows_of(found[0].select(unchanged)), rows_of(table.select(unchanged)))


@pytest.mark.parametrize("seed", range(30))
@needs_recent_pyarrow
def test_the_general_layout_is_the_file_that_pyarrow_writes(tmp_path, seed):
    random = Random(seed)
    table = random_table(random, UNENCODED)
    codec, block_rows = random.choice([None, *CODECS]), random.choice([64, 1000])
    settings = WriteSettings(layout="general", block_rows=block_rows, codec=codec)
    ours = write_shard(tmp_path / "ours", table.to_batches(), settings)
    pq.write_table(table, tmp_path / "peer", block_rows, **({"compression": codec} if codec else {}))
    assert ours.read_bytes() == (tmp_path / "peer").read_bytes()


@pytest.mark.parametrize("seed", range(60))
def test_caps_bound_every_shard_and_keep_the_order(tmp_path, seed):
    random = Random(seed)
    schema = random_table(random, random.choice([UNENCODED, Vocabulary(FIXED_WIDTH.leaves, ["list"])])).schema
    table = random_table_of(random, schema, 1500)
    settings = random_settings(random)
    empty_bytes = write_shard(tmp_path / "empty", [], settings, schema).stat().st_size
    max_rows, max_bytes = random.choice([400, 10**9]), empty_bytes + random.randint(5_000, 40_000)
    shards = write_series(
        tmp_path / "out", table.to_batches(), settings, max_rows=max_rows, max_bytes=max_bytes
    )
    tables = [read_with_pyarrow(shard.path) for shard in shards]
    for shard, part in zip(shards, tables, strict=True):
        assert shard.rows == part.num_rows <= max_rows
        assert shard.bytes == shard.path.stat().st_size
        assert shard.bytes <= max_bytes or shard.rows == 1
    assert_same_rows(rows_of(pa.concat_tables(tables)), rows_of(table))


@pytest.mark.parametrize("codec", ["none", "zstd"])
@pytest.mark.parametrize("format", FORMATS)
def test_the_cap_on_bytes_is_exact(tmp_path, format, codec):
    settings = WriteSettings(format, block_rows=100, codec=codec)
    size = write_shard(tmp_path / "uncapped", [noise(2000)], settings).stat().st_size
    for max_bytes, rows in ((size, [2000]), (size - 1, [1900, 100])):
        shards = write_series(tmp_path / str(max_bytes), [noise(2000)], settings, max_bytes=max_bytes)
        assert [shard.rows for shard in shards] == rows


@pytest.mark.parametrize("format", FORMATS)
def test_only_a_row_that_is_too_large_exceeds_the_cap(tmp_path, format):
    batch = pa.record_batch({"text": ["a", "b", "x" * 50_000, "c"]})
    shards = write_series(tmp_path / "out", [batch], WriteSettings(format), max_bytes=10_000)
    assert [(shard.rows, shard.bytes > 10_000) for shard in shards] == [(2, False), (1, True), (1, False)]


def test_tuned_parquet_has_dictionaries_only_where_they_pay(tmp_path):
    ids = np.arange(5000)
    countries = pa.array(np.array(["Denmark", "Portugal"])[ids % 2])
    nested = pa.StructArray.from_arrays([pa.array(ids), countries], ["id", "country"])
    batch = pa.record_batch({"text": ids.astype(str), "country": countries, "user": nested})
    group = pq.read_metadata(write_shard(tmp_path / "a", [batch], WriteSettings())).row_group(0)
    chunks = map(group.column, range(group.num_columns))
    assert [chunk.path_in_schema for chunk in chunks if chunk.has_dictionary_page] == [
        "country",
        "user.country",
    ]


def test_a_file_appears_only_at_its_commit(tmp_path):
    batch = noise(1_200_000)
    with ShardFile(tmp_path / "a.parquet", batch.schema, WriteSettings()) as shard:
        shard.write(batch)
        assert [path.name for path in tmp_path.iterdir()] == [".a.parquet.draft"]
        assert (tmp_path / ".a.parquet.draft").stat().st_size >= 4 << 20
        with pytest.raises(headrace.StorageError, match=r"a\.parquet: another writer"):
            write_shard(tmp_path / "a.parquet", [batch], WriteSettings())
        (written,) = shard.commit()
    assert [(path.name, path.stat().st_size) for path in tmp_path.iterdir()] == [("a.parquet", written.bytes)]
    assert pq.read_table(tmp_path / "a.parquet").to_batches()[0] == batch[:12288]


def test_an_aborted_file_leaves_the_old_one(tmp_path):
    (tmp_path / "a").write_text("old")
    with ShardFile(tmp_path / "a", noise(0).schema, WriteSettings(block_rows=10)) as shard:
        shard.write(noise(100))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(headrace.UsageError, match="closed"):
        shard.write(noise(1))


def test_rows_that_threads_borrow_are_free_after_the_write(tmp_path):
    values = np.arange(20 * 12288)
    with ShardSeries(
        lambda _: tmp_path / "a", noise(0).schema, WriteSettings(codec="gzip"), threads=2
    ) as series:
        series.write(pa.record_batch({"x": values}))
        values[:] = 0
        series.commit()
    np.testing.assert_array_equal(pq.read_table(tmp_path / "a")["x"], np.arange(len(values)))


def test_a_shard_that_fails_on_another_thread_fails_the_series_and_leaves_no_draft(tmp_path):
    (tmp_path / "1").mkdir()
    series = ShardSeries(
        lambda index: tmp_path / str(index), noise(0).schema, WriteSettings(), max_rows=1, overlap_shards=True
    )
    with pytest.raises(headrace.StorageError, match="1: cannot create"):
        series.write(noise(20))
    assert list(tmp_path.glob(".*")) == []


def test_a_killed_runs_draft_is_taken_over(tmp_path):
    (tmp_path / ".a.draft").write_bytes(bytes(100_000))
    write_shard(tmp_path / "a", [noise(10)], WriteSettings())
    assert [read_with_pyarrow(path).to_batches() for path in tmp_path.iterdir()] == [[noise(10)]]


def write_past_the_size_limit(folder):
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    errors = []
    # A small file fails at its commit, and a large one while it is written.
    for format in FORMATS:
        for rows, codec in ((20_000, "none"), (600_000, "none"), (1_200_000, "lz4")):
            out = Path(folder) / str(len(errors))
            with pytest.raises(headrace.StorageError) as caught:
                write_series(out, [noise(rows)], WriteSettings(format, codec=codec), threads=2)
            errors.append([str(caught.value), caught.value.hint])
    return errors


def test_a_full_disk_is_a_clear_error_and_leaves_nothing(tmp_path):
    errors = run_in_child(write_past_the_size_limit, tmp_path)
    assert [message for message, _ in errors] == [
        f"{tmp_path}/{index}/0: cannot write: File too large" for index in range(9)
    ]
    assert all(hint for _, hint in errors)
    assert list(tmp_path.glob("*/*")) == []


def test_settings_survive_json_and_pickle():
    settings = WriteSettings(block_rows=np.int64(5), page_bytes="1MB", codec="zstd")
    assert settings.page_bytes == 1 << 20
    assert WriteSettings(**json.loads(json.dumps(asdict(settings)))) == settings
    assert pickle.loads(pickle.dumps(settings)) == settings
