"""Turns a classifier's guesses at the items into priors for `auto`. Axes are in ballots.py.

A vote is taken to follow the guess, by a fitted slope, or else to ignore the item. A guess that
says nothing gets the slope 0, and so gives every item the same prior.
"""

from typing import NamedTuple

import numpy as np
import scipy  # Loads its optimisers on first use.
from scipy import special

from madjax.aggregation.auto.crowd import describe_crowd
from madjax.aggregation.problem import Problem

# Prior deviations: of the slope, of a class's shift, and of the log-odds that a vote is heedful.
_SLOPE, _SHIFT, _HEED = 5.0, 1.0, 1.0
_FLOOR = 1e-4
# In log-odds. The margin keeps the first item that goes without a class from being a tie.
_MARGIN, _MOST_LOWERED = 0.01, 20.0


class Hint(NamedTuple):
    """What is known of a problem's items beside their votes."""

    odds: np.ndarray  # [N, Q, C] an answer's probability over that on the average item
    agreement: float  # what the votes' fit to the guesses implies for the crowd

    def on_lone_votes(self, problem: Problem) -> Hint:
        """Annotators are better judged by each other, since a classifier learns their errors."""
        lone = problem.votes_per_item[:, None, None] == 1
        return self._replace(odds=np.where(lone, self.odds, 1))

    def applied(self, chances: np.ndarray, problem: Problem) -> np.ndarray:
        """Bayes's rule, for probabilities [N, K] that rest on the votes alone."""
        both = _by_answer(chances, problem.exclusive) * self.odds
        revised = _by_class(both / both.sum(-1, keepdims=True), problem.exclusive)
        return revised if problem.exclusive else _no_commoner(revised, chances, problem.ticks() > 0)


def fit_hint(problem: Problem, guesses: np.ndarray, voted: np.ndarray) -> tuple[Hint, np.ndarray]:
    """And the prior probabilities [items, K] of all items, of which the problem has the `voted`.

    `guesses` are each class's predicted share, in deviations from its mean. None may come from a
    model that saw the item's votes.
    """
    ticks, exclusive = problem.ticks(), problem.exclusive
    crowd = describe_crowd(problem, ticks)
    shares = crowd.shares.astype(float)
    if not exclusive:
        guesses = np.stack([0 * guesses, guesses], -1)
    elif guesses.shape[1] < shares.shape[1]:  # "None" has what the classes leave.
        spread = np.sqrt(shares * (1 - shares))[0]
        guesses = np.column_stack([guesses, -guesses @ spread[:-1] / spread[-1]])
    inputs = np.arcsinh(guesses.reshape(-1, *shares.shape), dtype=float)
    said = _by_answer(ticks / problem.votes_per_item[:, None], exclusive)
    slope, heed, shifts = _fit_link(inputs[voted], said, shares, float(crowd.agreement) ** 0.5)
    prior = special.softmax(slope * inputs + shifts, -1)
    odds = (prior[voted] + _FLOOR) / (prior[voted].mean(0) + _FLOOR)
    return Hint(odds.astype(np.float32), heed**2), _by_class(prior, exclusive)


def _no_commoner(revised: np.ndarray, before: np.ndarray, ticked: np.ndarray) -> np.ndarray:
    """Lowers each class's odds until no more `ticked` items are above even than were `before`.

    Features also foretell the stray ticks on items that nearly have a class, which Bayes's rule
    would count twice. So they choose which items have it, and the votes alone say how many.
    """
    scores, count = special.logit(revised), (ticked & (before > 0.5)).sum(0)
    ranked = np.pad(np.where(ticked, scores, -np.inf), [(0, 1), (0, 0)], constant_values=-np.inf)
    first_out = np.sort(ranked, axis=0)[-1 - count, np.arange(len(count))]
    return special.expit(scores - (first_out + _MARGIN).clip(0, _MOST_LOWERED))


def _fit_link(
    inputs: np.ndarray, said: np.ndarray, shares: np.ndarray, usual_heed: float
) -> tuple[float, float, np.ndarray]:
    """The likeliest slope, share of heedful votes and shifts [Q, C], given each item's `said`."""
    # Answers first, since NumPy is slow along a short last axis.
    inputs, said = (np.ascontiguousarray(x.T) for x in (inputs, said))
    shares = shares.T[..., None]
    usual = np.r_[0, special.logit(usual_heed), np.log(shares).ravel()]
    deviation = np.r_[_SLOPE, _HEED, np.full(shares.size, _SHIFT)]

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        heed = special.expit(point[1])
        seen = special.softmax(point[0] * inputs + point[2:].reshape(shares.shape), 0)
        vote = heed * seen + (1 - heed) * shares
        pull = said / vote
        by_score = heed * seen * (pull - (pull * seen).sum(0))
        by_heed = heed * (1 - heed) * (pull * (seen - shares)).sum()
        slopes = np.r_[(by_score * inputs).sum(), by_heed, by_score.sum(-1).ravel()]
        away = (point - usual) / deviation
        return away @ away / 2 - (said * np.log(vote)).sum(), away / deviation - slopes

    bounds = [(0, None), (-4, 4)] + [(None, None)] * shares.size
    best = scipy.optimize.minimize(
        cost, usual, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6}
    ).x
    return best[0], special.expit(best[1]), best[2:].reshape(shares.shape[:2]).T


def _by_answer(chances: np.ndarray, exclusive: bool) -> np.ndarray:
    return chances[:, None] if exclusive else np.stack([1 - chances, chances], -1)


def _by_class(chances: np.ndarray, exclusive: bool) -> np.ndarray:
    return chances[:, 0] if exclusive else chances[..., 1]
