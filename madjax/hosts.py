"""JAX's devices and hosts: which there are, and how hosts share work. One host needs no set-up."""

import contextlib
import os
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh

AXIS = "data"
Tree = TypeVar("Tree")

# Each device repeats the optimiser's work, and a batch has only so many micro-batches.
_MOST_CPU_DEVICES = 8


def use_all_cores() -> None:
    """Makes each CPU core a device, unless JAX has started or the user chose their number.

    Cores that take whole micro-batches wait for each other once a step, not after each operation.
    """
    flags = os.environ.get("XLA_FLAGS", "")
    if jax.config.values["jax_num_cpu_devices"] > 0 or "host_platform_device_count" in flags:
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", min(cores or 1, _MOST_CPU_DEVICES))


def device_mesh() -> Mesh:
    """All hosts' devices, host by host."""
    return Mesh(np.array(sorted(jax.devices(), key=lambda device: device.process_index)), (AXIS,))


def is_first() -> bool:
    """The first host alone reads and writes the run folder."""
    return not jax.distributed.is_initialized() or jax.process_index() == 0


def own_share(items: np.ndarray) -> np.ndarray:
    """This host's part of some work."""
    if not jax.distributed.is_initialized():
        return items
    return items[jax.process_index() :: jax.process_count()]


def from_each(tree: Tree) -> Tree:
    """Stacks each array over the hosts, bit for bit. All must call it, with equal shapes."""

    def gather(leaf: Any) -> np.ndarray:
        array = np.asarray(leaf)
        if not jax.distributed.is_initialized():
            return array[None]
        # As bytes, since JAX would round 64-bit numbers.
        stacked = multihost_utils.process_allgather(array.ravel().view(np.uint8))
        return stacked.view(array.dtype).reshape(len(stacked), *array.shape)

    return jax.tree.map(gather, tree)


def from_first(compute: Callable[[], Tree], like: Tree) -> Tree:
    """Runs `compute` on the first host alone, and gives all its arrays, which resemble `like`."""
    tree = compute() if is_first() else like
    if not jax.distributed.is_initialized():
        return tree
    return jax.tree.map(lambda x: np.asarray(x), multihost_utils.broadcast_one_to_all(tree))
