"""Step 1. Each feature of each view becomes the normal deviate of its rank."""

from collections.abc import Callable, Sequence
from statistics import NormalDist

import jax
import jax.numpy as jnp
import numpy as np

from madjax.compiling import compiled
from madjax.learners.mad_gp.plan import CHUNK, Plan, with_progress
from madjax.learners.summaries import Summaries, Views
from madjax.types import Array

type Reader = Callable[[np.ndarray, Sequence[str]], Views]  # from rows and views' names

_QUANTILES, _SAMPLE = 128, 1024
_LEVELS = np.array(
    [NormalDist().inv_cdf(rank / (2 * _QUANTILES + 2)) for rank in range(1, 2 * _QUANTILES + 2)],
    np.float32,
)
_KEPT_BYTES = 2**27


def fit_views(plan: Plan, summaries: Summaries, items: np.ndarray) -> tuple[Views, Reader]:
    """The quantiles, and a reader of training rows. It keeps the views if they are small."""
    sample = items[plan.order[:_SAMPLE]]
    raw = summaries.views(np.resize(sample, min(plan.size, _SAMPLE)), plan.views)
    quantiles = fit_quantiles(raw, len(sample))

    def read(rows: np.ndarray, names: Sequence[str]) -> Views:
        return read_views(summaries, items[rows], {name: quantiles[name] for name in names})

    if 4 * len(items) * sum(map(len, quantiles.values())) > _KEPT_BYTES:
        return quantiles, read
    kept = read(np.arange(len(items)), plan.views)
    return quantiles, lambda rows, names: {name: kept[name][rows] for name in names}


def read_views(summaries: Summaries, items: np.ndarray, quantiles: Views) -> Views:
    views = {name: np.empty((len(items), len(q)), np.float32) for name, q in quantiles.items()}
    for start in with_progress(range(0, len(items), CHUNK), "Reading features"):
        some = items[start : start + CHUNK]
        raw = summaries.views(np.resize(some, CHUNK), list(quantiles))
        for name, view in normal_scores(raw, quantiles).items():
            views[name][start : start + CHUNK] = np.asarray(view)[: len(some)]
    return views


@compiled
def fit_quantiles(views: Views, count: int) -> dict[str, jax.Array]:
    """Evenly spaced order statistics [width, Q] of each feature, in the first `count` rows."""
    values = jnp.hstack(list(views.values())).T
    present = ~jnp.isnan(values) & (jnp.arange(values.shape[1]) < count)
    # XLA sorts integers four times as fast as floats, on a CPU.
    keys = _ordered_bits(jnp.where(present, values, jnp.inf).view(jnp.int32))
    ordered = _ordered_bits(jax.lax.sort(keys, is_stable=False)).view(jnp.float32)
    counts = present.sum(axis=1, keepdims=True)
    places = (2 * jnp.arange(_QUANTILES) + 1) * counts // (2 * _QUANTILES)
    quantiles = jnp.where(counts > 0, jnp.take_along_axis(ordered, places, axis=1), 0)
    return dict(zip(views, jnp.split(quantiles, _edges(views)), strict=True))


@compiled
def normal_scores(views: Views, quantiles: Views) -> dict[str, jax.Array]:
    """No outlier or unit matters to these, and a missing value gets 0.

    Without ties, the mean squared distance between two rows of a view is about 1.
    """
    # A row for each feature, so that its quantiles stay in the processor's cache.
    values, known = jnp.hstack(list(views.values())).T, jnp.vstack(list(quantiles.values()))
    first = _QUANTILES * jnp.arange(len(known))[:, None]

    def rank(passes: Callable[[Array, Array], jax.Array]) -> jax.Array:
        """The quantiles that each value passes, by bisection. `searchsorted` is far slower."""

        def halve(turn: jax.Array, passed: jax.Array) -> jax.Array:
            step = jnp.maximum(_QUANTILES >> (turn + 1), 1)
            probed = known.ravel().at[first + passed + step - 1]
            quantile = probed.get(mode="promise_in_bounds", wrap_negative_indices=False)
            return passed + step * passes(values, quantile)

        return jax.lax.fori_loop(0, _QUANTILES.bit_length(), halve, jnp.zeros(values.shape, int))

    twice_rank = rank(jnp.greater) + rank(jnp.greater_equal)
    scores = jnp.where(jnp.isnan(values), 0, jnp.asarray(_LEVELS)[twice_rank]).T
    parts = zip(views, jnp.split(scores, _edges(views), axis=1), strict=True)
    return {name: view / (2 * view.shape[1]) ** 0.5 for name, view in parts}


def _ordered_bits(bits: jax.Array) -> jax.Array:
    """Turns a float's bits into an integer that sorts as the float does, and back."""
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)


def _edges(views: Views) -> list[int]:
    return np.cumsum([view.shape[1] for view in views.values()])[:-1].tolist()
