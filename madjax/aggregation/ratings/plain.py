"""The mean and the median, and what every method's estimates have in common."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Estimates(NamedTuple):
    """Arrays are [N]."""

    value: np.ndarray
    variance: np.ndarray  # of the error that is the item's own
    shared: np.ndarray  # the variance of an error in the scale, which items have in common
    freedom: float  # the degrees of freedom behind the variances
    common: float = 0.0  # the part of `variance` that all raters share, which only gold can show

    def margin(self) -> np.ndarray:
        """Half of a 95% interval."""
        return stdtrit(self.freedom, 0.975) * np.sqrt(self.variance + self.shared)


def mean(item: np.ndarray, ratings: np.ndarray) -> Estimates:
    """Ratings are sorted by item, and every item has one."""
    per_item = np.bincount(item)
    value = np.bincount(item, ratings) / per_item
    squares = np.bincount(item, (ratings - value[item]) ** 2)
    freedom = per_item - 1
    if not freedom.any():
        # Noise cannot be measured, but is at most all of the variance.
        noise = np.full(len(value), ratings.var())
        return Estimates(value, noise, np.zeros(len(value)), max(len(value) - 1, 1))
    # The same bound, as one more observation, keeps a few lucky pairs from claiming certainty.
    noise = (squares.sum() + ratings.var()) / (freedom.sum() + 1)
    variance = noise * difficulty(squares, freedom) / per_item
    return Estimates(value, variance, np.zeros(len(value)), int(freedom.sum()) + 1)


def median(item: np.ndarray, ratings: np.ndarray) -> Estimates:
    per_item = np.bincount(item)
    ordered = ratings[np.lexsort((ratings, item))]
    first = per_item.cumsum() - per_item
    value = (ordered[first + (per_item - 1) // 2] + ordered[first + per_item // 2]) / 2
    of_mean = mean(item, ratings)
    # As an estimate of the panel's mean, it errs by the sample mean's error and its gap from that.
    gap = np.where(per_item > 2, (value - of_mean.value) ** 2, 0)
    return of_mean._replace(value=value, variance=of_mean.variance + gap)


def difficulty(squares: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """[N] each item's noise variance over the usual one, from its squared residuals.

    An item's own figure counts as far as items differ by more than chance (linear Bayes).
    """
    if not squares.any():
        return np.ones(len(squares))
    squares = squares * freedom.sum() / squares.sum()
    variance = max((squares**2).sum() / (freedom * (freedom + 2)).sum() - 1, 0)
    return 1 + variance * (squares - freedom) / (variance * freedom + 2 * (1 + variance))
