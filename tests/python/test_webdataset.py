"""WebDataset tar files, against Python's tarfile and GNU tar. tests/frameworks has the webdataset library."""

import gzip
import io
import json
import os
import random
import subprocess
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delivery import load_table, raises_naming

import headrace
from headrace.braces import expand_braces

LONG_FOLDER = "f" * 90 + "/" + "g" * 40


def tar_bytes(members, format=tarfile.PAX_FORMAT):
    """A member is a name with its bytes, or a TarInfo."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=format, pax_headers={"comment": "global"}) as archive:
        for member in members:
            if isinstance(member, tarfile.TarInfo):
                archive.addfile(member)
            else:
                info = tarfile.TarInfo(member[0])
                info.size = len(member[1])
                archive.addfile(info, io.BytesIO(member[1]))
    return stream.getvalue()


def write_tar(path, members, **options):
    path.write_bytes(tar_bytes(members, **options))
    return path


def special(name, kind):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, "elsewhere" * 20
    return info


def rows_in(source, **options):
    return load_table(headrace.open(source, **options)).to_pylist()


def images(count, first=0, largest=60_000):
    rng = random.Random(first)
    return [
        {"__key__": f"{row:05}", "cls": row, "jpg": rng.randbytes(rng.randrange(largest))}
        for row in range(first, first + count)
    ]


def members_of(rows):
    for row in rows:
        yield f"{row['__key__']}.jpg", row["jpg"]
        yield f"{row['__key__']}.cls", b"%d" % row["cls"]


def written_members(path):
    with tarfile.open(path) as archive:
        return [(member.name, archive.extractfile(member).read()) for member in archive]


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_members_become_columns(tmp_path, format):
    folder = tarfile.TarInfo("v1.0")
    folder.type = tarfile.DIRTYPE
    members = [
        ("x^a.cls", b"7\n"),  # It starts as zlib data does.
        ("README", b"no extension"),
        ("x^a.Seg.PNG", b"\x89"),
        folder,
        ("v1.0/._é.txt", b"what macOS adds"),
        ("v1.0/é.txt", "é".encode()),
        ("__meta__/stats.json", b"{}"),
        (f"{LONG_FOLDER}/c.seg.png", b""),
        (f"{LONG_FOLDER}/c.cls", b"-1"),
    ]
    assert rows_in(write_tar(tmp_path / "a.tar", members, format=format)) == [
        {"__key__": "x^a", "cls": 7, "seg.png": b"\x89", "txt": None},
        {"__key__": "v1.0/é", "cls": None, "seg.png": None, "txt": "é"},
        {"__key__": f"{LONG_FOLDER}/c", "cls": -1, "seg.png": b"", "txt": None},
    ]


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz", "a.tgz", "a.tar.zst"])
def test_samples_across_portions_counted_or_not(tmp_path, name):
    rows = images(60) + images(1, 60, 3_000_000) + images(40, 61)
    data = tar_bytes(members_of(rows))
    if name.endswith("gz"):
        data = gzip.compress(data, 0)
    (tmp_path / name).write_bytes(pa.compress(data, "zstd", asbytes=True) if name.endswith("zst") else data)
    assert rows_in(tmp_path) == rows
    headrace.index(tmp_path)
    dataset = headrace.open(tmp_path)
    assert len(dataset) == 101
    assert pa.record_batch(dataset.take([100, 60, 0])).to_pylist() == [rows[100], rows[60], rows[0]]
    assert load_table(dataset, shuffle=True).sort_by("cls").to_pylist() == rows


def test_ranks_share_shards_and_resume(tmp_path):
    for shard in range(3):
        write_tar(tmp_path / f"{shard}.tar", members_of(images(70, 70 * shard, 30_000)))
    seen = []
    for rank in range(2):
        options = {"shuffle": True, "world": headrace.World(rank, 2, 2), "last_batch": "pad"}
        loader, resumed = (headrace.Loader(tmp_path, 8, **options) for _ in range(2))
        first = next(iter(loader))
        resumed.load_state_dict(loader.state_dict())
        seen += [row for batch in (first, *resumed) for row in batch["cls"][batch.is_real]]
    assert sorted(seen) == list(range(210))


def test_large_rows_are_shuffled_as_small_ones_are(tmp_path):
    rows = images(120)
    path = write_tar(tmp_path / "a.tar", members_of(rows))
    order = load_table(path, 7, shuffle=True, shuffle_window=50, columns=["cls"])["cls"].to_pylist()
    assert order != sorted(order)
    shuffled = load_table(path, 7, shuffle=True, shuffle_window=50, columns=["jpg", "__key__", "cls"])
    assert shuffled.to_pylist() == [rows[row] for row in order]


@pytest.mark.parametrize("shuffle", [False, True])
def test_blobs_that_wait_in_a_mapping_equal_those_that_are_copied(tmp_path, shuffle):
    rows = images(150)
    rows[3]["jpg"], rows[4]["jpg"], rows[5]["jpg"] = b"", b"twelve bytes", b"thirteen byte"
    members = [member for member in members_of(rows) if member[0] != "00006.jpg"]
    rows[6]["jpg"] = None
    # With only the mark at its end, and that at the end of a page.
    data = tar_bytes(members).rstrip(b"\0")
    path = tmp_path / "a.tar"
    path.write_bytes(data + bytes(4096 + -len(data) % 4096))
    mapped, copied = (load_table(path, 7, shuffle=shuffle, io=io) for io in ("mmap", "pread"))
    assert mapped == copied
    assert mapped.sort_by("cls").to_pylist() == rows


def test_a_window_of_mapped_blobs_takes_no_memory_of_its_own(tmp_path):
    rows = images(1200)
    paths = [write_tar(tmp_path / f"{shard}.tar", members_of(rows[shard::8])) for shard in range(8)]
    loader = headrace.Loader(paths, 8, shuffle=True, io="mmap", prefetch=2, threads=2)
    assert all(batch["jpg"].to_pylist() == [rows[row]["jpg"] for row in batch["cls"]] for batch in loader)
    # The pool may keep 16 MB of idle buffers.
    assert sum(path.stat().st_size for path in paths) > 2**25 > loader.stats()["peak_buffer_bytes"] + 2**23


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("is_cut", [False, True])
def test_a_file_that_changes_while_its_blobs_wait_is_an_error(tmp_path, shuffle, is_cut):
    rows = images(400)
    path = write_tar(tmp_path / "a.tar", members_of(rows))
    os.utime(path, (1e9, 1e9))
    batches = iter(headrace.Loader(path, 8, shuffle=shuffle, io="mmap", prefetch=2))
    received = [next(batches)]
    with path.open("wb" if is_cut else "r+b") as file:
        file.write(bytes(path.stat().st_size))
    with raises_naming(headrace.StorageError, "a.tar", "changed"):
        received.extend(batches)
    assert all(batch["jpg"].to_pylist() == [rows[row]["jpg"] for row in batch["cls"]] for batch in received)


def test_joined_and_empty_archives(tmp_path):
    parts = [images(2), [], images(3, 2)]
    (tmp_path / "a.tar").write_bytes(b"".join(tar_bytes(members_of(rows)) for rows in parts))
    write_tar(tmp_path / "b.tar", [], format=tarfile.GNU_FORMAT)
    assert rows_in(tmp_path) == parts[0] + parts[2]


def test_types_are_learned_or_stated(tmp_path):
    members = [("a.cls", b"cat"), ("a.txt", b"\xff"), ("a.score", b"0.5"), ("a.pkl", b"\x80\x04N.")]
    path = write_tar(tmp_path / "a.tar", members)
    assert rows_in(path) == [
        {"__key__": "a", "cls": "cat", "pkl": b"\x80\x04N.", "score": b"0.5", "txt": b"\xff"}
    ]
    assert rows_in(path, schema=pa.schema({"score": pa.float32()})) == [{"score": 0.5}]
    with raises_naming(headrace.CorruptError, "a.tar", "record 0", "'a.cls'", "int8"):
        rows_in(path, schema=pa.schema({"cls": pa.int8()}))
    with raises_naming(headrace.UsageError, "'score'", "list"):
        rows_in(path, schema=pa.schema({"score": pa.list_(pa.int8())}))


def test_a_column_that_is_not_nullable_gets_no_null(tmp_path):
    path = write_tar(tmp_path / "a.tar", [("a.cls", b"1"), ("a.txt", b"x"), ("b.txt", b"y")])
    schema = pa.schema([pa.field("cls", pa.int8(), nullable=False)])
    with raises_naming(headrace.CorruptError, "a.tar", "record 1", "'cls' is missing"):
        rows_in(path, schema=schema)
    assert rows_in(path, schema=schema, skip_bad=1) == [{"cls": 1}]


def test_a_member_that_the_sample_lacked_is_not_dropped_unseen(tmp_path):
    path = write_tar(tmp_path / "a.tar", [*members_of(images(320)), ("late.txt", b"x")])
    with raises_naming(headrace.CorruptError, "'late.txt'", "schema"):
        rows_in(path)
    assert rows_in(path, columns=["txt"])[-2:] == [{"txt": None}, {"txt": "x"}]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([("b.jpg", b"1"), ("b.JPG", b"2")], "twice"),
        ([special("b.jpg", tarfile.SYMTYPE)], "link"),
        ([special("b.jpg", tarfile.LNKTYPE)], "link"),
    ],
)
def test_bad_samples_are_named_or_skipped(tmp_path, bad, cause):
    path = write_tar(tmp_path / "a.tar", [("a.jpg", b"a"), *bad, ("c.jpg", b"c")], format=tarfile.GNU_FORMAT)
    with raises_naming(headrace.CorruptError, "a.tar", "record 1", "'b.jpg'", cause):
        rows_in(path)
    assert [row["jpg"] for row in rows_in(path, skip_bad=1)] == [b"a", b"c"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:2049] + b"?" + data[2050:], "checksum"),
        (lambda data: data[:2600], "ends within"),
        (lambda data: data[:2048], "without the mark"),
        (lambda _: b"<html>Not found</html>", "not a tar"),
    ],
)
def test_damage_is_an_error(tmp_path, damage, cause):
    whole = tar_bytes([(f"{key}.txt", b"text") for key in "abcd"], tarfile.GNU_FORMAT)
    (tmp_path / "a.tar").write_bytes(damage(whole))
    with raises_naming(headrace.CorruptError, "a.tar", cause):
        rows_in(tmp_path, skip_bad=5)


def test_a_missing_end_is_noticed_where_the_last_sample_crosses_a_portion(tmp_path):
    whole = tar_bytes([("a.bin", b"a" * 1_040_384), ("b.bin", b"b" * 16_384)], tarfile.GNU_FORMAT)
    (tmp_path / "a.tar").write_bytes(whole.rstrip(b"\0"))
    with raises_naming(headrace.CorruptError, "without the mark"):
        rows_in(tmp_path)


@pytest.mark.parametrize("format", ["gnu", "pax"])
def test_what_gnu_tar_makes(tmp_path, format):
    files = tmp_path / "files"
    files.mkdir()
    (files / f"{'n' * 120}.txt").write_text("long")
    with (files / "holes.bin").open("wb") as file:
        for island in range(8):
            file.seek(island << 16)
            file.write(b"data")
    command = [
        "tar",
        f"--format={format}",
        "--sort=name",
        "--sparse",
        "-C",
        files,
        "-cf",
        tmp_path / "a.tar",
        ".",
    ]
    subprocess.run(command, check=True)
    assert rows_in(tmp_path / "a.tar", columns=["__key__", "txt"])[1] == {
        "__key__": "./" + "n" * 120,
        "txt": "long",
    }
    with tarfile.open(tmp_path / "a.tar") as archive:
        is_sparse = archive.getmember("./holes.bin").issparse()  # It depends on the file system.
    assert len(rows_in(tmp_path / "a.tar", skip_bad=1)) == 2 - is_sparse


def test_braces(tmp_path, web):
    for shard in (8, 9, 10):
        write_tar(tmp_path / f"s-{shard:03}.tar", [(f"{shard}.cls", b"%d" % shard)])
    for root in (tmp_path, web.url):
        assert [row["cls"] for row in rows_in(f"{root}/s-{{009..010}}.tar")] == [9, 10]
        assert [row["cls"] for row in rows_in(f"{root}/s-{{010,008}}.tar")] == [10, 8]
        with raises_naming(headrace.StorageError, "s-011.tar"):
            headrace.open(f"{root}/s-{{008..011}}.tar")
    assert len(rows_in(write_tar(tmp_path / "{a,b}.tar", [("a.cls", b"1")]))) == 1
    with raises_naming(headrace.UsageError, "list"):
        headrace.index(f"{tmp_path}/s-{{008..010}}.tar")


def test_braces_expand_as_in_a_shell():
    assert expand_braces("{a,}-{09..10}.tar") == ["a-09.tar", "a-10.tar", "-09.tar", "-10.tar"]
    assert expand_braces("{10..9}") == ["10", "9"]
    assert expand_braces("}{}{x}{1..}{{0..0}}{") == ["}{}{x}{1..}{0}{"]
    for pattern in ("{0..999999999999999999}", "{0..9999}{0..9999}"):
        with raises_naming(headrace.UsageError, "million"):
            expand_braces(pattern)


def test_written_members(tmp_path):
    key = f"{LONG_FOLDER}/é $(x) -rf"
    table = pa.table(
        {
            "__key__": ["a", key],
            "cls": [3, None],
            "txt": ["one", ""],
            "json": [{"box": [1.5, 2.0]}, None],
            "image": [None, {"bytes": b"\xff", "path": None}],
        }
    )
    with headrace.Writer(tmp_path / "out", format="webdataset") as writer:
        writer.write(table)
    expected = [
        ("a.cls", b"3"),
        ("a.txt", b"one"),
        ("a.json", b'{"box":[1.5,2.0]}'),
        (f"{key}.txt", b""),
        (f"{key}.image.bytes", b"\xff"),
    ]
    assert written_members(writer.files[0]) == expected
    command = ["tar", "--quoting-style=literal", "-tf", writer.files[0]]
    listing = subprocess.run(command, check=True, capture_output=True, encoding="utf-8")
    assert (listing.stdout.splitlines(), listing.stderr) == ([name for name, _ in expected], "")
    assert json.loads(rows_in(tmp_path / "out")[0]["json"]) == {"box": [1.5, 2.0]}


def test_rows_are_numbered_across_shards_that_keep_to_their_cap(tmp_path):
    rows = images(100)
    table = pa.Table.from_pylist(rows).drop_columns("__key__")
    shards = []
    for workers in (1, 3):
        with headrace.Writer(
            tmp_path / str(workers), format="webdataset", max_bytes=500_000, workers=workers
        ) as writer:
            for batch in table.to_batches(7 * workers):
                writer.write(batch)
        shards.append([path.read_bytes() for path in writer.files])
    assert shards[0] == shards[1]
    assert max(map(len, shards[0])) <= 500_000
    assert rows_in(tmp_path / "1") == [row | {"__key__": f"{row['cls']:012}"} for row in rows]


def test_convert_both_ways_and_dedup(tmp_path):
    rows = [row | {"txt": f"caption {row['cls'] % 20}"} for row in images(30)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    headrace.convert(tmp_path / "a.parquet", tmp_path / "tar", format="webdataset", max_rows=8, workers=1)
    headrace.convert(tmp_path / "tar", tmp_path / "back", workers=1)
    assert rows_in(tmp_path / "back") == rows
    headrace.dedup(tmp_path / "tar", tmp_path / "unique", column="txt", exact=True, workers=1)
    assert rows_in(list((tmp_path / "unique" / "data").glob("*.tar"))) == rows[:20]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        *(
            ({"__key__": [key], "txt": ["x"]}, "cannot be a sample's key")
            for key in [
                "",
                "/etc/a",
                "../a",
                "a/../../b",
                "..",
                "a.b",
                "a/",
                "a\0b",
                "a\nb",
                "..\\a",
                "__x__/a",
            ]
        ),
        *(({name: ["x"]}, "extension") for name in ["", "a/b", "/../b", "a\n", "e" * 81, "__url__"]),
        ({"image": [{"../b": b"x"}]}, "extension"),
        ({"txt": ["x"], "TXT": ["y"]}, "both"),
        ({"__key__": ["a", None], "txt": ["x", "y"]}, "null"),
        ({"__key__": [1, 1], "txt": ["x", "y"]}, "neighbouring"),
        ({"__key__": [1, 2, 2], "txt": ["x", "y", "z"]}, "neighbouring"),
        ({"__key__": [0.5], "txt": ["x"]}, "strings or integers"),
        ({"__key__": ["a"]}, "besides"),
        ({"txt": ["x", None]}, "only nulls"),
    ],
)
def test_what_would_not_read_back_or_stay_a_plain_name_is_refused(tmp_path, columns, cause):
    with (
        raises_naming(headrace.UsageError, cause),
        headrace.Writer(tmp_path / "out", format="webdataset", block_rows=2) as writer,
    ):
        writer.write(pa.table(columns))
    assert not list(tmp_path.rglob("*.tar"))
