"""Reads and packs batches in the background, and puts them on the devices."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

import jax
import numpy as np
from jax.sharding import Mesh

from madjax import hosts
from madjax.learners.transformer.batching.packing import MicroBatches, Packed, pack
from madjax.learners.transformer.batching.row_plan import RowPlan

_AHEAD = 2


def prefetched[Job, Result](
    prepare: Callable[[Job], Result], jobs: Iterable[Job]
) -> Generator[Result]:
    """`map`, a few jobs ahead in another thread."""
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(1) as thread:
        for job in jobs:
            waiting.append(thread.submit(prepare, job))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def packer(plan: RowPlan) -> Callable[[np.ndarray], Packed]:
    """`pack`, onto the devices. The rows of a shape that a batch does not use are not sent anew."""
    by_device = jax.NamedSharding(plan.mesh, jax.P(hosts.AXIS))

    def send(part: MicroBatches) -> MicroBatches:
        return jax.tree.map(lambda x: jax.make_array_from_process_local_data(by_device, x), part)

    unused = [send(part) for part in pack(plan, np.zeros(0, int))]

    def packed(items: np.ndarray) -> Packed:
        present = set(plan.shape_of[items].tolist())
        parts = enumerate(pack(plan, items))
        return tuple(send(part) if index in present else unused[index] for index, part in parts)

    return packed


def replicated[Tree](tree: Tree, mesh: Mesh) -> Tree:
    """A copy on each device of arrays that are equal on all hosts."""
    whole = jax.NamedSharding(mesh, jax.P())
    return jax.tree.map(
        lambda x: jax.make_array_from_process_local_data(whole, np.asarray(x)), tree
    )
