"""What `import headrace` loads."""

import sys

from child_process import run_in_child


def loaded_modules():
    import headrace

    loaded = list(sys.modules)
    assert headrace.workload.load_workload("dlrm").read_columns
    assert all(getattr(headrace, name).__name__ == name for name in headrace.__all__)
    assert set(headrace.__all__) <= set(dir(headrace))
    assert not hasattr(headrace, "missing")
    return loaded


def test_commands_and_libraries_wait_for_their_first_use():
    slow = (
        "headrace.commands",
        "headrace.jobs",
        "headrace.tokenizing",
        "pyarrow",
        "torch",
        "jax",
        "huggingface_hub",
    )
    assert [name for name in run_in_child(loaded_modules) if name.startswith(slow)] == []
