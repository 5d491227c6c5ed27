"""What MAD-GP and the linear baseline share: padding and a minimiser."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from madjax.types import Array

_REMEMBERED, _MOST_TRIALS = 10, 500


def rounded_up(count: int, step: int) -> int:
    """A size to pad to, so that similar inputs share a compiled program."""
    return max(-(-count // step), 1) * step


def padded(array: np.ndarray, size: int, filling: float = 0, axis: int = 0) -> np.ndarray:
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, size - array.shape[axis])
    return np.pad(array, widths, constant_values=filling)


def lower_root(matrix: Array) -> jax.Array:
    """The Cholesky factor. The matrix is symmetric, and its transpose is in LAPACK's order."""
    return jax.lax.linalg.cholesky(jnp.asarray(matrix).T, symmetrize_input=False)


def leaving_each_out(fit: Callable[[Any], Any], sums: Any) -> Any:
    """Stacks the fits to the total of `sums` [F, ...] without each fold, and last to all of it."""
    total, folds = jax.tree.map(sum, sums), len(jax.tree.leaves(sums)[0])

    def without(fold: jax.Array) -> Any:
        return fit(jax.tree.map(lambda a, x: a - (fold < folds) * x[fold % folds], total, sums))

    return jax.lax.map(without, jnp.arange(folds + 1))


class _Search(NamedTuple):
    point: jax.Array
    value: jax.Array
    gradient: jax.Array
    step: jax.Array  # the next to try
    moves: jax.Array  # [remembered, parameters] the latest first
    changes: jax.Array  # of the gradient, over those moves
    trials: jax.Array


def minimise(cost: Callable[[Any], jax.Array], start: Any) -> Any:
    """L-BFGS with backtracking, for a negative log-posterior whose curvatures are about 1.

    The cost is traced once. Optax's L-BFGS takes longer to import and compile than these fits run.
    """
    flat, unravel = ravel_pytree(start)

    def unfinished(search: _Search) -> jax.Array:
        promised = -search.gradient @ search.step
        matters = promised > 1e-6 + 1e-8 * jnp.abs(search.value)
        return (search.trials == 0) | (matters & (search.trials < _MOST_TRIALS))

    def trial(last: _Search) -> _Search:
        point = last.point + last.step
        value, gradient = jax.value_and_grad(lambda x: cost(unravel(x)))(point)
        slope, change = last.gradient @ last.step, gradient - last.gradient
        # Near the end float32 hides the fall of the value, but not that of the slope.
        level = value <= last.value + 1e-6 * jnp.abs(last.value)
        good = (value <= last.value + 0.1 * slope) | level & (gradient @ last.step <= -0.8 * slope)
        moves = jnp.vstack([last.step, last.moves[:-1]])
        changes = jnp.vstack([change, last.changes[:-1]])
        step = _direction(gradient, moves, changes)
        taken = _Search(point, value, gradient, step, moves, changes, last.trials + 1)
        refused = last._replace(step=last.step / 4, trials=last.trials + 1)
        return jax.tree.map(lambda a, b: jnp.where(good, a, b), taken, refused)

    zero, history = jnp.zeros_like(flat), jnp.zeros((_REMEMBERED, len(flat)))
    first = _Search(flat, jnp.float32(jnp.inf), zero, zero, history, history, jnp.int32(0))
    return unravel(jax.lax.while_loop(unfinished, trial, first).point)


def _direction(gradient: jax.Array, moves: jax.Array, changes: jax.Array) -> jax.Array:
    """The two-loop recursion. A move along which the cost did not curve upwards is passed over."""
    curvature = (moves * changes).sum(axis=1)
    history = moves, changes, jnp.where(curvature > 0, 1 / curvature, 0)

    def back(rest: jax.Array, past: tuple[jax.Array, ...]) -> tuple[jax.Array, jax.Array]:
        move, change, weight = past
        share = weight * (move @ rest)
        return rest - share * change, share

    def forth(step: jax.Array, past: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
        move, change, weight, share = past
        return step + (share - weight * (change @ step)) * move, None

    rest, shares = jax.lax.scan(back, -gradient, history)
    scale = jnp.where(curvature[0] > 0, curvature[0] / (changes[0] @ changes[0]), 1)
    return jax.lax.scan(forth, scale * rest, (*history, shares), reverse=True)[0]
