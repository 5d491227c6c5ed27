"""Sparse votes on the device, and the two sums over them that every model is made of.

Axes: N items, A annotators, Q questions asked of each item, C answers to a question. Single-label
data is one question with an answer per class; multi-label data is a yes/no question per class.
A cell is one annotator's use of one answer, and there are R of them. A and R are rounded up.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from madjax.aggregation.problem import Problem, count_ticks

# Votes are summed a block at a time, so that temporary arrays stay in cache.
_BLOCK = 16384


class Block(NamedTuple):
    """Padding points past the last item and cell, so that sums drop it."""

    item: jax.Array  # [votes]
    cell: jax.Array  # [votes]; with `ticks`, the annotator's "no" cell, and "yes" is the next
    ticks: jax.Array | None  # [votes, Q] bool, for yes/no questions


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Ballots:
    blocks: Block  # with a leading axis of blocks
    cell_annotator: jax.Array  # [R]
    cell_answer: jax.Array  # [R]
    counts: jax.Array  # [N, Q, C] votes for each answer
    allowed: jax.Array  # [N, Q, C] bool; False where gold rules an answer out
    num_annotators: int = dataclasses.field(metadata={"static": True})


def one_question(problem: Problem) -> Ballots:
    """Ballots for classes that exclude each other. Only cells that occur exist."""
    num_classes = problem.sets.shape[1]
    label = problem.sets.argmax(1).take(problem.answer)
    cell, cells = pd.factorize(problem.annotator * np.int64(num_classes) + label, sort=True)
    counts = np.bincount(
        problem.item * np.int64(num_classes) + label, minlength=problem.num_items * num_classes
    ).reshape(-1, 1, num_classes)
    beyond = _padded_annotators(problem) * num_classes
    cells = pad(cells, padded_length(len(cells), 256), beyond)
    return _ballots(problem, cell, None, cells, counts, problem.gold.chosen[:, None])


def question_per_class(problem: Problem) -> Ballots:
    ticks = problem.sets.take(problem.answer, axis=0)
    yes = count_ticks(problem.item, ticks, problem.num_items)
    counts = np.stack([np.bincount(problem.item)[:, None] - yes, yes], -1)
    truth = np.stack([~problem.gold.chosen, problem.gold.chosen], -1)
    cells = np.arange(2 * _padded_annotators(problem))
    return _ballots(problem, 2 * problem.annotator, ticks, cells, counts, truth)


def sum_by_cell(ballots: Ballots, of_item: jax.Array) -> jax.Array:
    """[N, Q, any] to [R, Q, any]: for each cell, the sum over the items of its votes."""

    def add(total: jax.Array, block: Block) -> jax.Array:
        rows = of_item.take(block.item, axis=0, mode="clip")
        if block.ticks is None:
            return total.at[block.cell].add(rows, mode="drop")
        yes = rows * block.ticks[..., None]
        total = total.at[block.cell].add(rows - yes, mode="drop")
        return total.at[block.cell + 1].add(yes, mode="drop")

    return fold_blocks(ballots, add, jnp.zeros((len(ballots.cell_answer), *of_item.shape[1:])))


def sum_by_item(ballots: Ballots, of_cell: jax.Array) -> jax.Array:
    """[R, Q, any] to [N, Q, any]: for each item, the sum over the cells of its votes."""

    def add(total: jax.Array, block: Block) -> jax.Array:
        rows = of_cell.take(block.cell, axis=0, mode="clip")
        if block.ticks is not None:
            yes = of_cell.take(block.cell + 1, axis=0, mode="clip")
            rows = jnp.where(block.ticks[..., None], yes, rows)
        return total.at[block.item].add(rows, mode="drop", indices_are_sorted=True)

    return fold_blocks(ballots, add, jnp.zeros((len(ballots.counts), *of_cell.shape[1:])))


def sum_by_annotator(ballots: Ballots, of_cell: jax.Array) -> jax.Array:
    """[R, ...] to [A, ...]."""
    return jax.ops.segment_sum(of_cell, ballots.cell_annotator, ballots.num_annotators)


def fold_blocks(
    ballots: Ballots, add: Callable[[jax.Array, Block], jax.Array], start: jax.Array
) -> jax.Array:
    return jax.lax.scan(lambda total, block: (add(total, block), None), start, ballots.blocks)[0]


def cell_says(ballots: Ballots) -> jax.Array:
    """[R, 1, C] bool: the answer of each cell."""
    return ballots.cell_answer[:, None, None] == jnp.arange(ballots.counts.shape[-1])


def pinned(ballots: Ballots, belief: jax.Array) -> jax.Array:
    """`belief` [N, Q, C], with gold in the place of whatever it says about gold items."""
    return jnp.where(ballots.allowed.all(-1, keepdims=True), belief, ballots.allowed)


def vote_shares(ballots: Ballots) -> jax.Array:
    """The starting posterior."""
    return pinned(ballots, ballots.counts / ballots.counts.sum(-1, keepdims=True))


def e_step(ballots: Ballots, log_prior: jax.Array, log_confusion: jax.Array) -> jax.Array:
    """Bayes' rule from [Q, C] and from [R, Q, C]: log P(the cell's answer | true answer)."""
    scores = log_prior + sum_by_item(ballots, log_confusion)
    scores = jnp.where(ballots.allowed, scores, -jnp.inf)
    if scores.shape[-1] == 2:
        # On a CPU, a softmax along so short an axis would take half the round.
        return jax.nn.sigmoid((scores[..., 1:] - scores[..., :1]) * jnp.array([-1, 1]))
    return jax.nn.softmax(scores)


def pad(values: np.ndarray, length: int, filler: float) -> np.ndarray:
    padded = np.full((length, *values.shape[1:]), filler, values.dtype)
    padded[: len(values)] = values
    return padded


def padded_length(length: int, least: int) -> int:
    """Rounds up by at most a quarter or to `least`, so that like sizes share one compilation."""
    unit = max(1 << max(length.bit_length() - 3, 0), least)
    return -(-length // unit) * unit


def _ballots(
    problem: Problem,
    cell: np.ndarray,
    ticks: np.ndarray | None,
    cells: np.ndarray,
    counts: np.ndarray,
    truth: np.ndarray,
) -> Ballots:
    num_blocks = -(-len(cell) // _BLOCK)
    block = -(-len(cell) // num_blocks)

    def in_blocks(values: np.ndarray, filler: int) -> np.ndarray:
        return pad(values, num_blocks * block, filler).reshape(num_blocks, block, *values.shape[1:])

    allowed = np.ones(counts.shape, bool)
    allowed[problem.gold.item] = truth
    blocks = (
        in_blocks(problem.item, problem.num_items),
        in_blocks(cell.astype(np.int32), len(cells)),
        None if ticks is None else in_blocks(ticks, False),
    )
    annotator, answer, votes, allowed = jax.device_put(
        (*np.divmod(cells, counts.shape[-1]), counts.astype(np.float32), allowed)
    )
    on_device = Block(*jax.device_put(blocks))
    return Ballots(on_device, annotator, answer, votes, allowed, _padded_annotators(problem))


def _padded_annotators(problem: Problem) -> int:
    return padded_length(problem.num_annotators, 64)
