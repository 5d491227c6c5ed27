"""The models behind `auto`'s labels: Dawid-Skene in which annotators resemble each other.

An annotator's confusions are the crowd's, shifted on the log-odds scale by a few personal effects
with normal priors. With few votes an annotator counts as typical; with many, as in Dawid-Skene.
Each M-step takes one damped Newton step per effect.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from madjax.aggregation.ballot_sums import (
    YES,
    cell_says,
    e_step,
    ruled_out,
    softmax,
    sum_by_annotator,
    sum_by_cell,
    sum_errors,
    sum_items,
    vote_shares,
)
from madjax.aggregation.ballots import Ballots
from madjax.aggregation.em import Fit, Stopping, normalise, run_em

# Prior precisions (1 / variance) of effects on log-odds.
_SKILL, _LEANING = 1.0, 2.0
# The same for yes/no questions: for the rate of ticks where the label is false, then true.
_ANNOTATOR, _CLASS, _CLASS_WITH_SHARED_FALSE_RATE = (0.5, 1.0), (1.0, 1.0), (1e6, 1.0)
_ANNOTATOR_IN_CLASS, _CROWD = 8.0, 2.0
_CROWD_MEAN = (-2.0, 1.0)  # annotators miss labels more often than they invent them
# Items' worth of belief that a label is true as often as it is ticked. It decides where votes
# hardly vary, and a label that is always true looks like annotators who always tick it.
_PREVALENCE_ITEMS = 10.0
# Votes on a true class after which an annotator's own counts weigh as much as the effects.
_VOTES_TO_TRUST = 10.0
# Single-label priors, centred on the fit in which everyone errs alike: votes for each row of the
# crowd's confusions, and items for the prevalence. Two votes an item cannot tell a rare class that
# is often missed from one that is often invented, so there the priors decide.
_CROWD_VOTES, _CLASS_ITEMS = 30.0, 100.0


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


@jax.jit
@jax.default_matmul_precision("highest")  # accelerators would drop digits
def single_label(ballots: Ballots, stopping: Stopping) -> Fit:
    """For one question. The crowd's confusions are learned, so near misses count as evidence."""
    annotator, answer = ballots.cell_annotator, ballots.cell_answer
    says = cell_says(ballots)[:, 0]
    num_classes = says.shape[-1]
    start, alike = _equal_errors(ballots, stopping)
    crowd_prior = _CROWD_VOTES * alike
    class_prior = _CLASS_ITEMS * normalise(start.sum(0) + 1)

    def step(posterior: jax.Array, model: _Confusions) -> tuple[jax.Array, _Confusions]:
        counts = sum_by_cell(ballots, posterior)[:, 0]
        seen = sum_by_annotator(ballots, counts)
        observed = _Expected(
            right=sum_by_annotator(ballots, counts * says),
            by_truth=seen,
            by_answer=sum_by_annotator(ballots, counts.sum(1, keepdims=True) * says),
            by_confusion=jax.ops.segment_sum(counts, answer, num_classes).T + crowd_prior,
        )
        model = _improve_confusions(model, observed)
        tilt = jnp.exp(model.leaning)[annotator, answer, None]
        tilt *= jnp.where(says, jnp.exp(model.skill)[annotator], 1)
        typical = model.crowd.T[answer] * tilt / _margins(model, 1.0).by_truth[annotator]
        confusion = (counts + _VOTES_TO_TRUST * typical) / (seen[annotator] + _VOTES_TO_TRUST)
        log_prior = jnp.log(sum_items(posterior) + class_prior)
        return e_step(ballots, log_prior, jnp.log(confusion)[:, None]), model

    leaning = jnp.zeros((ballots.num_annotators, num_classes))
    crowd = normalise(start[:, 0].T @ ballots.counts[:, 0] + crowd_prior)
    return run_em(step, start, _Confusions(crowd, leaning[:, :1], leaning), stopping)


def _equal_errors(ballots: Ballots, stopping: Stopping) -> tuple[jax.Array, jax.Array]:
    """The posterior and the confusions [C, C] under one accuracy for all annotators and classes."""
    counts, barred = ballots.counts[:, 0], ruled_out(ballots)[:, 0]
    num_classes = counts.shape[-1]

    def step(posterior: jax.Array, _: jax.Array) -> tuple[jax.Array, jax.Array]:
        right = (posterior * counts).sum() + 1 + 1 / num_classes
        wrong = ((1 - posterior) * counts).sum() + 1 - 1 / num_classes
        is_right = jnp.eye(num_classes, dtype=bool)
        confusion = normalise(jnp.where(is_right, right, wrong / (num_classes - 1)))
        # Each vote for a class multiplies its odds by the same factor, so counts are enough.
        evidence = counts * jnp.log(right / wrong * (num_classes - 1))
        return softmax(evidence + jnp.log(sum_items(posterior) + 1) + barred), confusion

    fit = run_em(step, vote_shares(ballots)[:, 0], jnp.eye(num_classes), stopping)
    return fit.posterior[:, None], fit.parameters


@jax.jit
def multi_label(ballots: Ballots, stopping: Stopping) -> Fit:
    """For yes/no questions. An annotator's care and leniency carry over from class to class.

    A few votes cannot tell a class that is often ticked wrongly from one that is often missed.
    The result is the mean of both readings: a false-tick rate per class, and one for all.
    The posterior is [N, Q, 1]: only that of "yes", which halves time and memory.
    """
    given = sum_by_cell(ballots, jnp.ones_like(ballots.counts[..., YES], float))
    fits = jax.lax.map(
        lambda precision: _tick_rates(ballots, given, precision, stopping),
        jnp.array([_CLASS, _CLASS_WITH_SHARED_FALSE_RATE]),
    )
    return fits._replace(posterior=(fits.posterior[0] + fits.posterior[1]) / 2)


def _tick_rates(
    ballots: Ballots, given: jax.Array, class_precision: jax.Array, stopping: Stopping
) -> Fit:
    """`given` [R, Q, 1] counts each cell's votes."""
    shape = (ballots.num_annotators, *ballots.counts.shape[1:])
    start = vote_shares(ballots, YES)
    prior_yes = _PREVALENCE_ITEMS * sum_items(start) / ballots.num_items
    # Each effect is shared along these axes of [A, Q, truth].
    shared_axes = ((0, 1), (1,), (0,), ())
    precisions = [jnp.array(p) for p in (_CROWD, _ANNOTATOR, class_precision, _ANNOTATOR_IN_CLASS)]

    def step(posterior: jax.Array, effects: list[jax.Array]) -> tuple[jax.Array, list[jax.Array]]:
        wrong = sum_errors(ballots, posterior)
        counts = jnp.where(cell_says(ballots), jnp.maximum(given - wrong, 0), wrong)
        ticked, seen = counts[1::2], counts[::2] + counts[1::2]
        effects = list(effects)
        logit = sum(effects, jnp.array(_CROWD_MEAN))
        for n, (axes, precision) in enumerate(zip(shared_axes, precisions, strict=True)):
            rate = jax.nn.sigmoid(logit)
            surprise = (ticked - seen * rate).sum(axes, keepdims=True)
            variance = (seen * rate * (1 - rate)).sum(axes, keepdims=True)
            change = _newton_step(effects[n], surprise, variance, precision)
            effects[n], logit = effects[n] + change, logit + change
        log_confusion = jax.nn.log_sigmoid(jnp.stack([-logit, logit], 1)).reshape(counts.shape)
        yes = sum_items(posterior) + prior_yes
        no = jnp.maximum(ballots.num_items + _PREVALENCE_ITEMS - yes, 0)
        log_prior = jnp.log(jnp.hstack([no, yes]) + 1)
        return e_step(ballots, log_prior, log_confusion, YES), effects

    effects = [jnp.zeros(shape).sum(axes, keepdims=True) for axes in shared_axes]
    return run_em(step, start, effects, stopping)


def _improve_confusions(model: _Confusions, observed: _Expected) -> _Confusions:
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

    expected = moments(model)[0].by_confusion + _CROWD_VOTES * model.crowd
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
