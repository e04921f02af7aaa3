"""Batches as JAX arrays, which a sharding makes global."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from headrace import _core
from headrace.batch import Batch, Ragged, TensorBatch
from headrace.errors import UsageError
from headrace.frameworks.output import Output
from headrace.world import World


@jax.tree_util.register_pytree_with_keys_class
class JaxBatch(TensorBatch):
    """A pytree, so that a jitted step takes it whole. Its count of real rows would recompile that step."""

    @functools.cached_property
    def is_real(self) -> Any:
        return np.arange(self.num_rows) < self.num_real_rows

    def tree_flatten_with_keys(self) -> tuple[list[tuple[object, Any]], object]:
        leaves = [(jax.tree_util.DictKey(name), array) for name, array in self.items()]
        return [*leaves, (jax.tree_util.GetAttrKey("is_real"), self.is_real)], (tuple(self), self.stream)

    @classmethod
    def tree_unflatten(cls, static: tuple[tuple[str, ...], str | None], leaves: tuple[Any, ...]) -> JaxBatch:
        names, stream = static
        batch = cls(zip(names, leaves[:-1], strict=True))
        batch.stream, batch.is_real = stream, leaves[-1]
        if getattr(batch.is_real, "shape", ()):
            batch.num_rows = batch.is_real.shape[0]
        return batch


class JaxOutput(Output):
    """Puts batches on one device."""

    sends = True

    def __init__(self, device: Any) -> None:
        self._device = device

    def configure(self, settings: _core.LoaderSettings) -> None:
        # JAX itself would cut 64-bit ids to 32 without a word.
        settings.expect_tensors(not jax.config.jax_enable_x64)

    def convert(self, batches: Iterator[Batch]) -> Iterator[Any]:
        return map(functools.partial(JaxBatch.of, np.asarray), batches)

    def send(self, batch: Any) -> Any:
        for path, leaf in jax.tree_util.tree_leaves_with_path(batch):
            if not isinstance(leaf, (np.ndarray, np.generic, jax.Array, int, float)):
                raise _not_rows(path, leaf)
        return jax.device_put(batch, self._device)


class ShardedOutput(JaxOutput):
    """Makes global arrays, of which this process has the rows of its devices."""

    world: World

    def __init__(self, sharding: NamedSharding, feature_major: set[str]) -> None:
        super().__init__(sharding)
        self._feature_major = feature_major
        self.world = World.from_mesh(sharding.mesh, (*sharding.spec, None)[0] or ())

    def configure(self, settings: _core.LoaderSettings) -> None:
        super().configure(settings)
        if settings.last_batch == _core.LastBatch.SHORT:
            settings.last_batch = _core.LastBatch.PAD
        try:
            self._sharding(1, 0).shard_shape((settings.batch_size * self.world.size,))
        except ValueError:
            raise UsageError(
                f"batch_size={settings.batch_size} cannot be shared evenly by this process's devices"
            ) from None

    def send(self, batch: Any) -> Any:
        return jax.tree_util.tree_map_with_path(self._put, batch, is_leaf=lambda x: isinstance(x, Ragged))

    def _put(self, path: tuple[Any, ...], array: Any) -> Any:
        if not isinstance(array, (np.ndarray, jax.Array)) or array.ndim == 0:
            raise _not_rows(path, array)
        axis = int(bool(path) and getattr(path[-1], "key", None) in self._feature_major)
        shape = list(array.shape)
        shape[axis] *= self.world.size
        return jax.make_array_from_process_local_data(self._sharding(len(shape), axis), array, tuple(shape))

    def _sharding(self, dimensions: int, row_axis: int) -> NamedSharding:
        """The given one describes the rows and the axes after them, as far as an array has any."""
        spec = (*[None] * row_axis, *self._device.spec)[:dimensions]
        return NamedSharding(self._device.mesh, PartitionSpec(*spec), memory_kind=self._device.memory_kind)


def jax_output(device: object, feature_major: set[str]) -> Output:
    if isinstance(device, NamedSharding):
        return ShardedOutput(device, feature_major)
    if device is None or isinstance(device, jax.Device):
        return JaxOutput(device)
    raise UsageError(f"device must be a jax.Device or a NamedSharding, not {device!r}")


def _not_rows(path: tuple[Any, ...], value: object) -> UsageError:
    return UsageError(
        f"batch{jax.tree_util.keystr(path)} is a {type(value).__name__}, not an array of rows",
        "leave it out of columns, or make one of it with a Feature or a transform",
    )
