"""The model behind `auto`: items are clear or borderline, and annotators have habits.

Each look at an item sees an answer, drawn by the item's state (crowd.py). The annotator turns that
into a vote (habits.py). Votes on a borderline item thus err together, and the truth is what most
looks would see. Axes are in ballots.py.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from madjax.aggregation.auto.crowd import Crowd
from madjax.aggregation.auto.habits import choosing_habits, ticking_habits
from madjax.aggregation.ballot_sums import (
    of_annotator,
    ruled_out,
    softmax,
    sum_by_cell,
    sum_by_item,
    sum_items,
)
from madjax.aggregation.ballots import Ballots
from madjax.aggregation.em import Fit, Stopping, run_em
from madjax.compiling import compiled

_PRIOR_ITEMS = 50.0  # the strength of the prior on how common each state is


class _Carried(NamedTuple):
    effects: Any
    confusion: jax.Array  # [R, Q, C] P(the cell's answer | what is seen)
    skill: jax.Array  # [A]
    common: jax.Array  # [Q, S] how common each state is, up to scale


@compiled
def fit_states(
    ballots: Ballots,
    crowd: Crowd,
    weight: jax.Array,
    stopping: Stopping,
    log_prior: jax.Array | None = None,
) -> Fit:
    """The posterior [N, Q, C] of the true answers; its `parameters` are the skills [A].

    `weight` [A] is what each annotator's vote counts for. `log_prior` [N, Q, C] is what else is
    known about each item, as a log-likelihood.
    """
    habits = (choosing_habits if ballots.blocks.ticks is None else ticking_habits)(ballots, crowd)
    num_answers, borderline = ballots.counts.shape[-1], jnp.asarray(crowd.borderline)
    true = borderline.argmax(1)
    cell_weight = of_annotator(ballots, weight)[:, None, None]
    # A vote that nothing can check says nothing about its annotator.
    checked = (ballots.votes[:, None, None] > 1) | ~ballots.allowed.all(-1, keepdims=True)
    checked |= log_prior is not None
    unchecked = len(ballots.votes) - checked.sum(0)  # padding items allow nothing, so are checked

    def by_truth(of_answer: jax.Array) -> jax.Array:
        return jnp.concatenate([of_answer, of_answer[..., true]], -1)

    def by_state(confusion: jax.Array) -> jax.Array:
        return jnp.concatenate([confusion, confusion @ borderline.T], -1)

    def to_answers(of_state: jax.Array, shares: jax.Array) -> jax.Array:
        return of_state[..., :num_answers] + of_state[..., num_answers:] @ shares

    def step(_: jax.Array, last: _Carried) -> tuple[jax.Array, _Carried]:
        known = by_truth(ruled_out(ballots) + (0 if log_prior is None else log_prior))
        chance = by_state(last.confusion)
        evidence = sum_by_item(ballots, cell_weight * jnp.log(chance), jnp.log(last.common) + known)
        states = softmax(evidence)
        per_chance = sum_by_cell(ballots, states * checked) / chance
        seen = last.confusion * to_answers(per_chance, borderline)
        common = sum_items(states * checked) + (_PRIOR_ITEMS + unchecked) * crowd.states
        latest = _Carried(*habits.update(last.effects, seen), common)
        return to_answers(states, jax.nn.one_hot(true, num_answers)), latest

    typical = jnp.moveaxis(crowd.confusion, -1, 0)[ballots.cell_answer]
    start = _Carried(habits.effects, typical, jnp.zeros_like(weight), jnp.asarray(crowd.states))
    fit = run_em(step, jnp.zeros(ballots.counts.shape), start, stopping)
    return fit._replace(parameters=fit.parameters.skill)
