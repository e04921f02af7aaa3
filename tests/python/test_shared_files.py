"""Files that several lanes share, since they can only be read from the start."""

import gzip

import pytest
from documents import real_rows, run_world
from uncounted_rows import contents, write_lines

import headrace
from headrace import Loader


def test_a_plan_shows_what_sharing_compressed_files_costs(tmp_path):
    for index in range(2):
        write_lines(tmp_path / f"{index}.json.gz", range(1000))
    plans = {nodes: headrace.plan(tmp_path, nodes=nodes, batch_size=10) for nodes in (2, 8)}
    assert (plans[2].duplication, plans[8].duplication) == (1, 4)
    assert plans[2].is_estimate
    assert plans[2].steps == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_lanes_of_a_rank_read_a_compressed_file_once(tmp_path, shuffle):
    path = write_lines(tmp_path / "a.jsonl", range(6000), filler=2000)
    path.rename(path := path.with_suffix(".json.gz"))
    path.write_bytes(gzip.compress(path.read_bytes(), 0))
    loader = Loader(path, 64, lanes=32, shuffle=shuffle, columns=["id"])
    assert sorted(row for batch in loader for row in real_rows(batch)) == list(range(6000))
    assert loader.stats()["bytes_read"] < 2 * path.stat().st_size


def test_a_lane_that_falls_behind_in_a_shared_file_loses_nothing(tmp_path):
    path = write_lines(tmp_path / "a.json.gz", range(20_000), filler=3000)
    # Nearly all of these rows are in one half of each portion, so the other lane races ahead.
    source = headrace.open(path).select(["id"]).where("id % 347 < 150")
    alone, _ = run_world(source, 2, 8, lanes=2)
    assert run_world(source, 1, 8, lanes=2)[0] == alone
    assert contents(alone) == [row for row in range(20_000) if row % 347 < 150]


@pytest.mark.parametrize("name", ["a.json.gz", "a.csv"])
def test_a_bad_row_in_a_shared_file_is_named_by_its_line(tmp_path, name):
    if name == "a.csv":
        lines = ["id,text", *(f'{row},"two\nlines {"x" * 500}"' for row in range(9000))]
        lines[8001], line = "1,2,3", 16_002
    else:
        lines = [f'{{"id":{row},"text":"{"x" * 500}"}}\n' for row in range(9000)]
        lines[8000], line = '{"id":', 16_001
    text = "\n".join(lines).encode()
    (tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith(".gz") else text)
    with pytest.raises(headrace.Error, match=f"{name}: line {line}"):
        list(Loader(tmp_path / name, 16, lanes=8))
