"""Tells a crowd that thresholds a graded quantity from one that errs on clear items.

For each class an item has a level: the probit of the chance that the average annotator ticks it.
If items are clear, there are two levels, for items without the class and with it. Where the higher
is low, the crowd overlooks labels, and a minority can be right. If items are graded, levels are
normal, and the truth is what most annotators would say.

This is a few sums over a sample of the items, done once, so it is not worth compiling.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from madjax.aggregation.problem import Problem

_MOST_ITEMS, _MOST_VOTES, _MOST_CLASSES = 4096, 50_000, 8
_LEVELS = np.linspace(-4.35, 4.35, 30)
_CLEAREST = 3.2  # the farthest level of a clear item
_GRADED_VARIANCE = np.linspace(0.05, 0.95, 19)  # the items' part, beside the annotators' noise
# Leniency shows less in a rater's share of ticks than on one item, the more so as items differ.
_LENIENCY_SCALES = (1.25, 2.1)
_PRIOR_TICKS = 4.0  # the strength of the prior that an annotator is as lenient as the rest
_PRIOR_VOTES = 3.0  # the same, for what is taken off before ticks are correlated
_PRIOR_VARIANCE = 20.0  # the strength of the prior that ticks are uncorrelated


class Grading(NamedTuple):
    clear: float  # the log of the Bayes factor for clear items over graded ones
    # The variance of a vote's number of ticks, beside other votes on its item, over what it would
    # be if each class were judged alone. Below 1 classes compete for attention.
    coupling: float
    reach: float  # labels that a majority gives, over those that one annotator gives


class _Sample(NamedTuple):
    """Each [V] or [V, K], but for gold. Items and annotators are numbered afresh."""

    item: np.ndarray
    annotator: np.ndarray
    ticks: np.ndarray
    gold: np.ndarray  # [N, K] 1 where gold has the class, -1 where it has not, else 0


def measure_grading(problem: Problem) -> Grading:
    sample = _sample(problem)
    if not len(sample.item):
        return Grading(0.0, 1.0, 1.0)
    item, annotator, ticks, _ = sample
    said = _sums(item, ticks) / np.bincount(item)[:, None]
    excess, reach = ticks - said[item], ((said > 0.5).sum() + 1) / (said.sum() + 1)
    votes, own_excess = np.bincount(annotator), _sums(annotator, excess)
    excess -= (own_excess / (votes[:, None] + _PRIOR_VOTES))[annotator]
    together, apart = ((x**2).sum() + _PRIOR_VARIANCE for x in (excess.sum(1), excess))

    shares, clear = (ticks.sum(0) + 0.5) / (len(ticks) + 1), 0.0
    for k in np.argsort(np.abs(shares - 0.5), kind="stable")[:_MOST_CLASSES]:
        # Leniency is allowed for, or a fixed panel of unequal raters would make items look clear.
        share = shares[k]
        own = share + own_excess[:, k] / (votes + _PRIOR_TICKS / (share * (1 - share)))
        leniency = special.ndtri(own.clip(share / 20, 1 - (1 - share) / 20)) - special.ndtri(share)
        logs = [_log_evidence(sample, k, share, scale * leniency) for scale in _LENIENCY_SCALES]
        clear += np.subtract(*special.logsumexp(logs, axis=0))
    # Where classes exclude each other, a tick for one is a miss for another, and is met twice.
    clear /= 1 + problem.exclusive
    return Grading(float(clear), float(together / apart), float(reach))


def _log_evidence(
    sample: _Sample, label: int, share: float, leniency: np.ndarray
) -> tuple[float, float]:
    """For clear items and for graded ones, up to one constant, given `leniency` [A] in probits.

    Each reading is a set of distributions over the levels, all of which give the class's `share`.
    """
    chance = special.ndtr(_LEVELS + leniency[:, None]).clip(1e-4, 1 - 1e-4)
    of_vote = np.log([1 - chance, chance])[sample.ticks[:, label].astype(int), sample.annotator]
    logs = _sums(sample.item, of_vote)
    largest = logs.max(1, keepdims=True)
    fit, rates = np.exp(logs - largest), np.bincount(sample.annotator) @ chance / len(of_vote)

    def evidence(distributions: np.ndarray, true: np.ndarray) -> float:
        possible = sample.gold[:, label, None] * np.where(true, 1, -1) >= 0
        each = np.log(fit * possible @ distributions.T + 1e-30).sum(0)
        return np.logaddexp.reduce(each) - np.log(len(each)) + largest.sum()

    graded, two_levels = (
        evidence(_normal_levels(rates, share), _LEVELS > 0),
        _two_levels(rates, share),
    )
    # A class that hardly anyone ticks, or everyone, tells nothing.
    return evidence(two_levels, rates > share) if len(two_levels) else graded, graded


def _two_levels(rates: np.ndarray, share: float) -> np.ndarray:
    within = np.abs(_LEVELS) < _CLEAREST
    low, high = np.nonzero(np.outer(within & (rates < share), within & (rates > share)))
    true = ((share - rates[low]) / (rates[high] - rates[low]))[:, None]
    return (1 - true) * np.eye(len(rates))[low] + true * np.eye(len(rates))[high]


def _normal_levels(rates: np.ndarray, share: float) -> np.ndarray:
    spread = np.sqrt(_GRADED_VARIANCE / (1 - _GRADED_VARIANCE))[:, None]
    edges = np.r_[-np.inf, (_LEVELS[1:] + _LEVELS[:-1]) / 2, np.inf]

    def around(centres: np.ndarray) -> np.ndarray:
        return np.diff(special.ndtr((edges - centres[..., None]) / spread))

    tried = _LEVELS[:, None] * np.hypot(1, spread.T)
    reached = around(tried) @ rates
    return around(np.array([np.interp(share, *at) for at in zip(reached.T, tried.T, strict=True)]))


def _sample(problem: Problem) -> _Sample:
    """Items on which a vote can be checked: those with gold, then others at random."""
    votes, gold = problem.votes_per_item, problem.gold
    place = np.where(votes > 1, np.random.default_rng(0).random(len(votes)), np.inf)
    place[gold.item] = -np.random.default_rng(0).random(len(gold.item))
    items = np.argsort(place)[: min(np.isfinite(place).sum(), _MOST_ITEMS)]
    items = np.sort(items[votes[items].cumsum() - votes[items] < _MOST_VOTES])
    item = np.arange(len(items)).repeat(votes[items])
    kept = np.arange(len(item)) + (votes.cumsum()[items] - votes[items].cumsum())[item]
    known, drawn = np.zeros((len(items), problem.sets.shape[1])), np.isin(gold.item, items)
    known[items.searchsorted(gold.item[drawn])] = np.where(gold.chosen[drawn], 1, -1)
    annotator = np.unique(problem.annotator[kept], return_inverse=True)[1]
    return _Sample(item, annotator, problem.sets[problem.answer[kept]], known)


def _sums(group: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return sparse.csc_array((np.ones(len(group)), group, np.arange(len(group) + 1))) @ rows
