"""Step 1. Each feature of each view becomes the normal deviate of its rank."""

from collections.abc import Callable, Sequence
from functools import cache
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np

from madjax.compiling import compiled
from madjax.learners.mad_gp.plan import CHUNK, Plan, with_progress
from madjax.learners.summaries import Summaries, Views
from madjax.types import Array

_QUANTILES, _SAMPLE = 127, 1024  # so that a rank fits a byte
_KEPT_BYTES = 2**27


class Reader:
    """Fits the quantiles, and reads the views of training rows. It keeps their ranks if small."""

    def __init__(self, plan: Plan, summaries: Summaries, items: np.ndarray) -> None:
        self._summaries, self._items = summaries, items
        sample = summaries.views(items[plan.order[:_SAMPLE]], plan.views)
        self.quantiles = {name: fit_quantiles(view) for name, view in sample.items()}
        small = len(items) * sum(map(len, self.quantiles.values())) <= _KEPT_BYTES
        self._kept = read_ranks(summaries, items, self.quantiles) if small else None

    def ranks(self, rows: np.ndarray, names: Sequence[str]) -> Views:
        if self._kept:
            return {name: self._kept[name][rows] for name in names}
        quantiles = {name: self.quantiles[name] for name in names}
        return read_ranks(self._summaries, self._items[rows], quantiles)

    def __call__(self, rows: np.ndarray, names: Sequence[str]) -> Views:
        return normal_scores(self.ranks(rows, names), self.quantiles)


def fit_quantiles(view: np.ndarray) -> np.ndarray:
    """Evenly spaced order statistics [width, Q] of the values that each feature has."""
    counts = (~np.isnan(view)).sum(axis=0)[:, None]
    places = (2 * np.arange(_QUANTILES) + 1) * counts // (2 * _QUANTILES)
    return np.where(counts > 0, np.take_along_axis(np.sort(view.T), places, axis=1), 0)


def read_ranks(summaries: Summaries, items: np.ndarray, quantiles: Views) -> Views:
    known, parts = jax.device_put(np.vstack(list(quantiles.values()))), []
    for start in with_progress(range(0, len(items), CHUNK), "Reading features"):
        some = items[start : start + CHUNK]
        raw = summaries.views(np.resize(some, CHUNK), list(quantiles))
        parts.append(twice_ranks(np.hstack(list(raw.values())), known))
    edges = np.cumsum([len(own) for own in quantiles.values()])[:-1]
    return dict(zip(quantiles, np.hsplit(np.vstack(parts)[: len(items)], edges), strict=True))


@compiled
def twice_ranks(values: Array, quantiles: Array) -> jax.Array:
    """Of `values` [N, width] among the `quantiles` [width, Q]. A tie counts half.

    No outlier or unit matters to these, and a missing value gets the middle.
    """
    # A row for each feature, so that its quantiles stay in the processor's cache.
    values, count = values.T, quantiles.shape[1]
    first = count * jnp.arange(len(quantiles))[:, None]

    def rank(passes: Callable[[Array, Array], jax.Array]) -> jax.Array:
        """The quantiles that each value passes, by bisection. `searchsorted` is far slower."""

        def halve(turn: jax.Array, passed: jax.Array) -> jax.Array:
            step = jnp.maximum((count + 1) >> (turn + 1), 1)
            probed = jnp.ravel(quantiles).at[first + passed + step - 1]
            quantile = probed.get(mode="promise_in_bounds", wrap_negative_indices=False)
            return passed + step * passes(values, quantile)

        return jax.lax.fori_loop(0, count.bit_length(), halve, jnp.zeros(values.shape, int))

    found = jnp.where(jnp.isnan(values), count, rank(jnp.greater) + rank(jnp.greater_equal))
    return found.T.astype(np.min_scalar_type(2 * count))


def normal_scores(ranks: Views, quantiles: Views) -> Views:
    """Without ties, the mean squared distance between two rows of a view is about 1."""
    return {name: levels(*quantiles[name].shape).take(own) for name, own in ranks.items()}


@cache
def levels(width: int, count: int) -> np.ndarray:
    """The score of each doubled rank among `count` quantiles, in a view of that `width`."""
    shares = np.arange(1, 2 * count + 2) / (2 * count + 2)
    return np.array([NormalDist().inv_cdf(x) / (2 * width) ** 0.5 for x in shares], np.float32)
