"""Binomial counts under a correlated normal prior on log-odds, by expectation propagation.

Each count is replaced by a normal pseudo-observation. Its precision is shared by all items of a
class, so a round inverts one K-by-K matrix instead of one per item.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logit

from madjax.aggregation.em import Fit, Stopping, run_em

_PRIOR_ITEMS = 6.0  # the strength of the prior that classes are uncorrelated
_NEWTON_STEPS = 3


class _State(NamedTuple):
    mean: jax.Array  # [K] of the prior
    covariance: jax.Array  # [K, K] of the prior
    precision: jax.Array  # [K] of the pseudo-observations
    shift: jax.Array  # [N, K] pseudo-observations times their precision
    mode: jax.Array  # [N, K] where Newton's method last ended


def logit_normal_shares(
    ticks: jax.Array, votes: jax.Array, mean: jax.Array, spread: jax.Array, stopping: Stopping
) -> Fit:
    """Posterior mean shares [N, K], from `ticks` [N, K] out of `votes` [N, 1].

    The prior's mean and correlations are learned. Its size is held where the shares' variances
    add up to `spread`: labels that compete within one vote would otherwise inflate it.
    """
    variance = _variance_for(mean, spread)
    independent = variance * jnp.eye(len(mean))

    def step(_: jax.Array, state: _State) -> tuple[jax.Array, _State]:
        centre, covariance = _gaussian_posterior(state)
        # What the prior and the other classes say about each log-odds.
        cavity_precision = 1 / jnp.diag(covariance) - state.precision
        cavity_shift = centre / jnp.diag(covariance) - state.shift
        share, mode, centre, spread = _with_own_count(
            ticks, votes, cavity_shift / cavity_precision, cavity_precision, state.mode
        )
        precision = jnp.maximum(1 / spread.mean(0) - cavity_precision, 1e-6)
        shift = centre * (precision + cavity_precision) - cavity_shift
        state = state._replace(precision=precision, shift=shift, mode=mode)

        centre, covariance = _gaussian_posterior(state)
        centred = centre - centre.mean(0)
        scatter = centred.T @ centred + len(centre) * covariance + _PRIOR_ITEMS * independent
        scatter *= jnp.trace(independent) / jnp.trace(scatter)
        return share, state._replace(mean=centre.mean(0), covariance=scatter)

    start = (ticks + mean) / (votes + 1)
    mode = logit(jnp.clip(start, 1e-6, 1 - 1e-6))
    state = _State(_centre_for(mean, variance), independent, 0 * mean, 0 * ticks, mode)
    return run_em(step, start, state, stopping)


def _gaussian_posterior(state: _State) -> tuple[jax.Array, jax.Array]:
    prior_precision = jnp.linalg.inv(state.covariance)
    covariance = jnp.linalg.inv(prior_precision + jnp.diag(state.precision))
    return (state.shift + prior_precision @ state.mean) @ covariance, covariance


def _with_own_count(
    ticks: jax.Array, votes: jax.Array, centre: jax.Array, precision: jax.Array, mode: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """Under normal times binomial: the mean share, and the log-odds' mode, mean and variance."""
    for _ in range(_NEWTON_STEPS):
        share = jax.nn.sigmoid(mode)
        curvature = precision + votes * share * (1 - share)
        mode += jnp.clip((ticks - votes * share - precision * (mode - centre)) / curvature, -1, 1)

    nodes, weights = _normal_quadrature(7)
    step = nodes[:, None, None] / jnp.sqrt(curvature)
    point = mode + step
    log_density = (
        ticks * point - votes * jax.nn.softplus(point) - precision * (point - centre) ** 2 / 2
    )
    mass = jax.nn.softmax(log_density + (np.log(weights) + nodes**2 / 2)[:, None, None], axis=0)
    drift = (mass * step).sum(0)
    variance = (mass * step**2).sum(0) - drift**2
    return (mass * jax.nn.sigmoid(point)).sum(0), mode, mode + drift, variance


def _variance_for(mean: jax.Array, spread: jax.Array) -> jax.Array:
    """The variance of log-odds at which shares with these means have this total variance."""
    nodes, weights = _normal_quadrature(31)
    variances = jnp.geomspace(0.05, 16, 48)[:, None]
    points = _centre_for(mean, variances)[..., None] + jnp.sqrt(variances)[..., None] * nodes
    shares = jax.nn.sigmoid(points)
    spreads = (shares**2 @ weights - (shares @ weights) ** 2).sum(1)
    return jnp.interp(spread, spreads, variances[:, 0])


def _centre_for(mean: jax.Array, variance: jax.Array) -> jax.Array:
    """The mean log-odds that gives this mean share, by the probit approximation."""
    return logit(jnp.clip(mean, 1e-6, 1 - 1e-6)) * jnp.sqrt(1 + jnp.pi / 8 * variance)


def _normal_quadrature(points: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    return nodes, weights / weights.sum()
