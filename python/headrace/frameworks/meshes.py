"""Which processes of a device mesh need the same rows."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace.errors import UsageError


def place_in_mesh(mesh: Any, axes: str | Sequence[str] | None, node_processes: int) -> tuple[int, int, int]:
    """This process's data-parallel rank, how many there are, and how many of them its node has."""
    processes, names, own = _describe(mesh)
    if axes is None and processes.ndim > 1:
        raise UsageError(f"the mesh has the axes {names}", "name the data-parallel ones")
    chosen = [axes] if isinstance(axes, str) else list(axes or ())
    if len(set(chosen) & set(names)) < len(chosen):
        raise UsageError(f"the mesh has the axes {names}, not {axes!r}")
    places = [0] if axes is None else [names.index(name) for name in chosen]
    parts = math.prod(processes.shape[place] for place in places)
    by_part = np.moveaxis(processes, places, range(len(places))).reshape(parts, -1)

    parts_of: dict[int, set[int]] = {}
    for part, holders in enumerate(by_part.tolist()):
        for process in holders:
            parts_of.setdefault(process, set()).add(part)
    if own not in parts_of:
        raise UsageError(f"process {own} has no device in the mesh")
    shares = {frozenset(held) for held in parts_of.values()}
    if any(len(share) * len(shares) != parts for share in shares):
        raise UsageError(
            f"the processes hold unequal or overlapping parts of the axes {axes!r}",
            "order the mesh's devices by process",
        )
    ranks = {first: rank for rank, first in enumerate(sorted(map(min, shares)))}
    node = own // node_processes
    on_node = {min(held) for process, held in parts_of.items() if process // node_processes == node}
    return ranks[min(parts_of[own])], len(shares), len(on_node)


def _describe(mesh: Any) -> tuple[np.ndarray[Any, Any], tuple[str, ...], int]:
    """The process of each device, the names of the axes, and this process."""
    jax, torch = sys.modules.get("jax"), sys.modules.get("torch.distributed.device_mesh")
    if jax is not None and isinstance(mesh, jax.sharding.Mesh):
        processes = np.array([device.process_index for device in mesh.devices.flat])
        return processes.reshape(mesh.devices.shape), tuple(mesh.axis_names), jax.process_index()
    if torch is not None and isinstance(mesh, torch.DeviceMesh):
        return np.array(mesh.mesh.tolist()), tuple(mesh.mesh_dim_names or ()), mesh.get_rank()
    raise UsageError(f"mesh must be a torch DeviceMesh or a JAX Mesh, not {mesh!r}")
