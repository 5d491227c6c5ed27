"""Step 5. The thresholds that maximise a multi-label question's expected speaker-by-class F1."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import special

from madjax.compiling import compiled
from madjax.learners.mad_gp.options import Options
from madjax.learners.mad_gp.plan import Plan, Task, held_out_rows
from madjax.learners.numerics import rounded_up
from madjax.types import Array

_LOWEST, _STEP, _EDGES = -7.0, 0.05, 200  # the thresholds tried, in log-odds
# Each speaker's probabilities are mixed with this many items' worth of everyone's.
_POOLED_ITEMS = 10
# The metric leaves out cells with no positive, so in tiny cells it would reward yes to everything.
_SMALLEST_CELL = 20


class Thresholds(NamedTuple):
    cut: Array  # [K] in log-odds
    shifts: Array  # [S, K] added for each speaker


class Known(NamedTuple):
    """Of the held-out items."""

    log_odds: Array  # [N, K]
    targets: Array  # [N, K]
    real: Array  # [N]
    group: Array  # [N] the metric's cell
    speaker: Array  # [N] -1 for a stranger


def fit_thresholds(
    options: Options, plan: Plan, task: Task, log_odds: Array, group: np.ndarray
) -> Thresholds:
    """`log_odds` are those of the held-out items, and `group` [N] gives the metric's cells."""
    rows, real = held_out_rows(plan, task)
    groups = rounded_up(int(group.max()) + 1, 32)
    known = Known(
        log_odds, task.targets[rows], real, group[rows].astype(np.int32), plan.speaker[rows]
    )
    return jax.device_get(best_cuts(known, options.own_threshold, groups, plan.speakers))


def expected_f1(hits: Array, said: Array, positives: Array, items: Array) -> Array:
    """Of a cell of `items` drawn at these rates, counting 0 if it has no positive.

    Each hit adds 2 / (said + positives), in which it counts twice itself, and the other items are
    taken at their mean. That gives a lower bound, which is tight for large cells.
    """
    return 2 * items * hits / (2 + (items - 1) * (said + positives))


@partial(compiled, light=True, static_argnums=(2, 3))
def best_cuts(known: Known, own_part: float, groups: int, speakers: int) -> Thresholds:
    """The best cut for all groups, and `own_part` of the way from it to each speaker's own."""
    log_odds, targets, real, group, speaker = known

    def of_class(column: jax.Array) -> tuple[jax.Array, jax.Array]:
        bins = jnp.ceil((column - _LOWEST) / _STEP).clip(0, _EDGES).astype(int)
        weights = real[:, None] * jnp.stack([jax.nn.sigmoid(column), jnp.ones_like(column)], axis=1)
        mass = jnp.zeros((groups, _EDGES + 1, 2)).at[group, bins].add(weights)
        # Along the edges: over all items, then over those above each.
        above = jnp.einsum("gbc,be->cge", mass, jnp.tri(_EDGES + 1))
        counts = above[1, :, :1]
        pooled = _POOLED_ITEMS * above.sum(axis=1, keepdims=True) / counts.sum()
        hits, said = (above + pooled) / (counts + _POOLED_ITEMS)
        return _cuts(hits, said, counts)

    cut, own = jax.lax.map(of_class, log_odds.T)
    apart = jnp.hstack([own.T[group] - cut, jnp.ones((len(real), 1))])
    totals = jax.ops.segment_sum(real[:, None] * apart, speaker, speakers)
    seen = targets.any(axis=0)  # F1 is no guide for a class that has no positive.
    return Thresholds(seen * cut, seen * own_part * totals[:, :-1] / jnp.maximum(totals[:, -1:], 1))


def _cuts(hits: Array, said: Array, counts: Array) -> tuple[jax.Array, jax.Array]:
    """From each group's rates [groups, 1 + edges]: the cut for all, and each group's own."""
    items = jnp.maximum(counts, _SMALLEST_CELL)
    positives, hits, said = hits[:, :1], hits[:, 1:], said[:, 1:]
    f1 = (counts > 0) * expected_f1(hits, said, positives, items)
    # At an optimum, an item is worth a yes if its probability is above a level set by the F1
    # reached there. That level is smooth in the data, where the best edge itself is not.
    level = f1 * (items - 1) / (2 * items)
    stake = (counts > 0) * items / (2 + (items - 1) * (said + positives))
    shared = ((stake * level).sum(axis=0) / stake.sum(axis=0))[f1.sum(axis=0).argmax()]
    return special.logit(shared).clip(_LOWEST), special.logit(level.max(axis=1)).clip(_LOWEST)
