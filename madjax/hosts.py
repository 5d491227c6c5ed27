"""JAX's devices and hosts: which there are, and how hosts share work. One host needs no set-up.

Every host must call `from_each`, `together` and `from_first` at the same points of a run.
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh

from madjax.errors import InputError

AXIS = "data"

# Each device repeats the optimiser's work, and a batch has only so many micro-batches.
_MOST_CPU_DEVICES = 8
_MESSAGE = np.dtype("S2000")


def use_all_cores() -> None:
    """Makes each CPU core a device, unless JAX has started or the user chose their number.

    Cores that take whole micro-batches wait for each other once a step, not after each operation.
    """
    chosen = "host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    # Hosts need equally many devices, and may have unequally many cores.
    if chosen or jax.config.values["jax_num_cpu_devices"] > 0 or jax.distributed.is_initialized():
        return
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with contextlib.suppress(RuntimeError):
        jax.config.update("jax_num_cpu_devices", min(cores or 1, _MOST_CPU_DEVICES))


@contextlib.contextmanager
def joined(coordinator: str | None, count: int | None, index: int | None) -> Iterator[None]:
    """Works as host `index` of `count`. Without a `coordinator`, JAX asks the cluster for all."""
    # That service swallows SIGTERM, for programs that save when they are told to stop.
    jax.config.update("jax_enable_preemption_service", False)
    # Only host 0 fills the cache, and on CPUs its cached step never meets the others' fresh one.
    jax.config.update("jax_enable_compilation_cache", False)
    try:
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            # JAX would give each process the one GPU of its rank. An empty list leaves it all.
            local_device_ids=[] if _has_its_devices_to_itself() else None,
            cluster_detection_method="deactivate" if coordinator else None,
            coordinator_bind_address=coordinator,  # By default it listens on every interface.
            shutdown_timeout_seconds=10,  # A host that fails alone then ends the others.
        )
    except (ValueError, jax.errors.JaxRuntimeError) as error:
        raise InputError(f"the hosts could not be joined: {error}") from error
    try:
        from_each(np.int32(0))  # The first exchange allows the least waiting, so it comes now.
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        # A program that has run before fails with a plain ValueError, led by XLA's status.
        status = type(error) is ValueError and re.match(r"[A-Z_]+: ", str(error))
        if not status and not isinstance(error, jax.errors.JaxRuntimeError):
            raise
        raise OSError(
            f"a host failed ({str(error).splitlines()[0]}); repeat the command on all to resume"
        ) from error


def _has_its_devices_to_itself() -> bool:
    """Whether a scheduler started one process on each machine, or bound one GPU to this one."""
    given = os.environ.get
    tasks, nodes = given("SLURM_NTASKS"), given("SLURM_STEP_NUM_NODES") or given("SLURM_NNODES")
    alone = (tasks and tasks == nodes) or given("OMPI_COMM_WORLD_LOCAL_SIZE") == "1"
    bound = given("CUDA_VISIBLE_DEVICES") and "," not in os.environ["CUDA_VISIBLE_DEVICES"]
    return bool(alone or bound) and not given("JAX_LOCAL_DEVICE_IDS")


def device_mesh() -> Mesh:
    """All hosts' devices, host by host."""
    return Mesh(np.array(sorted(jax.devices(), key=lambda device: device.process_index)), (AXIS,))


def is_first() -> bool:
    """The first host alone reads and writes the run folder."""
    return not jax.distributed.is_initialized() or jax.process_index() == 0


def own_share() -> slice:
    """This host's part of a sequence."""
    if not jax.distributed.is_initialized():
        return slice(None)
    return slice(jax.process_index(), None, jax.process_count())


def from_each[Tree](tree: Tree) -> Tree:
    """Stacks each array over the hosts, bit for bit. All must give equal shapes."""

    def gather(leaf: Any) -> np.ndarray:
        array = np.asarray(leaf)
        if not jax.distributed.is_initialized():
            return array[None]
        # As bytes, since JAX would round 64-bit numbers.
        stacked = multihost_utils.process_allgather(array.ravel().view(np.uint8))
        return stacked.view(array.dtype).reshape(len(stacked), *array.shape)

    return jax.tree.map(gather, tree)


def together[Tree](work: Callable[[], Tree]) -> Tree:
    """Runs `work` on each host. If any is refused, all stop with its message, and none waits."""
    if not jax.distributed.is_initialized():
        return work()
    try:
        result, failure = work(), ""
    except (InputError, OSError) as error:
        failure = f"on host {jax.process_index()}: {error}"
    for message in filter(None, from_each(np.array(failure.encode(errors="replace"), _MESSAGE))):
        raise InputError(message.decode(errors="replace"))
    return result


def from_first(work: Callable[[], Any], like: Any = None) -> Any:
    """Runs `work` on the first host alone. All get its arrays, if `like` gives their shapes."""
    result = together(work if is_first() else lambda: like)
    if like is None or not jax.distributed.is_initialized():
        return result
    return multihost_utils.broadcast_one_to_all(result)


def sent_by_first(content: np.ndarray) -> np.ndarray:
    """The first host's bytes, however many they are."""
    size = from_first(lambda: np.int32(len(content)), like=np.int32(0))
    return from_first(lambda: content, like=np.zeros(size, np.uint8)) if size else content[:0]


@contextlib.contextmanager
def held_by_first(resource: contextlib.AbstractContextManager[Any]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        from_first(lambda: stack.enter_context(resource))
        yield
