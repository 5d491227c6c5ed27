"""Sparse votes, laid out for the device.

Axes: N items, A annotators, Q questions asked of each item, C answers to a question. Single-label
data is one question with an answer per class; multi-label data is a yes/no question per class.
A cell is one annotator's use of one answer, and there are R of them. N, A and R are rounded up.

An item's votes fill one or more rows of W slots. Sums then touch an item once a row rather than
once a vote, which is several times faster.
"""

import dataclasses
from typing import NamedTuple

import jax
import numpy as np

from madjax.aggregation.padding import pad, padded_length
from madjax.aggregation.problem import Problem
from madjax.answers.ids import rank_numbers

# Rows are summed a block at a time, so that temporary arrays of this many numbers stay in cache.
_BLOCK = 1 << 19
_MOST_SLOTS, _ROW_COST_IN_SLOTS = 8, 2
# With so few votes the width hardly matters, and a fixed one saves compilations.
_FEW_VOTES, _SLOTS_FOR_FEW = 1 << 15, 4


class Block(NamedTuple):
    """An empty row has the item N and an empty slot the cell R, so that sums drop them."""

    item: jax.Array  # [rows]
    cell: jax.Array  # [W, rows]; with `ticks`, the annotator's "no" cell, and "yes" is the next
    # [W, rows, Q] of 0 and 1, for yes/no questions. Not bool, on which XLA would branch.
    ticks: jax.Array | None


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Ballots:
    """Padding items have no votes and no allowed answer. Models keep their posteriors at zero."""

    blocks: Block  # with a leading axis of blocks
    cell_annotator: jax.Array  # [R]
    cell_answer: jax.Array  # [R]
    votes: jax.Array  # [N] of each item
    counts: jax.Array  # [N, Q, C] votes for each answer; whole numbers for yes/no questions
    allowed: jax.Array  # [N, Q, C] bool; False where gold rules an answer out
    num_items: jax.Array  # without padding
    num_annotators: int = dataclasses.field(metadata={"static": True})


def one_question(problem: Problem) -> Ballots:
    """Ballots for classes that exclude each other. Only cells that occur exist."""
    num_classes = problem.sets.shape[1]
    label = problem.sets.argmax(1).astype(np.int32).take(problem.answer)
    beyond = _padded_annotators(problem) * num_classes
    cell, cells = rank_numbers(problem.annotator * np.int64(num_classes) + label)
    cells = pad(cells, padded_length(len(cells), 256), beyond)
    counts = np.zeros((_padded_items(problem), 1, num_classes), np.float32)
    np.add.at(counts.ravel(), problem.item * np.int64(num_classes) + label, np.float32(1))
    return _ballots(problem, cell, None, cells, counts, problem.gold.chosen[:, None])


def question_per_class(problem: Problem) -> Ballots:
    yes = pad(problem.ticks(), _padded_items(problem), 0)
    no = pad(problem.votes_per_item.astype(yes.dtype), len(yes), 0)[:, None] - yes
    counts = np.stack([no, yes], -1)
    truth = np.stack([~problem.gold.chosen, problem.gold.chosen], -1)
    cells = np.arange(2 * _padded_annotators(problem))
    return _ballots(problem, 2 * problem.annotator, problem.sets, cells, counts, truth)


def _ballots(
    problem: Problem,
    cell: np.ndarray,
    sets: np.ndarray | None,
    cells: np.ndarray,
    counts: np.ndarray,
    truth: np.ndarray,
) -> Ballots:
    item, filled = _rows(problem.votes_per_item, len(counts), max(_BLOCK // counts[0].size, 1))

    def in_slots(values: np.ndarray, filler: int) -> np.ndarray:
        slots = np.full(filled.shape, filler, np.int32)
        slots[filled] = values
        return slots.swapaxes(1, 2)

    ticks = None if sets is None else sets.view(np.uint8).take(in_slots(problem.answer, 0), axis=0)
    blocks = Block(*jax.device_put((item, in_slots(cell, len(cells)), ticks)))
    allowed = np.zeros(counts.shape, bool)
    allowed[: problem.num_items] = True
    allowed[problem.gold.item] = truth
    of_cell = np.divmod(cells, counts.shape[-1])
    per_item = pad(problem.votes_per_item.astype(np.float32), len(counts), 0)
    annotator, answer, votes, counted, allowed, num_items = jax.device_put(
        (*of_cell, per_item, counts, allowed, np.int32(problem.num_items))
    )
    return Ballots(
        blocks, annotator, answer, votes, counted, allowed, num_items, _padded_annotators(problem)
    )


def _rows(votes: np.ndarray, no_item: int, most_in_block: int) -> tuple[np.ndarray, np.ndarray]:
    """From each item's number of votes: items [blocks, rows], filled slots [blocks, rows, W]."""
    width = _SLOTS_FOR_FEW if votes.sum() <= _FEW_VOTES else _cheapest_width(votes)
    rows = -(-votes // width)
    ends = rows.cumsum()
    padded = padded_length(int(ends[-1]), 128)
    num_blocks = -(-padded // most_in_block)
    shape = (num_blocks, -(-padded // num_blocks))
    item = pad(np.arange(len(votes), dtype=np.int32).repeat(rows), shape[0] * shape[1], no_item)
    used = np.where(item < no_item, width, 0)
    used[ends - 1] = votes - (rows - 1) * width
    return item.reshape(shape), np.tri(width + 1, width, -1, bool).take(used.reshape(shape), 0)


def _cheapest_width(votes: np.ndarray) -> int:
    items = np.bincount(votes)
    sizes, widths = items.nonzero()[0], np.arange(1, _MOST_SLOTS + 1)
    rows = -(-sizes // widths[:, None]) @ items[sizes]
    return int(widths[np.argmin(rows * (widths + _ROW_COST_IN_SLOTS))])


def _padded_items(problem: Problem) -> int:
    return padded_length(problem.num_items, 128)


def _padded_annotators(problem: Problem) -> int:
    return padded_length(problem.num_annotators, 64)
