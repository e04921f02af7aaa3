"""The loader settings that many tests run through."""

import pytest

IO_MODES = ["auto", "mmap", "pread", "direct"]

each_shuffle_mode = pytest.mark.parametrize("shuffle", [False, True, "blocks"])
