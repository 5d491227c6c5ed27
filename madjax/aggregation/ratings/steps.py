"""How all raters would split over the steps of a scale, for each item."""

import numpy as np

from madjax.aggregation.problem import slices
from madjax.aggregation.ratings.panel import Panel

_KNOTS = 16
_PRIOR_RATINGS = 10  # at each knot, from a bell curve about it
_STRENGTHS = 2.0 ** np.arange(-1, 9)
_SAMPLE = 50_000


def nearest_step(values: np.ndarray, steps: np.ndarray) -> np.ndarray:
    return np.searchsorted((steps[1:] + steps[:-1]) / 2, values)


def step_counts(item: np.ndarray, step: np.ndarray, num_items: int, num_steps: int) -> np.ndarray:
    counts = np.zeros((num_items, num_steps), np.float32)
    np.add.at(counts.ravel(), item * np.int64(num_steps) + step, np.float32(1))
    return counts


def expected_shares(
    panel: Panel, estimate: np.ndarray, others: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """[N, steps] an item's own ratings, smoothed by the ratings of items with a like estimate.

    `others` [V] is the estimate without that rating. So the curves are learned, and their strength
    chosen, by how well they foretell ratings that they have not seen. No shape is assumed, since
    raters favour the ends, the middle and round numbers.
    """
    step = nearest_step(panel.value, steps)
    knots = np.linspace(steps[0], steps[-1], _KNOTS)
    width = max((panel.value - others).std(), np.diff(knots)[0] / 2)
    bell = np.exp(-(((steps - knots[:, None]) / width) ** 2) / 2) + 1e-4
    curves = _PRIOR_RATINGS * bell / bell.sum(1, keepdims=True)
    below, up = _between(others, knots)
    np.add.at(curves.ravel(), below * len(steps) + step, 1 - up)
    np.add.at(curves.ravel(), (below + 1) * len(steps) + step, up)
    curves /= curves.sum(1, keepdims=True)

    shares = step_counts(panel.item, step, len(estimate), len(steps))
    some = slice(0, None, -(-len(step) // _SAMPLE))
    item, step, below, up = panel.item[some], step[some], below[some], up[some]
    foretold = (1 - up) * curves[below, step] + up * curves[below + 1, step]
    alike, rest = shares[item, step] - 1, panel.per_item[item] - 1
    fits = [np.log((alike + s * foretold) / (rest + s)).sum() for s in _STRENGTHS]
    strength = _STRENGTHS[np.argmax(np.round(fits, 6))]

    for part in slices(*shares.shape):
        below, up = _between(estimate[part], knots)
        prior = curves[below] + up[:, None] * (curves[below + 1] - curves[below])
        shares[part] = (shares[part] + strength * prior) / (panel.per_item[part, None] + strength)
    return shares


def _between(values: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The knot below each value, and how far the value is towards the next."""
    place = np.interp(values, knots, np.arange(len(knots)))
    below = np.minimum(place.astype(np.int64), len(knots) - 2)
    return below, place - below
