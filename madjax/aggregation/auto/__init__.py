"""`auto`'s probabilities: a model's verdict and a weighted count of the votes, pooled.

The model takes every item to be clear, and can then overrule a majority. Where items are graded it
would put the border too low, so the count takes its place. Neither can see the errors that the
whole crowd shares, so how far to believe them was learned from sets with gold.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from madjax.aggregation.auto.crowd import Crowd, describe_crowd
from madjax.aggregation.auto.grading import Grading, measure_grading
from madjax.aggregation.auto.hints import Hint
from madjax.aggregation.auto.model import fit_truth
from madjax.aggregation.ballots import one_question, question_per_class
from madjax.aggregation.copies import find_copies
from madjax.aggregation.em import Fit, Stopping
from madjax.aggregation.padding import pad
from madjax.aggregation.problem import Problem, count_ticks

_FLOOR = 1e-5  # on the model's probabilities
_MISLEADING = 0.06  # items that fool their first voter, relative to the crowd's disagreement
_LEAST_SKILL, _SKILL_POWER = 0.02, 1.5  # a vote's weight in the count
_COUNT_FOR_MODEL = 4.0  # the count's scale where it stands in for the model
# The log Bayes factor for clear items at which the model is half believed, and at which it is half
# way to counting double. A factor is no surer than its two readings are true, so both are soft.
_BELIEVED, _PROVEN = 3.0, 20.0
# From where to where the graded reading stops fitting: in the spread of annotators' skills over
# their mean, in the log of `Grading.coupling`, and in `Grading.reach`.
_UNEQUAL, _COUPLED, _OUT_OF_REACH = (0.4, 0.65), (0.2, 0.5), (0.1, 0.2)


class Pooling(NamedTuple):
    model: float
    counted: float


# As fitted by benchmarks/aggregation_gold.py on all its sets.
POOLING = Pooling(0.17, 0.6)


class Evidence(NamedTuple):
    """Terms of the log-probabilities [N, K], or for multi-label data of the log-odds."""

    model: np.ndarray
    counted: np.ndarray
    misleading: np.ndarray  # [N, 1] the chance that a single-label item's votes say nothing
    exclusive: bool


def auto(problem: Problem, stopping: Stopping, hint: Hint | None = None) -> tuple[np.ndarray, Fit]:
    evidence, fit = gather_evidence(problem, stopping, hint and hint.on_lone_votes(problem))
    chances = pool(evidence, POOLING)
    return hint.applied(chances, problem) if hint else chances, fit


def pool(evidence: Evidence, weights: Pooling) -> np.ndarray:
    scores = weights.model * evidence.model + weights.counted * evidence.counted
    if evidence.exclusive:
        chances = (1 - evidence.misleading) * special.softmax(scores, 1)
        return chances + evidence.misleading / scores.shape[1]
    return special.expit(scores)


def gather_evidence(
    problem: Problem, stopping: Stopping, hint: Hint | None = None
) -> tuple[Evidence, Fit]:
    """Of the votes. A `hint` helps to judge the annotators, and is then taken out again."""
    crowd = describe_crowd(problem, problem.ticks(), *([hint.agreement] if hint else []))
    agreement, alone = float(crowd.agreement), _own_weights(problem)
    model, fit = _model_scores(problem, crowd, alone, stopping, hint)
    skill = np.asarray(fit.parameters)[: len(alone)]
    count = _weighted_count(problem, crowd, alone, skill)
    grading = measure_grading(problem)
    # On an item with two votes or one, a count can only tie or echo, so the item is taken as clear.
    many = problem.votes_per_item[:, None] > 2
    belief, proven = (
        np.where(many, np.float32(degree), np.float32(1))
        for degree in (_belief_in_model(problem, grading, skill), _past(grading.clear, _PROVEN))
    )
    votes = np.bincount(problem.item, alone.take(problem.annotator)).astype(np.float32)[:, None]
    if not problem.exclusive:
        border = 0.5 + belief**2 * (_border(problem, special.expit(model)) - 0.5)
        count -= special.logit((votes * border + crowd.shares[:, 1]) / (votes + 1))

    # As votes grow in number, the model overrates them and their share understates them. A crowd
    # that nearly always agrees has few errors to share, and so has one whose items prove clear.
    tilt, sure = votes.clip(1) ** 0.125, (1 - agreement**2) ** -0.5
    count *= sure * tilt
    model *= belief * (1 + proven) * sure / tilt**2
    model += (1 - belief) * _COUNT_FOR_MODEL * count
    misleading = _MISLEADING * (1 - agreement) / np.sqrt(1 + votes * (1 + proven) ** 2 / 4)
    return Evidence(model, count, misleading, problem.exclusive), fit


def _model_scores(
    problem: Problem, crowd: Crowd, alone: np.ndarray, stopping: Stopping, hint: Hint | None
) -> tuple[np.ndarray, Fit]:
    """[N, K] log-probabilities, or log-odds, and the fit without its posterior."""
    ballots = (one_question if problem.exclusive else question_per_class)(problem)
    known = pad(np.log(hint.odds), len(ballots.votes), 0) if hint else None
    fit = fit_truth(ballots, crowd, pad(alone, ballots.num_annotators, 1), stopping, known)
    del ballots
    model = np.asarray(fit.posterior)[: problem.num_items]
    if hint:
        model = model / hint.odds / (model / hint.odds).sum(-1, keepdims=True)
    model = np.log(model + _FLOOR / model.shape[-1])
    model = model[:, 0] if problem.exclusive else model[..., 1] - model[..., 0]
    return model, fit._replace(posterior=None)


def _belief_in_model(problem: Problem, grading: Grading, skill: np.ndarray) -> float:
    """From 0 to 1. Counting is best where equals hold each class against a threshold of its own."""
    votes, skill = np.bincount(problem.annotator), skill.astype(float)
    mean = np.average(skill, weights=votes)
    spread = np.average((skill - mean) ** 2, weights=votes) ** 0.5 / max(mean, _LEAST_SKILL)
    belief = 1 - (1 - _past(grading.clear, _BELIEVED)) * np.interp(spread, _UNEQUAL, (1, 0))
    if problem.exclusive:
        return float(belief)
    # Both readings take each class to be judged alone. Where that is untrue, neither is preferred,
    # except that classes which compete for attention are what overlooking leads one to expect.
    hedged = belief + (0.5 - belief) * np.interp(abs(np.log(grading.coupling)), _COUPLED, (0, 1))
    belief = hedged if grading.coupling > 1 else max(belief, hedged)
    # Where a majority hardly ever forms, it cannot be what these annotators mean by a label.
    return float(np.interp(grading.reach, _OUT_OF_REACH, (1, belief)))


def _border(problem: Problem, chances: np.ndarray) -> np.ndarray:
    """[K] the share of ticks half way between items with a class and items without."""
    ticks, votes = problem.ticks(), problem.votes_per_item.astype(np.float32)
    hits, due = np.einsum("nk,nk->k", ticks, chances, dtype=float), votes @ chances
    right = (hits + 1) / (due + 1)
    wrong = (ticks.sum(0) - hits).clip(0) / ((votes.sum() - due).clip(0) + 1)
    return ((right + wrong) / 2).astype(np.float32)


def _past(value: float, half_way: float) -> float:
    return float(special.expit(value / half_way - 1))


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
