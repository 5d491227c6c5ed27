"""Enhanced Bayesian classifier combination, by Li, Rubinstein and Cohn (ICML 2019).

Each true answer has M subtypes with confusions of their own, which lets annotators err together.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import digamma, entr, gammaln

from madjax.aggregation.ballot_sums import (
    cell_says,
    of_annotator,
    ruled_out,
    softmax,
    sum_by_annotator,
    sum_by_cell,
    sum_by_item,
    vote_shares,
)
from madjax.aggregation.ballots import Ballots
from madjax.aggregation.em import Fit, Stopping, normalise, run_em

_SUBTYPES = 10
_STARTS = 10
_SUBTYPE_PRIOR = 0.1
_PRIOR_RIGHT, _PRIOR_WRONG = 4.0, 1.0


class _Dirichlets(NamedTuple):
    answer: jax.Array  # [Q, C]
    subtype: jax.Array  # [Q, C, M]
    cell_prior: jax.Array  # [R, 1, C, 1]
    cell: jax.Array  # [R, Q, C, M]
    annotator: jax.Array  # [A, Q, C, M]: the sum over all answers, used or not


@jax.jit
def ebcc(ballots: Ballots, stopping: Stopping) -> Fit:
    """The best of a few seeded starts. Questions run in turn, as each takes M times the memory."""

    def fit_question(question: jax.Array) -> Fit:
        alone = _one_question(ballots, question)

        def from_key(key: jax.Array) -> Fit:
            draws = jax.random.exponential(key, (*alone.counts.shape, _SUBTYPES))
            return ebcc_from(alone, normalise(draws), stopping)

        fits = jax.lax.map(from_key, jax.random.split(jax.random.key(0), _STARTS))
        return jax.tree.map(lambda part: part[fits.parameters.argmax()], fits)

    fits = jax.lax.map(fit_question, jnp.arange(ballots.counts.shape[1]))
    return fits._replace(posterior=fits.posterior[:, :, 0].swapaxes(0, 1))


def ebcc_from(ballots: Ballots, subtype_shares: jax.Array, stopping: Stopping) -> Fit:
    """One run from [N, Q, C, M] shares. Its `parameters` are the bound, up to a constant."""
    start = vote_shares(ballots)
    # An answer that only gold could give still needs a proper prior.
    answer_prior = jnp.maximum(start.sum(0), 1e-3)

    def step(_: jax.Array, joint: jax.Array) -> tuple[jax.Array, jax.Array]:
        fitted = _dirichlets(ballots, joint, answer_prior)
        log_confusion = digamma(fitted.cell) - of_annotator(ballots, digamma(fitted.annotator))
        evidence = sum_by_item(ballots, jax.lax.collapse(log_confusion, 2)).reshape(joint.shape)
        log_answer = digamma(fitted.answer) - digamma(fitted.subtype.sum(-1))
        scores = log_answer[..., None] + digamma(fitted.subtype) + evidence
        scores += ruled_out(ballots.allowed)[..., None]
        joint = softmax(jax.lax.collapse(scores, 2)).reshape(joint.shape)
        return joint.sum(-1), joint

    fit = run_em(step, start, start[..., None] * subtype_shares, stopping)
    bound = _bound(_dirichlets(ballots, fit.parameters, answer_prior)) + entr(fit.parameters).sum()
    return fit._replace(parameters=bound)


def _dirichlets(ballots: Ballots, joint: jax.Array, answer_prior: jax.Array) -> _Dirichlets:
    num_answers, num_subtypes = joint.shape[2:]
    counts = sum_by_cell(ballots, jax.lax.collapse(joint, 2)).reshape(-1, *joint.shape[1:])
    cell_prior = jnp.where(cell_says(ballots), _PRIOR_RIGHT, _PRIOR_WRONG)[..., None]
    return _Dirichlets(
        answer=answer_prior + joint.sum((0, -1)),
        subtype=_SUBTYPE_PRIOR / num_subtypes + joint.sum(0),
        cell_prior=cell_prior,
        cell=cell_prior + counts,
        annotator=_PRIOR_RIGHT
        + _PRIOR_WRONG * (num_answers - 1)
        + sum_by_annotator(ballots, counts),
    )


def _bound(fitted: _Dirichlets) -> jax.Array:
    def log_beta(concentration: jax.Array) -> jax.Array:
        return gammaln(concentration).sum() - gammaln(concentration.sum(-1)).sum()

    # Relative to the prior, a cell that does not occur adds nothing.
    cells = (gammaln(fitted.cell) - gammaln(fitted.cell_prior)).sum()
    confusions = cells - gammaln(fitted.annotator).sum()
    return log_beta(fitted.answer) + log_beta(fitted.subtype) + confusions


def _one_question(ballots: Ballots, question: jax.Array) -> Ballots:
    ticks = ballots.blocks.ticks
    if ticks is None:
        return ballots
    return dataclasses.replace(
        ballots,
        blocks=ballots.blocks._replace(ticks=ticks[..., question, None]),
        counts=ballots.counts[:, question, None],
        allowed=ballots.allowed[:, question, None],
    )
