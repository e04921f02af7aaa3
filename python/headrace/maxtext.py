"""MaxText's data iterators, made of loaders. Nothing of MaxText is imported."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from headrace import arguments
from headrace.errors import UsageError
from headrace.loader import Loader
from headrace.pack import Method, Pack
from headrace.stream import Sources, Stream
from headrace.world import World

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["DataIterator", "create_data_iterator"]

_METHODS: dict[str, Method] = {
    "first_fit": "first_fit",
    "best_fit": "best_fit",
    "concat_then_split": "concatenate",
}
_OTHER_PIPELINES = (
    "use_sft",
    "use_dpo",
    "use_multimodal",
    "use_audio",
    "enable_rampup_batch_size",
    "grain_train_mixture_config_path",
    "grain_use_elastic_iterator",
    "colocated_python_data_input",
)


class DataIterator:
    """A loader with `output="jax"` and a sharding, as MaxText's training loop and checkpoints take it."""

    def __init__(self, loader: Loader) -> None:
        self.loader = loader
        self.reset()

    @property
    def local_iterator(self) -> Self:
        """What MaxText saves and restores."""
        return self

    def reset(self) -> None:
        self._batches: Any = None

    def __iter__(self) -> Self:
        self.reset()
        return self

    def __next__(self) -> dict[str, Any]:
        if self._batches is None:
            self._batches = iter(self.loader)
        return dict(next(self._batches))

    def get_state(self) -> bytes:
        return json.dumps(self.loader.state_dict()).encode()

    def set_state(self, state: bytes) -> None:
        """Takes one process's state, or a JSON list of several."""
        self.loader.load_state_dict(json.loads(state))
        self.reset()


def create_data_iterator(config: Any, mesh: Any, **options: Any) -> tuple[DataIterator, DataIterator | None]:
    """The training and evaluation iterators, in place of MaxText's function of this name.

    `options` go to both loaders.
    """
    for name in _OTHER_PIPELINES:
        if getattr(config, name):
            raise UsageError(f"{name} is not supported", "wrap a loader of your own in a DataIterator")
    if config.expansion_factor_real_data > 0:
        raise UsageError("expansion_factor_real_data is not supported", "every process reads its own rows")
    if config.packing and config.max_segments_per_seq > 0:
        raise UsageError("max_segments_per_seq is not supported", "a row holds as many documents as fit")
    if config.dataset_type != "grain":
        raise UsageError("MaxText saves the data's position only under dataset_type=grain", "set that")

    order = {"shuffle": bool(config.enable_data_shuffling), "seed": config.data_shuffle_seed, "epochs": None}
    train = _iterator(config, mesh, "train", config.global_batch_size_to_load, order | options)
    if config.eval_interval <= 0:
        return train, None
    length = {"steps": config.eval_steps if config.eval_steps > 0 else None}
    return train, _iterator(config, mesh, "eval", config.global_batch_size_to_load_eval, length | options)


def _iterator(config: Any, mesh: Any, split: str, rows: int, options: dict[str, Any]) -> DataIterator:
    from jax.sharding import NamedSharding, PartitionSpec

    columns = getattr(config, f"{split}_data_columns")
    if len(columns) != 1:
        raise UsageError(f"{split}_data_columns must name one column, not {columns}")
    is_text = getattr(config, f"tokenize_{split}_data")
    method = (
        arguments.choice("grain_packing_type", config.grain_packing_type, _METHODS)
        if config.packing
        else "none"
    )
    pack = Pack(
        config.tokenizer_path,
        config.max_target_length,
        columns[0],
        method=method,
        truncate=config.use_truncation and method != "concatenate",
        bos=None if is_text and config.add_bos else False,
        eos=bool(is_text and config.add_eos),
        layout="maxtext",
    )
    loader = Loader(
        _sources(getattr(config, f"grain_{split}_files")),
        rows // World.from_mesh(mesh, mesh.axis_names).size,
        global_batch_size=rows,
        pack=pack,
        output="jax",
        device=NamedSharding(mesh, PartitionSpec(mesh.axis_names)),
        **options,
    )
    return DataIterator(loader)


def _sources(files: str) -> Sources:
    """A pattern, or a mix such as "web/*,0.7;code/*,0.3"."""
    if ";" not in files:
        return files
    try:
        weighted = [part.rsplit(",", 1) for part in files.split(";")]
        return [Stream(pattern.strip(), proportion=float(weight)) for pattern, weight in weighted]
    except ValueError:
        raise UsageError(f"a mix must be written 'pattern,weight;pattern,weight', not {files!r}") from None
