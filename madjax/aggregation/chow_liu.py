"""Chow-Liu trees over labels, and the label sets that they make likely (Chow and Liu, 1968)."""

from typing import NamedTuple

import numpy as np

from madjax.aggregation.problem import Problem, count_pairs

MOST_SETS_PER_ITEM = 64
_CELLS_PER_BLOCK = 1 << 19


class Tree(NamedTuple):
    """Each [trees, K]. Label 0 is the root and its own parent; parents come before children."""

    child: np.ndarray
    parent: np.ndarray


class Candidates(NamedTuple):
    """The label sets that each item may truly have, sorted by item."""

    item: np.ndarray  # [M]
    chosen: np.ndarray  # [M, K] bool
    weight: np.ndarray  # [M], proportional within an item to the starting posterior


def dependence_tree(pairs: np.ndarray, votes: np.ndarray) -> Tree:
    """Maximum spanning trees under mutual information, by Prim's algorithm; ties go by index.

    `pairs` [trees, K, K] counts the votes that chose both labels, out of `votes` [trees].
    """
    information = _mutual_information(pairs / votes[:, None, None]).round(12)
    trees = np.arange(len(pairs))
    child, parent, nearest = np.zeros((3, *pairs.shape[:2]), int)
    gain = information[:, 0].copy()
    gain[:, 0] = -np.inf
    for step in range(1, pairs.shape[1]):
        child[:, step] = joined = gain.argmax(1)
        parent[:, step] = nearest[trees, joined]
        gain[trees, joined] = -np.inf
        closer = (information[trees, joined] > gain) & np.isfinite(gain)
        gain = np.where(closer, information[trees, joined], gain)
        nearest = np.where(closer, joined[:, None], nearest)
    return Tree(child, parent)


def shared_tree(sets: np.ndarray, answer: np.ndarray) -> Tree:
    """One tree from all votes."""
    return dependence_tree(count_pairs(sets, answer)[None], np.array([len(answer)]))


def tree_candidates(problem: Problem, shared: bool) -> Candidates:
    """Each item's likeliest sets under a tree whose factors come from the item's own votes."""
    tree = shared_tree(problem.sets, problem.answer) if shared else None
    num_classes = problem.sets.shape[1]
    starts = np.searchsorted(problem.item, np.arange(problem.num_items + 1))
    block = max(_CELLS_PER_BLOCK // num_classes**2, 1)
    parts = []
    for first in range(0, problem.num_items, block):
        bounds = starts[first : first + block + 1]
        ticks = problem.sets[problem.answer[bounds[0] : bounds[-1]]]
        pairs = np.add.reduceat(
            ticks[:, :, None] & ticks[:, None], bounds[:-1] - bounds[0], dtype=np.int32
        )
        votes = np.diff(bounds)
        found = _likeliest_sets(pairs, votes, tree or dependence_tree(pairs, votes))
        parts.append(found._replace(item=found.item + first))
    return Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def _likeliest_sets(pairs: np.ndarray, votes: np.ndarray, tree: Tree) -> Candidates:
    """A beam search down the tree, which is exact while an item has few enough possible sets."""
    item, weight = np.arange(len(pairs)), np.ones(len(pairs))
    chosen = np.zeros(pairs.shape[:2], bool)
    children, parents = (np.broadcast_to(part, chosen.shape) for part in tree)
    for step in range(pairs.shape[1]):
        child, parent = children[item, step], parents[item, step]
        ticked, among = pairs[item, child, child], votes[item]
        if step:
            has_parent = chosen[np.arange(len(item)), parent]
            both, with_parent = pairs[item, child, parent], pairs[item, parent, parent]
            ticked = np.where(has_parent, both, ticked - both)
            among = np.where(has_parent, with_parent, among - with_parent)
        weight = (weight * np.stack([among - ticked, ticked]) / among).T.ravel()
        kept = _heaviest(np.repeat(item, 2), weight)
        source, tick = np.divmod(kept, 2)
        item, weight, chosen = item[source], weight[kept], chosen[source]
        chosen[np.arange(len(item)), child[source]] = tick
    return Candidates(item, chosen, weight)


def _heaviest(item: np.ndarray, weight: np.ndarray) -> np.ndarray:
    possible = weight.nonzero()[0]
    order = possible[np.lexsort((-weight[possible], item[possible]))]
    rank = np.arange(len(order)) - np.searchsorted(item[order], item[order])
    return order[rank < MOST_SETS_PER_ITEM]


def _mutual_information(both: np.ndarray) -> np.ndarray:
    first = np.diagonal(both, axis1=1, axis2=2)[:, :, None]
    second = first.swapaxes(1, 2)

    def entropy(*shares: np.ndarray) -> np.ndarray:
        return -np.sum([p * np.log(np.maximum(p, 1e-30)) * (p > 1e-12) for p in shares], axis=0)

    joint = entropy(both, first - both, second - both, 1 - first - second + both)
    return entropy(first, 1 - first) + entropy(second, 1 - second) - joint
