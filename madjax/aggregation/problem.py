"""What a model is given: votes with nothing unused, in an order that names cannot change."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from madjax.answers.gold import Gold
from madjax.answers.labels import distinct_sets
from madjax.answers.repeats import CodedRows, sort_rows
from madjax.answers.votes import Votes

_SLICE = 1 << 16


class Problem(NamedTuple):
    """Every item and annotator has a vote. Votes are sorted by item, annotator and answer."""

    item: np.ndarray  # [V]
    annotator: np.ndarray  # [V]
    answer: np.ndarray  # [V] index into `sets`
    sets: np.ndarray  # [S, K] bool
    votes_per_item: np.ndarray  # [N]
    num_annotators: int
    gold: Gold
    exclusive: bool  # every answer has exactly one class; the last may stand for "none"

    @property
    def num_items(self) -> int:
        return len(self.votes_per_item)

    def ticks(self) -> np.ndarray:
        """[N, K] each item's votes for each class, in 16 bits where they fit."""
        dtype = np.promote_types(np.min_scalar_type(self.votes_per_item.max()), np.uint16)
        return count_ticks(self.item, self.sets.take(self.answer, axis=0), self.num_items, dtype)


def pose(
    votes: Votes, gold: Gold, exclusive: bool, count_none: bool = False
) -> tuple[Problem, np.ndarray, np.ndarray]:
    """The problem, and the codes that its items and its classes have in `votes`.

    Where the classes are `exclusive`, an empty answer is one more class, which comes last and has
    no code. `count_none` adds that class to any data.
    """
    per_item = np.bincount(votes.item, minlength=gold.item.max(initial=0) + 1)
    voted = per_item > 0
    place = np.cumsum(voted, dtype=np.int32) - 1
    gold = Gold(place[gold.item[voted[gold.item]]], gold.chosen[voted[gold.item]])
    sets, answer = distinct_sets(votes.chosen)

    answers = np.concatenate([sets, gold.chosen])
    classes = np.flatnonzero(answers.any(0))
    answers = answers[:, classes]
    if (exclusive or count_none) and (len(classes) < 2 or not answers.any(1).all()):
        answers = np.column_stack([answers, ~answers.any(1)])

    item = votes.item if voted.all() else place.take(votes.item)
    _, annotator, answer, _ = _in_nameless_order(CodedRows(item, votes.annotator, answer, sets))
    problem = Problem(
        item,
        annotator,
        answer,
        answers[: len(sets)],
        per_item[voted],
        int(annotator.max()) + 1,
        Gold(gold.item, answers[len(sets) :]),
        exclusive,
    )
    return problem, voted.nonzero()[0], classes


def count_ticks(
    group: np.ndarray,
    chosen: np.ndarray,
    num_groups: int,
    dtype: DTypeLike = np.int64,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """[groups, K]: how many of each group's votes, or how much weight, chose each class."""
    num_classes = chosen.shape[1]
    counts = np.zeros((num_groups, num_classes), dtype)
    one = counts.dtype.type(1)
    for part in slices(len(group)):
        vote, label = np.divmod(np.flatnonzero(chosen[part]), max(num_classes, 1))
        place = group[part].take(vote) * np.int64(num_classes) + label
        np.add.at(counts.ravel(), place, one if weights is None else weights[part].take(vote))
    return counts


def count_pairs(
    sets: np.ndarray, answer: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """[K, K]: how many votes chose both classes."""
    given = np.bincount(answer, weights, len(sets)).astype(float)
    pairs = np.zeros((sets.shape[1], sets.shape[1]))
    for part in slices(len(sets), sets.shape[1]):
        pairs += (sets[part].T * given[part]) @ sets[part]
    return pairs


def _in_nameless_order(rows: CodedRows) -> CodedRows:
    """Numbers annotators by a hash of their votes, then sorts each item's annotators and answers.

    Sums then run in one order whatever the annotators are called. Otherwise rounding would differ,
    and EM can blow that up into another label where the evidence is balanced.
    """
    item, annotator, answer, _ = rows
    answer_bits = int(answer.max()).bit_length()
    signature = np.zeros(int(annotator.max()) + 1, np.uint64)
    for part in slices(len(item)):
        hashes = pd.util.hash_array(item[part].astype(np.int64) << answer_bits | answer[part])
        np.add.at(signature, annotator[part], hashes | np.uint64(1))
    # Those without votes have the signature zero, and so come last.
    rank = np.argsort(np.argsort(~signature)).astype(np.int32)
    return sort_rows(rows._replace(annotator=rank.take(annotator)))


def slices(rows: int, width: int = 1) -> Iterator[slice]:
    """Parts of an array, so that temporary arrays are small and stay in cache."""
    size = -(-_SLICE // int(np.clip(width, 1, 16)))  # Matrix products still need many rows.
    return (slice(start, start + size) for start in range(0, rows, size))
