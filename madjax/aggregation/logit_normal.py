"""Binomial counts under a correlated normal prior on log-odds, by expectation propagation.

Each count is replaced by a normal pseudo-observation. Its precision is shared by all items of a
class, so a round inverts one K-by-K matrix instead of one per item.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logit

from madjax.aggregation.em import Fit, Stopping, run_em
from madjax.aggregation.moments import Moments, normal_quadrature

_PRIOR_ITEMS = 6.0  # the strength of the prior that classes are uncorrelated
_NEWTON_STEPS, _NODES = 2, 5
_BLOCK = 4096


class _Counts(NamedTuple):
    ticks: jax.Array  # [N, K]
    votes: jax.Array  # [N, 1]
    real: jax.Array  # [N, 1] bool; False for padding


class _Prior(NamedTuple):
    mean: jax.Array  # [K]
    covariance: jax.Array  # [K, K]
    precision: jax.Array  # [K] of the pseudo-observations


class _State(NamedTuple):
    prior: _Prior
    shift: jax.Array  # [N, K] pseudo-observations times their precision
    mode: jax.Array  # [N, K] where Newton's method last ended


def logit_normal_shares(
    ticks: jax.Array,
    votes: jax.Array,
    num_items: jax.Array,
    moments: Moments,
    stopping: Stopping,
) -> Fit:
    """Posterior mean shares [N, K], from `ticks` [N, K] out of `votes` [N, 1], both padded.

    The prior's mean and correlations are learned. Its size is held at what `moments` measured:
    labels that compete within one vote would otherwise inflate it.
    """
    mean = moments.mean
    independent = moments.log_odds_variance * jnp.eye(len(mean))
    # Items are dealt into blocks. The first, an even sample of all, teaches the prior to the rest.
    num_blocks = -(-num_items // _BLOCK)
    first_block = jnp.arange(min(_BLOCK, len(ticks))) * num_blocks

    def fit_block(block: jax.Array, done: Fit) -> Fit:
        item, prior = first_block + block, done.parameters
        counts = _Counts(ticks[item], votes[item], (item < num_items)[:, None])
        shares = (counts.ticks + mean) / (counts.votes + 1)
        mode = logit(jnp.clip(shares, 1e-6, 1 - 1e-6))
        step = partial(_propagate, counts, independent, block == 0)
        fit = run_em(
            step, shares * counts.real, _State(prior, mode * prior.precision, mode), stopping
        )
        return Fit(
            done.posterior.at[item].set(fit.posterior, mode="drop"),
            fit.parameters.prior,
            jnp.maximum(done.rounds, fit.rounds),
            done.converged & fit.converged,
        )

    prior = _Prior(jnp.asarray(moments.log_odds_mean), independent, jnp.zeros(len(mean)))
    start = Fit(jnp.zeros(ticks.shape), prior, jnp.int32(0), jnp.bool_(True))
    return jax.lax.fori_loop(0, num_blocks, fit_block, start)


def _propagate(
    counts: _Counts, independent: jax.Array, learn: jax.Array, _: jax.Array, state: _State
) -> tuple[jax.Array, _State]:
    prior = state.prior
    centre, covariance = _gaussian_posterior(prior, state.shift)
    # What the prior and the other classes say about each log-odds.
    cavity_precision = 1 / jnp.diag(covariance) - prior.precision
    cavity_shift = centre / jnp.diag(covariance) - state.shift
    share, mode, centre, variance = _with_own_count(
        counts.ticks, counts.votes, cavity_shift / cavity_precision, cavity_precision, state.mode
    )
    matched = jnp.maximum(1 / variance.mean(0, where=counts.real) - cavity_precision, 1e-6)
    prior = prior._replace(precision=jnp.where(learn, matched, prior.precision))
    shift = centre * (prior.precision + cavity_precision) - cavity_shift
    prior = jax.lax.cond(
        learn, lambda: _learn(prior, shift, counts.real, independent), lambda: prior
    )
    return share * counts.real, _State(prior, shift, mode)


def _learn(prior: _Prior, shift: jax.Array, real: jax.Array, independent: jax.Array) -> _Prior:
    centre, covariance = _gaussian_posterior(prior, shift)
    mean = centre.mean(0, where=real)
    centred = (centre - mean) * real
    scatter = centred.T @ centred + real.sum() * covariance + _PRIOR_ITEMS * independent
    scatter *= jnp.trace(independent) / jnp.trace(scatter)
    return prior._replace(mean=mean, covariance=scatter)


def _gaussian_posterior(prior: _Prior, shift: jax.Array) -> tuple[jax.Array, jax.Array]:
    system = jnp.eye(len(prior.mean)) + prior.covariance * prior.precision
    covariance = jnp.linalg.solve(system, prior.covariance)
    return prior.mean + (shift - prior.precision * prior.mean) @ covariance, covariance


def _with_own_count(
    ticks: jax.Array, votes: jax.Array, centre: jax.Array, precision: jax.Array, mode: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """Under normal times binomial: the mean share, and the log-odds' mode, mean and variance."""
    for _ in range(_NEWTON_STEPS):
        share = jax.nn.sigmoid(mode)
        curvature = precision + votes * share * (1 - share)
        mode += jnp.clip((ticks - votes * share - precision * (mode - centre)) / curvature, -1, 1)

    def log_density(point: jax.Array) -> jax.Array:
        # jax.nn.softplus is several times slower on a CPU.
        softplus = jnp.maximum(point, 0) + jnp.log(1 + jnp.exp(-jnp.abs(point)))
        return ticks * point - votes * softplus - precision * (point - centre) ** 2 / 2

    nodes, weights = normal_quadrature(_NODES)
    steps = [node * jax.lax.rsqrt(curvature) for node in nodes]
    # Lists instead of an axis of nodes, which XLA would store and then reduce slowly.
    scores = [
        log_density(mode + step) + np.log(weight) + node**2 / 2
        for step, node, weight in zip(steps, nodes, weights, strict=True)
    ]
    largest = reduce(jnp.maximum, scores)
    masses = [jnp.exp(score - largest) for score in scores]

    def mean_of(value: Callable[[jax.Array], jax.Array]) -> jax.Array:
        terms = [mass * value(step) for mass, step in zip(masses, steps, strict=True)]
        return reduce(jnp.add, terms) / reduce(jnp.add, masses)

    drift = mean_of(lambda step: step)
    share = mean_of(lambda step: jax.nn.sigmoid(mode + step))
    return share, mode, mode + drift, mean_of(jnp.square) - drift**2
