"""`auto`'s probabilities: a model's verdict and a weighted count of the votes, pooled.

A model alone is too sure, as it cannot see the errors that the whole crowd shares. How far to
believe each source was therefore learned from sets with gold.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from madjax.aggregation.auto.crowd import describe_crowd
from madjax.aggregation.auto.model import fit_states
from madjax.aggregation.ballots import one_question, question_per_class
from madjax.aggregation.copies import find_copies
from madjax.aggregation.em import Fit, Stopping
from madjax.aggregation.padding import pad
from madjax.aggregation.problem import Problem, count_ticks

_FLOOR = 1e-5  # on the model's probabilities
_LEAST_SKILL, _SKILL_POWER = 0.02, 1.5  # a vote's weight in the count


class Pooling(NamedTuple):
    """`benchmarks/aggregation.py` fits these."""

    model: float = 0.55
    count: float = 0.7
    missed: float = 2.0  # annotators overlook labels more often than they invent them


class Evidence(NamedTuple):
    """Terms of the log-probabilities [N, K], or for multi-label data of the log-odds."""

    model: np.ndarray
    count: np.ndarray
    missed: np.ndarray  # [N, 1]
    exclusive: bool


def auto(problem: Problem, stopping: Stopping) -> tuple[np.ndarray, Fit]:
    evidence, fit = gather_evidence(problem, stopping)
    return pool(evidence, Pooling()), fit


def pool(evidence: Evidence, weights: Pooling) -> np.ndarray:
    scores = weights.model * evidence.model + weights.count * evidence.count
    if evidence.exclusive:
        return special.softmax(scores, 1)
    return special.expit(scores + weights.missed * evidence.missed)


def gather_evidence(problem: Problem, stopping: Stopping) -> tuple[Evidence, Fit]:
    crowd = describe_crowd(problem, problem.ticks())
    chosen = problem.sets.take(problem.answer, axis=0)
    alone = find_copies(problem.item, problem.annotator, chosen, problem.num_annotators).weight
    ballots = (one_question if problem.exclusive else question_per_class)(problem)
    fit = fit_states(
        ballots, crowd, pad(alone.astype(np.float32), ballots.num_annotators, 1), stopping
    )
    del ballots
    posterior = np.asarray(fit.posterior)[: problem.num_items]

    voices = alone * np.bincount(problem.annotator)
    trust = np.asarray(fit.parameters)[: len(alone)].clip(_LEAST_SKILL) ** _SKILL_POWER
    weights = (alone * trust / np.average(trust, weights=voices)).astype(np.float32)
    weights = weights.take(problem.annotator)
    ticks = count_ticks(problem.item, chosen, problem.num_items, np.float32, weights)
    if problem.exclusive:
        model, count = (
            np.log(posterior[:, 0] + _FLOOR / ticks.shape[1]),
            np.log(ticks + crowd.shares),
        )
    else:
        against = np.bincount(problem.item, weights).astype(np.float32)[:, None] - ticks
        model = np.log((posterior[..., 1] + _FLOOR / 2) / (posterior[..., 0] + _FLOOR / 2))
        count = np.log((ticks + crowd.shares[:, 1]) / (against.clip(0) + crowd.shares[:, 0]))

    # Votes share errors, so the model's evidence grows only with the root of their number. A crowd
    # that nearly always agrees has few errors to share.
    votes = np.bincount(problem.item, alone.take(problem.annotator)).astype(np.float32)[:, None]
    sure = 1 / np.sqrt(1 - crowd.agreement**2)
    model *= sure / np.sqrt(votes.clip(1))
    count *= sure
    missed = (1 - crowd.agreement) / 0.6 / (votes + 1)
    return Evidence(model, count, missed, problem.exclusive), fit._replace(posterior=None)
