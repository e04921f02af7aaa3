"""Arrow IPC files and streams read as pyarrow reads them."""

from random import Random

import pyarrow as pa
import pytest
from delivery import ExpectedFile
from random_files import write_polars_ipc, write_pyarrow_ipc

each_codec = pytest.mark.parametrize("codec", [None, "lz4", "zstd"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "random.arrow"


@pytest.mark.parametrize(
    ("write", "seed"),
    [(write_pyarrow_ipc, seed) for seed in range(100)] + [(write_polars_ipc, seed) for seed in range(30)],
)
def test_random_file(path, write, seed):
    random = Random(seed)
    write(random, path)
    ExpectedFile(path).assert_loaded_on_every_target(random)


def write_dictionaries(path, new_writer, dictionaries, **options):
    """Writes a batch for each dictionary, used at top level and in a list; returns the writer's counts."""
    random = Random(0)
    batches = []
    for entries in dictionaries:
        indices = pa.array(random.choices([None, *range(len(entries))], k=40), pa.int8())
        words = pa.DictionaryArray.from_arrays(indices, pa.array(entries, pa.string()))
        lists = pa.ListArray.from_arrays(list(range(41)), words)
        batches.append(pa.record_batch({"word": words, "words": lists}))
    with new_writer(path, batches[0].schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        for batch in batches:
            writer.write_batch(batch)
        return writer.stats


@each_codec
@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_dictionary_deltas(path, new_writer, codec):
    growing = [[f"word {i}" for i in range(size)] for size in (2, 2, 9, 30)]
    written = write_dictionaries(path, new_writer, growing, compression=codec, emit_dictionary_deltas=True)
    assert written.num_dictionary_deltas > 0
    ExpectedFile(path).assert_loaded_on_every_target(Random(0))


@each_codec
def test_dictionaries_replaced_and_then_extended(path, codec):
    changing = [["a", "b"], ["b", None, "c"], ["z"], ["z", "y", "x"], ["a", "b"]]
    written = write_dictionaries(
        path, pa.ipc.new_stream, changing, compression=codec, emit_dictionary_deltas=True
    )
    assert written.num_replaced_dictionaries > 0
    assert written.num_dictionary_deltas > 0
    ExpectedFile(path).assert_loaded_on_every_target(Random(0))
