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


def modules_of_a_conversion(source, out):
    import headrace

    headrace.convert(source, out, format="arrow")
    return list(sys.modules)


def test_a_conversion_does_without_what_filters_and_tokenizers_need(tmp_path):
    (source := tmp_path / "in.jsonl").write_text('{"id": 1}\n')
    loaded = run_in_child(modules_of_a_conversion, source, tmp_path / "out")
    assert not {"pyarrow.compute", "headrace.tokenizing"} & set(loaded)


def test_commands_and_libraries_wait_for_their_first_use():
    slow = (
        "headrace.commands",
        "headrace.jobs",
        "headrace.loader",
        "headrace.tokenizing",
        "pyarrow",
        "torch",
        "jax",
        "huggingface_hub",
    )
    assert [name for name in run_in_child(loaded_modules) if name.startswith(slow)] == []
