"""Krippendorff's alpha for each class, and for a question as a whole."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from madjax.aggregation.diagnostics import ratio
from madjax.aggregation.problem import count_ticks, slices
from madjax.answers.votes import Votes


class Agreement(NamedTuple):
    """Each [K + 1]: the classes, then the whole question."""

    alpha: np.ndarray  # NaN without variation, or without two votes on an item
    alpha_low: np.ndarray  # the ends of a 95% interval, for a new sample of items
    alpha_high: np.ndarray
    raw_agreement: np.ndarray  # the chance that two votes on one item agree
    prevalence: np.ndarray  # the share of votes that chose the class, or any class


def agreement(votes: Votes, num_items: int, exclusive: bool) -> Agreement:
    """Two answers are as far apart as the number of classes on which they differ.

    For `exclusive` classes "none" counts as one of them, which makes that the nominal alpha.
    """
    ticks = count_ticks(votes.item, votes.chosen, num_items, np.int32)
    per_item, num_classes = np.bincount(votes.item, minlength=num_items), ticks.shape[1]
    paired = np.flatnonzero(per_item > 1)
    asked, columns = float(per_item[paired].sum()), num_classes + exclusive

    def parts() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Items' votes [n], their ticks [columns, n] and their disagreements [K + 1, n]."""
        for part in slices(len(paired), columns):
            given, said = per_item[paired[part]], ticks[paired[part]].T.astype(float, order="C")
            said = np.vstack([said, given - said.sum(0)]) if exclusive else said
            yield given, said, with_total(2 * said * (given - said) / (given - 1))

    def with_total(by_column: np.ndarray) -> np.ndarray:
        return np.concatenate([by_column[:num_classes], by_column.sum(0, keepdims=True)])

    yes, unlike = np.zeros(columns), np.zeros(num_classes + 1)
    for _, said, differ in parts():
        yes, unlike = yes + said.sum(1), unlike + differ.sum(1)
    observed, share = ratio(unlike, asked)[:, None], ratio(yes, asked)[:, None]
    by_chance = with_total(2 * share * (1 - share)) * asked / max(asked - 1, 1)
    error = ratio(observed, by_chance)

    # The delta method: how far each item moves the ratio of observed to chance disagreement.
    squares = np.zeros(num_classes + 1)
    for given, said, differ in parts():
        on_chance = with_total(2 * (1 - 2 * share) * (said - given * share))
        squares += ((differ - given * observed - error * on_chance) ** 2).sum(1)
    freedom = np.float64(len(paired) - 1)
    spread = ratio(np.sqrt(squares * ratio(freedom + 1, freedom)), asked * by_chance[:, 0])
    alpha, margin = 1 - error[:, 0], stdtrit(freedom, 0.975) * spread
    # Perfect agreement on a few items has no spread, and yet proves little: the rule of three.
    most = np.append(np.ones(num_classes), 2 if exclusive else max(num_classes, 1))
    proven = 1 - ratio(3 * np.minimum(most, 1 + exclusive), len(paired) * by_chance[:, 0])
    prevalence = np.append(ticks.sum(0), votes.chosen.any(1).sum()) / len(votes.item)
    low, high = np.minimum(alpha - margin, proven).clip(-1), (alpha + margin).clip(max=1)
    return Agreement(alpha, low, high, 1 - observed[:, 0] / most, prevalence)
