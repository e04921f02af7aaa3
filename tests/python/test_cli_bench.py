import pytest
from command_line import run
from numbered_rows import ALL_IDS, numbered_table, write_numbered

import headrace


def test_every_byte_is_read(any_folder, io):
    digest = headrace.Digest()
    digest.update(numbered_table(ALL_IDS * 2))
    result = headrace.bench(any_folder, batch_size=100, epochs=2, io=io, cold=True)
    assert (result.rows, result.bytes_delivered) == (digest.rows, digest.bytes)
    assert int(result.checksum, 16) == digest.value
    assert result.bytes_read > 0
    assert result.rows_per_second == pytest.approx(result.rows / result.seconds)


def test_only_order_changes_the_checksum(folder):
    def checksum(*options):
        return run("bench", folder, "--json", *options).json()["checksum"]

    assert checksum() == checksum("--threads", 1, "--memory", "256MB", "--prefetch", 1, "--io", "pread")
    orders = [[], ["--shuffle"], ["--shuffle", "blocks"], ["--shuffle", "--seed", 1]]
    assert len({checksum(*options) for options in orders}) == len(orders)


def test_a_workload_gives_defaults(tmp_path):
    headrace.datagen("dlrm", tmp_path, files=1, rows_per_file=100)
    usual = headrace.bench(tmp_path, workload="dlrm")
    assert (usual.columns, usual.batch_size, usual.bytes_delivered) == (40, 12288, 100 * 160)
    chosen = headrace.bench(tmp_path, workload="dlrm", columns=["feature_000"], batch_size=10)
    assert (chosen.columns, chosen.batches) == (1, 10)


@pytest.mark.parametrize(
    ("overrides", "shuffle"),
    [([], "blocks"), (["reader.file_shuffle=off"], False), (["reader.sample_shuffle=seed"], True)],
)
def test_a_workload_gives_the_shuffle(folder, overrides, shuffle):
    by_workload = headrace.bench(folder, workload="dlrm", overrides=overrides, columns=["id"], batch_size=50)
    by_hand = headrace.bench(folder, columns=["id"], batch_size=50, shuffle=shuffle)
    assert by_workload.checksum == by_hand.checksum


def test_nothing_to_time(tmp_path):
    with pytest.raises(headrace.UsageError, match="no rows"):
        headrace.bench(write_numbered(tmp_path / "empty.parquet", []))
