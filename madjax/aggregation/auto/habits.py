"""How annotators turn the truth into answers: the M-steps of `auto`'s model.

An annotator's confusions are the crowd's, shifted on the log-odds scale by a few personal effects
with normal priors. With few votes an annotator counts as typical; with many, as in Dawid-Skene.
Each update takes one damped Newton step per effect. Axes are in ballots.py.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logit

from madjax.aggregation.auto.crowd import Crowd
from madjax.aggregation.ballot_sums import cell_says, sum_by_annotator
from madjax.aggregation.ballots import Ballots
from madjax.aggregation.em import normalise

# Prior precisions (1 / variance) of effects on log-odds.
_SKILL, _LEANING = 1.0, 2.0
# The same for yes/no questions, for the rate of ticks where the label is false, then true. A
# few votes cannot tell a class that is often ticked wrongly from one that is often missed, so
# classes differ freely only in the second.
_CROWD, _ANNOTATOR, _CLASS, _ANNOTATOR_IN_CLASS = 2.0, (0.5, 1.0), (1e6, 1.0), 8.0
# Votes on a class after which an annotator's own counts weigh as much as the effects.
_VOTES_TO_TRUST = 30.0
# The strength of the prior on a row of the crowd's confusions: in votes, and more for each class.
_CROWD_VOTES, _CROWD_VOTES_PER_CLASS = 30.0, 10.0


class Habits(NamedTuple):
    effects: Any  # to start from
    # From the effects and each cell's expected votes by the truth [R, Q, C]: better effects,
    # P(the cell's answer | truth) [R, Q, C], and each annotator's skill [A], a correlation.
    update: Callable[[Any, jax.Array], tuple[Any, jax.Array, jax.Array]]


class _Confusions(NamedTuple):
    """P(answer l | truth c), up to scale: crowd[c, l] exp(leaning[a, l] + skill[a] [c = l])."""

    crowd: jax.Array  # [C, C]
    skill: jax.Array  # [A, 1]
    leaning: jax.Array  # [A, C]


class _Expected(NamedTuple):
    """Margins of weights[a, c] * unnormalised confusions[a, c, l], which is never formed."""

    right: jax.Array  # [A, C] where l = c
    by_truth: jax.Array  # [A, C]
    by_answer: jax.Array  # [A, C]
    by_confusion: jax.Array  # [C, C]


def choosing_habits(ballots: Ballots, crowd: Crowd) -> Habits:
    """For one question. The crowd's confusions are learned, so near misses count as evidence."""
    annotator, answer = ballots.cell_annotator, ballots.cell_answer
    says = cell_says(ballots)[:, 0]
    num_classes = says.shape[-1]
    prior_votes = _CROWD_VOTES + _CROWD_VOTES_PER_CLASS * num_classes

    def update(model: _Confusions, counts: jax.Array) -> tuple[_Confusions, jax.Array, jax.Array]:
        counts = counts[:, 0]
        seen = sum_by_annotator(ballots, counts)
        observed = _Expected(
            right=sum_by_annotator(ballots, counts * says),
            by_truth=seen,
            by_answer=sum_by_annotator(ballots, counts.sum(1, keepdims=True) * says),
            by_confusion=jax.ops.segment_sum(counts, answer, num_classes).T
            + prior_votes * crowd.confusion[0],
        )
        model = _improve_confusions(model, observed, prior_votes)
        total = _margins(model, 1.0).by_truth
        tilt = jnp.exp(model.leaning)[annotator, answer, None]
        tilt *= jnp.where(says, jnp.exp(model.skill)[annotator], 1)
        typical = model.crowd.T[answer] * tilt / total[annotator]
        # A vote must not vouch for itself. It adds at most one to its cell, and that is taken off.
        own = jnp.minimum(counts, 1)
        others = jnp.maximum(seen[annotator] - own, 0)
        confusion = (counts - own + _VOTES_TO_TRUST * typical) / (others + _VOTES_TO_TRUST)

        # The annotator's confusions, own and imagined, on items as common as the crowd's votes.
        weights = crowd.shares / (seen + _VOTES_TO_TRUST)
        imagined = _margins(model, _VOTES_TO_TRUST * weights / total)
        right = (weights * observed.right + imagined.right).sum(1)
        given = imagined.by_answer.at[annotator, answer].add((weights[annotator] * counts).sum(1))
        covariance = right - given @ crowd.shares[0]
        return model, confusion[:, None], _correlation(covariance, given[:, None], crowd.shares)

    leaning = jnp.zeros((ballots.num_annotators, num_classes))
    return Habits(_Confusions(jnp.asarray(crowd.confusion[0]), leaning[:, :1], leaning), update)


def ticking_habits(ballots: Ballots, crowd: Crowd) -> Habits:
    """For yes/no questions. An annotator's care and leniency carry over from class to class."""
    # Each effect is shared along these axes of [A, Q, truth].
    shared_axes = ((0, 1), (1,), (0,), ())
    precisions = [jnp.array(p) for p in (_CROWD, _ANNOTATOR, _CLASS, _ANNOTATOR_IN_CLASS)]

    def update(effects: list[jax.Array], counts: jax.Array) -> tuple[Any, jax.Array, jax.Array]:
        ticked, seen = counts[1::2], counts[::2] + counts[1::2]
        effects = list(effects)
        log_odds = sum(effects, logit(crowd.confusion[..., 1]))
        for n, (axes, precision) in enumerate(zip(shared_axes, precisions, strict=True)):
            rate = jax.nn.sigmoid(log_odds)
            surprise = (ticked - seen * rate).sum(axes, keepdims=True)
            variance = (seen * rate * (1 - rate)).sum(axes, keepdims=True)
            change = _newton_step(effects[n], surprise, variance, precision)
            effects[n], log_odds = effects[n] + change, log_odds + change
        confusion = jax.nn.sigmoid(jnp.stack([-log_odds, log_odds], 1))
        covariance = 2 * (jnp.diff(confusion[:, 1])[..., 0] * crowd.shares.prod(1)).sum(1)
        given = (confusion * crowd.shares).sum(-1).swapaxes(1, 2)
        return (
            effects,
            confusion.reshape(counts.shape),
            _correlation(covariance, given, crowd.shares),
        )

    shape = (ballots.num_annotators, *ballots.counts.shape[1:])
    return Habits([jnp.zeros(shape).sum(axes, keepdims=True) for axes in shared_axes], update)


def _correlation(covariance: jax.Array, given: jax.Array, shares: np.ndarray) -> jax.Array:
    """[A] of votes with the truth. `given` [A, Q, C] is how often each gives each answer."""
    variances = (given * (1 - given)).sum((1, 2)) * (shares * (1 - shares)).sum()
    return covariance * jax.lax.rsqrt(variances + 1e-12)


def _improve_confusions(model: _Confusions, observed: _Expected, prior_votes: float) -> _Confusions:
    def moments(model: _Confusions) -> tuple[_Expected, _Expected]:
        """Expected counts and their variances: n p, and n p - n p²."""
        total = _margins(model, 1.0).by_truth
        mean = _margins(model, observed.by_truth / total)
        squared = _Confusions(model.crowd**2, 2 * model.skill, 2 * model.leaning)
        return mean, jax.tree.map(
            jnp.subtract, mean, _margins(squared, observed.by_truth / total**2)
        )

    mean, variance = moments(model)
    surprise = (observed.right - mean.right).sum(1, keepdims=True)
    change = _newton_step(model.skill, surprise, variance.right.sum(1, keepdims=True), _SKILL)
    model = model._replace(skill=model.skill + change)

    mean, variance = moments(model)
    # All leanings move at once and against each other, so each takes half its step.
    surprise = observed.by_answer - mean.by_answer
    change = _newton_step(model.leaning, surprise, 2 * variance.by_answer, _LEANING)
    model = model._replace(leaning=model.leaning + change)

    expected = moments(model)[0].by_confusion + prior_votes * model.crowd
    return model._replace(crowd=normalise(model.crowd * observed.by_confusion / expected))


def _margins(model: _Confusions, weights: jax.Array | float) -> _Expected:
    leaning = jnp.exp(model.leaning)
    weights = jnp.broadcast_to(weights, leaning.shape)
    right = weights * leaning * jnp.exp(model.skill) * jnp.diag(model.crowd)
    errors = model.crowd * (1 - jnp.eye(len(model.crowd)))
    return _Expected(
        right=right,
        by_truth=right + weights * (leaning @ errors.T),
        by_answer=right + leaning * (weights @ errors),
        by_confusion=jnp.diag(right.sum(0)) + errors * (weights.T @ leaning),
    )


def _newton_step(
    effect: jax.Array, surprise: jax.Array, variance: jax.Array, precision: jax.Array | float
) -> jax.Array:
    return jnp.clip((surprise - precision * effect) / (variance + precision), -1, 1)
