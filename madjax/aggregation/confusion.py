"""Dawid and Skene's model (1979), and its one-coin form. They differ only in the M-step."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from madjax.aggregation.ballot_sums import (
    cell_says,
    e_step,
    of_annotator,
    sum_by_annotator,
    sum_by_cell,
    sum_items,
    vote_shares,
)
from madjax.aggregation.ballots import Ballots
from madjax.aggregation.em import Fit, Stopping, run_em

# The only smoothing, as in crowd-kit.
_FLOOR = 1e-10


@jax.jit
def dawid_skene(ballots: Ballots, stopping: Stopping) -> Fit:
    """A confusion matrix per annotator and question. The posterior is [N, Q, C]."""

    def confusion(counts: jax.Array) -> jax.Array:
        counts = jnp.maximum(counts, _FLOOR)
        return counts / of_annotator(ballots, sum_by_annotator(ballots, counts))

    return _fit(ballots, confusion, stopping)


@jax.jit
def one_coin(ballots: Ballots, stopping: Stopping) -> Fit:
    """One accuracy per annotator and question, with errors spread evenly."""
    says = cell_says(ballots)

    def confusion(counts: jax.Array) -> jax.Array:
        # Both are summed, since 1 - accuracy rounds to zero in float32.
        right, wrong = (
            of_annotator(ballots, sum_by_annotator(ballots, counts * part).sum(-1, keepdims=True))
            for part in (says, ~says)
        )
        chance = jnp.where(says, right, wrong / (says.shape[-1] - 1)) / (right + wrong)
        return jnp.maximum(chance, _FLOOR)

    return _fit(ballots, confusion, stopping)


def _fit(ballots: Ballots, confusion: Callable[[jax.Array], jax.Array], stopping: Stopping) -> Fit:
    def step(posterior: jax.Array, _: None) -> tuple[jax.Array, None]:
        log_prior = jnp.log(jnp.maximum(sum_items(posterior) / ballots.num_items, _FLOOR))
        log_confusion = jnp.log(confusion(sum_by_cell(ballots, posterior)))
        return e_step(ballots, log_prior, log_confusion), None

    return run_em(step, vote_shares(ballots), None, stopping)
