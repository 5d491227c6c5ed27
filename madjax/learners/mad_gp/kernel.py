"""Step 2's kernel, and the fit of its weights by marginal likelihood.

The covariance of two utterances' targets is a radial kernel on all views together, plus one on each
view alone, plus a constant if one speaker said both. V counts the views, ordered by name.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import cho_solve

from madjax.compiling import compiled
from madjax.learners.numerics import lower_root
from madjax.learners.summaries import Views
from madjax.types import Array

_MOST_STEPS, _ENOUGH = 20, 0.05  # the second is a gain in log-likelihood
_PRIOR_SPREAD = 1.5  # of each weight's logarithm
# Of the logarithm of the total reach. Left free, it narrows the kernel to explain near-duplicates.
_WIDTH_SPREAD = 0.2
_LEAST_NOISE, _LEAST_UNIT = 1e-3, 1e-3


class Kernel(NamedTuple):
    """Variances, for targets of variance 1."""

    joint: Array
    reach: Array  # [V] each view's part in the joint kernel's distance
    single: Array  # [V]
    speaker: Array
    noise: Array
    doubt: Array  # multiplies the variance that aggregation states for an item
    # [V] each view's mean squared distance. It is measured, and sparse features make it small.
    unit: Any = None


class Block(NamedTuple):
    """Items whose likelihood is worked out exactly."""

    distances: Array  # [V, n, n]
    speaker: Array  # [n] -1 for a stranger
    targets: Array  # [n, K] standardised, or all 0
    variance: Array  # [n]
    real: Array  # [n]


@compiled
def distances(left: Views, right: Views) -> jax.Array:
    """Squared, [V, left, right]."""
    return jnp.stack([_squared(left[name], right[name]) for name in left])


@compiled
def covariance(kernel: Kernel, left: Views, right: Views) -> jax.Array:
    """Of the evidence in two sets of utterances, [left, right]."""
    apart = [_squared(left[name], right[name]) / kernel.unit[v] for v, name in enumerate(left)]
    joint = jnp.exp(-sum(kernel.reach[v] * distance for v, distance in enumerate(apart)))
    singles = sum(kernel.single[v] * jnp.exp(-distance) for v, distance in enumerate(apart))
    return kernel.joint * joint + singles


def noise_of(kernel: Kernel, variance: Array) -> Array:
    return _LEAST_NOISE + kernel.noise + kernel.doubt * variance


@compiled
def fit_kernel(blocks: Block, read: Array) -> Kernel:
    """Maximises the posterior, taking the blocks as independent. Views not `read` [V] get 0."""
    blocks, unit = _normalised(blocks)
    one, each = jnp.ones(()), jnp.ones(len(read)) / read.sum()
    start, unravel = ravel_pytree(Kernel(0.3 * one, each, 0.2 * each, 0.05 * one, 0.6 * one, one))
    used = ravel_pytree(Kernel(one, one * read, one * read, one, one, one))[0]

    def kernel_at(logs: jax.Array) -> Kernel:
        return unravel(used * start * jnp.exp(logs))

    def narrowness(logs: jax.Array) -> jax.Array:
        return jnp.log(kernel_at(logs).reach.sum()) / _WIDTH_SPREAD

    def newton(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        logs, _, steps = state
        by_block = jax.lax.map(partial(_derivatives, kernel_at(logs)), blocks)
        slope, information = (part.sum(axis=0) for part in by_block)
        narrow, part = jax.value_and_grad(narrowness)(logs)
        gradient = slope + logs / _PRIOR_SPREAD**2 + narrow * part
        # In logarithms the slope adds to the curvature. Its size, not its sign, is the safe part.
        curvature = information + jnp.diag(jnp.abs(slope) / 2)
        curvature += jnp.eye(len(logs)) / _PRIOR_SPREAD**2 + jnp.outer(part, part)
        step = cho_solve((lower_root(curvature), True), gradient)
        return logs - step / jnp.maximum(jnp.abs(step).max() / 1.5, 1), gradient @ step, steps + 1

    first: tuple[jax.Array, ...] = jnp.zeros_like(start), jnp.float32(jnp.inf), jnp.int32(0)
    last = jax.lax.while_loop(lambda s: (s[1] > _ENOUGH) & (s[2] < _MOST_STEPS), newton, first)
    return kernel_at(last[0])._replace(unit=unit)


def _normalised(blocks: Block) -> tuple[Block, jax.Array]:
    """With distances in each view's unit, which is returned too, and the targets of a mean column.

    The prior then counts the same for any number of columns.
    """
    pairs = blocks.real[:, :, None] & blocks.real[:, None, :]
    unit = (blocks.distances * pairs[:, None]).sum(axis=(0, 2, 3)) / pairs.sum()
    unit = jnp.add(unit, _LEAST_UNIT)
    targets = blocks.targets / jnp.maximum(blocks.targets.any(axis=(0, 1)).sum(), 1) ** 0.5
    return blocks._replace(distances=blocks.distances / unit[:, None, None], targets=targets), unit


def _squared(left: Array, right: Array) -> jax.Array:
    lengths = (left * left).sum(axis=1)[:, None] + (right * right).sum(axis=1)
    return jnp.maximum(lengths - 2 * jnp.inner(left, right), 0)


def _derivatives(kernel: Kernel, block: Block) -> tuple[jax.Array, jax.Array]:
    """Of a block's negative log-likelihood, by the logarithm of each of the kernel's weights.

    They are the slope, and the average information, which stands in for the curvature.
    """
    both, nearness = block.real[:, None] & block.real, jnp.exp(-block.distances)
    same = both & (block.speaker[:, None] == block.speaker) & (block.speaker >= 0)
    joint = both * kernel.joint * jnp.exp(-jnp.tensordot(kernel.reach, block.distances, 1))
    matrix = joint + both * jnp.tensordot(kernel.single, nearness, 1) + kernel.speaker * same
    matrix += jnp.diag(noise_of(kernel, block.variance))
    inverse = both * cho_solve((lower_root(matrix), True), jnp.eye(len(matrix))).T
    weights = inverse @ block.targets

    # Of each derivative D of the matrix: the trace of D times the inverse, and D times the weights.
    dense = joint[None], block.distances * joint, nearness, 1.0 * same[None]
    diagonals = jnp.stack([block.real, block.variance])
    traces = jnp.hstack(
        [*(d.reshape(len(d), -1) @ inverse.ravel() for d in dense), diagonals @ jnp.diag(inverse)]
    )
    moved = jnp.vstack([*(d @ weights for d in dense), diagonals[..., None] * weights]).mT
    factor = jnp.hstack(
        [1.0, -kernel.reach, kernel.single, kernel.speaker, kernel.noise, kernel.doubt]
    )
    slope = factor * (traces - jnp.tensordot(moved, weights.T, 2))
    information = jnp.outer(factor, factor) * jnp.tensordot(moved @ inverse, moved, [(1, 2)] * 2)
    return slope / 2, information / 2
