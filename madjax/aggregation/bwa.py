"""The Bayesian weighted average of Li, Rubinstein and Cohn (WWW 2019)."""

import jax
import jax.numpy as jnp

from madjax.aggregation.ballot_sums import (
    cell_says,
    of_annotator,
    pinned,
    sum_by_annotator,
    sum_by_cell,
    sum_by_item,
    vote_shares,
)
from madjax.aggregation.ballots import Ballots
from madjax.aggregation.em import Fit, Stopping, normalise, run_em

_PRIOR_VOTES = 15.0
_WEIGHT_OF_MEAN = 1.0
_LEAST_PRIOR_ERROR = 1e-12  # unanimous votes would give infinite weights


@jax.jit
def bwa(ballots: Ballots, stopping: Stopping) -> Fit:
    """Scores [N, Q, C] that sum to one. They rank answers, and are no posterior."""
    says = cell_says(ballots)
    start = vote_shares(ballots)
    votes = jnp.broadcast_to(ballots.votes[:, None, None], start[..., :1].shape)
    votes_given = sum_by_annotator(ballots, sum_by_cell(ballots, jnp.ones_like(votes)))
    error = (votes * start * (1 - start)).sum(0) / votes.sum(0)
    prior_error = _PRIOR_VOTES * 4 * (1 - 1 / start.shape[-1]) * error
    prior_error = jnp.maximum(prior_error, _LEAST_PRIOR_ERROR)

    def step(score: jax.Array, _: None) -> tuple[jax.Array, None]:
        errors = sum_by_cell(ballots, jnp.concatenate([score, 1 - score], -1) ** 2)
        if_not_said, if_said = jnp.split(errors, 2, -1)
        errors = sum_by_annotator(ballots, jnp.where(says, if_said, if_not_said))
        weight = of_annotator(ballots, (_PRIOR_VOTES + votes_given) / (prior_error + errors))
        sums = sum_by_item(ballots, jnp.concatenate([weight * says, weight], -1))
        in_favour, in_all = jnp.split(sums, 2, -1)
        mean = score.sum(0) / ballots.num_items
        score = (_WEIGHT_OF_MEAN * mean + in_favour) / (_WEIGHT_OF_MEAN + in_all)
        return pinned(ballots, score), None

    fit = run_em(step, start, None, stopping)
    return fit._replace(posterior=pinned(ballots, normalise(fit.posterior)))
