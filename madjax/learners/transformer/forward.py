"""Runs a model over packed micro-batches, with the rows split across devices."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh

from madjax import hosts
from madjax.learners.transformer.batching.feeding import packer, prefetched, replicated
from madjax.learners.transformer.batching.packing import Packed
from madjax.learners.transformer.batching.row_plan import RowPlan
from madjax.types import Outputs, Rows, Scaling

type Params = Any


class Weights(NamedTuple):
    """All that a model needs besides its input."""

    params: Params
    scaling: tuple[Scaling, ...]


def apply(model: nn.Module, weights: Weights, rows: Rows, salt: jax.Array | None) -> Outputs:
    outputs: Any = model.apply({"params": weights.params}, rows, weights.scaling, salt)
    return outputs


def sum_over_rows[Total](
    part: Callable[[Rows, Any], Total], packed: Packed, shared: Any, mesh: Mesh
) -> Total:
    """Sums `part(rows, shared)` over each device's micro-batches, and then over the devices."""

    traced_once = jax.jit(part)  # So that finding the total's shapes costs little.

    def on_device(packed: Packed, shared: Any) -> Total:
        def part_at(rows: Rows, index: jax.Array) -> Total:
            return traced_once(jax.tree.map(lambda x: x[index], rows), shared)

        def add(rows: Rows, index: jax.Array, total: Total) -> Total:
            return jax.tree.map(jnp.add, total, part_at(rows, index))

        shapes = jax.eval_shape(part_at, packed[0].rows, 0)
        total = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes)
        for rows, used in packed:
            total = jax.lax.fori_loop(0, used[0], partial(add, rows), total)
        return jax.lax.psum(total, hosts.AXIS)

    whole, split = jax.P(), jax.P(hosts.AXIS)
    return jax.shard_map(
        on_device, mesh=mesh, in_specs=(split, whole), out_specs=whole, check_vma=False
    )(packed, shared)


@partial(jax.jit, static_argnames=("model", "batch_size", "mesh"))
def batch_outputs(
    model: nn.Module,
    weights: Weights,
    packed: Packed,
    salt: jax.Array | None,
    batch_size: int,
    mesh: Mesh,
) -> Outputs:
    """The outputs [B, ...] in batch order."""

    def in_place(rows: Rows, shared: tuple[Weights, jax.Array | None]) -> Outputs:
        def placed(x: jax.Array) -> jax.Array:
            blank = jnp.zeros((batch_size, *x.shape[2:]), x.dtype)
            return blank.at[rows.example].add(x, mode="drop")

        return jax.tree.map(placed, apply(model, shared[0], rows, shared[1]))

    return sum_over_rows(in_place, packed, (weights, salt), mesh)


def infer(model: nn.Module, weights: Weights, plan: RowPlan, items: np.ndarray) -> Outputs:
    """The outputs for `items`, in order and on the host, without the annotators' many logits."""
    mesh, size = plan.mesh, plan.batch_size
    weights = replicated(weights, mesh)
    # Mixed, since the plan is sized for random batches and a corpus may be sorted by length.
    order = np.random.default_rng(0).permutation(len(items))
    batches: list[Outputs] = []
    for packed in prefetched(packer(plan), np.split(items[order], range(size, len(items), size))):
        batches.append(batch_outputs(model, weights, packed, None, size, mesh)._replace(votes=None))
        batches[-2:-1] = jax.device_get(batches[-2:-1])  # Waits, to stay only one batch ahead.
    return jax.tree.map(lambda *parts: np.concatenate(parts)[order.argsort()], *batches)
