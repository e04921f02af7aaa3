"""Files with no index, by the example of plain text: wrappings, faults, counting, indexes and stores."""

import gzip
import io
import os
import pickle
import random
import shutil
import signal
import threading
import time
import zlib
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from child_process import result_of, started_in_child
from scanning import MIB, WHOLE, WRAPPINGS, column_of, joined, portions, random_lines, write_lines

import headrace
from headrace import _core

LINES = random_lines(seed=2, size=4 * MIB)
TEXT = "".join(f"{line}\n" for line in LINES).encode()
NOT_UTF8 = "caf\udce9"


def read(source, **options):
    return column_of(headrace.open(source, **options).batches())


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """LINES, over files of each kind and an empty one."""
    folder = tmp_path_factory.mktemp("mixed")
    borders = [0, len(LINES) // 2, len(LINES) // 2, len(LINES) - 30, len(LINES)]
    for name, (start, stop) in zip(
        ["a.txt", "b.txt", "c.txt.gz", "d.txt.zst"], pairwise(borders), strict=True
    ):
        write_lines(folder / name, LINES[start:stop])
    return folder


@pytest.mark.parametrize("suffix", WRAPPINGS)
@pytest.mark.parametrize(
    ("data", "lines"),
    [
        (b"a\n\nb\n", ["a", "", "b"]),
        (b"\xef\xbb\xbfa\r\nb\rc\r\n", ["a", "b\rc"]),
        (b"a\nno final newline", ["a", "no final newline"]),
        (b"x^2\n", ["x^2"]),
        (b"\xef\xbb\xbf", []),
        (b"", []),
    ],
)
def test_text_as_it_is_saved(tmp_path, suffix, data, lines):
    (tmp_path / f"a.txt{suffix}").write_bytes(WRAPPINGS[suffix](data))
    assert read(tmp_path) == lines
    assert len(headrace.open(tmp_path)) == len(lines)


def named_member(data):
    file = io.BytesIO()
    with gzip.GzipFile("a long name " * 20, "wb", 1, file) as member:
        member.write(data)
    return file.getvalue()


@pytest.mark.parametrize("wrap", [named_member, WRAPPINGS[".zst"]])
def test_members_follow_each_other_whatever_the_name(tmp_path, wrap):
    borders = [0, 0, *sorted(random.Random(0).sample(range(len(TEXT)), 300)), len(TEXT)]
    (tmp_path / "a.txt").write_bytes(b"".join(wrap(TEXT[start:stop]) for start, stop in pairwise(borders)))
    assert read(tmp_path) == LINES
    assert _core.scan_extents(headrace.open(tmp_path).stored)[0][2] is False


def with_flipped_byte(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("a.txt.gz", lambda data: data[:-1], "truncated"),
        ("a.txt.gz", lambda data: data[: len(data) // 2], "truncated"),
        ("a.txt.gz", lambda data: data[:5], "truncated"),
        ("a.txt.gz", lambda data: data[:0], "empty"),
        ("a.txt.gz", lambda data: with_flipped_byte(data, -6), "checksum"),
        ("a.txt.gz", lambda data: data + b"and some more bytes", "goes on"),
        ("a.txt.zlib", lambda data: with_flipped_byte(data, -2), "checksum"),
        ("a.txt.zlib", lambda data: data + zlib.compress(b"lost\n"), "goes on"),
        ("a.txt.zlib", lambda data: data + b"x", "goes on"),
        ("a.txt.zst", lambda data: data[:-1], "truncated"),
        ("a.txt.zst", lambda data: data + b"and some more bytes", "damaged"),
    ],
)
def test_a_broken_stream_is_never_skipped(tmp_path, name, damage, cause):
    path = write_lines(tmp_path / name, LINES[:3000])
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(headrace.CorruptError, match=f"{name}: .*{cause}"):
        read(path, skip_bad=10**9)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("a\n".encode("utf-16"), "UTF-16"),
        (b"BZh91AY&SY....", "bzip2"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_what_is_not_text_is_named(tmp_path, data, cause):
    write_lines(tmp_path / "a.txt", ["good"])
    (tmp_path / "b.txt").write_bytes(data)
    with pytest.raises(headrace.Error, match=f"b.txt: .*{cause}"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz"])
def test_bad_lines_are_named_or_skipped(tmp_path, name, caplog):
    bad = [len(LINES) - 700, len(LINES) - 699, len(LINES) - 1]
    path = write_lines(tmp_path / name, [NOT_UTF8 if row in bad else line for row, line in enumerate(LINES)])
    place = f"{name}: line {bad[0] + 1}: it is not valid UTF-8 at byte 4"
    with pytest.raises(headrace.CorruptError, match=place):
        read(path)
    with pytest.raises(headrace.CorruptError, match=place):
        headrace.open(path)[bad[0]]
    beside = [bad[0] - 1, bad[1] + 1]
    assert column_of([headrace.open(path).take(beside)]) == [LINES[row] for row in beside]
    with pytest.raises(headrace.CorruptError, match="skip_bad=2"):
        read(path, skip_bad=2)
    assert read(path, skip_bad=3) == [line for row, line in enumerate(LINES) if row not in bad]
    assert "skipped 3 bad rows" in caplog.text
    assert len(headrace.open(path, skip_bad=3)) == len(LINES)


@pytest.mark.parametrize("group_rows", [500, len(LINES)])
def test_rows_of_a_damaged_block_are_skipped_alike_after_a_resume(tmp_path, group_rows):
    path = tmp_path / "a.parquet"
    options = {
        "compression": "none",
        "use_dictionary": False,
        "data_page_size": 1 << 14,
        "write_batch_size": 16,
    }
    pq.write_table(pa.table({"text": LINES}), path, group_rows, write_page_checksum=True, **options)
    path.write_bytes(with_flipped_byte(path.read_bytes(), path.stat().st_size // 3))
    dataset = headrace.open(path, skip_bad=len(LINES))
    scan = _core.Scan(dataset.stored, [(0, 0, WHOLE)])
    kept = column_of(iter(scan.next, None))
    assert 0 < scan.skipped_rows == len(LINES) - len(kept) < len(LINES) * 0.7
    assert set(kept) < set(LINES)
    whole = portions(dataset)
    for first in range(1, 5):
        assert portions(dataset, first_portion=first) == whole[first:]


@pytest.mark.parametrize("name", ["a.txt", "a.txt.zst"])
def test_a_line_may_be_much_longer_than_a_portion(tmp_path, name):
    lines = ["first", "x" * (30 * MIB), "last"]
    dataset = headrace.open(write_lines(tmp_path / name, lines))
    assert joined(portions(dataset)) == lines
    assert dataset[-1] == {"text": "last"}


def test_counting_gives_rows_their_numbers(mixed):
    dataset = headrace.open(mixed)
    assert not dataset.is_counted
    assert "uncounted" in repr(dataset)
    rows = [-1, 0, *random.Random(0).choices(range(len(LINES)), k=50)]
    assert len(dataset) == len(LINES)
    assert column_of([dataset.take(rows)]) == [LINES[row] for row in rows]
    assert column_of(dataset[100:-5].batches()) == LINES[100:-5]
    assert not dataset.is_counted
    assert (
        dataset.counted().stored.fingerprint == dataset.stored.fingerprint != dataset[1:].stored.fingerprint
    )


def test_an_index_holds_the_counts_and_keeps_the_fingerprint(mixed, tmp_path):
    folder = shutil.copytree(mixed, tmp_path / "copy")
    before = headrace.open(folder).stored
    assert headrace.index(folder).rows == len(LINES)
    dataset = headrace.open(folder)
    assert dataset.is_counted
    assert (dataset.stored.fingerprint, _core.scan_extents(dataset.stored)) == (
        before.fingerprint,
        _core.scan_extents(before),
    )
    assert dataset[len(LINES) - 40] == {"text": LINES[-40]}
    assert not dataset.stored.has_blocks
    assert not headrace.open(folder / "a.txt*", skip_bad=1).stored.has_blocks
    plain = headrace.open(folder / "*.txt")
    assert plain.stored.has_blocks
    assert sorted(column_of(headrace.Loader(plain, 1000, shuffle=True))) == sorted(LINES[: len(plain)])

    (folder / "a.txt").write_bytes(with_flipped_byte((folder / "a.txt").read_bytes(), 0))
    with pytest.raises(headrace.CorruptError, match="stale"):
        read(folder)


def test_pickles_keep_their_counts(mixed):
    dataset = headrace.open(mixed)
    assert not pickle.loads(pickle.dumps(dataset)).is_counted
    view = pickle.loads(pickle.dumps(dataset[7:-7]))
    assert view.is_counted
    assert column_of(view.batches()) == LINES[7:-7]


@pytest.mark.parametrize(
    ("name", "contents", "options"),
    [
        ("a.csv", b"1,2\n3,4\n5,6\n", {"header": False}),
        ("a.csv", b"a,b\n1;2,3\n4;5,6\n", {"delimiter": ";", "header": False, "skip_lines": 1}),
        ("a.bin", bytes([1, 0, 0, 0, 2, 0, 0, 0]), {"format": "tokens", "dtype": "uint16", "eos_id": 0}),
    ],
)
def test_pickles_with_counts_keep_their_format_options(tmp_path, name, contents, options):
    (tmp_path / name).write_bytes(contents)
    view = headrace.open(tmp_path / name, **options)[1:]
    assert pickle.loads(pickle.dumps(view))[0] == view[0]


def test_folders_give_partition_columns(tmp_path):
    for language in ("de", "en"):
        write_lines(tmp_path / f"language={language}" / "a.txt.gz", [f"in {language}", NOT_UTF8])
    dataset = headrace.open(tmp_path, skip_bad=2)
    rows = [{"text": f"in {language}", "language": language} for language in ("de", "en")]
    assert pa.Table.from_batches(dataset.batches()).to_pylist() == rows
    assert column_of(dataset.where("language == 'en'").batches()) == ["in en"]


@pytest.mark.parametrize("glob", ["", "*", "*.txt"])
def test_documents_beside_text_are_not_data(tmp_path, glob):
    for name in ("README.txt", "readme-first.txt", "LICENSE", "LICENSE.txt", "requirements.txt", "a.txt"):
        write_lines(tmp_path / name, [name])
    assert read(tmp_path / glob) == ["a.txt"]
    assert read(tmp_path / "README.txt") == ["README.txt"]


def test_names_that_only_start_like_a_document_are_data(tmp_path):
    names = ["features.csv", "license-plates.csv", "notice_2020.csv"]
    for name in names:
        write_lines(tmp_path / name, ["text", name])
    assert read(tmp_path, header=True) == names


@pytest.mark.parametrize("data", ["a.json", "a.jsonl", "a.json.gz"])
@pytest.mark.parametrize("side", ["metadata.jsonl", "stats.json", "vocab.json"])
def test_a_description_is_data_only_on_its_own(tmp_path, data, side):
    write_lines(tmp_path / side, ['{"text": "about the rows"}'])
    assert read(tmp_path) == ["about the rows"]
    write_lines(tmp_path / data, ['{"text": "a row"}'])
    assert read(tmp_path) == ["a row"]


@pytest.mark.parametrize(("first", "second"), [("a.json", "b.jsonl"), ("metadata.jsonl", "b.jsonl")])
def test_much_data_is_never_left_out_by_a_guess(tmp_path, first, second):
    for name in (first, second):
        write_lines(tmp_path / name, ['{"text": "a row"}'] * 5000)
    with pytest.raises(headrace.UsageError, match=f"{first}: it may be data, or only lie beside .*{second}"):
        read(tmp_path)
    assert len(read(tmp_path / "*.jsonl")) == 5000 * (1 + first.endswith(".jsonl"))


def test_a_given_format_chooses_among_extensions(tmp_path):
    write_lines(tmp_path / "a.csv", ["text", "a row"])
    write_lines(tmp_path / "log.jsonl", ['{"loss": 1}'])
    assert read(tmp_path, format="csv", header=True) == ["a row"]


def test_a_decompressed_copy_does_not_repeat_the_rows(tmp_path):
    for name in ("a.txt", "a.txt.gz"):
        write_lines(tmp_path / name, ["a row"])
    with pytest.raises(headrace.UsageError, match=r"a\.txt: it seems to be a copy of .*a\.txt\.gz"):
        read(tmp_path)
    assert read(tmp_path / "*.gz") == ["a row"]


def test_text_beside_other_data_is_not_data(tmp_path):
    write_lines(tmp_path / "notes.txt", ["a note"])
    pq.write_table(pa.table({"text": ["a row"]}), tmp_path / "a.parquet")
    assert read(tmp_path) == ["a row"]
    assert read(tmp_path / "*.txt") == ["a note"]
    assert read([tmp_path / "notes.txt", tmp_path / "a.parquet"]) == ["a note", "a row"]


def test_a_shard_number_may_follow_the_extension(tmp_path):
    write_lines(tmp_path / "a.txt-00000-of-00002", ["plain"])
    (tmp_path / "a.txt.gz-00001-of-00002").write_bytes(gzip.compress(b"compressed\n"))
    assert read(tmp_path) == ["plain", "compressed"]


def test_a_stated_schema_is_only_for_files_without_one(tmp_path):
    schema = pa.schema({"line": pa.large_string()})
    assert (
        headrace.open(write_lines(tmp_path / "a.txt", ["x"]), schema=schema).take([0])["line"].type
        == "large_string"
    )
    pq.write_table(pa.table({"text": ["a row"]}), tmp_path / "a.parquet")
    with pytest.raises(headrace.UsageError, match="have their own"):
        headrace.open(tmp_path / "a.parquet", schema=schema)


def test_a_store_gives_the_same_portions_and_sends_them_once(s3, mixed):
    local, remote = headrace.open(mixed), headrace.open(s3.upload(mixed), cache=False)
    assert len([request for request in s3.proxy.requests() if request.is_download]) == 1
    assert remote.stored.fingerprint == local.stored.fingerprint
    assert column_of(remote.batches()) == LINES
    assert s3.proxy.downloaded_bytes() < 1.1 * sum(file.stat().st_size for file in mixed.iterdir())
    for file in (0, 2):
        stretch = (file, WHOLE // 3, WHOLE)
        assert portions(remote, *stretch, shuffle_key=1) == portions(local, *stretch, shuffle_key=1)
    assert remote[-31] == {"text": LINES[-31]}


def wait_until_interrupted(url, stalled_marker):
    global unfinished  # noqa: PLW0603
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
    dataset = headrace.open(url, cache=False)
    unfinished = dataset.batches()
    next(unfinished)
    print("ready", flush=True)
    while not Path(stalled_marker).exists():
        time.sleep(0.01)
    for action in (lambda: len(dataset), lambda: list(dataset.batches())):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            action()
    return True


def test_neither_ctrl_c_nor_the_exit_waits_for_a_stalled_store(s3, mixed, tmp_path):
    arguments, patient = (s3.upload(mixed), tmp_path / "stalled"), {"HEADRACE_REMOTE_TIMEOUT": "600"}
    with started_in_child(wait_until_interrupted, *arguments, environment=patient) as child:
        assert child.stdout.readline() == "ready\n"
        s3.proxy.inject("stall")
        (tmp_path / "stalled").touch()
        assert result_of(child)
