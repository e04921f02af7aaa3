import os

import pytest
from loader_modes import IO_MODES
from numbered_rows import SUFFIXES, write_numbered_folder
from servers import NO_METADATA_LOOKUPS
from servers.fixtures import minio, s3, web  # noqa: F401

os.environ.update(NO_METADATA_LOOKUPS)

pytest.register_assert_rewrite("child_process", "delivery", "oracle")


@pytest.fixture(params=SUFFIXES)
def suffix(request):
    """Each file format in turn."""
    return request.param


@pytest.fixture(params=IO_MODES)
def io(request):
    return request.param


@pytest.fixture
def folder(tmp_path):
    """Parquet files of numbered rows in uneven blocks."""
    return write_numbered_folder(tmp_path / "rows", ".parquet")


@pytest.fixture
def any_folder(tmp_path, suffix):
    """The rows of `folder`, in each file format in turn."""
    return write_numbered_folder(tmp_path / f"rows-{suffix[1:]}", suffix)
