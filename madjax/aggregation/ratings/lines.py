"""Each rater as a line: rating = bias + spread * (the item's true rating) + noise.

A rater is of one of four types, which differ in their priors. Each prior is conjugate, so a few
sums give the posterior and the evidence for the type. Ratings are standardised. Arrays are [T, A],
for T types and A raters.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

# A narrow rater is careful, but keeps to a small part of the scale.
CAREFUL, NARROW, CARELESS, CONTRARY = range(4)

# For each type: its share, its usual spread, and how many ratings the prior on noise is worth.
_SHARES = (0.86, 0.04, 0.09, 0.01)
_SPREADS = (1.0, 0.4, 0.0, -1.0)
_NOISE_RATINGS = (6.0, 6.0, 4.0, 6.0)
# How far careful raters differ, before any data. That counts for as much as `_RATERS` raters.
_BIAS_VARIANCE, _SPREAD_VARIANCE = 0.3**2, 0.2**2
_RATERS = 3
# If their spreads could differ more, a careful rater could have none, and the types would merge.
_WIDEST = 0.3**2
# The other types rate at any level. The careless follow the item by no more than a trace.
_ANY_LEVEL, _NARROW_VARIANCE, _TRACE = 1.0, 0.12**2, 0.15**2
# Of the usual noise. Raters who err together would else pass for perfect, and drown out the rest.
_LEAST_NOISE = 0.1
_TINY = 1e-6


class Crowd(NamedTuple):
    """What careful raters are like, and how common each type is."""

    bias_variance: jax.Array
    spread_variance: jax.Array
    noise: jax.Array  # a variance
    shares: jax.Array  # [T]


class Sums(NamedTuple):
    """Each [A]. x is what the others say of an item, and d is the rater's rating less x."""

    ratings: jax.Array
    doubt: jax.Array  # the variance of x
    x: jax.Array
    xx: jax.Array
    d: jax.Array
    xd: jax.Array
    dd: jax.Array


class Lines(NamedTuple):
    """JAX's arrays in the model, and NumPy's after it."""

    chance: Any  # of the type
    bias: Any
    spread: Any
    bias_variance: Any
    covariance: Any
    spread_variance: Any
    scatter: Any  # the variance about the line: noise, and doubt about the items
    noise: Any  # a variance
    noise_ratings: Any  # how many ratings of known items the noise's estimate is worth


def first_crowd(noise: jax.Array) -> Crowd:
    variances = jnp.float32(_BIAS_VARIANCE), jnp.float32(_SPREAD_VARIANCE)
    return Crowd(*variances, jnp.maximum(noise, _TINY), jnp.array(_SHARES))


def fit_lines(sums: Sums, crowd: Crowd) -> Lines:
    usual, strength = jnp.array(_SPREADS)[:, None], jnp.array(_NOISE_RATINGS)[:, None]
    count, doubt = sums.ratings, sums.doubt / jnp.maximum(sums.ratings, 1)
    usual_noise = (usual**2 * crowd.noise).at[CARELESS].set(1)
    usual_scatter = usual_noise + usual**2 * doubt
    levels = jnp.full_like(usual, _ANY_LEVEL).at[CAREFUL].set(crowd.bias_variance)
    widths = jnp.stack([crowd.spread_variance, _NARROW_VARIANCE, _TRACE, crowd.spread_variance])
    bias_pull = usual_scatter / levels
    spread_pull = usual_scatter / widths[:, None]

    # Ridge regression of what the type's usual line leaves over.
    gap = 1 - usual
    d, xd = sums.d + gap * sums.x, sums.xd + gap * sums.xx
    dd = sums.dd + gap * (sums.xd + xd)
    ones = count + bias_pull
    centre = sums.x / ones
    xx = jnp.maximum(sums.xx - centre * sums.x, 0) + spread_pull
    tilt = (xd - centre * d) / xx
    bias, spread = d / ones - centre * tilt, usual + tilt
    squares = jnp.maximum(dd - bias * d - tilt * xd, 0)
    scatter = (strength * usual_scatter + squares) / (strength + count)

    # The density of Student's t, less what all types share. With Stirling's series for its gamma
    # functions most terms cancel, which saves digits and much time where raters are many.
    evidence = (
        (1 / (strength + count) - 1 / strength) / 6
        + strength / 2 * jnp.log(usual_scatter)
        - (strength + count) / 2 * jnp.log(scatter)
        - jnp.log(ones / bias_pull * xx / spread_pull * (1 + count / strength)) / 2
    )
    chance = jax.nn.softmax(evidence + jnp.log(crowd.shares)[:, None], axis=0)

    # Where the items are in doubt, scatter says little about the rater's own noise.
    theirs = spread**2 * doubt
    worth = count * jnp.clip(1 - theirs / scatter, 0.1, 1) ** 2
    seen = squares / jnp.maximum(count, 1) - theirs
    noise = (strength * usual_noise + worth * seen) / (strength + worth)
    noise = jnp.maximum(noise, _LEAST_NOISE * usual**2 * crowd.noise + _TINY**2)
    variances = scatter * (1 / ones + centre**2 / xx), -scatter * centre / xx, scatter / xx
    return Lines(chance, bias, spread, *variances, scatter, noise, strength + worth)


def fit_crowd(lines: Lines, count: jax.Array, crowd: Crowd) -> Crowd:
    """Empirical Bayes. A rater counts by how much the ratings reveal, so padding counts for nil."""
    careful = Lines(*(field[CAREFUL] for field in lines))
    chance = careful.chance
    bias_known, spread_known = revealed(careful, count, crowd)

    def variance(offset: jax.Array, known: jax.Array, before: float) -> jax.Array:
        return ((chance * offset**2).sum() + _RATERS * before) / (known.sum() + _RATERS)

    weight = chance * (1 - _NOISE_RATINGS[CAREFUL] / careful.noise_ratings)
    change = (weight * jnp.log(careful.noise / crowd.noise)).sum() / (weight.sum() + _TINY)
    seen = (lines.chance * count / (count + _RATERS)).sum(1) + 10 * jnp.array(_SHARES)
    return Crowd(
        variance(careful.bias, bias_known, _BIAS_VARIANCE),
        jnp.minimum(variance(careful.spread - 1, spread_known, _SPREAD_VARIANCE), _WIDEST),
        jnp.maximum(crowd.noise * jnp.exp(change), _TINY),
        seen / seen.sum(),
    )


def revealed(careful: Lines, count: jax.Array, crowd: Crowd) -> tuple[jax.Array, jax.Array]:
    """[A] from 0 to 1: how far a careful rater's bias and spread come from data, not the prior."""
    bias, spread = (
        careful.chance * (count > 0) * jnp.clip(1 - after / before, 0, 1)
        for after, before in (
            (careful.bias_variance, crowd.bias_variance),
            (careful.spread_variance, crowd.spread_variance),
        )
    )
    return bias, spread
