"""Saves what MaxText's `preprocessing_pipeline` makes of a Parquet file, unshuffled.

Usage: python -m bench.peers.maxtext_pipeline FILE TOKENIZER OUT ROWSxLENGTH...
"""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import numpy as np

# What the pipeline imports, but needs only for other kinds of data, or to put batches on devices.
UNUSED = (
    "jax",
    "maxtext.configs.types",
    "maxtext.diffusion.block_diffusion",
    "maxtext.input_pipeline.multihost_dataloading",
    "maxtext.input_pipeline.tokenizer",
    "maxtext.multimodal",
    "maxtext.utils",
)


def import_pipeline() -> Any:
    for name in ("datasets", "grain.python", "transformers"):  # Before they could take the stub for JAX.
        import_module(name)
    # The package's own __init__ imports the whole trainer.
    spec = find_spec("maxtext")
    assert spec
    sys.modules["maxtext"] = module_from_spec(spec)
    sys.modules.update({name: MagicMock() for name in UNUSED})
    module: Any = import_module("maxtext.input_pipeline.hf_data_processing")
    del sys.modules["jax"]
    module.resolve_tokenizer_path = str
    module.jax.process_count = lambda: 1
    module.multihost_dataloading.MultiHostDataLoadIterator = lambda batches, *_: batches
    return module.preprocessing_pipeline


def main(file: str, tokenizer: str, out: str, *shapes: str) -> None:
    pipeline = import_pipeline()
    for shape in shapes:
        rows, length = map(int, shape.split("x"))
        batches = pipeline(
            dataloading_host_index=0,
            dataloading_host_count=1,
            global_mesh=SimpleNamespace(size=1),
            dataset=import_module("datasets").IterableDataset.from_parquet(file),
            config=SimpleNamespace(elastic_enabled=False),
            data_column_names=["text"],
            tokenize=True,
            tokenizer_path=tokenizer,
            hf_access_token=None,
            global_batch_size=rows,
            max_target_length=length,
            shuffle=False,
            data_shuffle_seed=0,
            grain_worker_count=0,
        )
        batches = list(batches)
        arrays: dict[str, Any] = {name: np.stack([batch[name] for batch in batches]) for name in batches[0]}
        np.savez(f"{out}/{shape}.npz", **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
