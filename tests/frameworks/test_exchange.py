"""Files that go to and from the libraries that own their formats, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest
from sample_files import SAMPLES


@pytest.mark.parametrize("program", ["streaming_exchange.py", "tensorflow_exchange.py"])
def test_each_reads_what_the_other_writes(tmp_path, program):
    command = [sys.executable, Path(__file__).with_name(program), SAMPLES]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "done\n"
