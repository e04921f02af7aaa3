"""The `tokenize` job."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import run
from odd_text import prose
from small_tokenizers import sentence_piece

import headrace


@pytest.fixture(scope="module")
def owner():
    return sentence_piece("bpe", byte_fallback=True)


@pytest.fixture(scope="module")
def texts():
    return [f"{number} {text[: 90 * number]}" for number in range(30) for text in prose()[:20]]


@pytest.fixture
def source(tmp_path, texts):
    lines = [json.dumps({"id": number, "text": text}) for number, text in enumerate(texts)]
    lines.insert(7, '{"id": -1}')
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/a.json.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    return tmp_path / "raw"


def table_of(out):
    return pa.Table.from_batches(headrace.open(out).batches())


def packed_tokens(source, pack):
    return np.concatenate([batch["tokens"] for batch in headrace.Loader(source, 16, pack=pack)])


@pytest.mark.parametrize("format", ["parquet", "arrow", "mds", "megatron"])
def test_stored_ids_are_the_owners_and_pack_as_the_text_does(tmp_path, source, texts, owner, format):
    result = headrace.tokenize(source, tmp_path / "out", tokenizer=owner, format=format)
    assert result.rows == len(texts)
    tokens = table_of(tmp_path / "out")["tokens"]
    assert tokens.type.value_type == pa.uint16()
    assert tokens.to_pylist() == [[*ids, owner.eos_id()] for ids in owner.encode(texts)]
    np.testing.assert_array_equal(
        packed_tokens(tmp_path / "out", headrace.Pack(None, 256, eos=owner.eos_id())),
        packed_tokens(source, headrace.Pack(owner, 256)),
    )


@pytest.mark.parametrize("format", ["parquet", "mds"])
def test_packed_rows_are_those_of_the_loader(tmp_path, source, owner, format):
    headrace.tokenize(source, tmp_path / "out", tokenizer=owner, seq_len=16, format=format, workers=3)
    expected = list(headrace.Loader(source, 64, pack=headrace.Pack(owner, 16)))
    for stored, batch in zip(headrace.Loader(tmp_path / "out", 64), expected, strict=True):
        for name in ("tokens", "segment_ids", "positions"):
            np.testing.assert_array_equal(stored[name], batch[name])


def test_the_command_keeps_columns_filters_and_resumes(tmp_path, source, texts, owner):
    model = tmp_path / "tokenizer.model"
    model.write_bytes(owner.serialized_model_proto())
    command = (
        "tokenize",
        source,
        tmp_path / "out",
        "--tokenizer",
        model,
        "--keep",
        "id",
        "--where",
        "id < 9",
    )
    assert run(*command, "--bos", "yes", "--eos", "no").code == 0
    assert table_of(tmp_path / "out").to_pydict() == {
        "tokens": [[owner.bos_id(), *ids] for ids in owner.encode(texts[:9])],
        "id": list(range(9)),
    }
    assert run(*command, "--bos", "yes", "--eos", "no").code == 0
    assert "bos was 1" in run(*command, "--eos", "no").err


def test_the_output_is_the_same_for_any_workers(tmp_path, source, owner):
    headrace.convert(source, tmp_path / "table", max_rows=100)
    outputs = []
    for workers, executor in [(1, "local"), (4, "local"), (2, "processes")]:
        out = tmp_path / f"out-{workers}"
        headrace.tokenize(
            tmp_path / "table",
            out,
            tokenizer=owner,
            seq_len=64,
            max_rows=300,
            workers=workers,
            executor=executor,
        )
        outputs.append([path.read_bytes() for path in sorted(out.glob("*.parquet"))])
    assert len(outputs[0]) > 1
    assert outputs[0] == outputs[1] == outputs[2]


def test_invalid_text_names_its_row_or_is_skipped(tmp_path, owner):
    (tmp_path / "raw").mkdir()
    pq.write_table(pa.table({"text": [b"zero"]}), tmp_path / "raw/a.parquet")
    pq.write_table(pa.table({"text": [b"one", b"t\xffo", b"three"]}), tmp_path / "raw/b.parquet")
    with pytest.raises(headrace.CorruptError, match=r"b\.parquet: row 1: column 'text': invalid UTF-8"):
        headrace.tokenize(tmp_path / "raw", tmp_path / "failed", tokenizer=owner)
    result = headrace.tokenize(headrace.open(tmp_path / "raw", skip_bad=1), tmp_path / "out", tokenizer=owner)
    assert (result.rows, result.skipped_rows) == (3, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"truncate": True}, "settings of packing"),
        ({"seq_len": 8, "keep": ["id"]}, "cannot keep other columns"),
        ({"seq_len": 8, "format": "megatron"}, "Megatron packs itself"),
        ({"column": "id"}, "neither text nor lists"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, source, owner, options, message):
    with pytest.raises(headrace.UsageError, match=message):
        headrace.tokenize(source, tmp_path / "out", tokenizer=owner, **options)
