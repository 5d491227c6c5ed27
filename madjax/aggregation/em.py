"""The one EM loop."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp


class Stopping(NamedTuple):
    """EM ends when no posterior moves by `tolerance`, or after `max_rounds`."""

    max_rounds: int = 500
    tolerance: float = 1e-4


class Fit(NamedTuple):
    posterior: jax.Array
    parameters: Any  # what the model carries from round to round
    rounds: jax.Array
    converged: jax.Array


def run_em(
    step: Callable[[jax.Array, Any], tuple[jax.Array, Any]],
    posterior: jax.Array,
    parameters: Any,
    stopping: Stopping,
) -> Fit:
    """Repeats `step`, an M-step and then an E-step, from a starting posterior.

    A model whose M-step has a closed form needs no parameters, and carries None.
    """

    def unfinished(fit: Fit) -> jax.Array:
        return ~fit.converged & (fit.rounds < stopping.max_rounds)

    def one_round(fit: Fit) -> Fit:
        latest, parameters = step(fit.posterior.reshape(posterior.shape), fit.parameters)
        change = jnp.abs(flat(latest) - fit.posterior).max()
        return Fit(flat(latest), parameters, fit.rounds + 1, change < stopping.tolerance)

    start = Fit(flat(posterior), parameters, jnp.int32(0), jnp.bool_(False))
    fit = jax.lax.while_loop(unfinished, one_round, start)
    return fit._replace(posterior=fit.posterior.reshape(posterior.shape))


def flat(values: jax.Array) -> jax.Array:
    """Merges all axes but the first: on a CPU, a middle axis of one makes reductions far slower."""
    return jax.lax.collapse(values, 1) if values.ndim > 2 else values


def normalise(weights: jax.Array) -> jax.Array:
    return weights / weights.sum(-1, keepdims=True)
