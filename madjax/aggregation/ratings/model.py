"""`auto` for ratings: EM in which no rating helps to judge itself.

A rater's line is fitted to what the other raters say of the items, and a rating speaks about its
item through the line that the rater's other ratings give. Ratings are standardised.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from madjax.aggregation.em import Fit, Stopping, run_em
from madjax.aggregation.ratings.lines import (
    CAREFUL,
    CARELESS,
    CONTRARY,
    NARROW,
    Crowd,
    Lines,
    Sums,
    first_crowd,
    fit_crowd,
    fit_lines,
    revealed,
)
from madjax.compiling import compiled

# All ratings speak at once, so a whole step would overshoot.
_STEP = 0.6


class Design(NamedTuple):
    """One rating for each pair of item and rater, sorted by item. Padding has no ratings."""

    item: jax.Array  # [V]
    rater: jax.Array  # [V]
    value: jax.Array  # [V]
    present: jax.Array  # [V] 1, or 0 for padding
    per_item: jax.Array  # [N]
    per_rater: jax.Array  # [A]
    group: jax.Array  # [A] raters who are linked by the items that they share


class Normal(NamedTuple):
    """A belief about a true rating, in the form in which independent beliefs add up."""

    precision: jax.Array
    pull: jax.Array  # precision times mean

    @property
    def mean(self) -> jax.Array:
        return self.pull / self.precision


class State(NamedTuple):
    heard: Normal  # [V] from each rating, of its item
    said: Normal  # [V] the same, for the next round
    belief: Normal  # [N] from what was heard
    crowd: Crowd
    lines: Lines
    item_variance: jax.Array  # of true ratings about their prior means


@compiled
def fit_ratings(design: Design, noise: jax.Array, stopping: Stopping) -> Fit:
    """Starts from the plain mean, with `noise` for every rater's variance."""
    crowd = first_crowd(noise)
    said = Normal(design.present / crowd.noise, design.present * design.value / crowd.noise)
    means = _by_item(design, design.value)[0] / jnp.maximum(design.per_item, 1)
    lines = Lines(*jnp.zeros((len(Lines._fields), len(crowd.shares), len(design.group))))
    belief, item_variance = Normal(jnp.ones_like(means), means), jnp.maximum(1 - noise, 0.1)

    def step(_: jax.Array, state: State) -> tuple[jax.Array, State]:
        state = _round(design, state)
        return state.belief.mean, state

    start = State(said, said, belief, crowd, lines, item_variance)
    return run_em(step, jnp.full_like(means, jnp.inf), start, stopping)


def _round(design: Design, state: State) -> State:
    item, rater, heard = design.item, design.rater, state.said
    belief, item_variance = _believe(design, heard, state.belief.mean, state.item_variance)
    # Subtracting can lose digits, and the prior's precision is always left.
    doubt = 1 / jnp.maximum(belief.precision[item] - heard.precision, 1 / item_variance)
    x = (belief.pull[item] - heard.pull) * doubt
    d = design.value - x
    shared = design.present * (design.per_item[item] > 1)

    weight = shared / (state.crowd.noise + doubt)
    columns = [weight * term for term in (1, doubt, x, x * x, d, x * d, d * d)]
    *weighted, count = _by_rater(design, *columns, shared)
    unit = jnp.where(count > 0, weighted[0] / count, 1)
    lines = fit_lines(Sums(count, *(total / unit for total in weighted[1:])), state.crowd)
    crowd = fit_crowd(lines, count, state.crowd)

    fresh = _speak(design, lines, x, weight / unit[rater])
    said = jax.tree.map(lambda old, new: old + _STEP * (new - old), heard, fresh)
    shift, stretch = (part[rater] for part in _drift(design, lines, count, crowd))
    precision = said.precision / stretch**2
    said = Normal(precision, said.pull / stretch + precision * shift)
    return State(heard, said, belief, crowd, lines, item_variance)


def _believe(
    design: Design, said: Normal, means: jax.Array, item_variance: jax.Array
) -> tuple[Normal, jax.Array]:
    """Adds up what is said of each item, under a prior that is fitted to the latest `means`."""
    seen = design.per_item > 0
    centre = means.mean(where=seen)
    level = _batch_level(design, means - centre, item_variance)
    precision, pull, level = _by_item(design, *said, level)
    prior = centre + level / jnp.maximum(design.per_item, 1)
    known = precision / (precision + 1 / item_variance)
    moved = (pull - precision * prior) / (precision + 1 / item_variance)
    # Items are never taken to be more alike than the comparisons between raters could show.
    least = 2 / jnp.sqrt(design.present.sum() - seen.sum() + 16)
    variance = jnp.maximum((moved**2).sum() / (known.sum() + 1e-6), least)
    return Normal(precision + 1 / variance, pull + prior / variance), variance


def _speak(design: Design, lines: Lines, x: jax.Array, weight: jax.Array) -> Normal:
    """What each rating says of its item. `weight` is the rating's in its rater's line."""
    likeliest = lines.chance.at[CARELESS].set(-1).argmax(0)[None]
    line = Lines(*(jnp.take_along_axis(field, likeliest, 0)[0] for field in lines))
    heeded = jnp.abs(lines.chance[CAREFUL] + lines.chance[NARROW] - lines.chance[CONTRARY])
    # One look-up of a whole row is much faster than one for each field.
    line = Lines(*jnp.stack(line._replace(chance=heeded), 1)[design.rater].T)
    unsure = line.bias_variance + x * (2 * line.covariance + x * line.spread_variance)
    # As in any regression, leaving a point out divides by one less its leverage.
    rest = jnp.maximum(1 - weight * unsure / line.scatter, 0.05)
    residual = (design.value - line.bias - line.spread * x) / rest
    gain = design.present * line.chance * line.spread / (line.noise + unsure / rest)
    return Normal(gain * line.spread, gain * (line.spread * x + residual))


def _drift(
    design: Design, lines: Lines, count: jax.Array, crowd: Crowd
) -> tuple[jax.Array, jax.Array]:
    """[A] a shift and a stretch of the items that bring each group's mean line to the diagonal.

    Ratings cannot tell these from a change in every line, and the priors alone act very slowly.
    """
    careful = Lines(*(field[CAREFUL] for field in lines))
    offsets = careful.chance * careful.bias, careful.chance * (careful.spread - 1)
    columns = jnp.stack([*offsets, *revealed(careful, count, crowd)], 1)
    totals = jax.ops.segment_sum(columns, design.group, len(design.group))[design.group]
    shift, tilt = (_STEP * totals[:, :2] / (totals[:, 2:] + 0.5)).T
    return shift, jnp.clip(1 + tilt, 0.5, 2)


def _batch_level(design: Design, offset: jax.Array, item_variance: jax.Array) -> jax.Array:
    """[V] what the rater's other items suggest about this one's offset from the centre.

    Raters are often given items of one sort, such as a speaker's. With one prior for all items,
    the difference between sorts would pass for bias. Where items are dealt at random this is zero.
    """
    given, offset = design.per_rater, design.present * offset[design.item]
    [batch] = _by_rater(design, offset)
    excess = jnp.where(given > 0, batch**2 / given - item_variance, 0).sum() / given.sum()
    strength = item_variance / jnp.maximum(excess, 1e-6)
    others = jnp.maximum(given - 1, 0) + strength
    return design.present * (batch[design.rater] - offset) / others[design.rater]


def _by_rater(design: Design, *columns: jax.Array) -> jax.Array:
    return jax.ops.segment_sum(jnp.stack(columns, 1), design.rater, len(design.group)).T


def _by_item(design: Design, *columns: jax.Array) -> jax.Array:
    rows = jnp.stack(columns, 1)
    return jax.ops.segment_sum(rows, design.item, len(design.per_item), indices_are_sorted=True).T
