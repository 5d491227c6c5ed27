"""What users are told of each rater, from the lines that the model fitted."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from madjax.aggregation.ratings.lines import Lines
from madjax.aggregation.ratings.panel import Panel

_SURE = 0.95
_LEAST_RATINGS = 8  # On fewer, a flag would rest on the priors.
_POOR = 0.5  # of the usual quality
_CONSTANT = 0.95  # of a rater's ratings are the same


class Measure(NamedTuple):
    value: np.ndarray
    variance: np.ndarray


class Raters(NamedTuple):
    """Each [A]. A rater gives `mean + bias + spread * (true rating - mean)`, and noise."""

    compared: np.ndarray  # the rater's items that a rater who is not constant rated too
    bias: Measure
    spread: Measure
    log_noise: Measure  # of the standard deviation
    quality: np.ndarray  # the correlation with the true ratings, and 0 if that is negative
    constant: np.ndarray
    random: np.ndarray
    contrary: np.ndarray


def describe_raters(
    panel: Panel, lines: Lines, item_variance: float, mean: np.ndarray, stretch: np.ndarray
) -> Raters:
    """`mean` [A] is the mean rating on the model's scale, and `stretch` [A] leads from that scale.

    Bias and noise stay standardised.
    """

    def over_types(value: np.ndarray, variance: np.ndarray) -> Measure:
        average = (lines.chance * value).sum(0)
        return Measure(average, (lines.chance * (variance + (value - average) ** 2)).sum(0))

    unsure = lines.bias_variance + mean * (2 * lines.covariance + mean * lines.spread_variance)
    bias = over_types(lines.bias + mean * lines.spread, unsure)
    spread = over_types(lines.spread / stretch, lines.spread_variance / stretch**2)
    log_noise = over_types(np.log(lines.noise) / 2, 1 / (2 * lines.noise_ratings))

    # In these units a spread s is a correlation of s / sqrt(1 + s^2).
    unit = np.sqrt(lines.noise / item_variance)
    slope, error = np.sign(stretch) * lines.spread / unit, np.sqrt(lines.spread_variance) / unit
    correlation = (lines.chance * slope / np.hypot(slope, 1)).sum(0)
    # The upper quartile, so that careless raters do not set the standard even as a majority.
    bar = _POOR * np.quantile(
        abs(correlation), 0.75, weights=panel.per_rater, method="inverted_cdf"
    )
    poor, negative = (
        (lines.chance * ndtr((limit - slope) / error)).sum(0)
        for limit in (bar / np.sqrt(1 - bar**2), 0)
    )
    shared = np.bincount(panel.rater, panel.per_item[panel.item] > 1)
    constant = (shared >= _LEAST_RATINGS) & _constant(panel, poor > _SURE)
    varied = ~constant[panel.rater]
    compared = np.bincount(panel.rater, np.bincount(panel.item, varied)[panel.item] > varied)
    flagged = (compared >= _LEAST_RATINGS) & (poor > _SURE)
    contrary = flagged & ~constant & (negative > _SURE) & (correlation < -bar)
    random = flagged & ~constant & ~contrary
    quality = np.where(constant, 0, correlation.clip(0))
    return Raters(compared, bias, spread, log_noise, quality, constant, random, contrary)


def _constant(panel: Panel, poor: np.ndarray) -> np.ndarray:
    """[A] Equal ratings are no fault where the items are equal too.

    So the rater must also be poor, or the others must mostly have said something else.
    """
    usual = pd.Series(panel.value).groupby(panel.rater).median().to_numpy()[panel.rater]
    rest = panel.per_item[panel.item] - 1
    own, total = panel.value == usual, np.bincount(panel.item, panel.value)[panel.item]
    differ = ~np.isclose(total - panel.value, rest * usual)
    alone = np.bincount(panel.rater, differ) > np.bincount(panel.rater, rest > 0) / 2
    return (panel.rater_means(own) >= _CONSTANT) & (poor | alone)
