from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import run
from numbered_rows import ALL_IDS, LAYOUT, numbered_table, write_table
from sample_files import each_sample_file

import headrace


def write_with_bad_pages(path, table, block_sizes, groups, column):
    write_table(path, table, block_sizes, write_page_checksum=True, compression="none", use_dictionary=False)
    data, footer = bytearray(path.read_bytes()), pq.read_metadata(path)
    for group in groups:
        chunk = footer.row_group(group).column(column)
        data[chunk.data_page_offset + chunk.total_compressed_size - 1] ^= 1
    path.write_bytes(data)
    return path


def test_good_files(any_folder):
    result = headrace.verify(any_folder)
    assert (result.ok, result.findings, result.files, result.rows) == (True, [], len(LAYOUT), len(ALL_IDS))


@each_sample_file
def test_sample_files_are_good(path):
    result = headrace.verify(path)
    assert (result.findings, result.rows) == ([], headrace.inspect(path).rows)


def test_every_bad_file_is_listed(folder):
    (folder / "a-text.parquet").write_text("not Parquet at all")
    (folder / "b-cut.parquet").write_bytes((folder / "part-0000.parquet").read_bytes()[:-20])
    write_with_bad_pages(folder / "c-page.parquet", numbered_table(range(30)), [10] * 3, groups=[1], column=2)
    for index in (1, 2):
        write_table(folder / f"z-schema-{index}.parquet", numbered_table([0]).set_column(0, "id", [["0"]]))

    result = run("verify", folder, "--json")
    assert (result.code, result.json()["ok"], result.json()["files"]) == (1, False, len(LAYOUT) + 5)
    findings = {Path(finding["file"]).stem: finding for finding in result.json()["findings"]}
    assert list(findings) == ["a-text", "b-cut", "c-page", "z-schema-1", "z-schema-2"]
    assert findings["c-page"]["place"] == "row group 1: column 'text'"
    assert "checksum" in findings["c-page"]["cause"]
    assert "'id'" in findings["z-schema-2"]["cause"]

    *lines, summary = run("verify", folder).out.splitlines()
    assert [line.count(finding["file"]) for line, finding in zip(lines, findings.values(), strict=True)] == [
        1
    ] * 5
    assert summary == "bad: 5 of 10 files"


def test_only_the_chosen_split_is_checked(tmp_path):
    for split in ("train", "test"):
        write_table(tmp_path / split / "good.parquet", numbered_table([0]))
        (tmp_path / split / "bad.parquet").write_text("not Parquet at all")
    result = headrace.verify(tmp_path, split="train")
    assert [finding.file for finding in result.findings] == [str(tmp_path / "train" / "bad.parquet")]
    assert (result.files, result.rows) == (2, 1)


def test_a_large_file_gives_its_first_fault(tmp_path):
    # Large enough for several threads to share.
    table = pa.table({"id": np.arange(5_000_000)})
    path = write_with_bad_pages(tmp_path / "0.parquet", table, [500_000] * 10, groups=[7, 8], column=0)
    assert [finding.place for finding in headrace.verify(path).findings] == ["row group 7: column 'id'"]


def test_text_must_be_utf8(tmp_path, suffix):
    words = pa.array([b"fine"] * 700 + [b"\xff"] + [b"fine"] * 299).view(pa.string())
    path = write_table(tmp_path / f"words{suffix}", pa.table({"word": words}), [500, 500])
    (finding,) = headrace.verify(path).findings
    assert finding.place.endswith(" 1: column 'word'")
    assert finding.cause == "row 700 of the file is not valid UTF-8"


def test_an_open_dataset_is_checked_in_its_own_columns(tmp_path):
    path = write_with_bad_pages(tmp_path / "0.parquet", numbered_table(range(10)), [10], groups=[0], column=2)
    assert headrace.verify(headrace.open(path).select(["id"])).ok
    assert not headrace.verify(headrace.open(path)).ok


def test_progress_reaches_the_total(folder):
    reports = []
    result = headrace.verify(folder, progress=lambda *report: reports.append(report))
    assert reports[-1] == (result.stored_bytes, result.stored_bytes)


def test_progress_can_stop_the_run(folder):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        headrace.verify(folder, progress=interrupt)


def test_files_that_need_describing_are_findings_too(tmp_path):
    for name, size in {"good": 8, "cut": 7, "cut-too": 3}.items():
        (tmp_path / f"{name}.bin").write_bytes(bytes(size))
    result = run("verify", tmp_path, "--dtype", "uint16", "--row-length", 2, "--json").json()
    assert [Path(each["file"]).stem for each in result["findings"]] == ["cut-too", "cut"]
    assert (result["files"], result["rows"]) == (3, 2)
