"""The kernel of a Gaussian process over views, fitted by marginal likelihood.

The covariance of two utterances' targets is a radial kernel on all views together, plus one on each
view alone, plus a constant if one speaker said both.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.scipy.linalg import cho_solve

from madjax.learners.summaries import Views, rows_of
from madjax.types import Array

_STEPS, _STEP_SIZE = 40, 0.2
_PIECE = 128
_PRIOR_SPREAD = 1.5  # of each hyperparameter's logarithm
_LEAST_NOISE = 1e-3


class Kernel(NamedTuple):
    """Variances, for targets of variance 1. V counts the views, in the order of their names."""

    joint: Array
    reach: Array  # [V] each view's part in the joint kernel's distance
    single: Array  # [V]
    speaker: Array
    noise: Array


def _distances(left: Views, right: Views) -> jax.Array:
    """Squared, [V, left, right]."""

    def squared(a: Array, b: Array) -> jax.Array:
        product = jnp.matmul(a, b.T, precision="highest")
        return jnp.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * product, 0)

    return jnp.stack([squared(left[name], right[name]) for name in sorted(left)])


def _mix(kernel: Kernel, distances: jax.Array, nearness: jax.Array) -> jax.Array:
    total = jnp.tensordot(kernel.reach, distances, 1, precision="highest")
    singles = jnp.tensordot(kernel.single, nearness, 1, precision="highest")
    return kernel.joint * jnp.exp(-total) + singles


@jax.jit
def _covariance(kernel: Kernel, left: Views, right: Views) -> jax.Array:
    distances = _distances(left, right)
    return _mix(kernel, distances, jnp.exp(-distances))


def covariance(kernel: Kernel, left: Views, right: Views) -> np.ndarray:
    """Of the evidence in two sets of utterances, [left, right]."""
    count, right = len(next(iter(left.values()))), jax.device_put(right)
    # Pieces of one size compile once, and stay in the cache.
    pieces = np.resize(np.arange(count), (-(-count // _PIECE), _PIECE))
    return np.concatenate([_covariance(kernel, rows_of(left, p), right) for p in pieces])[:count]


@jax.jit
def fit_kernel(views: Views, speakers: Array, targets: Array) -> Kernel:
    """Maximises the likelihood of independent blocks of items, which lead each argument's axes.

    `speakers` is one-hot, and `targets` are standardised.
    """
    each = jnp.full(len(views), 1 / len(views))
    start = jax.tree.map(jnp.log, Kernel(jnp.array(0.3), each, 0.2 * each, *jnp.array([0.05, 0.6])))
    distances = jax.vmap(_distances, out_axes=1)(views, views)
    nearness = jnp.exp(-distances)
    same_speaker, identity = speakers @ speakers.mT, jnp.eye(targets.shape[1])

    def matrices(logs: Kernel) -> jax.Array:
        kernel = jax.tree.map(jnp.exp, logs)
        evidence = _mix(kernel, distances, nearness)
        return evidence + kernel.speaker * same_speaker + (kernel.noise + _LEAST_NOISE) * identity

    def slope(matrix: jax.Array, targets: Array) -> jax.Array:
        """Of the negative log-likelihood of a mean class. Far cheaper than autodiff's."""
        inverse = cho_solve((jnp.linalg.cholesky(matrix), True), identity)
        weights = inverse @ targets
        return (inverse - weights @ weights.T / targets.shape[1]) / 2

    optimizer = optax.adam(optax.cosine_decay_schedule(_STEP_SIZE, _STEPS, 0.2), b1=0.7)

    def step(_: int, carry: tuple[Kernel, optax.OptState]) -> tuple[Kernel, optax.OptState]:
        logs, state = carry
        matrix, pull_back = jax.vjp(matrices, logs)
        (gradient,) = pull_back(jax.lax.map(lambda block: slope(*block), (matrix, targets)))
        gradient = jax.tree.map(
            lambda g, x, x0: g + (x - x0) / _PRIOR_SPREAD**2, gradient, logs, start
        )
        updates, state = optimizer.update(gradient, state)
        return jax.tree.map(jnp.add, logs, updates), state

    logs, _ = jax.lax.fori_loop(0, _STEPS, step, (start, optimizer.init(start)))
    kernel = jax.tree.map(jnp.exp, logs)
    return kernel._replace(noise=kernel.noise + _LEAST_NOISE)
