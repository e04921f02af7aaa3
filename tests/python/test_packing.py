"""What each way of packing puts in a row, and how each layout shows it."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from documents import EOS, numbered_documents, read_rows, rows_of, write_documents
from odd_text import prose
from small_tokenizers import encode_with, owner_of, sentence_piece

import headrace
from headrace import Pack

LENGTH = 64


@pytest.fixture(scope="module")
def documents():
    lengths = np.random.default_rng(0).lognormal(2.6, 1.1, 3000).astype(int)
    return numbered_documents([*lengths.tolist(), 0, LENGTH - 1, LENGTH, 5 * LENGTH, 9000])


@pytest.fixture(scope="module")
def source(documents, tmp_path_factory):
    return write_documents(tmp_path_factory.mktemp("documents"), documents, files=3)


@pytest.fixture(scope="module")
def owner():
    return sentence_piece("bpe", byte_fallback=True)


def pieces_of(documents):
    framed = [[*document, EOS] for document in documents]
    return [document[at : at + LENGTH] for document in framed for at in range(0, len(document), LENGTH)]


def first_fit(pieces, open_rows):
    rows, done = [], []
    for piece in pieces:
        row = next((row for row in rows if sum(map(len, row)) + len(piece) <= LENGTH), None)
        if row is None:
            if len(rows) == open_rows:
                done += rows
                rows = []
            rows.append(row := [])
        row.append(piece)
    return done + rows


def best_fit_row_count(pieces):
    spaces = []
    for size in sorted(map(len, pieces), reverse=True):
        space = min((space for space in spaces if space >= size), default=None)
        if space is not None:
            spaces.remove(space)
        spaces.append((LENGTH if space is None else space) - size)
    return len(spaces)


@pytest.mark.parametrize("shuffle", [False, "blocks", True])
def test_best_fit_loses_no_token_and_splits_only_long_documents(source, documents, shuffle):
    rows = read_rows(source, 7, pack=Pack(None, LENGTH, eos=EOS), shuffle=shuffle)
    assert sorted(piece for row in rows for piece in row) == sorted(pieces_of(documents))
    assert len(rows) == best_fit_row_count(pieces_of(documents))


def test_first_fit_keeps_a_batch_of_rows_open(source, documents):
    rows = read_rows(source, 8, pack=Pack(None, LENGTH, eos=EOS, method="first_fit"))
    assert rows == first_fit(pieces_of(documents), 8)
    rows = read_rows(source, 8, pack=Pack(None, LENGTH, eos=EOS, method="first_fit", open_rows=1))
    assert rows == first_fit(pieces_of(documents), 1)


def test_concatenating_pads_only_the_last_row(source, documents):
    rows = read_rows(source, 8, pack=Pack(None, 3, eos=EOS, method="concatenate"))
    assert [token for row in rows for piece in row for token in piece] == [
        token for document in documents for token in [*document, EOS]
    ]
    assert {sum(map(len, row)) for row in rows[:-1]} == {3}


def test_truncating_keeps_the_eos(source, documents):
    rows = read_rows(source, 8, pack=Pack(None, LENGTH, eos=EOS, method="none", truncate=True))
    assert rows == [[[*document[: LENGTH - 1], EOS]] for document in documents]


def test_what_is_cut_off_is_not_held(tmp_path):
    line = json.dumps({"tokens": [7] * 50_000}, separators=(",", ":"))
    (tmp_path / "books.jsonl").write_text(f"{line}\n" * 400)
    pack = Pack(None, LENGTH, eos=EOS, truncate=True)
    with headrace.Loader(tmp_path, 400, pack=pack, threads=1) as loader:
        assert next(iter(loader)).num_rows == 400
        assert loader.stats()["peak_buffer_bytes"] < 400 * 50_000 * 4


def lay_out(tmp_path, documents, length, **settings):
    source = write_documents(tmp_path / "ids", documents)
    pack = Pack(None, length, method="first_fit", open_rows=1, **settings)
    (batch,) = headrace.Loader(source, 3, pack=pack, last_batch="pad")
    return {name: array.tolist() for name, array in batch.items()}, batch


def test_our_layout(tmp_path):
    arrays, batch = lay_out(tmp_path, [[5, 6], [7], [8, 9]], 6, eos=2, pad=3)
    assert arrays == {
        "tokens": [[5, 6, 2, 7, 2, 3], [8, 9, 2, 3, 3, 3], [3] * 6],
        "segment_ids": [[1, 1, 1, 2, 2, 0], [1, 1, 1, 0, 0, 0], [0] * 6],
        "positions": [[0, 1, 2, 0, 1, 0], [0, 1, 2, 0, 0, 0], [0] * 6],
    }
    assert batch.is_real.tolist() == [True, True, False]
    assert {array.dtype.name for array in batch.values()} == {"int32"}


def test_maxtext_layout(tmp_path):
    arrays, _ = lay_out(tmp_path, [[15043, 3186], [263, 289, 274]], 12, bos=1, eos=2, pad=0, layout="maxtext")
    positions = [0, 1, 2, 3, 0, 1, 2, 3, 4, 0, 0, 0]
    assert {name: rows[0] for name, rows in arrays.items()} == {
        "inputs": [1, 15043, 3186, 2, 1, 263, 289, 274, 2, 0, 0, 0],
        "inputs_segmentation": [1, 1, 1, 1, 2, 2, 2, 2, 2, 0, 0, 0],
        "inputs_position": positions,
        "targets": [15043, 3186, 2, 1, 263, 289, 274, 2, 0, 0, 0, 0],
        "targets_segmentation": [1, 1, 1, 0, 2, 2, 2, 2, 0, 0, 0, 0],
        "targets_position": positions,
    }


def test_hugging_face_layout_trains_on_nothing_across_documents(tmp_path):
    arrays, batch = lay_out(tmp_path, [[5, 6], [7]], 7, eos=2, layout="hf")
    assert arrays["input_ids"][0] == [5, 6, 2, 7, 2, 2, 2]
    assert arrays["labels"] == [[-100, 6, 2, -100, 2, -100, -100], [-100] * 7, [-100] * 7]
    assert arrays["position_ids"][0] == [0, 1, 2, 0, 1, 0, 1]
    assert batch["labels"].dtype == np.int64


def test_shifted_layout_keeps_the_label_at_a_split(tmp_path):
    arrays, _ = lay_out(tmp_path, [[5, 6, 7, 8, 9]], 4, eos=2, pad=0, layout="shifted")
    assert arrays == {
        "input": [[5, 6, 7, 8], [9, 2, 0, 0], [0] * 4],
        "positions": [[0, 1, 2, 3], [0, 1, 0, 1], [0, 1, 2, 3]],
        "labels": [[6, 7, 8, 9], [2, -100, -100, -100], [-100] * 4],
    }


def test_text_gives_its_owners_ids_and_nulls_give_none(tmp_path, owner):
    texts = [*prose()[:30], "", "last"]
    pq.write_table(
        pa.table({"body": [None, *texts[:9], None, None, *texts[9:], None]}), tmp_path / "a.parquet"
    )
    pack = Pack(owner, 100_000, "body", method="none", bos=True)
    loader = headrace.Loader(tmp_path, 5, pack=pickle.loads(pickle.dumps(pack)))
    rows = [row for batch in loader for row in rows_of(batch)]
    assert rows == [[[owner.bos_id(), *ids, owner.eos_id()]] for ids in encode_with(owner, texts)]
    stats = loader.stats()
    assert stats["tokens"] == sum(len(row[0]) for row in rows)
    assert stats["padding"] == pytest.approx(1 - stats["tokens"] / len(texts) / 100_000)
    assert stats["tokenizer"] == "headrace"


def test_a_missing_pad_id_never_reaches_a_batch(owner):
    assert owner.pad_id() == -1
    assert Pack(owner, 8).pad_id == owner.eos_id()
    assert Pack(owner, 8, layout="maxtext").pad_id == owner.unk_id()


def test_another_library_tokenizes_and_stats_say_so(tmp_path):
    owner = owner_of("wordpiece")
    pq.write_table(pa.table({"text": prose()[:5]}), tmp_path / "a.parquet")
    loader = headrace.Loader(tmp_path, 5, pack=Pack(owner, 100_000, method="none", eos=False))
    assert [row[0] for batch in loader for row in rows_of(batch)] == encode_with(owner, prose()[:5])
    assert loader.stats()["tokenizer"] == "tokenizers"


@pytest.mark.parametrize("kind", [pa.uint8(), pa.int16(), pa.uint16(), pa.uint32(), pa.int64()])
def test_stored_ids_of_any_type_are_not_framed_twice(tmp_path, kind):
    ids = pa.array([[3, 4, 2], [1, 5, 6], None], pa.large_list(kind))
    pq.write_table(pa.table({"tokens": ids}), tmp_path / "a.parquet")
    rows = read_rows(tmp_path, 2, pack=Pack(None, 8, bos=1, eos=2, method="none"))
    assert rows == [[[1, 3, 4, 2]], [[1, 5, 6, 2]]]


@pytest.mark.parametrize(
    ("ids", "cause"), [([1, -5], "id -5 is not from 0"), ([2**40], "is not from 0"), ([1, None], "is null")]
)
def test_a_bad_id_names_its_row(tmp_path, ids, cause):
    pq.write_table(pa.table({"tokens": [[1], [2], ids]}), tmp_path / "a.parquet")
    with pytest.raises(headrace.CorruptError, match=f"a.parquet.*row 2.*'tokens'.*{cause}"):
        read_rows(tmp_path, 2, pack=Pack(None, 8))


def test_invalid_text_names_its_row_or_is_skipped_and_counted(tmp_path, owner):
    pq.write_table(pa.table({"text": [b"one", b"t\xffo", b"three"]}), tmp_path / "a.parquet")
    pack = Pack(owner, 64, method="none", eos=False)
    with pytest.raises(headrace.CorruptError, match=r"a.parquet.*row 1.*invalid UTF-8 at byte 1"):
        read_rows(tmp_path, 2, pack=pack, shuffle=True)
    loader = headrace.Loader(headrace.open(tmp_path, skip_bad=1), 4, pack=pack, epochs=2)
    assert [row[0] for batch in loader for row in rows_of(batch)] == owner.encode(["one", "three"]) * 2
    assert loader.stats()["skipped_rows"] == 1
    assert "invalid UTF-8" in loader.stats()["skipped_causes"][0]


def test_every_format_gives_the_same_batches(tmp_path, owner):
    texts = [f"{number} {text}" for number in range(12) for text in prose()]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    pack = Pack(owner, 128)

    def tokens_of(source):
        return np.concatenate([batch["tokens"] for batch in headrace.Loader(source, 16, pack=pack)])

    expected = tokens_of(tmp_path / "a.jsonl")
    for format, codec in [
        *[(format, None) for format in ("parquet", "arrow", "mds", "tfrecord", "arrayrecord")],
        *[("jsonl", "gzip"), ("jsonl", "zstd"), ("tfrecord", "gzip")],
    ]:
        out = tmp_path / f"{format}-{codec}"
        headrace.convert(tmp_path / "a.jsonl", out, format=format, codec=codec, max_rows=len(texts) // 3)
        np.testing.assert_array_equal(tokens_of(out), expected, err_msg=out.name)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Pack(None, 0), "seq_len is out of range"),
        (lambda: Pack(None, 8, method="best"), "method must be one of"),
        (lambda: Pack(None, 8, eos=True), "without a tokenizer, eos must be an id"),
        (lambda: Pack(None, 8, pad=-1), "pad is out of range"),
        (lambda: Pack(None, 8, open_rows=2), "only first fit"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(headrace.UsageError, match=message):
        make()


def test_a_column_that_cannot_be_packed_is_refused(folder):
    with pytest.raises(headrace.UsageError, match="'price' is float32, and neither text nor lists"):
        headrace.Loader(folder, 2, pack=Pack(None, 8, "price"))
    with pytest.raises(headrace.UsageError, match="'text' is string, and there is no tokenizer"):
        headrace.Loader(folder, 2, pack=Pack(None, 8, "text"))
