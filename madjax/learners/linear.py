"""Linear models with a Gaussian prior: logistic, softmax or ridge, by the kind of question.

Weights are [width + 1, K]. Their last row holds the intercepts.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from madjax.learners.numerics import minimise
from madjax.questions import MULTI_LABEL, RATING, Kind, Question
from madjax.types import Array, Scaling

# It keeps an intercept finite for a class that is always, or never, given.
_INTERCEPT_PRECISION = 0.01
_STRETCH_PRECISION = 25.0  # of its logarithm


class Likelihood(NamedTuple):
    """All of a question that a compiled program depends on."""

    kind: Kind
    none: bool = False

    @classmethod
    def of(cls, question: Question) -> Likelihood:
        return cls(question.kind, question.none)


class Examples(NamedTuple):
    inputs: Array  # [N, width]
    targets: Array  # [N, K] a rating is standardised
    trust: Array  # [N] about 1; 0 for padding, and where the question has no answer


def fit_scaling(values: Array) -> Scaling:
    """Of each column, leaving out NaN. A constant column gets the factor 0."""
    # Squares of raw features can overflow float32.
    size = jnp.maximum(jnp.nanmax(jnp.abs(values), axis=0), 1e-30)
    mean, spread = (size * f(values / size, axis=0) for f in (jnp.nanmean, jnp.nanstd))
    varies = (jnp.nanmax(values, axis=0) > jnp.nanmin(values, axis=0)) & (spread > 1e-30)
    return Scaling(jnp.nan_to_num(mean), jnp.where(varies, 1 / spread, 0))


def apply_linear(weights: Array, inputs: Array) -> jax.Array:
    return jnp.matmul(inputs, weights[:-1]) + weights[-1]


def loss(likelihood: Likelihood, weights: Array, examples: Examples) -> jax.Array:
    """The negative log-likelihood, summed over the examples."""
    values, targets = apply_linear(weights, examples.inputs), examples.targets
    if likelihood.kind == RATING:
        each = ((values - targets) ** 2).sum(axis=1) / 2
    elif likelihood.kind == MULTI_LABEL:
        each = (jax.nn.softplus(values) - targets * values).sum(axis=1)
    else:
        answers = jnp.pad(values, [(0, 0), (0, int(likelihood.none))])
        each = jax.nn.logsumexp(answers, axis=1) - (targets * values).sum(axis=1)
    return each @ examples.trust


def fit_linear(likelihood: Likelihood, examples: Examples, penalty: Array, mean: Array) -> Array:
    """The likeliest weights, given a precision `penalty` for [width, K] about a prior `mean`.

    One factor, fitted too, stretches the whole mean. Many rare classes can tell it together.
    """
    inputs, targets, trust = examples
    count = jnp.maximum(trust.sum(), 1)
    precision = jnp.full(mean.shape, _INTERCEPT_PRECISION).at[:-1].set(penalty)
    variance = trust @ (targets - trust @ targets / count) ** 2 / count
    # Solving in units of each weight's curvature saves most of the iterations.
    unit = (
        jnp.outer(jnp.append(trust @ inputs**2, count), variance + 1 / count) + precision
    ) ** -0.5

    stretch_unit = (((mean / unit) ** 2).sum() + _STRETCH_PRECISION) ** -0.5

    def weights(point: tuple[jax.Array, jax.Array]) -> jax.Array:
        return unit * point[0] + jnp.exp(stretch_unit * point[1]) * mean

    def cost(point: tuple[jax.Array, jax.Array]) -> jax.Array:
        away, stretch = unit * point[0], stretch_unit * point[1]
        prior = (precision * away**2).sum() + _STRETCH_PRECISION * stretch**2
        return loss(likelihood, weights(point), examples) + prior / 2

    return weights(minimise(cost, (jnp.zeros(mean.shape), jnp.float32(0))))
