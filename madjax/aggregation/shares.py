"""The model behind `auto`'s shares: what fraction of all annotators would tick each class.

A vote is the crowd's mean, plus the annotator's offset, plus the item's deviation times the
annotator's reliability, plus noise. That linear model gives one estimate. A second puts a
correlated normal prior on the shares' log-odds, and so knows that most shares are near zero.
Their mean is then smoothed over items with like votes, which finds clusters that no normal prior
holds. All ballots here have a yes/no question per class.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from madjax.aggregation.ballot_sums import fold_votes
from madjax.aggregation.ballots import Ballots, Block
from madjax.aggregation.em import Fit, Stopping, run_em
from madjax.aggregation.logit_normal import logit_normal_shares
from madjax.aggregation.moments import Axes, Moments

# Strengths of priors, in votes.
_LENIENCY, _OFFSET, _RELIABILITY = 10.0, 15.0, 40.0
_RELIABILITY_RANGE = (0.05, 2.0)
# Items that stand for all, the votes that their mean is worth, and an item's own weight among them.
_NEIGHBOURS, _NEIGHBOUR_VOTES, _OWN_WEIGHT = 256, 6.0, 0.1
_ITEMS_AT_ONCE = 1024


class _Linear(NamedTuple):
    """Annotators' effects, and each item's votes with those effects taken out."""

    reliability: jax.Array  # [A, 1]
    offset: jax.Array  # [A, K]
    # [N, K + 1] sums over votes: of reliability * (vote - mean - offset), then of reliability²
    sums: jax.Array


@jax.jit
@jax.default_matmul_precision("highest")  # accelerators would drop digits
def expected_shares(linear: Fit, num_items: jax.Array, moments: Moments, stopping: Stopping) -> Fit:
    """Shares [N, K] from `fit_linear`'s result. Needing no ballots, it can have their memory."""
    deviation, votes = _split(linear.parameters.sums)
    ticks = jnp.clip(moments.mean * votes + deviation, 0, votes)
    sparse = logit_normal_shares(ticks, votes, num_items, moments, stopping)
    shares = (jnp.clip(moments.mean + linear.posterior, 0, 1) + sparse.posterior) / 2
    smoothed = _from_neighbours(shares, ticks, votes, num_items)
    return sparse._replace(posterior=(shares + smoothed) / 2, parameters=None)


def _from_neighbours(
    shares: jax.Array, ticks: jax.Array, votes: jax.Array, num_items: jax.Array
) -> jax.Array:
    """Shrinks each item's votes towards the shares of the items that would explain them best."""
    picked = jnp.arange(min(_NEIGHBOURS, len(shares))) * -(-num_items // _NEIGHBOURS)
    others = shares[picked]

    def logs(of: jax.Array) -> jax.Array:
        return jnp.log(jnp.clip(jnp.hstack([of, 1 - of]), 1e-3, 1 - 1e-3))

    def smooth(item: jax.Array, own: jax.Array, ticks: jax.Array, votes: jax.Array) -> jax.Array:
        said = jnp.hstack([ticks, votes - ticks])
        barred = (picked == item) | (picked >= num_items)
        scores = jnp.where(barred, -jnp.inf, said @ of_others)
        own_score = (said * logs(own)).sum(1, keepdims=True) + math.log(_OWN_WEIGHT)
        best = jnp.maximum(scores.max(1, keepdims=True), own_score)
        weights, own_weight = jnp.exp(scores - best), jnp.exp(own_score - best)
        prior = (weights @ others + own_weight * own) / (weights.sum(1, keepdims=True) + own_weight)
        return (ticks + _NEIGHBOUR_VOTES * prior) / (votes + _NEIGHBOUR_VOTES)

    of_others = logs(others).T
    return _in_blocks(smooth, jnp.arange(len(shares))[:, None], shares, ticks, votes)


def _in_blocks(function: Callable[..., jax.Array], *of_item: jax.Array) -> jax.Array:
    """Applies a function to a few items at a time, so that its temporary arrays are small."""
    length = len(of_item[0])
    size = math.gcd(length, _ITEMS_AT_ONCE)
    blocks = [values.reshape(-1, size, values.shape[1]) for values in of_item]
    return jax.lax.map(lambda block: function(*block), blocks).reshape(length, -1)


def _centred(block: Block, mean: np.ndarray) -> jax.Array:
    if block.ticks is None:
        raise ValueError("shares need ballots with a question per class")
    return block.ticks - mean


@jax.jit
@jax.default_matmul_precision("highest")
def fit_linear(ballots: Ballots, moments: Moments, stopping: Stopping) -> Fit:
    """The posterior is each item's deviation from the mean.

    An annotator is judged against what the item's other votes predict, never against their own.
    Gold plays no part: it says what is true, not what people tick.
    """
    mean, num_annotators = moments.mean, ballots.num_annotators
    predict = partial(_predict, moments.axes)
    given = jnp.bincount(ballots.blocks.cell.ravel() // 2, length=num_annotators)[:, None]

    def predict_all(sums: jax.Array) -> jax.Array:
        return _in_blocks(lambda block: predict(*_split(block)), sums)

    def parts(model: _Linear, block: Block) -> tuple[jax.Array, jax.Array]:
        annotator = block.cell // 2
        return model.reliability[annotator], _centred(block, mean) - model.offset[annotator]

    def step(_: jax.Array, model: _Linear) -> tuple[jax.Array, _Linear]:
        def judge(total: jax.Array, block: Block) -> jax.Array:
            reliability, vote = parts(model, block)
            deviation, votes = _split(model.sums[block.item])
            others = predict(deviation - reliability * vote, jnp.maximum(votes - reliability**2, 0))
            excess = _centred(block, mean) - reliability * others
            rows = jnp.column_stack([excess, (vote * others).sum(1), (others**2).sum(1)])
            return total.at[block.cell // 2].add(rows, mode="drop")

        sums = fold_votes(ballots, judge, jnp.zeros((num_annotators, len(mean) + 2)))
        model = model._replace(
            reliability=_reliability(sums[:, -2:-1], sums[:, -1:], given),
            offset=_offsets(sums[:, :-2], given, mean),
        )

        def weigh(total: jax.Array, block: Block) -> jax.Array:
            reliability, vote = parts(model, block)
            rows = reliability * jnp.column_stack([vote, reliability])
            return total.at[block.item].add(rows, mode="drop")

        sums = fold_votes(ballots, weigh, jnp.zeros_like(model.sums))
        return predict_all(sums), model._replace(sums=sums)

    votes = ballots.votes[:, None]
    sums = jnp.hstack([ballots.counts[..., 1] - votes * mean, votes])
    start = _Linear(jnp.ones(given.shape), jnp.zeros((num_annotators, len(mean))), sums)
    return run_em(step, predict_all(sums), start, stopping)


def _split(sums: jax.Array) -> tuple[jax.Array, jax.Array]:
    return sums[:, :-1], sums[:, -1:]


def _predict(axes: Axes, deviation: jax.Array, votes: jax.Array) -> jax.Array:
    """The best linear estimate of an item's deviation, from the sum and the number of its votes."""
    return (deviation @ axes.to_axes * axes.signal / (1 + votes * axes.signal)) @ axes.from_axes


def _reliability(agreement: jax.Array, evidence: jax.Array, given: jax.Array) -> jax.Array:
    """[A, 1]: the slope of an annotator's votes on the others', with mean one over all votes."""
    typical = jnp.maximum(agreement.sum(), 1e-6) / (evidence.sum() + 1e-6)
    prior = _RELIABILITY * (evidence.sum() / given.sum() + 1e-6)
    slope = (agreement + prior * typical) / (evidence + prior) / typical
    slope = jnp.clip(slope, *_RELIABILITY_RANGE)
    return slope * given.sum() / (given * slope).sum()


def _offsets(excess: jax.Array, given: jax.Array, mean: np.ndarray) -> jax.Array:
    """[A, K]: a leniency that scales all classes alike, plus a liking for each."""
    leniency = excess.sum(1, keepdims=True) / (given + _LENIENCY) * mean / mean.sum()
    return leniency + (excess - given * leniency) / (given + _OFFSET)
