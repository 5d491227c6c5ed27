"""`auto`'s probabilities: a model's verdict and a weighted count of the votes, pooled.

A model alone is too sure, as it cannot see the errors that the whole crowd shares. How far to
believe each source was therefore learned from sets with gold.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from madjax.aggregation.auto.crowd import Crowd, describe_crowd
from madjax.aggregation.auto.hints import Hint
from madjax.aggregation.auto.model import fit_states
from madjax.aggregation.ballots import one_question, question_per_class
from madjax.aggregation.copies import find_copies
from madjax.aggregation.em import Fit, Stopping
from madjax.aggregation.padding import pad
from madjax.aggregation.problem import Problem, count_ticks

_FLOOR = 1e-5  # on the model's probabilities
_MISLEADING = 0.04  # items that fool everyone, relative to the crowd's disagreement
_LEAST_SKILL, _SKILL_POWER = 0.02, 1.5  # a vote's weight in the count


class Pooling(NamedTuple):
    model: float
    counted: float
    missed: float  # annotators overlook labels more often than they invent them


# As fitted by benchmarks/aggregation_gold.py on all its sets.
POOLING = Pooling(0.38, 0.45, 2.9)


class Evidence(NamedTuple):
    """Terms of the log-probabilities [N, K], or for multi-label data of the log-odds."""

    model: np.ndarray
    counted: np.ndarray
    missed: np.ndarray  # [N, 1]
    misleading: float  # the share of single-label items on which the votes say nothing
    exclusive: bool


def auto(problem: Problem, stopping: Stopping, hint: Hint | None = None) -> tuple[np.ndarray, Fit]:
    evidence, fit = gather_evidence(problem, stopping, hint)
    chances = pool(evidence, POOLING)
    return hint.applied(chances, problem.exclusive) if hint else chances, fit


def pool(evidence: Evidence, weights: Pooling) -> np.ndarray:
    scores = weights.model * evidence.model + weights.counted * evidence.counted
    if evidence.exclusive:
        chances = (1 - evidence.misleading) * special.softmax(scores, 1)
        return chances + evidence.misleading / scores.shape[1]
    return special.expit(scores + weights.missed * evidence.missed)


def gather_evidence(
    problem: Problem, stopping: Stopping, hint: Hint | None = None
) -> tuple[Evidence, Fit]:
    """Of the votes. A `hint` helps to judge the annotators, and is then taken out again."""
    crowd = describe_crowd(problem, problem.ticks(), *([hint.agreement] if hint else []))
    alone = _own_weights(problem)
    ballots = (one_question if problem.exclusive else question_per_class)(problem)
    known = pad(np.log(hint.odds), len(ballots.votes), 0) if hint else None
    fit = fit_states(ballots, crowd, pad(alone, ballots.num_annotators, 1), stopping, known)
    del ballots
    model = np.asarray(fit.posterior)[: problem.num_items]
    if hint:
        model = model / hint.odds / (model / hint.odds).sum(-1, keepdims=True)
    model = np.log(model + _FLOOR / model.shape[-1])
    model = model[:, 0] if problem.exclusive else model[..., 1] - model[..., 0]
    count = _weighted_count(problem, crowd, alone, np.asarray(fit.parameters)[: len(alone)])

    # As votes grow in number, the model overrates them and their share understates them. A crowd
    # that nearly always agrees has few errors to share.
    votes = np.bincount(problem.item, alone.take(problem.annotator)).astype(np.float32)[:, None]
    tilt, sure = votes.clip(1) ** 0.25, 1 / np.sqrt(1 - crowd.agreement**2)
    model *= sure / tilt
    count *= sure * tilt
    missed = (1 - crowd.agreement) / (votes + 1)
    misleading = _MISLEADING * float(1 - crowd.agreement)
    evidence = Evidence(model, count, missed, misleading, problem.exclusive)
    return evidence, fit._replace(posterior=None)


def _own_weights(problem: Problem) -> np.ndarray:
    """[A] below 1 for annotators who repeat each other."""
    chosen = problem.sets.take(problem.answer, axis=0)
    copies = find_copies(problem.item, problem.annotator, chosen, problem.num_annotators)
    return copies.weight.astype(np.float32)


def _weighted_count(
    problem: Problem, crowd: Crowd, alone: np.ndarray, skill: np.ndarray
) -> np.ndarray:
    """[N, K] logarithms, or log-odds, of counts to which the whole crowd adds a vote."""
    trust = skill.clip(_LEAST_SKILL) ** _SKILL_POWER
    trust /= np.average(trust, weights=alone * np.bincount(problem.annotator))
    weights = (alone * trust).take(problem.annotator)
    chosen = problem.sets.take(problem.answer, axis=0)
    ticks = count_ticks(problem.item, chosen, problem.num_items, np.float32, weights)
    total = np.bincount(problem.item, weights).astype(np.float32)[:, None]
    # Beside a lone vote it adds half as much, or the commonest class would swallow the others.
    added = np.where(problem.votes_per_item[:, None] > 1, 1, total.clip(max=1) / 2)
    if problem.exclusive:
        return np.log(ticks + added * crowd.shares)
    no, yes = crowd.shares.T
    return np.log((ticks + added * yes) / ((total - ticks).clip(0) + added * no))
