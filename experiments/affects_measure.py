"""The multiple-affects paper's measure: how close a few annotators get to the shares of all."""

import numpy as np

from madjax.aggregation.aggregators import estimate, estimate_shares
from madjax.answers.votes import Votes
from madjax.questions import MULTI_LABEL

GROUP_SIZES = (3, 5, 10)
# Rows of the tables, and the methods behind them.
PAPER_MODELS = {"I-DS": "ids", "D-DS": "dds", "Sen AD-DS": "adds_item", "Exp AD-DS": "adds_shared"}
MODELS = PAPER_MODELS | {"Vote share": "vote", "auto": "auto"}
# As printed by Duan, Oyama, Sato and Kurihara, for each of the group sizes.
PAPER_TABLE_4 = {
    "I-DS": (0.738, 0.772, 0.832),
    "D-DS": (0.670, 0.675, 0.726),
    "Sen AD-DS": (0.673, 0.694, 0.721),
    "Exp AD-DS": (0.702, 0.729, 0.749),
}
PAPER_TABLE_5 = {
    "I-DS": (0.824, 0.776, 0.762),
    "D-DS": (0.815, 0.847, 0.828),
    "Sen AD-DS": (0.805, 0.838, 0.752),
    "Exp AD-DS": (0.782, 0.793, 0.723),
}


def places(votes: Votes, seed: int, fresh_order: bool) -> np.ndarray:
    """[V] each vote's place in a random order of its item's annotators.

    The order is drawn for each item anew, or once for all; the paper does not say which.
    """
    random = np.random.default_rng(seed)
    if fresh_order:
        keys = random.random(len(votes.item))
    else:
        keys = random.random(votes.annotator.max() + 1)[votes.annotator]
    order = np.lexsort((keys, votes.item))
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.searchsorted(votes.item[order], votes.item[order])
    return place


def select(votes: Votes, kept: np.ndarray) -> Votes:
    return Votes(*(part[kept] for part in votes))


def scores(votes: Votes, num_items: int, method: str) -> np.ndarray:
    """What a method offers for this measure: shares where it has them, else probabilities."""
    if method in ("vote", "auto"):
        return estimate_shares(votes, num_items, MULTI_LABEL, method)
    return estimate(votes, num_items, MULTI_LABEL, method).probabilities


def cosines(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row; zero where a row is all zeros."""
    first, second = first.astype(float), second.astype(float)
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return (first * second).sum(1) / np.where(lengths > 0, lengths, 1)


def accuracy(votes: Votes, method: str, size: int, place: np.ndarray) -> np.ndarray:
    """[N] each item's mean cosine over its groups of `size`, with one fit per group."""
    num_items = int(votes.item.max()) + 1
    reference = scores(votes, num_items, "vote")
    groups = (select(votes, place // size == group) for group in range((place.max() + 1) // size))
    return np.mean([cosines(scores(group, num_items, method), reference) for group in groups], 0)
