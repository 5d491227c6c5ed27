"""Agreement on ratings: Krippendorff's alpha and the intraclass correlations, with gaps allowed."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import fdtri

from madjax.aggregation.diagnostics import ratio
from madjax.aggregation.ratings.panel import Panel

WANTED_RELIABILITY = 0.8


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class _Squares(NamedTuple):
    """A row of an analysis of variance."""

    total: float
    freedom: float

    @property
    def mean(self) -> np.ndarray:
        return ratio(np.maximum(self.total, 0), np.asarray(self.freedom))


def alphas(item: np.ndarray, value: np.ndarray) -> tuple[float, float]:
    """Krippendorff's ordinal and interval alpha. The ordinal is the interval one of midranks."""
    paired = np.bincount(item)[item] > 1
    item, value = item[paired], value[paired]
    _, step, uses = np.unique(value, return_inverse=True, return_counts=True)
    if len(uses) < 2:
        return np.nan, np.nan
    given = np.bincount(item)[item]

    def alpha(scores: np.ndarray) -> float:
        within = (scores - np.bincount(item, scores)[item] / given) ** 2 * given / (given - 1)
        return float(1 - within.mean() / scores.var(ddof=1))

    return alpha((uses.cumsum() - uses / 2)[step]), alpha(value)


def intraclass(panel: Panel) -> dict[str, Interval]:
    """Shrout and Fleiss's six ICCs with 95% intervals; NaN where the ratings cannot give one.

    Items' and raters' sums of squares are each adjusted for the other (Henderson's method III),
    which for a full table is the usual analysis.
    """
    size, items, raters = len(panel.value), len(panel.per_item), len(panel.per_rater)
    groups = panel.group.max() + 1
    value = panel.value - panel.value.mean()
    deviation = value - panel.item_means(value)[panel.item]
    within = _Squares(deviation @ deviation, size - items)
    between = _Squares(value @ value - within.total, items - 1)
    error = _Squares(_left_over(panel, deviation), size - items - raters + groups)
    within_raters = value @ value - (np.bincount(panel.rater, value) ** 2 / panel.per_rater).sum()
    of_items = _Squares(within_raters - error.total, items - groups)
    of_raters = _Squares(within.total - error.total, raters - groups)

    with np.errstate(divide="ignore", invalid="ignore"):
        # How many ratings stand behind an item's effect, and a rater's, in those sums.
        one_way = (size - (panel.per_item**2).sum() / size) / between.freedom
        k, n = np.divide([size - raters, size - items], [of_items.freedom, of_raters.freedom])
        rater_variance = (of_raters.mean - error.mean) / n
        absolute = _icc(of_items, error, k, rater_variance).value
        # Satterthwaite's degrees of freedom, with the weights of McGraw and Wong (1996).
        odds = k * absolute / (n * max(1 - absolute, 1e-12))
        parts = odds * of_raters.mean + 1e-30, (1 + odds * (n - 1)) * error.mean
        freedom = sum(parts) ** 2 / (
            parts[0] ** 2 / of_raters.freedom + parts[1] ** 2 / error.freedom
        )
        single = {
            "icc1": _icc(between, within, one_way),
            "icc2": _icc(of_items, error, k, rater_variance, freedom),
            "icc3": _icc(of_items, error, k),
        }
        usual = usual_raters(panel)
        return single | {f"{name}k": _of_a_mean(icc, usual) for name, icc in single.items()}


def usual_raters(panel: Panel) -> float:
    """The k of the ICCs of a mean: the harmonic mean of the ratings on an item."""
    return float(1 / np.mean(1 / panel.per_item))


def raters_needed(single: float) -> float:
    """For their mean to have the wanted reliability (Spearman and Brown); NaN if none would do."""
    if not single > 0:
        return np.nan
    odds = WANTED_RELIABILITY / (1 - WANTED_RELIABILITY)
    return max(float(np.ceil(odds * (1 - single) / single - 1e-9)), 1.0)


def _icc(
    items: _Squares,
    error: _Squares,
    k: float,
    rater_variance: float | np.ndarray = 0,
    freedom: float | None = None,
) -> Interval:
    quantiles = fdtri(items.freedom, error.freedom if freedom is None else freedom, [0.975, 0.025])
    variance = (items.mean / np.array([1, *quantiles]) - error.mean) / k
    return Interval(*(variance / (variance + rater_variance + error.mean)))


def _of_a_mean(single: Interval, k: float) -> Interval:
    values = np.array(single)
    return Interval(*ratio(k * values, 1 + (k - 1) * values))


def _left_over(panel: Panel, deviation: np.ndarray) -> float:
    """The sum of squares that least-squares rater effects leave of deviations from item means."""
    rated = sparse.csr_array((np.ones(len(deviation)), (panel.item, panel.rater)))
    size = len(panel.per_rater)

    def normal(effect: np.ndarray) -> np.ndarray:
        # The small ridge settles each group's level, which the ratings leave open.
        return (panel.per_rater + 1e-9) * effect - rated.T @ (rated @ effect / panel.per_item)

    effect, _ = sparse.linalg.cg(
        sparse.linalg.LinearOperator((size, size), normal, dtype=float),
        np.bincount(panel.rater, deviation),
        rtol=1e-7,
        atol=1e-9 * np.linalg.norm(deviation),
        maxiter=1000,
        M=sparse.linalg.LinearOperator(
            (size, size), lambda totals: totals / panel.per_rater, dtype=float
        ),
    )
    residual = deviation - effect[panel.rater] + (rated @ effect / panel.per_item)[panel.item]
    return float(residual @ residual)
