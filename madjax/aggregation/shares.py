"""The model behind `auto`'s shares: what fraction of all annotators would tick each class.

A vote is the crowd's mean, plus the annotator's offset, plus the item's deviation times the
annotator's reliability, plus noise. That linear model gives one estimate. A second puts a
correlated normal prior on the shares' log-odds, and so knows that most shares are near zero.
Their mean is then smoothed over items with like votes, which finds clusters that no normal prior
holds. All ballots here have a yes/no question per class.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp

from madjax.aggregation.ballots import Ballots, Block
from madjax.aggregation.em import Fit, Stopping, run_em
from madjax.aggregation.logit_normal import logit_normal_shares
from madjax.aggregation.sums import fold_votes

# Strengths of priors, in votes.
_AGREEMENT, _LENIENCY, _OFFSET, _RELIABILITY = 4.0, 10.0, 15.0, 40.0
# Positive items after which a pair of classes' own covariance weighs as much as the common one.
_COVARIANCE = 6.0
_LEAST_VARIANCE = 1e-5
_RELIABILITY_RANGE = (0.05, 2.0)
# Items that stand for all, the votes that their mean is worth, and an item's own weight among them.
_NEIGHBOURS, _NEIGHBOUR_VOTES, _OWN_WEIGHT = 256, 6.0, 0.1


class _Moments(NamedTuple):
    mean: jax.Array  # [K]
    between: jax.Array  # [K, K] covariance of the items' true shares
    within: jax.Array  # [K, K] covariance of one item's votes


class _Linear(NamedTuple):
    """Annotators' effects, and each item's votes with those effects taken out."""

    reliability: jax.Array  # [A, 1]
    offset: jax.Array  # [A, K]
    deviation: jax.Array  # [N, K] sum over votes of reliability * (vote - mean - offset)
    votes: jax.Array  # [N, 1] sum over votes of reliability²


@jax.jit
@jax.default_matmul_precision("highest")  # accelerators would drop digits
def expected_shares(ballots: Ballots, stopping: Stopping) -> Fit:
    """The posterior is [N, K]. Gold plays no part: it says what is true, not what people tick."""
    moments = _moments(ballots)
    linear = _fit_linear(ballots, moments, stopping)
    *_, deviation, votes = linear.parameters
    ticks = jnp.clip(moments.mean * votes + deviation, 0, votes)
    spread, num_items = jnp.trace(moments.between), ballots.num_items
    sparse = logit_normal_shares(ticks, votes, num_items, moments.mean, spread, stopping)
    shares = (jnp.clip(moments.mean + linear.posterior, 0, 1) + sparse.posterior) / 2
    return Fit(
        (shares + _from_neighbours(shares, ticks, votes, num_items)) / 2,
        None,
        linear.rounds + sparse.rounds,
        linear.converged & sparse.converged,
    )


def _from_neighbours(
    shares: jax.Array, ticks: jax.Array, votes: jax.Array, num_items: jax.Array
) -> jax.Array:
    """Shrinks each item's votes towards the shares of the items that would explain them best."""
    picked = jnp.arange(min(_NEIGHBOURS, len(shares))) * -(-num_items // _NEIGHBOURS)
    others = shares[picked]

    def log_likelihood(of: jax.Array, ticks: jax.Array, votes: jax.Array) -> jax.Array:
        of = jnp.clip(of, 1e-3, 1 - 1e-3)
        return jnp.log(of) @ ticks + jnp.log1p(-of) @ (votes - ticks)

    def smooth(row: tuple[jax.Array, ...]) -> jax.Array:
        item, own, ticks, votes = row
        barred = (picked == item) | (picked >= num_items)
        scores = log_likelihood(others, ticks, votes) + jnp.where(barred, -jnp.inf, 0)
        own_score = log_likelihood(own, ticks, votes) + jnp.log(_OWN_WEIGHT)
        weights = jax.nn.softmax(jnp.append(scores, own_score))
        prior = weights[:-1] @ others + weights[-1] * own
        return (ticks + _NEIGHBOUR_VOTES * prior) / (votes + _NEIGHBOUR_VOTES)

    return jax.lax.map(smooth, (jnp.arange(len(shares)), shares, ticks, votes), batch_size=1024)


def _moments(ballots: Ballots) -> _Moments:
    """Two different votes on one item share only the item, so their covariance is `between`."""
    ticks, votes = ballots.counts[..., 1], ballots.counts[:, 0].sum(-1)
    mean = (ticks.sum(0) + 0.5) / (votes.sum() + 1)
    # As in Krippendorff's alpha, each vote weighs the same however many partners it has.
    per_pair = jnp.where(votes > 1, 1 / jnp.maximum(votes - 1, 1), 0)

    def add(total: jax.Array, block: Block) -> jax.Array:
        centred = _centred(block, mean)
        weights = jnp.stack([jnp.ones_like(votes), per_pair])
        weights = weights.take(block.item, axis=1, mode="fill", fill_value=0)
        return total + (weights[:, None] * centred.T) @ centred

    squares, own_pairs = fold_votes(ballots, add, jnp.zeros((2, len(mean), len(mean))))
    total = squares / votes.sum()
    summed = ticks - votes[:, None] * mean
    pairs = (summed.T * per_pair) @ summed - own_pairs
    between = (pairs + _AGREEMENT * total / 2) / (votes @ (votes > 1) + _AGREEMENT)
    return _Moments(
        mean, *(_shrink(c, mean, ballots.num_items) for c in (between, total - between))
    )


def _centred(block: Block, mean: jax.Array) -> jax.Array:
    if block.ticks is None:
        raise ValueError("shares need ballots with a question per class")
    return block.ticks - mean


def _shrink(covariance: jax.Array, mean: jax.Array, num_items: jax.Array) -> jax.Array:
    """Pulls rare classes' entries towards one pattern for all classes, then makes it definite."""
    eye = jnp.eye(len(mean))
    both = jnp.outer(mean, mean)
    common = sum(
        pattern * (covariance * part).sum() / jnp.maximum(pattern.sum(), 1e-12)
        for part, pattern in ((eye, eye * mean * (1 - mean)), (1 - eye, (1 - eye) * both))
    )
    positives = num_items * jnp.sqrt(both)
    shrunk = (positives * covariance + _COVARIANCE * common) / (positives + _COVARIANCE)
    values, vectors = jnp.linalg.eigh(shrunk)
    return vectors * jnp.maximum(values, _LEAST_VARIANCE) @ vectors.T


def _fit_linear(ballots: Ballots, moments: _Moments, stopping: Stopping) -> Fit:
    """The posterior is each item's deviation from the mean.

    An annotator is judged against what the item's other votes predict, never against their own.
    """
    mean, num_annotators = moments.mean, ballots.num_annotators
    predict = _predictor(moments)
    given = jnp.bincount(ballots.blocks.cell.ravel() // 2, length=num_annotators)[:, None]

    def parts(model: _Linear, block: Block) -> tuple[jax.Array, jax.Array]:
        annotator = block.cell // 2
        return model.reliability[annotator], _centred(block, mean) - model.offset[annotator]

    def step(_: jax.Array, model: _Linear) -> tuple[jax.Array, _Linear]:
        def judge(total: jax.Array, block: Block) -> jax.Array:
            reliability, vote = parts(model, block)
            deviation, votes = model.deviation[block.item], model.votes[block.item]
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
            return total.at[block.item].add(rows, mode="drop", indices_are_sorted=True)

        sums = fold_votes(ballots, weigh, jnp.zeros((len(model.votes), len(mean) + 1)))
        model = model._replace(deviation=sums[:, :-1], votes=sums[:, -1:])
        return predict(model.deviation, model.votes), model

    votes = ballots.counts[:, :1].sum(-1)
    deviation = ballots.counts[..., 1] - votes * mean
    start = _Linear(jnp.ones(given.shape), jnp.zeros((num_annotators, len(mean))), deviation, votes)
    return run_em(step, predict(deviation, votes), start, stopping)


def _predictor(moments: _Moments) -> Callable[[jax.Array, jax.Array], jax.Array]:
    """The best linear estimate of an item's deviation, from the sum and the number of its votes."""
    # Along these axes both covariances are diagonal, so no item needs a solve of its own.
    root = jnp.linalg.cholesky(moments.within)
    whiten = jnp.linalg.inv(root)
    signal, rotation = jnp.linalg.eigh(whiten @ moments.between @ whiten.T)
    signal, to_axes, from_axes = jnp.maximum(signal, 0), whiten.T @ rotation, (root @ rotation).T
    return lambda deviation, votes: (
        (deviation @ to_axes * signal / (1 + votes * signal)) @ from_axes
    )


def _reliability(agreement: jax.Array, evidence: jax.Array, given: jax.Array) -> jax.Array:
    """[A, 1]: the slope of an annotator's votes on the others', with mean one over all votes."""
    typical = jnp.maximum(agreement.sum(), 1e-6) / (evidence.sum() + 1e-6)
    prior = _RELIABILITY * (evidence.sum() / given.sum() + 1e-6)
    slope = (agreement + prior * typical) / (evidence + prior) / typical
    slope = jnp.clip(slope, *_RELIABILITY_RANGE)
    return slope * given.sum() / (given * slope).sum()


def _offsets(excess: jax.Array, given: jax.Array, mean: jax.Array) -> jax.Array:
    """[A, K]: a leniency that scales all classes alike, plus a liking for each."""
    leniency = excess.sum(1, keepdims=True) / (given + _LENIENCY) * mean / mean.sum()
    return leniency + (excess - given * leniency) / (given + _OFFSET)
