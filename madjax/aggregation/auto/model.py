"""The model behind `auto`: items are clear or borderline, and annotators have habits.

Each look at an item sees an answer, drawn by the item's state (crowd.py). The annotator turns that
into a vote (habits.py). Votes on a borderline item thus err together, and the truth is what most
looks would see. Axes are in ballots.py.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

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
from madjax.aggregation.em import Fit, Stopping, flat, run_em
from madjax.compiling import compiled

_PRIOR_ITEMS = 50.0  # the strength of the prior on how common each state is
_ITEMS_AT_ONCE = 1024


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
    cell_weight = of_annotator(ballots, weight)[:, None, None]
    # A vote that nothing can check says nothing about its annotator. Gold and padding rule answers
    # out, and so count as checked.
    checked = (ballots.votes > 1) | ~flat(ballots.allowed).all(1) | (log_prior is not None)
    prior = (_PRIOR_ITEMS + (~checked).sum()) * crowd.states

    def step(posterior: jax.Array, last: _Carried) -> tuple[jax.Array, _Carried]:
        chance = jnp.concatenate([last.confusion, last.confusion @ crowd.borderline.T], -1)
        scores = sum_by_item(ballots, cell_weight * jnp.log(chance), jnp.log(last.common))
        states, posterior = _weigh_states(ballots, crowd, scores, posterior, checked, log_prior)
        seen = last.confusion * _to_answers(sum_by_cell(ballots, states) / chance, crowd.borderline)
        return posterior, _Carried(*habits.update(last.effects, seen), sum_items(states) + prior)

    typical = jnp.moveaxis(crowd.confusion, -1, 0)[ballots.cell_answer]
    start = _Carried(habits.effects, typical, jnp.zeros_like(weight), jnp.asarray(crowd.states))
    fit = run_em(step, jnp.zeros(ballots.counts.shape), start, stopping)
    return fit._replace(parameters=fit.parameters.skill)


def _weigh_states(
    ballots: Ballots,
    crowd: Crowd,
    scores: jax.Array,
    posterior: jax.Array,
    checked: jax.Array,
    log_prior: jax.Array | None,
) -> tuple[jax.Array, jax.Array]:
    """From log-probabilities [N, Q, S]: posteriors of checked items' states, and of the truth.

    The results overwrite `scores` and `posterior` a block at a time, which halves the memory.
    """
    size, true = math.gcd(len(scores), _ITEMS_AT_ONCE), crowd.borderline.argmax(1)

    def weigh(block: jax.Array, done: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        def part(values: jax.Array) -> jax.Array:
            return jax.lax.dynamic_slice_in_dim(values, block * size, size)

        def put(values: jax.Array, latest: jax.Array) -> jax.Array:
            return jax.lax.dynamic_update_slice_in_dim(values, latest, block * size, 0)

        known = ruled_out(part(ballots.allowed)) + (0 if log_prior is None else part(log_prior))
        states = softmax(part(done[0]) + jnp.concatenate([known, known[..., true]], -1))
        answers = _to_answers(states, jax.nn.one_hot(true, known.shape[-1]))
        return put(done[0], states * part(checked)[:, None, None]), put(done[1], answers)

    return jax.lax.fori_loop(0, len(scores) // size, weigh, (scores, posterior))


def _to_answers(of_state: jax.Array, borderline: jax.Array | np.ndarray) -> jax.Array:
    """[..., S] to [..., C]. Each borderline state is shared out by its row of `borderline`."""
    num_answers = borderline.shape[1]
    return of_state[..., :num_answers] + of_state[..., num_answers:] @ borderline
