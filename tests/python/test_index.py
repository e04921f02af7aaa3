"""`headrace index`, and the index that our writers leave."""

import errno
import os
import pickle
import re
import shutil
from random import Random

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import run
from job_outputs import contents, fail_to_publish, table_of
from mds_files import write_mds
from random_tables import random_table
from written_files import ANY_TYPE, FORMATS, write_shard

import headrace
from headrace.writing.settings import WriteSettings

FILES, ROWS = 12, 50
TUNED = WriteSettings()


def numbered(start, rows=ROWS, name="id"):
    return pa.record_batch({name: range(start, start + rows)})


def ids(source, **options):
    return [number for batch in headrace.Loader(source, 16, **options) for number in batch["id"].tolist()]


def zero_keeping_time(path):
    before = path.stat()
    path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    return tmp_path / "home" / "headrace-indexes"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """The same files, without an index and with each maker's."""
    root = tmp_path_factory.mktemp("originals")
    with headrace.Writer(root / "Writer", max_rows=ROWS) as writer:
        writer.write(numbered(0, FILES * ROWS))
    headrace.convert(root / "Writer", root / "convert", max_rows=ROWS)
    for name in ("plain", "index"):
        shutil.copytree(root / "Writer", root / name, ignore=shutil.ignore_patterns("_headrace"))
    headrace.index(root / "index")
    return root


@pytest.fixture
def plain(originals, tmp_path):
    return shutil.copytree(originals / "plain", tmp_path / "data")


@pytest.fixture(params=["index", "Writer", "convert"])
def indexed(request, originals, tmp_path):
    return shutil.copytree(originals / request.param, tmp_path / "data")


@pytest.mark.parametrize("pattern", ["", "*.parquet"])
def test_opening_passes_the_files_by(indexed, pattern):
    for path in sorted(indexed.glob("*.parquet"))[1:]:
        zero_keeping_time(path)
    assert len(headrace.open(indexed / pattern)) == FILES * ROWS
    with pytest.raises(headrace.CorruptError):
        headrace.open(indexed / pattern, index=False)


def test_the_order_and_the_state_do_not_depend_on_an_index(indexed):
    options = {"shuffle": True, "shuffle_window": 64, "seed": 3}
    without = headrace.open(indexed, index=False)
    assert ids(indexed, **options) == ids(without, **options)
    assert (
        headrace.Loader(indexed, 16, **options).state_dict()
        == headrace.Loader(without, 16, **options).state_dict()
    )


def test_a_copy_keeps_its_index(indexed, tmp_path):
    copy = shutil.copytree(indexed, tmp_path / "copy")
    for path in copy.glob("*.parquet"):
        os.utime(path, (2**31, 2**31))
    assert ids(copy) == list(range(FILES * ROWS))
    zero_keeping_time(copy / "part-00005.parquet")
    assert len(headrace.open(copy)) == FILES * ROWS


@pytest.mark.parametrize("pattern", ["", "*.parquet"])
@pytest.mark.parametrize(
    ("name", "batch", "cause"),
    [
        ("part-00099", numbered(0), "it is new"),
        ("part-00003", None, "(it is gone|is missing)"),
        ("part-00003", numbered(0, 500), r"it has \d+ bytes, not"),
        ("part-00003", numbered(1000), "its contents have changed"),
    ],
)
def test_a_stale_index_is_refused_at_once(indexed, pattern, name, batch, cause):
    path = indexed / f"{name}.parquet"
    if batch is None:
        path.unlink()
    else:
        os.utime(write_shard(path, [batch], TUNED), (2**31, 2**31))
    with pytest.raises(headrace.CorruptError, match=rf"{name}\.parquet:? {cause}"):
        headrace.open(indexed / pattern)


@pytest.mark.parametrize("batch", [numbered(1000), numbered(150, name="di")])
def test_a_change_that_keeps_the_size_and_time_is_caught_when_the_file_is_read(indexed, batch):
    path = indexed / "part-00003.parquet"
    before = path.stat()
    os.utime(write_shard(path, [batch], TUNED), ns=(before.st_atime_ns, before.st_mtime_ns))
    dataset = headrace.open(indexed)
    assert dataset[0] == {"id": 0}
    for read in (lambda: dataset[150], lambda: ids(dataset)):
        with pytest.raises(
            headrace.CorruptError, match=r"part-00003\.parquet: its contents have changed.* is stale"
        ):
            read()


def test_indexing_again_takes_in_a_change(indexed):
    write_shard(indexed / "part-00099.parquet", [numbered(FILES * ROWS)], TUNED)
    (indexed / "README.md").write_text("Notes are not data.")
    assert headrace.index(indexed).files == FILES + 1
    assert ids(indexed) == list(range((FILES + 1) * ROWS))


@pytest.mark.parametrize("seed", range(10))
def test_any_schema_is_kept(tmp_path, seed):
    table = random_table(Random(seed), ANY_TYPE).replace_schema_metadata({b"\xff": b"\0"})
    for name in "ab":
        with pa.ipc.new_file(tmp_path / name, table.schema) as writer:
            writer.write_table(table)
    expected = headrace.open(tmp_path).schema
    headrace.index(tmp_path)
    assert headrace.open(tmp_path).schema.equals(expected, check_metadata=True)
    assert headrace.verify(tmp_path).rows == 2 * table.num_rows


def test_splits_partitions_and_formats_share_an_index(tmp_path):
    for number, (place, format) in enumerate(
        zip(["train/day=1", "train/day=2", "test/day=1"], FORMATS, strict=True)
    ):
        (tmp_path / place).mkdir(parents=True)
        write_shard(tmp_path / place / "rows", [numbered(number, 1)], WriteSettings(format))
    write_mds(tmp_path / "test/day=7", {"id": "int"}, [[{"id": 9}]])
    assert headrace.index(tmp_path).rows == 4
    assert table_of(headrace.open(tmp_path, split="train")).to_pydict() == {"id": [0, 1], "day": [1, 2]}
    assert table_of(headrace.open(tmp_path, split="test")).to_pydict() == {"id": [2, 9], "day": [1, 7]}
    assert headrace.index(tmp_path / "test/day=7").index is None


def test_a_glob_has_an_index_of_its_own(plain):
    pq.write_table(pa.table({"other": [1]}), plain / "other.parquet")
    headrace.index(plain / "part-*")
    (plain / "other.parquet").unlink()
    zero_keeping_time(plain / "part-00001.parquet")
    assert len(headrace.open(plain / "part-*")) == FILES * ROWS


@pytest.mark.parametrize("code", [errno.EACCES, errno.EROFS])
def test_the_index_of_read_only_data_lies_apart(plain, own_folder, monkeypatch, code):
    headrace.index(plain)
    (plain / "part-00000.parquet").unlink()
    before = contents(plain)
    with monkeypatch.context() as patch:
        fail_to_publish(patch, plain, code)
        result = headrace.index(plain)
    assert (result.is_beside_data, contents(plain)) == (False, before)
    assert [str(path) for path in own_folder.iterdir()] == [result.index]
    assert len(headrace.open(plain)) == (FILES - 1) * ROWS

    assert headrace.index(plain).is_beside_data
    assert not any(own_folder.iterdir())


@pytest.mark.parametrize("kind", ["tar", "zip"])
def test_the_index_of_an_archive_lies_apart(plain, tmp_path, kind):
    archive = shutil.make_archive(tmp_path / "packed", kind, plain.parent, plain.name)
    assert not headrace.index(plain.name, filesystem=fsspec.filesystem(kind, fo=archive)).is_beside_data
    with pytest.raises(headrace.UnsupportedError, match="cannot be written to"):
        headrace.convert(plain, "out", out_filesystem=fsspec.filesystem(kind, fo=archive))


@pytest.mark.parametrize("error", [PermissionError("no"), NotImplementedError(), OSError(errno.EROFS, "no")])
def test_the_index_of_a_store_that_refuses_it_lies_apart(plain, error):
    class Refusing(fsspec.get_filesystem_class("dir")):
        def open(self, path, mode="rb", **options):
            if "w" in mode:
                raise error
            return super().open(path, mode, **options)

    filesystem = Refusing(str(plain.parent), fsspec.filesystem("file"))
    assert not headrace.index(plain.name, filesystem=filesystem).is_beside_data


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EIO])
def test_another_failure_to_write_the_index_is_an_error(plain, own_folder, monkeypatch, code):
    fail_to_publish(monkeypatch, plain, code)
    with pytest.raises(headrace.StorageError, match=os.strerror(code)) as caught:
        headrace.index(plain)
    assert "--out" in caught.value.hint
    assert not own_folder.exists()


def test_a_chosen_index(plain, tmp_path):
    chosen = tmp_path / "indexes" / "data.index"
    assert run("index", plain, "--out", chosen, "--json").json()["index"] == str(chosen)
    zero_keeping_time(plain / "part-00001.parquet")
    assert len(pickle.loads(pickle.dumps(headrace.open(plain, index=chosen)))) == FILES * ROWS
    with pytest.raises(headrace.StorageError, match="open the index"):
        headrace.open(plain, index=tmp_path / "absent")
    for source in ([plain, tmp_path], plain / "part-00000.parquet"):
        with pytest.raises(headrace.UsageError, match="index"):
            headrace.open(source, index=chosen)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _: b"", "it is not an index"),
        (lambda data: data[:-1], "the index is damaged"),
        (lambda data: data.replace(b"part-00003", b"part-00004"), "the index is damaged"),
        (lambda data: data.replace(b"index\n\1", b"index\n\2"), "the index has version 2"),
    ],
)
def test_a_damaged_index(plain, damage, message):
    assert run("index", plain).out.splitlines()[1] == f"wrote {plain}/_headrace.index"
    index = plain / "_headrace.index"
    index.write_bytes(damage(index.read_bytes()))
    with pytest.raises(headrace.Error, match=re.escape(f"{index}: {message}")):
        headrace.open(plain)
    assert headrace.index(plain).rows == len(headrace.open(plain))


def test_datagen_leaves_an_index(tmp_path):
    headrace.datagen("dlrm", tmp_path / "out", files=2, rows_per_file=10)
    zero_keeping_time(tmp_path / "out/part-00001.parquet")
    assert len(headrace.open(tmp_path / "out")) == 20
