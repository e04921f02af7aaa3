"""Runs loaders and checks what they deliver."""

import re
from collections import Counter
from contextlib import contextmanager

import pyarrow as pa
import pytest
from loader_modes import IO_MODES
from oracle import assert_same_rows, delivered_type, read_with_pyarrow, rows_of

import headrace
from headrace import _core


def id_batches(batches):
    return [batch["id"].tolist() for batch in batches]


def ids_of(batches):
    return [row for ids in id_batches(batches) for row in ids]


def table_of(batches):
    return pa.Table.from_batches([pa.record_batch(batch) for batch in batches])


def load_ids(source, batch_size=64, **options):
    with headrace.Loader(source, batch_size, **options) as loader:
        return ids_of(loader)


def load_table(source, batch_size=64, **options):
    with headrace.Loader(source, batch_size, **options) as loader:
        return table_of(loader)


@contextmanager
def raises_naming(error_type, *words):
    """Expects an error whose message holds all the words, in either case."""
    with pytest.raises(error_type) as caught:
        yield caught
    # pytest names a temporary folder after its test, which must not supply the word.
    message = re.sub(r"/test_\w+", "", str(caught.value))
    for word in words:
        assert word.lower() in message.lower()


class ExpectedFile:
    """A file as pyarrow reads it, to hold any number of Headrace's readings against."""

    def __init__(self, path):
        table = read_with_pyarrow(path)
        self.path = path
        self.columns = [(field.name, delivered_type(field.type)) for field in table.schema]
        self.rows = rows_of(table)
        # Out-of-range dates and decimals fail full validation in the file itself.
        self._fully_valid = _is_fully_valid(table)

    def assert_schema(self, schema):
        assert [(field.name, field.type) for field in schema] == self.columns

    def assert_loaded(self, batch_size, **options):
        """Checks one epoch, and returns the loader's statistics."""
        print(f"reading {self.path.name} in batches of {batch_size} with {options}")
        rows = []
        with headrace.Loader(self.path, batch_size, **options) as loader:
            for batch in loader:
                assert batch.num_rows == min(batch_size, len(self.rows) - len(rows)) > 0
                rows.extend(self._checked_rows(batch))
            stats = loader.stats()
        if options.get("shuffle"):
            assert Counter(rows) == Counter(self.rows)
        else:
            assert_same_rows(rows, self.rows)
        return stats

    def assert_taken(self, indices):
        batch = headrace.open(self.path).take(indices)
        assert_same_rows(self._checked_rows(batch), [self.rows[index] for index in indices])

    def assert_loaded_on_every_target(self, random):
        """Reads with random settings on each vector target; returns the columns that went through pyarrow."""
        delegated = set()
        try:
            for target in _core.vector_targets():
                print(f"on {target}:", end=" ")
                _core.force_vector_target(target)
                stats = self.assert_loaded(**self._random_settings(random, shuffle=False))
                delegated.update(stats["delegated_columns"])
            _core.force_vector_target(random.choice(_core.vector_targets()))
            self.assert_loaded(**self._random_settings(random, shuffle=random.choice([True, "blocks"])))
        finally:
            _core.force_vector_target(None)
        if self.rows:
            self.assert_taken(random.choices(range(len(self.rows)), k=9))
        return delegated

    def batch_size_near(self, wanted):
        """The size, raised just enough that a long file does not take thousands of batches."""
        return max(wanted, len(self.rows) // 100)

    def _random_settings(self, random, shuffle):
        settings = {
            "batch_size": self.batch_size_near(random.choice([1, 3, 8, 31, 64, 257, 1000, 4096])),
            "threads": random.randint(1, 4),
            "io": random.choice(IO_MODES),
            "shuffle": shuffle,
        }
        if shuffle is True:
            settings["shuffle_window"] = random.choice([None, self.batch_size_near(50) * 3])
        return settings

    def _checked_rows(self, batch):
        record_batch = pa.record_batch(batch)
        self.assert_schema(record_batch.schema)
        record_batch.validate(full=self._fully_valid)
        return rows_of(record_batch)


def _is_fully_valid(table):
    try:
        table.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
