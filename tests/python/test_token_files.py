"""Flat files of token ids, and Megatron's pairs."""

import itertools
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import run
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from job_outputs import contents, dies_at_step, table_of

import headrace

IDS = np.random.default_rng(3).integers(1, 50_000, 10_007).astype(np.uint16)
DOCUMENTS = [IDS[start : start + start % 37].tolist() for start in range(900)]
CODES = {"uint16": 8, "int32": 4}


def megatron_index(sequences, dtype, firsts=None):
    lengths = np.array([len(sequence) for sequence in sequences], np.int32)
    offsets = (np.cumsum(lengths, dtype=np.int64) - lengths) * np.dtype(dtype).itemsize
    firsts = np.array(range(len(lengths) + 1) if firsts is None else firsts, np.int64)
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, CODES[dtype], len(lengths), len(firsts))
    return header + lengths.tobytes() + offsets.tobytes() + firsts.tobytes()


def write_megatron(stem, sequences, dtype="uint16", firsts=None):
    np.array([*itertools.chain(*sequences)], dtype).tofile(stem.with_suffix(".bin"))
    stem.with_suffix(".idx").write_bytes(megatron_index(sequences, dtype, firsts))


def rows_of(source, **options):
    return table_of(headrace.open(source, **options))["tokens"].to_pylist()


def write_flat(folder, kind, ids=IDS):
    """Gives the options that it needs."""
    if kind == "npy":
        np.save(folder / "a.npy", ids)
    elif kind == "llm.c":
        (folder / "a.bin").write_bytes(
            np.array([20240520, 1, len(ids)] + [0] * 253, np.int32).tobytes() + ids.tobytes()
        )
    else:
        ids.tofile(folder / f"a{kind}")
        return {"dtype": np.uint16}
    return {}


each_flat_kind = pytest.mark.parametrize("kind", ["npy", "llm.c", ".bin", ".npy", ".ds"])


@each_flat_kind
def test_a_flat_file_gives_tokens_or_rows_of_a_length(tmp_path, kind):
    options = write_flat(tmp_path, kind)
    (tmp_path / "README.md").write_text("Tokens.")
    assert rows_of(tmp_path, **options) == IDS.tolist()
    with pytest.raises(
        headrace.UsageError, match=f"leave {len(IDS) - 10_000} after the last whole row of 100"
    ):
        headrace.open(tmp_path, row_length=100, **options)
    dataset = headrace.open(tmp_path, row_length=100, drop_tail=True, **options)
    rows = np.concatenate([batch["tokens"] for batch in headrace.Loader(dataset, 7)])
    np.testing.assert_array_equal(rows, IDS[:10_000].reshape(100, 100), strict=True)
    shuffled = np.concatenate([batch["tokens"] for batch in headrace.Loader(dataset, 7, shuffle=True)])
    assert sorted(shuffled.tolist()) == sorted(rows.tolist()) != shuffled.tolist()


@each_flat_kind
def test_documents_end_in_the_given_id(tmp_path, kind):
    # The first id is gzip's mark, and the last document has no end.
    documents = [[0x8B1F, 8, 0], *([*document, 0] for document in DOCUMENTS * 40), [5, 256]]
    options = write_flat(tmp_path, kind, np.array([*itertools.chain(*documents)], np.uint16))
    assert rows_of(tmp_path, eos_id=0, **options) == documents
    assert headrace.open(tmp_path, eos_id=0, **options)[30_000]["tokens"] == documents[30_000]


def test_an_npy_file_keeps_its_shape_and_is_left_as_it_is(tmp_path):
    array = np.arange(1_200_000, dtype=np.int64).reshape(-1, 3, 4)
    np.save(tmp_path / "a.npy", array)
    for _ in range(2):
        batches = [batch["tokens"] for batch in headrace.Loader(tmp_path, 30_000)]
        np.testing.assert_array_equal(np.concatenate(batches), array, strict=True)
        batches[0][:] = 0


def test_an_index_does_not_decide_the_rows(tmp_path):
    write_flat(tmp_path, "npy")
    headrace.index(tmp_path)
    assert len(headrace.open(tmp_path, row_length=1000, drop_tail=True)) == 10


def test_arrays_beside_other_data_are_data_only_when_asked_for(tmp_path):
    write_flat(tmp_path, "npy")
    pq.write_table(pa.table({"id": [1]}), tmp_path / "a.parquet")
    assert headrace.open(tmp_path).columns == ["id"]
    assert len(headrace.open(tmp_path, row_length=1000, drop_tail=True)) == 10


@pytest.mark.parametrize(
    ("kind", "cut", "options", "message"),
    [
        (".bin", 0, {}, "it has no header"),
        (".bin", 1, {"dtype": "uint16"}, "no whole number of uint16"),
        (".bin", 0, {"dtype": "uint16", "eos_id": 65536}, "none is the id 65536"),
        ("npy", 2, {}, "its header says 10007 numbers"),
        ("llm.c", 2, {}, "its header says 10007 numbers"),
        ("npy", 0, {"dtype": "uint32"}, "its header says uint16, not uint32"),
    ],
)
def test_a_flat_file_that_cannot_be_right_is_refused(tmp_path, kind, cut, options, message):
    write_flat(tmp_path, kind)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[: -cut or None])
    with pytest.raises(headrace.Error, match=f"{path.name}: .*{message}"):
        rows_of(tmp_path, **options)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((2, 3)).T, "Fortran order"),
        (np.ones(2, ">u2"), "dtype is >u2"),
        (np.array(["a"]), "dtype is <U1"),
    ],
)
def test_other_arrays_are_refused_by_name(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(headrace.UnsupportedError, match=message):
        headrace.open(tmp_path)


@pytest.mark.parametrize("name", ["", "a", "a.bin", "a.idx", "a.*", "*.bin", "*.idx"])
def test_a_megatron_pair_is_found_by_any_of_its_names(tmp_path, name):
    write_megatron(tmp_path / "a", DOCUMENTS)
    assert rows_of(tmp_path / name) == DOCUMENTS


def test_a_megatron_row_is_a_document_of_all_its_sequences(tmp_path):
    write_megatron(tmp_path / "a", [[1], [2, 3], [4], [5]], "int32", firsts=[0, 2, 2, 4])
    assert rows_of(tmp_path) == [[1, 2, 3], [], [4, 5]]


def test_a_large_megatron_file_shuffles(tmp_path):
    lengths = np.arange(80_000) % 70 + 1
    offsets = np.r_[0, np.cumsum(lengths)].astype(np.int32)
    column = pa.ListArray.from_arrays(offsets, np.repeat(np.arange(80_000, dtype=np.int32), lengths))
    with headrace.Writer(tmp_path, format="megatron") as writer:
        writer.write({"ids": column})
    found = pa.concat_arrays([batch["tokens"] for batch in headrace.Loader(tmp_path, 5000, shuffle=True)])
    order = np.argsort(found.values.to_numpy()[found.offsets[:-1]])
    assert found != column == found.take(order)


def test_half_a_megatron_pair_is_an_error(tmp_path):
    for name in "ab":
        write_megatron(tmp_path / name, DOCUMENTS)
    index = bytearray((tmp_path / "b.idx").read_bytes())
    index[34 + 4 * 5] ^= 1
    (tmp_path / "b.idx").write_bytes(index)
    with pytest.raises(headrace.CorruptError, match=r"b\.bin: .*damaged at document 5"):
        rows_of(tmp_path)
    (tmp_path / "b.bin").write_bytes(b"12")
    with pytest.raises(headrace.CorruptError, match=r"b\.bin: it has 2 bytes, but its \.idx file says"):
        headrace.open(tmp_path)
    (tmp_path / "b.idx").unlink()
    with pytest.raises(headrace.UsageError, match=r"b\.bin: it has no header"):
        headrace.open(tmp_path)
    (tmp_path / "b.bin").rename(tmp_path / "b.idx")
    with pytest.raises(headrace.Error, match=r"b\.idx"):
        headrace.open(tmp_path)


@pytest.mark.parametrize(
    ("kind", "dtype", "stored"),
    [(pa.int64(), None, "int32"), (pa.int32(), "uint16", "uint16"), (pa.uint16(), None, "uint16")],
)
def test_megatron_files_are_written_as_megatron_writes_them(tmp_path, kind, dtype, stored):
    with headrace.Writer(tmp_path, format="megatron", dtype=dtype, max_rows=600, block_rows=128) as writer:
        writer.write({"ids": pa.array(DOCUMENTS, pa.list_(kind))})
    for path, documents in zip(writer.files, [DOCUMENTS[:600], DOCUMENTS[600:]], strict=True):
        assert path.with_suffix(".idx").read_bytes() == megatron_index(documents, stored)
        assert np.fromfile(path, stored).tolist() == [*itertools.chain(*documents)]
    assert rows_of(tmp_path) == DOCUMENTS


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"ids": [[65536]]}, "the id 65536, which is no uint16"),
        ({"ids": [[-1]]}, "the id -1"),
        ({"ids": [[1], None]}, "has a null"),
        ({"text": ["a"]}, "not lists of integers"),
        ({"a": [[1]], "b": [[1]]}, "one column, not 2"),
    ],
)
def test_what_megatron_files_cannot_hold_is_refused(tmp_path, columns, message):
    with (
        pytest.raises(headrace.UsageError, match=message),
        headrace.Writer(tmp_path, format="megatron", dtype="uint16") as writer,
    ):
        writer.write(pa.table(columns))
    assert not list(tmp_path.iterdir())


def test_megatron_pairs_go_to_and_from_a_remote_store(tmp_path):
    store = DirFileSystem(str(tmp_path), LocalFileSystem(auto_mkdir=True))
    with headrace.Writer("out", format="megatron", max_rows=400, filesystem=store) as writer:
        writer.write({"ids": pa.array(DOCUMENTS)})
    assert len(list(tmp_path.glob("out/part-*.idx"))) == 3
    assert rows_of("out", filesystem=store, cache=False) == DOCUMENTS


def test_a_job_keeps_both_files_of_each_shard(tmp_path):
    source = tmp_path / "in.parquet"
    pq.write_table(pa.table({"ids": DOCUMENTS}), source)

    def convert(out):
        headrace.convert(source, tmp_path / out, format="megatron", max_rows=500, workers=1)
        return contents(tmp_path / out)

    whole = convert("whole")
    assert rows_of(tmp_path / "whole") == DOCUMENTS
    (tmp_path / "whole" / "part-00001.idx").unlink()
    assert convert("whole") == whole
    for step in itertools.count(1, 3):
        died = dies_at_step(lambda step=step: convert(str(step)), step)
        assert convert(str(step)) == whole
        if not died:
            break


def test_the_hint_for_wider_ids_names_the_option_of_what_is_written(tmp_path):
    with headrace.Writer(tmp_path / "in") as writer:
        writer.write({"ids": [[70_000]]})
    options = ["--format", "megatron", "--token-dtype", "uint16"]
    assert "use --token-dtype int32" in run("convert", tmp_path / "in", tmp_path / "out", *options).err
