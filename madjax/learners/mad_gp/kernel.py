"""Step 2's kernel, and the fit of its weights by marginal likelihood.

The covariance of two utterances' targets is a radial and a linear kernel on all views together,
plus a radial one on each view alone, plus a constant if one speaker said both. V counts the views,
ordered by name.
"""

from collections.abc import Mapping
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
    linear: Array
    speaker: Array
    noise: Array
    doubt: Array  # multiplies the variance that aggregation states for an item
    # [V] each view's mean squared distance. It is measured, and sparse features make it small.
    unit: Any = None


class Products(NamedTuple):
    """All that any kernel needs of two sets of utterances, in one view."""

    inner: Array  # [left, right]
    left: Array  # squared lengths
    right: Array


class Covariance(NamedTuple):
    """Of the evidence in two sets of utterances."""

    across: Array  # [left, right]
    own: Array  # [left] each one's variance


class Block(NamedTuple):
    """Items whose likelihood is worked out exactly."""

    inner: Array  # [V, n, n] products
    speaker: Array  # [n] -1 for a stranger
    targets: Array  # [n, K] standardised, or all 0
    variance: Array  # [n]
    real: Array  # [n]


@compiled
def products(left: Views, right: Views) -> dict[str, Products]:
    return {
        name: Products(jnp.inner(own, right[name]), *((x * x).sum(1) for x in (own, right[name])))
        for name, own in left.items()
    }


@compiled
def covariance(kernel: Kernel, views: Mapping[str, Products]) -> Covariance:
    apart = [_squared(own) / kernel.unit[v] for v, own in enumerate(views.values())]
    joint = jnp.exp(-sum(kernel.reach[v] * distance for v, distance in enumerate(apart)))
    singles = sum(kernel.single[v] * jnp.exp(-distance) for v, distance in enumerate(apart))
    slopes = kernel.linear * kernel.reach / kernel.unit
    linear = sum(slopes[v] * own.inner for v, own in enumerate(views.values()))
    lengths = slopes @ jnp.stack([own.left for own in views.values()])
    variance = kernel.joint + kernel.single.sum() + lengths
    return Covariance(kernel.joint * joint + singles + linear, variance)


def noise_of(kernel: Kernel, variance: Array) -> Array:
    return _LEAST_NOISE + kernel.noise + kernel.doubt * variance


@compiled
def fit_kernel(blocks: Block, read: Array) -> Kernel:
    """Maximises the posterior, taking the blocks as independent. Views not `read` [V] get 0."""
    blocks, unit = _normalised(blocks)
    one, each = jnp.ones(()), jnp.ones(len(read)) / read.sum()
    usual = Kernel(0.3 * one, each, 0.2 * each, 0.1 * one, 0.05 * one, 0.6 * one, one)
    start, unravel = ravel_pytree(usual)
    used = ravel_pytree(Kernel(one, one * read, one * read, one, one, one, one))[0]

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
    """With products in each view's unit, which is returned too, and the targets of a mean column.

    The prior then counts the same for any number of columns.
    """
    pairs = blocks.real[:, :, None] & blocks.real[:, None, :]
    unit = (_distances(blocks.inner) * pairs[:, None]).sum(axis=(0, 2, 3)) / pairs.sum()
    unit = jnp.add(unit, _LEAST_UNIT)
    targets = blocks.targets / jnp.maximum(blocks.targets.any(axis=(0, 1)).sum(), 1) ** 0.5
    return blocks._replace(inner=blocks.inner / unit[:, None, None], targets=targets), unit


def _squared(view: Products) -> jax.Array:
    return jnp.maximum(view.left[..., None] + view.right[..., None, :] - 2 * view.inner, 0)


def _distances(inner: Array) -> jax.Array:
    """Squared, among the items whose products [..., n, n] these are."""
    lengths = jnp.diagonal(inner, axis1=-2, axis2=-1)
    return _squared(Products(inner, lengths, lengths))


def _derivatives(kernel: Kernel, block: Block) -> tuple[jax.Array, jax.Array]:
    """Of a block's negative log-likelihood, by the logarithm of each of the kernel's weights.

    They are the slope, and the average information, which stands in for the curvature.
    """
    both, distances = block.real[:, None] & block.real, _distances(block.inner)
    apart, nearness = jnp.tensordot(kernel.reach, distances, 1), jnp.exp(-distances)
    joint, eye = kernel.joint * jnp.exp(-apart), jnp.eye(len(both))
    same = (block.speaker[:, None] == block.speaker) & (block.speaker >= 0)
    linear = jnp.tensordot(kernel.reach, block.inner, 1)
    matrix = joint + jnp.tensordot(kernel.single, nearness, 1) + kernel.linear * linear
    matrix = both * (matrix + kernel.speaker * same) + eye * noise_of(kernel, block.variance)
    inverse = both * cho_solve((lower_root(matrix), True), eye).T
    weights = inverse @ block.targets

    # Of each derivative D of the matrix: the trace of D times the inverse, and D times the weights.
    by_reach = kernel.linear * block.inner - distances * joint
    others = linear, same, eye, eye * block.variance
    derivatives = jnp.vstack([joint[None], by_reach, nearness, jnp.stack(others)])
    traces = derivatives.reshape(len(derivatives), -1) @ inverse.ravel()
    moved = (derivatives @ weights).mT
    factor = ravel_pytree(kernel._replace(joint=jnp.ones(())))[0]
    slope = factor * (traces - jnp.tensordot(moved, weights.T, 2))
    information = jnp.outer(factor, factor) * jnp.tensordot(moved @ inverse, moved, [(1, 2)] * 2)
    return slope / 2, information / 2
