"""Runs the model of raters, and puts what it finds on the scale of the panel, or of gold."""

from typing import NamedTuple

import jax
import numpy as np

from madjax.aggregation.diagnostics import ratio
from madjax.aggregation.em import Fit, Stopping
from madjax.aggregation.padding import pad, padded_length
from madjax.aggregation.ratings import plain
from madjax.aggregation.ratings.gold import calibrate
from madjax.aggregation.ratings.lines import CAREFUL, CARELESS, Crowd, Lines
from madjax.aggregation.ratings.model import Design, State, fit_ratings
from madjax.aggregation.ratings.panel import Panel
from madjax.aggregation.ratings.plain import Estimates
from madjax.aggregation.ratings.raters import Measure, Raters, describe_raters

_STOPPING = Stopping(max_rounds=200, tolerance=2e-3)
# With this many ratings beyond each item's first, the model and the plain mean count alike.
_COMPARISONS = 15
# The range of this many ratings holds the median of all raters 94% of the time, whatever the model.
_ENOUGH = 5


class Modelled(NamedTuple):
    estimates: Estimates
    others: np.ndarray  # [V] the item's estimate without this rating
    raters: Raters
    rounds: int
    converged: bool


class _Beliefs(NamedTuple):
    """On the model's own scale."""

    true: Measure  # [N]
    others: Measure  # [V]
    lines: Lines
    item_variance: float


def fit_auto(panel: Panel, has_gold: bool = False, stopping: Stopping | None = None) -> Modelled:
    """With `has_gold`, the panel's last rater is gold."""
    mean, centre, unit = (
        plain.mean(panel.item, panel.value),
        panel.value.mean(),
        panel.value.std() or 1.0,
    )
    standard = panel._replace(value=(panel.value - centre) / unit)
    noise = np.float32(0.8 * np.mean(mean.variance * panel.per_item) / unit**2)
    fit: Fit = jax.device_get(fit_ratings(_design(standard), noise, stopping or _STOPPING))
    true, others, lines, item_variance = beliefs = _beliefs(panel, fit.parameters)

    raters = describe_raters(panel, lines, item_variance, np.zeros(1), np.ones(1))
    level, stretch, shared = _panel_scale(standard, beliefs, raters, fit.parameters.crowd)
    level, stretch, group = centre + unit * level, unit * stretch, panel.item_group
    value = level[group] + stretch[group] * true.value
    estimates = Estimates(
        value, stretch[group] ** 2 * true.variance, unit**2 * shared, mean.freedom
    )
    group = panel.group[panel.rater]
    without = level[group] + stretch[group] * others.value
    estimates, without = _restrained(panel, raters.constant, estimates, without)
    if has_gold:
        gold = panel.rater == len(panel.raters) - 1
        doubt = stretch[group[gold]] ** 2 * others.variance[gold]
        estimates, shift, slope = calibrate(estimates, without[gold], doubt, panel.value[gold])
        level, stretch, without = shift + slope * level, slope * stretch, shift + slope * without

    level, stretch = level[panel.group], stretch[panel.group]
    raters = describe_raters(
        panel, lines, item_variance, (centre - level) / stretch, stretch / unit
    )
    raters = raters._replace(
        bias=Measure(unit * raters.bias.value, unit**2 * raters.bias.variance),
        log_noise=raters.log_noise._replace(value=raters.log_noise.value + np.log(unit)),
    )
    return Modelled(estimates, without, raters, int(fit.rounds), bool(fit.converged))


def _design(panel: Panel) -> Design:
    """Padded ratings belong to a last item and rater, who have no others."""
    size = padded_length(len(panel.item), 4096)
    items = padded_length(len(panel.items) + 1, 2048)
    raters = padded_length(len(panel.raters) + 1, 256)
    arrays = (
        pad(panel.item.astype(np.int32), size, items - 1),
        pad(panel.rater.astype(np.int32), size, raters - 1),
        pad(panel.value.astype(np.float32), size, 0),
        pad(np.ones(len(panel.item), np.float32), size, 0),
        pad(panel.per_item.astype(np.float32), items, 0),
        pad(panel.per_rater.astype(np.float32), raters, 0),
        pad(panel.group.astype(np.int32), raters, raters - 1),
    )
    return Design(*jax.device_put(arrays))


def _beliefs(panel: Panel, state: State) -> _Beliefs:
    lines = Lines(*(np.asarray(field[:, : len(panel.raters)], float) for field in state.lines))
    weight, said = (np.asarray(field[: len(panel.item)], float) for field in state.heard)
    precision, pull = (np.asarray(field[: len(panel.items)], float) for field in state.belief)
    true = pull / precision
    doubt = 1 / np.maximum(precision[panel.item] - weight, 1 / state.item_variance)
    others = Measure((pull[panel.item] - said) * doubt, doubt)

    # An item whose raters differ by more than their noise explains is less sure.
    squares = np.bincount(panel.item, (said - weight * true[panel.item]) ** 2 / (weight + 1e-12))
    freedom = np.bincount(panel.item, 1 - lines.chance[CARELESS][panel.rater]) - 1
    variance = plain.difficulty(squares * (freedom > 0.5), freedom * (freedom > 0.5)) / precision
    return _Beliefs(Measure(true, variance), others, lines, true.var() + variance.mean())


def _panel_scale(
    panel: Panel, beliefs: _Beliefs, raters: Raters, crowd: Crowd
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each group's line from the model's scale to the panel's, and the variance [N] that it adds.

    The estimates keep the ratings' mean level and spread, leaving out flagged raters. Random ones
    still count for the level: they cannot tell items apart, but know where such items lie.
    All this comes from a sample of raters, and others would have given another line.
    """

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(panel.group, values)

    def shares(counted: np.ndarray) -> np.ndarray:
        weights = panel.per_rater * (counted + 1e-9)
        return weights / total(weights)[panel.group]

    true, _, lines, _ = beliefs
    given, met = panel.rater_means(panel.value), panel.rater_means(true.value[panel.item])
    usual = ~raters.constant & ~raters.contrary
    of_level, of_spread = shares(usual), shares(usual & ~raters.random)
    stretch = total(of_spread * raters.spread.value).clip(0.25)
    middle = total(of_level * met)
    level = total(of_level * given) - stretch * middle

    bias = given - level[panel.group] - stretch[panel.group] * met
    careful = lines.chance[CAREFUL]
    of_bias = careful * crowd.bias_variance + (1 - careful) * bias**2
    group = panel.item_group
    tilt = crowd.spread_variance * total(of_spread**2)
    shared = total(of_level**2 * of_bias)[group] + tilt[group] * (true.value - middle[group]) ** 2
    return level, stretch, shared


def _restrained(
    panel: Panel, constant: np.ndarray, modelled: Estimates, without: np.ndarray
) -> tuple[Estimates, np.ndarray]:
    """Keeps to the ratings themselves where they are surer than any model of the raters."""
    # A constant rater is no check on another, and counts only where there is no other.
    real = ~constant[panel.rater]
    real |= (np.bincount(panel.item, real) == 0)[panel.item]
    item, ratings = panel.item[real], panel.value[real]
    per_item = np.bincount(item)
    mean = plain.mean(item, ratings)

    comparisons = len(item) - len(per_item)
    trust = comparisons**2 / (comparisons**2 + _COMPARISONS**2)
    pairs = zip(modelled[:3], mean[:3], strict=True)
    value, variance, shared = (theirs + trust * (ours - theirs) for ours, theirs in pairs)
    first = per_item.cumsum() - per_item
    least, most = (extreme.reduceat(ratings, first) for extreme in (np.minimum, np.maximum))
    kept = np.where(per_item >= _ENOUGH, value.clip(least, most), value)

    rest = per_item[panel.item] - real
    of_rest = ratio((mean.value * per_item)[panel.item] - real * panel.value, rest)
    without = np.where(rest > 0, of_rest + trust * (without - of_rest), without)
    return Estimates(kept, variance + (kept - value) ** 2, shared, mean.freedom), without
