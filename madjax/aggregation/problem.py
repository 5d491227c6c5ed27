"""What a model is given: votes with nothing unused, in an order that names cannot change."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.data.gold import Gold
from madjax.data.labels import distinct_sets
from madjax.data.votes import Votes


class Problem(NamedTuple):
    """Every item and annotator has a vote. Votes are sorted by item, annotator and answer."""

    item: np.ndarray  # [V]
    annotator: np.ndarray  # [V]
    answer: np.ndarray  # [V] index into `sets`
    sets: np.ndarray  # [S, K] bool
    num_items: int
    num_annotators: int
    gold: Gold
    exclusive: bool  # every answer has exactly one class; the last may stand for "none"


def pose(
    votes: Votes, gold: Gold, count_none: bool = False
) -> tuple[Problem, np.ndarray, np.ndarray]:
    """The problem, and the codes that its items and its classes have in `votes`.

    Where no answer has two labels the classes exclude each other, and an empty answer is one
    more class, which comes last and has no code. `count_none` adds that class to any data.
    """
    voted = np.bincount(votes.item, minlength=gold.item.max(initial=0) + 1) > 0
    place = np.cumsum(voted, dtype=np.int32) - 1
    gold = Gold(place[gold.item[voted[gold.item]]], gold.chosen[voted[gold.item]])
    sets, answer = distinct_sets(votes.chosen)

    answers = np.concatenate([sets, gold.chosen])
    classes = np.flatnonzero(answers.any(0))
    answers = answers[:, classes]
    exclusive = bool((answers.sum(1) <= 1).all())
    if (exclusive or count_none) and (len(classes) < 2 or not answers.any(1).all()):
        answers = np.column_stack([answers, ~answers.any(1)])

    item, annotator, answer = _in_nameless_order(place[votes.item], votes.annotator, answer)
    problem = Problem(
        item,
        annotator,
        answer,
        answers[: len(sets)],
        int(voted.sum()),
        int(annotator.max()) + 1,
        Gold(gold.item, answers[len(sets) :]),
        exclusive,
    )
    return problem, voted.nonzero()[0], classes


def count_ticks(group: np.ndarray, chosen: np.ndarray, num_groups: int) -> np.ndarray:
    """[groups, K]: how many of each group's votes chose each class."""
    num_classes = chosen.shape[1]
    vote, label = np.divmod(np.flatnonzero(chosen), max(num_classes, 1))
    cell = group[vote].astype(np.int64) * num_classes + label
    return np.bincount(cell, minlength=num_groups * num_classes).reshape(num_groups, num_classes)


def count_pairs(sets: np.ndarray, answer: np.ndarray) -> np.ndarray:
    """[K, K]: how many votes chose both classes."""
    return (sets.T * np.bincount(answer, minlength=len(sets)).astype(float)) @ sets


def _in_nameless_order(
    item: np.ndarray, annotator: np.ndarray, answer: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Numbers annotators by a hash of their votes, then sorts the votes.

    Sums then run in one order whatever the annotators are called. Otherwise rounding would differ,
    and EM can blow that up into another label where the evidence is balanced.
    """
    num_answers = int(answer.max()) + 1
    hashes = pd.util.hash_array(item.astype(np.int64) * num_answers + answer)
    # Whole numbers this small add up exactly, in any order.
    signature = np.bincount(annotator, (hashes >> np.uint64(36)) + 1.0)
    rank = np.argsort(np.argsort(-signature))
    shape = (int(item.max()) + 1, len(signature), num_answers)
    pair, answer = np.divmod(
        np.sort(np.ravel_multi_index((item, rank[annotator], answer), shape)), num_answers
    )
    return tuple(codes.astype(np.int32) for codes in (*np.divmod(pair, len(signature)), answer))
