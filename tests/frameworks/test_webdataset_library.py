"""Tar files exchanged with the webdataset library."""

import numpy as np
import pyarrow as pa
import pytest
import webdataset
from delivery import load_table
from sample_files import SAMPLES, needs_samples

import headrace


def read_with_library(paths):
    samples = webdataset.WebDataset([str(path) for path in paths], shardshuffle=False)
    return [
        {name: sample[name] for name in sample.keys() - {"__url__", "__local_path__"}} for sample in samples
    ]


def read_as_bytes(paths):
    names = headrace.open(paths).schema.names
    schema = pa.schema({name: pa.string() if name == "__key__" else pa.binary() for name in names})
    rows = load_table(headrace.open(paths, schema=schema)).to_pylist()
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


@needs_samples("webdataset")
@pytest.mark.parametrize("name", ["compressed.tar", "mpdata.tar", "sample.tgz", "tendata.tar"])
def test_its_own_test_files(name):
    path = SAMPLES / "webdataset" / name
    assert read_as_bytes([path]) == read_with_library([path]) != []


@pytest.mark.parametrize("name", ["a.tar", "a.tar.gz"])
def test_what_it_writes(tmp_path, name):
    with webdataset.TarWriter(str(tmp_path / name)) as writer:
        for row in range(20):
            extra = {"depth.npy": np.arange(row)} if row % 3 else {}
            writer.write({"__key__": "é/" * 4 * row + str(row), "cls": row, "json": {"row": row}, **extra})
    assert read_as_bytes([tmp_path / name]) == read_with_library([tmp_path / name])
    assert load_table(tmp_path / name)["cls"].to_pylist() == list(range(20))


def test_it_decodes_what_we_write(tmp_path):
    rows = [
        {"__key__": "é/" * 4 * row + str(row), "cls": row, "txt": "é", "json": {"row": row}}
        for row in range(20)
    ]
    with headrace.Writer(tmp_path, format="webdataset", max_rows=7) as writer:
        writer.write(rows)
    samples = webdataset.WebDataset([str(path) for path in writer.files], shardshuffle=False).decode()
    assert [{name: sample[name] for name in rows[0]} for sample in samples] == rows
