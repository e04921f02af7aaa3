"""Schemas that are learned, and the commands on files with no index."""

import json
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import run
from scanning import MIB, column_of, random_lines, write_lines

import headrace

LINES = random_lines(seed=3, size=3 * MIB)
NOT_UTF8 = "caf\udce9"
# More than is learned whole.
LONG_ROWS = 9000
PADDING = "x" * 1000


def write_long(path, first, last):
    """All rows but the last are alike."""
    rows = [json.dumps({"text": PADDING} | first)] * LONG_ROWS
    return write_lines(path, [*rows, json.dumps({"text": "last"} | last)])


def shard_bytes(folder):
    return [file.read_bytes() for file in sorted(folder.glob("part-*"))]


def test_small_data_is_learned_whole(tmp_path):
    for index in range(20):
        write_lines(
            tmp_path / f"{index:02}.jsonl", ['{"a": 1}', '{"a": 1.5, "b": "x"}' if index == 7 else "{}"]
        )
    assert headrace.open(tmp_path).schema == pa.schema({"a": pa.float64(), "b": pa.string()})


def test_a_field_may_be_null_for_a_million_rows(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", ['{"id":1,"late":null}'] * 1_000_000 + ['{"id":2,"late":[0.5]}'])
    assert headrace.open(path).schema.field("late").type == pa.list_(pa.float64())


def test_a_wanted_column_is_searched_for(tmp_path):
    path = write_long(tmp_path / "a.jsonl", {}, {"late": True})
    assert column_of(headrace.open(path, columns=["late"]).batches(), "late") == [None] * LONG_ROWS + [True]


@pytest.mark.parametrize(("last", "column"), [({"n": 0.5}, "n"), ({"n": 1, "new": 0.5}, "new")])
def test_what_the_sample_missed_is_an_error_with_cures(tmp_path, last, column):
    path = write_long(tmp_path / "data" / "a.jsonl", {"n": 1}, last)
    dataset = headrace.open(path)
    for same in (dataset, pickle.loads(pickle.dumps(dataset))):
        with pytest.raises(headrace.CorruptError, match=f"a.jsonl: line {LONG_ROWS + 1}: ") as caught:
            list(same.batches())
        assert "headrace index" in caught.value.hint

    assert column_of(dataset.select(["text"]).batches())[-1] == "last"
    assert (
        column_of(headrace.open(path, schema=pa.schema({column: pa.float32()})).batches(), column)[-1] == 0.5
    )
    assert dataset[-1][column] == 0.5
    assert headrace.verify(path).ok
    headrace.convert(path, tmp_path / "out", where=f"{column} == 0.5", executor="processes", workers=1)
    assert pq.read_table(tmp_path / "out")["text"].to_pylist() == ["last"]
    headrace.index(path.parent)
    indexed = headrace.open(path.parent)
    assert column_of(indexed.batches(), column)[-1] == 0.5
    assert indexed.stored.fingerprint == dataset.stored.fingerprint


def test_many_remote_files_open_from_a_few(s3, tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [json.dumps({"text": PADDING})] * 300)
    for index in range(40):
        s3.upload(path, f"data/{index}.jsonl")
    assert headrace.open(f"{s3.url}/data", columns=["text"]).columns == ["text"]
    assert s3.proxy.downloaded_bytes() <= path.stat().st_size


@pytest.mark.parametrize("suffixes", [(".gz", ""), ("", ".zst")])
def test_convert_gives_the_same_bytes_on_any_workers(tmp_path, suffixes):
    for name, suffix, lines in zip("ab", suffixes, (LINES[:900], LINES[900:]), strict=True):
        write_lines(tmp_path / "in" / f"{name}.txt{suffix}", lines)
    for workers in (1, 3):
        result = headrace.convert(tmp_path / "in", tmp_path / f"{workers}", max_rows=40, workers=workers)
    assert result.rows == len(LINES)
    assert pq.read_table(tmp_path / "3")["text"].to_pylist() == LINES
    assert shard_bytes(tmp_path / "1") == shard_bytes(tmp_path / "3")
    assert len(list((tmp_path / "3/_headrace/units").iterdir())) > 1


def test_convert_holds_all_units_to_one_limit_and_resumes_with_a_higher(tmp_path):
    path = write_lines(tmp_path / "a.txt", [NOT_UTF8, *LINES, NOT_UTF8])
    command = ["convert", path, tmp_path / "out", "--max-rows", 40, "--skip-bad"]
    refused = run(*command, 1)
    assert (refused.code, "skip_bad=1" in refused.err) == (1, True)
    assert "skipped 2 bad rows" in run(*command, 2).out
    assert run(*command, 2, "--json").json()["skipped_rows"] == 2
    assert pq.read_table(tmp_path / "out")["text"].to_pylist() == LINES


def test_convert_keeps_the_schema_of_no_rows(tmp_path):
    headrace.convert(write_lines(tmp_path / "a.txt", []), tmp_path / "out")
    assert pq.read_table(tmp_path / "out").schema.names == ["text"]


def test_head_reads_only_the_start(tmp_path):
    path = write_lines(tmp_path / "a.txt.gz", LINES)
    path.write_bytes(path.read_bytes()[:-9])
    assert run("head", path, "-n", 2, "--json").json() == [{"text": line} for line in LINES[:2]]


def test_options_describe_the_files(tmp_path):
    path = write_lines(tmp_path / "data" / "a.jsonl", ['{"a": 1, "b": [2], "c": 3}', "{"])
    schema = ["--schema", "a:float32,b:list<int8>"]
    assert run("head", path, *schema, "--skip-bad", 1, "--json").json() == [{"a": 1.0, "b": [2]}]
    assert run("head", path, "--schema", "a").code == 2
    assert run("index", path.parent, *schema).code == 0
    assert headrace.open(path.parent).columns == ["a", "b"]


def test_an_index_counts_only_under_its_own_settings(tmp_path):
    write_lines(tmp_path / "a.csv", ["a|b", "1|2"])
    assert run("index", tmp_path, "--delimiter", "|", "--header", "x,y", "--no-quotes").code == 0
    same = headrace.open(tmp_path, delimiter="|", header=["x", "y"], quotes=False)
    other = headrace.open(tmp_path, delimiter="|", header=True)
    assert (same.is_counted, len(same), other.is_counted, len(other)) == (True, 2, False, 1)


def test_inspect_estimates_until_there_is_an_index(tmp_path):
    write_lines(tmp_path / "a.txt", [PADDING] * 3000)
    before = run("inspect", tmp_path).out
    assert "rows       about " in before
    assert headrace.inspect(tmp_path).rows == pytest.approx(3000, rel=0.02)
    assert "headrace index" in before
    headrace.index(tmp_path)
    after = headrace.inspect(tmp_path)
    assert (after.rows, after.uncounted_files, after.blocks, after.advice) == (3000, 0, 3, [])


@pytest.mark.parametrize(("suffix", "good", "bad"), [(".txt", "good", NOT_UTF8), (".jsonl", '{"a": 1}', "{")])
def test_verify_finds_every_bad_file(tmp_path, suffix, good, bad):
    write_lines(tmp_path / f"a{suffix}.gz", [good] * 5)
    write_lines(tmp_path / f"b{suffix}.gz", [good, good, bad])
    cut = write_lines(tmp_path / f"c{suffix}.gz", [good] * 5)
    cut.write_bytes(cut.read_bytes()[:-3])
    result = headrace.verify(tmp_path)
    assert (result.files, result.rows) == (3, 5)
    assert [(finding.file[len(str(tmp_path)) + 1], finding.place) for finding in result.findings] == [
        ("b", "line 3"),
        ("c", ""),
    ]
