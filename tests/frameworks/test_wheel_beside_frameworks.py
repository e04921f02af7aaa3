"""The wheel's bundled libraries beside those of each framework."""

import sysconfig
from pathlib import Path

import pytest
from wheels import CHECKOUT, READ_BACK, build_wheel, install, run

ADD_TWO_AND_TWO = {
    "torch": "import torch; assert torch.tensor([2, 2]).sum() == 4",
    "jax": "import jax; assert jax.numpy.array([2, 2]).sum() == 4",
    "tensorflow": "import tensorflow; assert tensorflow.reduce_sum([2, 2]) == 4",
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    programs = install(folder, "--no-deps", build_wheel(folder))
    packages = Path(sysconfig.get_path("purelib", vars={"base": programs.parent}))
    (packages / "others.pth").write_text(f"{CHECKOUT / 'build/frameworks'}\n{sysconfig.get_path('purelib')}")
    return programs / "python"


@pytest.mark.parametrize("first", ["headrace", "framework"])
@pytest.mark.parametrize("framework", ADD_TWO_AND_TWO)
def test_it_works_beside_a_framework(python, tmp_path, framework, first):
    imported_first = "headrace" if first == "headrace" else framework
    program = [f"import {imported_first}", ADD_TWO_AND_TWO[framework], READ_BACK, "print('done')"]
    assert run(python, "-c", "\n".join(program), folder=tmp_path) == "done\n"
