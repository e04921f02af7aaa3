"""Input past a limit is refused in a child process that has little memory and CPU time."""

import json
import os
import random
import re
import resource
import struct
import tarfile
from pathlib import Path
from types import SimpleNamespace

import crafted_files as crafted
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from child_process import run_in_child
from example_files import example, framed, varint, write_tfrecord
from mds_files import read_index, write_index, write_mds
from process_resources import needs_proc
from servers import web as web_server

import headrace
from headrace.workload import load_workload

pytestmark = needs_proc

MIB, GIB = 1 << 20, 1 << 30
CASES = {}


def cap_resources(memory, cpu_seconds):
    """Address space that is writable counts, touched or not."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    held = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) << 10
    resource.setrlimit(resource.RLIMIT_DATA, (held + memory, held + memory))
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))


def read_rows(path):
    headrace.open(path).take([0])


def read_second_row(path):
    headrace.open(path).take([1])


def read_first_batch(path):
    next(iter(headrace.open(path).batches()))


def load_tokenizer(path):
    headrace.Tokenizer(path)


def refusals_under_cap(paths, memory):
    cap_resources(memory, cpu_seconds=30)
    messages = {}
    for name, path in paths.items():
        try:
            CASES[name][2](path)
        except headrace.Error as error:
            messages[name] = f"{type(error).__name__}: {error}"
    return messages


def refused(pattern, use=read_rows, variants=("",)):
    """The function writes into a folder and returns what to open. The pattern follows the file's name."""

    def register(write):
        for variant in variants:
            arguments = [variant] if variant else []
            CASES[f"{write.__name__} {variant}".strip()] = (
                lambda at, a=arguments: write(at, *a),
                pattern,
                use,
            )
        return write

    return register


@refused(
    r"page at byte 4: the \w+ data is damaged: its \d+ bytes do not decompress to 2147483647",
    variants=("snappy", "gzip", "brotli", "zstd", "lz4_raw"),
)
def parquet_page(folder, codec):
    page = crafted.data_page(1, pa.compress(bytes(8), codec, asbytes=True), declared=2**31 - 1)
    crafted.write_parquet(folder / "a.parquet", 1, page, codec=codec)
    return folder


@refused("footer: 2,000,000,000 fields are over the limit of 1,000,000")
def parquet_fields(folder):
    footer = b"\x29\xfc" + varint(2_000_000_001)
    (folder / "a.parquet").write_bytes(b"PAR1" + footer + crafted.end_parquet(len(footer)))
    return folder


@refused("footer: at least 268,435,457 bytes are over the limit of 268,435,456")
def parquet_footer(folder):
    crafted.write_sparse(
        folder / "a.parquet", b"PAR1\x18" + varint(3 * GIB), 4 * GIB, crafted.end_parquet(4 * GIB - 12)
    )
    return folder


@refused("281,474,976,710,656 rows are over the limit of 1,099,511,627,776")
def parquet_rows(folder):
    return crafted.write_parquet(folder / "a.parquet", 2**48, crafted.data_page(1, bytes(8)))


@refused("column 'x': 2,147,483,647 bytes are over the limit of 1,073,741,824 for a row")
def parquet_null_of_fixed_size(folder):
    page = crafted.data_page(1, crafted.levels((0, 1)))
    return crafted.write_parquet(
        folder / "a.parquet",
        1,
        page,
        kind=crafted.FIXED_BYTE_ARRAY,
        width=2**31 - 1,
        repetition=crafted.OPTIONAL,
    )


def write_long_list(folder, rows):
    """Its first row has a billion values, which all come from a dictionary."""
    values = 10**9 + rows - 1
    dictionary = crafted.thrift({1: 2, 2: 8, 3: 8, 7: {1: 1, 2: crafted.PLAIN}}) + bytes(8)
    repetitions = crafted.levels((0, 1), (1, 10**9 - 1), (0, rows))
    body = repetitions + crafted.levels((1, values)) + b"\1" + varint(2 * values) + b"\0"
    pages = dictionary + crafted.data_page(values, body, crafted.RLE_DICTIONARY)
    return crafted.write_parquet(
        folder / "a.parquet", rows, pages, repetition=crafted.REPEATED, values=values
    )


@refused(
    "row group 0: column 'x': at least 8,000,000,000 bytes are over the limit of 1,073,741,824 for a row"
)
def parquet_list(folder):
    return write_long_list(folder, 1)


@refused("column 'x': page at byte .* over the limit of 1,073,741,824 for a row", use=read_second_row)
def parquet_list_among_many(folder):
    return write_long_list(folder, 1000)


def write_misdeclared_buffer(folder, codec, size):
    path = crafted.write_arrow(folder / "a.arrow", pa.array([random.Random(0).randbytes(900_001)]), codec)
    magic = pa.compress(b"a", codec, asbytes=True)[:4]
    return crafted.replace_once(path, struct.pack("<q", 900_001) + magic, struct.pack("<q", size) + magic)


@refused("column 'x': .*do not decompress to 4294967296", variants=("zstd", "lz4"))
def arrow_buffer(folder, codec):
    return write_misdeclared_buffer(folder, codec, 4 * GIB)


@refused("column 'x': 21,474,836,480 bytes are over the limit of 17,179,869,184")
def arrow_buffer_over_limit(folder):
    return write_misdeclared_buffer(folder, "zstd", 20 * GIB)


@refused("message at byte 0: 2,147,483,640 bytes are over the limit of 268,435,456")
def arrow_message(folder):
    return crafted.write_sparse(folder / "a.arrows", struct.pack("<iii", -1, 2**31 - 8, 16), 3 * GIB)


@refused("footer: 3,221,225,472 bytes are over the limit of 268,435,456")
def arrow_footer(folder):
    return crafted.write_sparse(
        folder / "a.arrow", b"ARROW1", 4 * GIB, struct.pack("<I", 3 * GIB) + b"ARROW1"
    )


@refused("2,199,023,255,552 rows are over the limit")
def arrow_rows(folder):
    return crafted.write_arrow(folder / "a.arrow", crafted.nulls(2**41))


@refused("column 'x': 2,199,023,255,552 bytes are over the limit of 1,073,741,824 for a row")
def arrow_list(folder):
    lists = pa.LargeListArray.from_arrays(pa.array([0, 2**41]), crafted.nulls(2**41))
    return crafted.write_arrow(folder / "a.arrow", lists)


@refused("dictionary at byte .*: 1,099,511,627,776 values are over the limit of 268,435,456")
def arrow_dictionary(folder):
    column = pa.DictionaryArray.from_arrays(pa.array([0], pa.int8()), crafted.nulls(2**40))
    return crafted.write_arrow(folder / "a.arrow", column)


@refused("column 'x': 9,223,372,036,854,775,807 bytes are over the limit")
def arrow_type_that_overflows(folder):
    kind = pa.list_(pa.list_(pa.list_(pa.int64(), 2**30), 2**30), 2**30)
    pa.ipc.new_file(folder / "a.arrow", pa.schema({"x": kind})).close()
    return folder


@refused("a type is nested more than 64 deep")
def parquet_nesting(folder):
    schema = [{3: crafted.REQUIRED, 4: b"x", 5: 1}] * 20_000 + [{1: crafted.INT64, 4: b"x"}]
    footer = crafted.thrift({1: 1, 2: schema, 3: 0, 4: []})
    (folder / "a.parquet").write_bytes(b"PAR1" + footer + crafted.end_parquet(len(footer)))
    return folder


@refused(
    r"the \w+ data is damaged: its \d+ bytes do not decompress to 4294967295",
    variants=("zstd", "gz", "br", "bz2", "snappy"),
)
def mds_shard(folder, codec):
    write_mds(folder, {"x": "int"}, [[{"x": 1}]], codec, keep=["zip_data"])
    [entry] = read_index(folder)
    entry["raw_data"]["bytes"] = 2**32 - 1
    write_index(folder, [entry])
    return folder


@refused("index.json: at least .* bytes are over the limit of 67,108,864")
def mds_index(folder):
    crafted.write_sparse(folder / "index.json", b'{"shards": [{"raw_data": "', 8 * GIB)
    return folder


@refused("dataset_dict.json: at least .* bytes are over the limit of 67,108,864")
def hugging_face_manifest(folder):
    crafted.write_sparse(folder / "dataset_dict.json", b'{"splits": ["', 8 * GIB)
    return folder


@refused("chunk at byte 64: 1,099,511,627,776 bytes are over the limit of 17,179,869,184")
def arrayrecord_chunk(folder):
    with headrace.Writer(folder / "out", format="arrayrecord") as writer:
        writer.write(pa.table({"x": [1]}))
    [path] = (folder / "out").glob("part-*")
    header = path.read_bytes()[64:104]
    packet = header[8:32] + struct.pack("<q", 2**40)
    return crafted.replace_once(path, header, crafted.riegeli_hash(packet) + packet).rename(
        folder / "a.array_record"
    )


@refused("record 1, at byte .*: 2,147,483,648 bytes are over the limit of 1,073,741,824 for a record")
def tfrecord_size(folder):
    class Huge(bytes):
        def __len__(self):
            return 2 * GIB

    return crafted.write_sparse(folder / "a.tfrecord", framed(example({"x": 1})) + framed(Huge()), 3 * GIB)


@refused("at byte 0: 4,294,967,296 bytes are over the limit of 1,073,741,824 for a record")
def tar_member(folder):
    member = tarfile.TarInfo("0.jpg")
    member.size = 4 * GIB
    return crafted.write_sparse(folder / "a.tar", member.tobuf(), 5 * GIB)


@refused("at least 20,001 different extensions are over the limit of 20,000")
def tar_extensions(folder):
    path = folder / "a.tar"
    path.write_bytes(b"".join(tarfile.TarInfo(f"cat.{n}.jpg").tobuf() for n in range(20_001)) + bytes(1024))
    return path


@refused("at least 20,001 different keys are over the limit of 20,000")
def example_keys(folder):
    return write_tfrecord(folder / "a.tfrecord", [example({f"k{n}": None for n in range(20_001)})])


@refused("at least 20,001 different keys are over the limit of 20,000")
def jsonl_keys(folder):
    (folder / "a.jsonl").write_text(json.dumps({f"k{n}": 0 for n in range(30_000)}))
    return folder


@refused("bytes of values and nulls are over the limit of 1,073,741,824", use=read_first_batch)
def jsonl_nulls(folder):
    (folder / "a.jsonl").write_text(json.dumps({f"k{n}": 0 for n in range(20_000)}) + "\n{}" * 200_000)
    return folder


@refused("line 2: .*values are nested over 1000 deep", use=read_second_row)
def jsonl_nesting(folder):
    (folder / "a.jsonl").write_text('{"x": 1}\n{"x": ' + "[" * 500_000)
    return folder


@refused("its zstd window is over the limit of 2 GiB")
def zstd_window(folder):
    (folder / "a.jsonl.zst").write_bytes(b"\x28\xb5\x2f\xfd\x00\xf8" + bytes(16))
    return folder


@refused("_headrace.index: 8,589,934,592 bytes are over the limit of 4,294,967,296 for an index")
def index(folder):
    (folder / "a.jsonl").write_text('{"x": 1}')
    crafted.write_sparse(folder / "_headrace.index", b"headrace index\n", 8 * GIB)
    return folder


@refused("8,589,934,592 bytes are over the limit of 268,435,456 for a tokenizer's file", use=load_tokenizer)
def tokenizer_file(folder):
    return crafted.write_sparse(folder / "tokenizer.json", b'{"', 8 * GIB)


@refused("line 1: a0 is not a setting", use=load_workload)
def workload_aliases(folder):
    lines = ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 200))]
    (folder / "w.yaml").write_text("\n".join(lines))
    return folder / "w.yaml"


@refused("nested too deeply", use=load_workload)
def workload_nesting(folder):
    (folder / "w.yaml").write_text("[" * 1000)
    return folder / "w.yaml"


@refused("over 1 MiB", use=load_workload)
def workload_size(folder):
    return crafted.write_sparse(folder / "w.yaml", b"", 8 * GIB)


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp("limit") for name in CASES}
    paths = {name: write(folders[name]) for name, (write, _, _) in CASES.items()}
    return folders, run_in_child(refusals_under_cap, paths, GIB)


@pytest.mark.parametrize("name", CASES)
def test_a_refusal_names_the_file_the_place_and_the_figures(outcomes, name):
    folders, messages = outcomes
    assert re.search(f"{re.escape(str(folders[name]))}/.*{CASES[name][1]}", messages.get(name, "it was read"))


def message_under_cap(source, memory):
    cap_resources(memory, cpu_seconds=30)
    with pytest.raises(headrace.Error) as caught:
        read_rows(source)
    return str(caught.value)


def test_braces_are_counted_before_they_are_expanded(tmp_path):
    assert "over a million names" in run_in_child(
        message_under_cap, tmp_path / ("{0..99999}" * 300), GIB // 2
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.txt.zst"])
def test_an_endless_line(tmp_path, name):
    path = tmp_path / name
    if name == "a.txt":
        crafted.write_sparse(path, b"text", 8 * GIB)
    else:
        path.write_bytes(
            pa.compress(b"a" * 16 * MIB, "gzip" if name.endswith("gz") else "zstd", asbytes=True) * 512
        )
    message = run_in_child(message_under_cap, path, 5 * GIB)
    assert re.search(f"{name}: .*line .*over the limit of 1,073,741,824 for a record", message)


@pytest.mark.slow
def test_a_list_of_empty_objects(tmp_path):
    """They would take 24 GB."""
    fields = json.dumps({f"k{n}": 0 for n in range(1000)})
    (tmp_path / "a.jsonl").write_text(f'{{"x": [{fields}{",{}" * 3_000_000}]}}')
    assert re.search(
        "a.jsonl: .* values and nulls are over the limit", run_in_child(message_under_cap, tmp_path, 4 * GIB)
    )


@pytest.mark.slow
@pytest.mark.parametrize("format", ["jsonl", "tfrecord", "arrayrecord"])
def test_a_writer_refuses_a_record_that_could_not_be_read(tmp_path, format):
    text = pa.array(["a" * (GIB // 2)])
    with (
        pytest.raises(headrace.UnsupportedError, match="for a record"),
        headrace.Writer(tmp_path / "out", format=format) as writer,
    ):
        writer.write(pa.table({"a": text, "b": text}))


def test_a_token_that_would_take_the_square_of_its_length_is_left_to_the_library(caplog):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"a" * MIB: 256}
    gpt2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
    encoding = SimpleNamespace(name="long", _mergeable_ranks=ranks, _pat_str=gpt2, _special_tokens={})
    with caplog.at_level("INFO", "headrace"):
        assert headrace.Tokenizer(encoding).encode("ab").tolist() == [97, 98]
    assert "token 256: 1,048,576 bytes are over the limit" in caplog.text


def columns_under_cap(path):
    cap_resources(GIB, cpu_seconds=20)
    return headrace.open(path).columns


def test_opening_a_bomb_decompresses_only_a_sample(tmp_path):
    line = json.dumps({"text": "a" * 100_000}).encode() + b"\n"
    (tmp_path / "a.jsonl.zst").write_bytes(pa.compress(line * 100, "zstd", asbytes=True) * 1000 + b"damage")
    assert run_in_child(columns_under_cap, tmp_path) == ["text"]


def first_rows_under_cap(path):
    cap_resources(2 * GIB, cpu_seconds=20)
    view = headrace.open(path).where("id >= 0")
    return [
        len(text.as_py()) for text in next(iter(headrace.Loader(view, 2, epochs=None, threads=2)))["text"]
    ]


def test_rows_that_repeat_a_large_value_are_scanned_a_few_at_a_time(tmp_path):
    """They are 60 GB."""
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 60_000), ["a" * 10**6])
    pq.write_table(pa.table({"id": [0] * 60_000, "text": texts}), tmp_path / "a.parquet", compression="zstd")
    assert run_in_child(first_rows_under_cap, tmp_path) == [10**6] * 2


@pytest.mark.parametrize("codec", ["zstd", "br", "bz2", "gz"])
def test_a_true_size_is_read_however_well_it_compresses(tmp_path, codec):
    write_mds(tmp_path, {"x": "bytes"}, [[{"x": bytes(17 * MIB)}]], codec, keep=["zip_data"])
    assert headrace.open(tmp_path)[0] == {"x": bytes(17 * MIB)}


def test_a_writer_refuses_a_type_that_could_not_be_read(tmp_path):
    schema = pa.schema({"x": pa.list_(pa.int64(), 2**30)})
    with pytest.raises(headrace.UnsupportedError, match="column 'x': 8,589,934,592 bytes are over the limit"):
        headrace.Writer(tmp_path / "out", format="arrow", schema=schema).close()


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        (lambda: b" " * (65 * MIB), {}, "answer is over the limit of 67,108,864 bytes"),
        (lambda: b"[" * 100_000, {}, "not valid JSON"),
        (lambda: b"[]", {"Link": '<?cursor=1>; rel="next"'}, "go in circles"),
    ],
)
@pytest.mark.usefixtures("web")
def test_a_listing_without_end(monkeypatch, body, headers, cause):
    monkeypatch.setattr(web_server._Handler, "_send_commit", lambda self, _: self._send(200, b'{"sha": "a"}'))
    monkeypatch.setattr(web_server._Handler, "_send_tree", lambda self, *_: self._send(200, body(), headers))
    with pytest.raises(headrace.Error, match=cause):
        headrace.open(f"hf://{web_server.REPOSITORY}", cache=False)


@pytest.mark.parametrize(
    ("size", "cause"), [(2**55, "over the limit of 70,368,744,177,664"), (2**70, "file's size")]
)
def test_a_file_of_a_size_that_is_only_claimed(web, monkeypatch, size, cause):
    def send(self, _):
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        self._send(
            206, b"\n" * (last + 1 - first), {"Content-Range": f"bytes {first}-{last}/{size}", "ETag": "a"}
        )

    monkeypatch.setattr(web_server._Handler, "_send_file", send)
    with pytest.raises(headrace.UnsupportedError, match=f"a.txt.*{cause}"):
        headrace.open(f"{web.url}/a.txt", cache=False)
