"""The model behind `auto`: each item has one true answer, and annotators have habits (habits.py).

Axes are in ballots.py.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from madjax.aggregation.auto.crowd import Crowd
from madjax.aggregation.auto.habits import choosing_habits, ticking_habits
from madjax.aggregation.ballot_sums import e_step, of_annotator, sum_by_cell, sum_items, vote_shares
from madjax.aggregation.ballots import Ballots
from madjax.aggregation.em import Fit, Stopping, flat, run_em
from madjax.compiling import compiled

_PRIOR_ITEMS = 50.0  # the strength of the prior on how common each answer is


class _Carried(NamedTuple):
    effects: Any
    skill: jax.Array  # [A]


@compiled
def fit_truth(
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
    prior = (_PRIOR_ITEMS + (~checked).sum()) * crowd.shares

    def step(posterior: jax.Array, last: _Carried) -> tuple[jax.Array, _Carried]:
        telling = posterior * checked[:, None, None]
        effects, confusion, skill = habits.update(last.effects, sum_by_cell(ballots, telling))
        before = jnp.log(sum_items(telling) + prior) + (0 if log_prior is None else log_prior)
        return e_step(ballots, before, cell_weight * jnp.log(confusion)), _Carried(effects, skill)

    start = _Carried(habits.effects, jnp.zeros_like(weight))
    fit = run_em(step, vote_shares(ballots), start, stopping)
    return fit._replace(parameters=fit.parameters.skill)
