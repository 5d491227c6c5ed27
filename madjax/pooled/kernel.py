"""A Gaussian process over views: its kernel, fitted by marginal likelihood, and its regression.

The covariance of two utterances' targets is a radial kernel on all views together, plus one on each
view alone, plus a constant if one speaker said both.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.scipy.linalg import cho_solve, solve_triangular

from madjax.pooled.summaries import Views
from madjax.types import Array

_STEPS, _STEP_SIZE = 40, 0.2
_PRIOR_SPREAD = 1.5  # of each hyperparameter's logarithm
_JITTER = 1e-3


class Kernel(NamedTuple):
    """Variances, for targets of variance 1. V counts the views, in the order of their names."""

    joint: Array
    reach: Array  # [V] each view's part in the joint kernel's distance
    single: Array  # [V]
    speaker: Array
    noise: Array


def _distances(left: Views, right: Views) -> list[jax.Array]:
    def squared(a: Array, b: Array) -> jax.Array:
        return jnp.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0)

    return [squared(left[name], right[name]) for name in sorted(left)]


def _mix(kernel: Kernel, distances: list[jax.Array], nearness: list[jax.Array]) -> jax.Array:
    total = sum(kernel.reach[v] * distance for v, distance in enumerate(distances))
    singles = sum(kernel.single[v] * near for v, near in enumerate(nearness))
    return kernel.joint * jnp.exp(-total) + singles


@jax.jit
def covariance(kernel: Kernel, left: Views, right: Views) -> jax.Array:
    """Of the evidence in two sets of utterances, [left, right]."""
    distances = _distances(left, right)
    return _mix(kernel, distances, [jnp.exp(-distance) for distance in distances])


@jax.jit
def fit_kernel(views: Views, speakers: Array, targets: Array) -> Kernel:
    """Maximises the likelihood of independent blocks of items, which lead each argument's axes.

    `speakers` is one-hot, and `targets` are standardised.
    """
    each = jnp.full(len(views), 1 / len(views))
    start = jax.tree.map(jnp.log, Kernel(jnp.array(0.3), each, 0.2 * each, *jnp.array([0.05, 0.6])))
    distances = jax.vmap(_distances)(views, views)
    nearness = [jnp.exp(-distance) for distance in distances]
    same_speaker, identity = speakers @ speakers.mT, jnp.eye(targets.shape[1])

    def matrices(logs: Kernel) -> jax.Array:
        kernel = jax.tree.map(jnp.exp, logs)
        evidence = _mix(kernel, distances, nearness)
        return evidence + kernel.speaker * same_speaker + (kernel.noise + _JITTER) * identity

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
    return jax.tree.map(jnp.exp, logs)


@jax.jit
def regress(
    kernel: Kernel, among: Array, across: Array, speakers: Array, targets: Array, used: Array
) -> tuple[jax.Array, jax.Array]:
    """Splits centred `targets` [N, K] into evidence and speaker effects, once for each mask.

    The evidence is a weighted sum of covariances with M landmark utterances (Nystrom's method).
    `among` [M, M] is theirs with each other, `across` [N, M] that of the items with them, and
    `used` [F, N] marks the items of each fit. Returns weights [F, M, K] and effects [F, S, K].
    """
    identity = jnp.eye(len(among))
    root = jnp.linalg.cholesky(among + _JITTER * among[0, 0] * identity)
    features = solve_triangular(root, across.T, lower=True)
    noise = kernel.noise + _JITTER

    def one(used: jax.Array) -> tuple[jax.Array, jax.Array]:
        x, members = features * used, speakers * used[:, None]
        # Given the weights, an effect is a shrunken mean residual, so it can be eliminated.
        shrink = 1 / (members.sum(axis=0) + noise / kernel.speaker)
        x_sums, y_sums = x @ members, members.T @ targets
        gram = x @ x.T - (x_sums * shrink) @ x_sums.T + noise * identity
        moments = x @ targets - (x_sums * shrink) @ y_sums
        weights = cho_solve((jnp.linalg.cholesky(gram), True), moments)
        effects = shrink[:, None] * (y_sums - x_sums.T @ weights)
        return solve_triangular(root, weights, lower=True, trans="T"), effects

    return jax.lax.map(one, used)
