"""How shares vary between items, and votes within an item: the priors of the model in shares.py.

This is a little algebra on K-by-K matrices, done once, so it is not worth compiling.
"""

from typing import NamedTuple

import numpy as np

from madjax.aggregation.problem import Problem, count_pairs, slices

_AGREEMENT = 4.0  # the strength of the prior, in votes
# Positive items after which a pair of classes' own covariance weighs as much as the common one.
_COVARIANCE = 6.0
_LEAST_VARIANCE = 1e-5


class Axes(NamedTuple):
    """Along these both covariances are diagonal, so no item needs a solve of its own."""

    signal: np.ndarray  # [K] the variance between items, over that within one
    to_axes: np.ndarray  # [K, K]
    from_axes: np.ndarray  # [K, K]


class Moments(NamedTuple):
    mean: np.ndarray  # [K] share
    axes: Axes
    log_odds_mean: np.ndarray  # [K]
    log_odds_variance: np.ndarray  # [], the same for all classes


def measure_moments(problem: Problem) -> Moments:
    """Two different votes on one item share only the item, so they covary as items' shares do."""
    votes = problem.votes_per_item
    together = count_pairs(problem.sets, problem.answer)
    mean = (np.diag(together) + 0.5) / (votes.sum() + 1)
    total = _centred(together, votes.sum(), mean) / votes.sum()

    # As in Krippendorff's alpha, each vote weighs the same however many partners it has.
    per_pair = (votes > 1) / np.maximum(votes - 1, 1)
    with_itself = count_pairs(problem.sets, problem.answer, per_pair.take(problem.item))
    pairs, ticks = -_centred(with_itself, votes @ per_pair, mean), problem.ticks()
    for part in slices(*ticks.shape):
        summed = ticks[part] - np.outer(votes[part], mean)
        pairs += (summed.T * per_pair[part]) @ summed
    between = (pairs + _AGREEMENT * total / 2) / (votes @ (votes > 1) + _AGREEMENT)
    between, within = (_shrink(c, mean, len(votes)) for c in (between, total - between))

    variance = _log_odds_variance(mean, np.trace(between))
    return Moments(mean, common_axes(between, within), _log_odds_mean(mean, variance), variance)


def common_axes(between: np.ndarray, within: np.ndarray) -> Axes:
    root = np.linalg.cholesky(within)
    whiten = np.linalg.inv(root)
    signal, rotation = np.linalg.eigh(whiten @ between @ whiten.T)
    return Axes(np.maximum(signal, 0), whiten.T @ rotation, (root @ rotation).T)


def normal_quadrature(points: int) -> tuple[np.ndarray, np.ndarray]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    return nodes, weights / weights.sum()


def _centred(together: np.ndarray, votes: float, mean: np.ndarray) -> np.ndarray:
    """Turns sums of products of ticks into sums of products of their deviations from `mean`."""
    mixed = np.outer(np.diag(together), mean)
    return together - mixed - mixed.T + votes * np.outer(mean, mean)


def _shrink(covariance: np.ndarray, mean: np.ndarray, num_items: int) -> np.ndarray:
    """Pulls rare classes' entries towards one pattern for all classes, then makes it definite."""
    eye = np.eye(len(mean))
    both = np.outer(mean, mean)
    common = sum(
        pattern * (covariance * part).sum() / max(pattern.sum(), 1e-12)
        for part, pattern in ((eye, eye * mean * (1 - mean)), (1 - eye, (1 - eye) * both))
    )
    positives = num_items * np.sqrt(both)
    shrunk = (positives * covariance + _COVARIANCE * common) / (positives + _COVARIANCE)
    values, vectors = np.linalg.eigh(shrunk)
    return vectors * np.maximum(values, _LEAST_VARIANCE) @ vectors.T


def _log_odds_variance(mean: np.ndarray, spread: float) -> np.ndarray:
    """The variance of log-odds at which shares with these means have this total variance."""
    nodes, weights = normal_quadrature(31)
    variances = np.geomspace(0.05, 16, 48)[:, None]
    points = _log_odds_mean(mean, variances)[..., None] + np.sqrt(variances)[..., None] * nodes
    shares = 1 / (1 + np.exp(-points))
    spreads = (shares**2 @ weights - (shares @ weights) ** 2).sum(1)
    return np.asarray(np.interp(spread, spreads, variances[:, 0]))


def _log_odds_mean(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The mean log-odds that gives this mean share, by the probit approximation."""
    mean = np.clip(mean, 1e-6, 1 - 1e-6)
    return np.log(mean / (1 - mean)) * np.sqrt(1 + np.pi / 8 * variance)
