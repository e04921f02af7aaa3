"""Every public sample file reads as pyarrow reads it."""

from random import Random

from delivery import ExpectedFile
from loader_modes import each_shuffle_mode
from sample_files import each_sample_file

import headrace


@each_sample_file
def test_schema_and_length(path):
    expected = ExpectedFile(path)
    dataset = headrace.open(path)
    expected.assert_schema(dataset.schema)
    assert len(dataset) == len(expected.rows)


@each_shuffle_mode
@each_sample_file
def test_values_at_several_batch_sizes(path, shuffle):
    expected = ExpectedFile(path)
    for batch_size in {expected.batch_size_near(wanted) for wanted in (1, 7, 64, 4096)}:
        expected.assert_loaded(batch_size, shuffle=shuffle)


@each_sample_file
def test_values_on_every_vector_target(path):
    ExpectedFile(path).assert_loaded_on_every_target(Random(path.name))
