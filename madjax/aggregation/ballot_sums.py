"""The two sums over ballots that every model is made of, and the E-step. Axes are in ballots.py."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from madjax.aggregation.ballots import Ballots, Block
from madjax.aggregation.em import flat

_NEVER = -1e30  # unlike -inf, it can be taken from itself


def sum_by_cell(ballots: Ballots, of_item: jax.Array) -> jax.Array:
    """[N, Q, any] to [R, Q, any]: for each cell, the sum over the items of its votes."""
    if ballots.blocks.ticks is not None:
        return _sum_by_yes_and_no(ballots, of_item)

    def add_block(total: jax.Array, block: Block) -> jax.Array:
        rows = _whole_vectors(_take(flat(of_item), block.item))
        return _fold(lambda total, cell: _add(total, cell, rows), total, block.cell)

    each = of_item.shape[-1]
    start = _whole_vectors(jnp.zeros((len(ballots.cell_answer), each)))
    return _fold(add_block, start, ballots.blocks)[:, None, :each]


def sum_items(of_item: jax.Array) -> jax.Array:
    """[N, ...] to [...]. A CPU sums wide rows several times faster than narrow ones."""
    at_once = math.gcd(len(of_item), 32)
    wide = of_item.reshape(len(of_item) // at_once, -1).sum(0)
    return wide.reshape(at_once, -1).sum(0).reshape(of_item.shape[1:])


def sum_by_item(ballots: Ballots, of_cell: jax.Array, start: jax.Array | float = 0.0) -> jax.Array:
    """[R, Q, any] to [N, Q, any]: for each item, `start` plus the sum over its votes' cells."""
    # Merged with the padding, whatever computes `of_cell` would not be vectorised.
    of_cell = jax.lax.optimization_barrier(of_cell)
    with_empty = jnp.concatenate([of_cell, jnp.zeros_like(of_cell[:1])])

    def of_votes(block: Block, slot: int) -> jax.Array:
        cell = block.cell[slot]
        if block.ticks is None:
            return _take(with_empty, cell)
        yes = block.ticks[slot][..., None].astype(of_cell.dtype)
        return yes * _take(with_empty, cell + 1) + (1 - yes) * _take(with_empty, cell)

    def add_block(total: jax.Array, block: Block) -> jax.Array:
        # Written out slot by slot, XLA makes one pass; a sum along an axis is 30 times slower.
        rows = reduce(jnp.add, (of_votes(block, slot) for slot in range(len(block.cell))))
        return _add(total, block.item, flat(rows))

    total = jnp.full((len(ballots.counts), *of_cell.shape[1:]), start, of_cell.dtype)
    return _fold(add_block, flat(total), ballots.blocks).reshape(total.shape)


def sum_by_annotator(ballots: Ballots, of_cell: jax.Array) -> jax.Array:
    """[R, ...] to [A, ...]."""
    total = jnp.zeros((ballots.num_annotators, *of_cell.shape[1:]))
    return _add(total, ballots.cell_annotator, of_cell)


def of_annotator(ballots: Ballots, values: jax.Array) -> jax.Array:
    """[A, ...] to [R, ...]."""
    return _take(values, ballots.cell_annotator)


def cell_says(ballots: Ballots) -> jax.Array:
    """[R, 1, C] bool: the answer of each cell."""
    return ballots.cell_answer[:, None, None] == jnp.arange(ballots.counts.shape[-1])


def pinned(ballots: Ballots, belief: jax.Array) -> jax.Array:
    """`belief` [N, Q, C], with gold in the place of what it says about gold items."""
    free = ballots.allowed.all(-1, keepdims=True)
    return jnp.where(ballots.allowed, jnp.where(free, belief, 1), 0)


def vote_shares(ballots: Ballots) -> jax.Array:
    """The starting posterior."""
    votes = jnp.maximum(ballots.votes, 1)[:, None, None]
    return pinned(ballots, ballots.counts / votes)


def e_step(ballots: Ballots, log_prior: jax.Array, log_confusion: jax.Array) -> jax.Array:
    """Bayes' rule from [Q, C] and from [R, Q, C]: log P(the cell's answer | true answer)."""
    if log_prior.shape[-1] > 2:
        scores = sum_by_item(ballots, log_confusion, log_prior + ruled_out(ballots.allowed))
        return softmax(scores)
    # Two answers need only their log-odds, which halves the sum.
    log_odds = sum_by_item(ballots, jnp.diff(log_confusion), jnp.diff(log_prior))
    return pinned(ballots, jax.nn.sigmoid(log_odds * np.array([-1, 1])))


def ruled_out(allowed: jax.Array) -> jax.Array:
    """[N, Q, C] to add to log-probabilities."""
    return jnp.where(allowed, 0, _NEVER)


def softmax(scores: jax.Array) -> jax.Array:
    """Along the last axis. Gives zeros where all is ruled out, as for padding items."""
    rows = scores.reshape(-1, scores.shape[-1])
    weights = jnp.exp(rows - rows.max(1, keepdims=True, initial=_NEVER / 2))
    return (weights / (weights.sum(1, keepdims=True) + 1e-30)).reshape(scores.shape)


def fold_votes(
    ballots: Ballots, add: Callable[[jax.Array, Block], jax.Array], start: jax.Array
) -> jax.Array:
    """Hands `add` one slot of a block at a time, without the axis W. Empty slots get the item N."""

    def add_block(total: jax.Array, block: Block) -> jax.Array:
        def add_slot(total: jax.Array, cell: jax.Array, ticks: jax.Array | None) -> jax.Array:
            item = jnp.where(cell < len(ballots.cell_answer), block.item, len(ballots.counts))
            return add(total, Block(item, cell, ticks))

        return _fold(add_slot, total, block.cell, block.ticks)

    return _fold(add_block, start, ballots.blocks)


def _sum_by_yes_and_no(ballots: Ballots, of_item: jax.Array) -> jax.Array:
    """An annotator's two cells make one row."""
    _, questions, each = of_item.shape

    def add_block(total: jax.Array, block: Block) -> jax.Array:
        rows = _take(flat(of_item), block.item).reshape(-1, 1, questions, each)

        def add_slot(total: jax.Array, cell: jax.Array, ticks: jax.Array) -> jax.Array:
            yes = ticks[:, None, :, None].astype(rows.dtype)
            no_and_yes = jnp.abs(yes - jnp.array([1, 0])[:, None, None])
            return _add(total, cell >> 1, flat(no_and_yes * rows))

        return _fold(add_slot, total, block.cell, block.ticks)

    start = jnp.zeros((ballots.num_annotators, 2 * questions * each))
    return _fold(add_block, start, ballots.blocks).reshape(-1, questions, each)


def _fold(add: Callable[..., jax.Array], start: jax.Array, *stacked: Any) -> jax.Array:
    return jax.lax.scan(lambda total, parts: (add(total, *parts), None), start, stacked)[0]


def _take(values: jax.Array, index: jax.Array) -> jax.Array:
    return values.at[index].get(mode="clip", wrap_negative_indices=False)


def _add(total: jax.Array, index: jax.Array, values: jax.Array) -> jax.Array:
    return total.at[index].add(values, mode="drop", wrap_negative_indices=False)


def _whole_vectors(rows: jax.Array) -> jax.Array:
    """Pads rows to fill vector registers. XLA scatters 16 columns in under half the time of 10."""
    width = rows.shape[1]
    return jnp.pad(rows, ((0, 0), (0, -width % min(8, 1 << (width - 1).bit_length()))))
