"""Step 4. A link, fitted on cross-validated predictions, turns evidence and bias into answers.

For classes it gives log-odds. For a rating it gives an estimate and its standard error.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp

from madjax.compiling import compiled
from madjax.learners.linear import Examples, Likelihood, apply_linear, fit_linear
from madjax.learners.mad_gp.evidence import Evidence
from madjax.learners.mad_gp.plan import Plan, Task, held_out_chunks, held_out_rows, joined
from madjax.learners.mad_gp.speakers import Guesses
from madjax.learners.numerics import minimise
from madjax.questions import RATING
from madjax.types import Array

_USUAL_SLOPE, _OWN_PENALTY, _OTHER_PENALTY = 2.5, 10.0, 15.0
_COVERAGE, _NORMAL_QUANTILE = 0.95, 1.96


class Terms(NamedTuple):
    """[N, K] each, in standard deviations of the target."""

    evidence: Array
    bias: Array  # the speaker's effect, averaged under the guess of who speaks
    doubt: Array  # its variance under that guess


class Scale(NamedTuple):
    """What turns a link's output into a rating, and gives its standard error."""

    centre: Array
    spread: Array
    ends: Array  # [2] the least and the most seen, standardised
    errors: Array  # [3] the log-variance of the error, as a quadratic in the estimate
    widening: Array


class Link(NamedTuple):
    weights: Array  # [3 K + 1, K]
    scale: Scale | None
    held_out: Array  # [held-out items, K] its outputs
    shares: Array | None = None  # as `weights`, for the share of annotators who choose a class


def fit_link(plan: Plan, task: Task, evidence: Evidence, guesses: Guesses) -> Link:
    chunks, _ = held_out_chunks(plan, task)
    found = [
        _expected_bias(guesses.of(c.rows), evidence.effects[c.fold], evidence.kernel.speaker)
        for c in chunks
    ]
    terms = Terms(evidence.held_out, *(joined(plan, chunks, x) for x in zip(*found, strict=True)))
    rows, real = held_out_rows(plan, task)
    if task.question.kind == RATING:
        link = fit_rating(terms, task.shares[rows], task.variance[rows], real)
    else:
        link, to_shares = (
            fit_classes(Likelihood.of(task.question), terms, aim[rows], real)
            for aim in (task.targets, task.shares)
        )
        link = link._replace(shares=to_shares.weights)
    return jax.device_get(link)


def expected_bias(chance: Array, effects: Array, variance: Array) -> tuple[Array, Array]:
    """The mean and variance of the speaker's effect. A stranger's has the prior's `variance`."""
    bias, stranger = chance @ effects, 1 - chance.sum(axis=1, keepdims=True)
    doubt = chance @ effects**2 - bias**2 + effects.any() * stranger * variance
    return bias, jnp.maximum(doubt, 0)


_expected_bias = compiled(expected_bias, light=True)


@partial(compiled, light=True, static_argnums=0)
def fit_classes(likelihood: Likelihood, terms: Terms, targets: Array, real: Array) -> Link:
    # Terms estimate rates, whose logarithms are nearer to log-odds where a class is rare.
    weights = _fit(likelihood, Examples(jnp.arcsinh(_inputs(terms)), targets, real), _USUAL_SLOPE)
    return Link(weights, None, log_odds(weights, terms))


def log_odds(weights: Array, terms: Terms) -> jax.Array:
    return apply_linear(weights, jnp.arcsinh(_inputs(terms)))


@partial(compiled, light=True)
def fit_rating(terms: Terms, means: Array, variance: Array, real: Array) -> Link:
    """It aims at the panel's mean, since aggregated ratings are shrunken towards the middle."""
    count, seen = real.sum(), jnp.where(real[:, None], means, jnp.nan)
    centre, spread = jnp.nanmean(seen), jnp.nanstd(seen) + 1e-9
    ends = (jnp.array([jnp.nanmin(seen), jnp.nanmax(seen)]) - centre) / spread
    means = real[:, None] * (means - centre) / spread
    missed = real @ (means - terms.evidence - terms.bias) ** 2 / count + 1e-6
    trust = real / (missed + variance[:, 0] / spread**2)
    examples = Examples(_inputs(terms), means, trust * count / trust.sum())
    weights = _fit(Likelihood(RATING), examples, 1.0)
    estimate = apply_linear(weights, _inputs(terms)).clip(*ends)
    squares, unit = (means - estimate)[:, 0] ** 2, count**-0.5

    def cost(scaled: jax.Array) -> jax.Array:
        expected = _variance(unit * scaled, estimate, terms.doubt)[:, 0]
        return (real @ (jnp.log(expected) + squares / expected) + unit**2 * scaled @ scaled) / 2

    errors = unit * minimise(cost, jnp.zeros(3))
    # Errors are seldom normal, so the width is set by counting the held-out items that it holds.
    ratios = jnp.where(real, squares / _variance(errors, estimate, terms.doubt)[:, 0], jnp.inf)
    rank = jnp.minimum(jnp.ceil(_COVERAGE * (count + 1)).astype(int), count)
    # Too few items, and even the largest of their errors is likely to be too small.
    scarce = jnp.maximum(_COVERAGE / (1 - _COVERAGE) / count, 1)
    widening = jnp.sqrt(scarce * jnp.sort(ratios)[rank - 1]) / _NORMAL_QUANTILE
    return Link(weights, Scale(centre, spread, ends, errors, widening), centre + spread * estimate)


def rating(weights: Array, scale: Scale, terms: Terms) -> tuple[Array, Array]:
    """The estimate, and its standard error."""
    estimate = apply_linear(weights, _inputs(terms)).clip(*scale.ends)
    error = scale.widening * jnp.sqrt(_variance(scale.errors, estimate, terms.doubt))
    return scale.centre + scale.spread * estimate, scale.spread * error


def _inputs(terms: Terms) -> jax.Array:
    return jnp.hstack([terms.evidence + terms.bias, terms.evidence, terms.bias])


def _fit(likelihood: Likelihood, examples: Examples, usual: float) -> Array:
    """A column leans on its own prediction, and on the rest only as far as the data insist.

    The usual slope stands where cross-validation says nothing, as when all positives share a fold.
    """
    own = jnp.eye(examples.inputs.shape[1] + 1, examples.targets.shape[1])
    penalty = jnp.where(own[:-1], _OWN_PENALTY, _OTHER_PENALTY)
    return fit_linear(likelihood, examples, penalty, usual * own)


def _variance(errors: Array, estimate: Array, doubt: Array) -> jax.Array:
    return jnp.exp(errors[0] + errors[1] * estimate + errors[2] * estimate**2) + doubt + 1e-6
