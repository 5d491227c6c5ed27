"""What votes say about annotators, classes and items, whichever model gave the probabilities."""

from typing import NamedTuple

import numpy as np

from madjax.aggregation.problem import count_ticks, slices
from madjax.answers.votes import Votes

Z = 1.959964  # for 95% intervals


class Rate(NamedTuple):
    """Expected counts; every field has the same shape."""

    hits: np.ndarray
    trials: np.ndarray

    def pooled(self, axis: int) -> "Rate":
        return Rate(self.hits.sum(axis), self.trials.sum(axis))

    def value(self) -> np.ndarray:
        return ratio(self.hits, self.trials)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's, which is all of [0, 1] without trials."""
        variance = np.nan_to_num(self.value() * (self.trials - self.hits))
        centre, half = self.hits + Z**2 / 2, Z * np.sqrt(np.maximum(variance, 0) + Z**2 / 4)
        low, high = np.clip(np.stack([centre - half, centre + half]) / (self.trials + Z**2), 0, 1)
        return low, high


class Agreement(NamedTuple):
    """Each [K]."""

    alpha: np.ndarray  # Krippendorff's; NaN without variation, or without two votes on an item
    raw: np.ndarray  # chance that two votes on one item agree about the class
    prevalence: np.ndarray  # share of votes that chose the class


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where the denominator is zero."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def annotator_rates(
    votes: Votes, probabilities: np.ndarray, num_annotators: int
) -> tuple[Rate, Rate]:
    """Sensitivity and specificity [A, K], counting each item by its probability of being true."""
    num_classes = probabilities.shape[1]
    counts = np.zeros((2, num_annotators, 2, num_classes))
    for part in slices(*votes.chosen.shape):
        true = probabilities.take(votes.item[part], axis=0).astype(float).ravel()
        cell = (2 * votes.annotator[part, None] + votes.chosen[part]).astype(np.int64)
        place = (cell * num_classes + np.arange(num_classes)).ravel()
        np.add.at(counts[0].ravel(), place, 1 - true)
        np.add.at(counts[1].ravel(), place, true)
    return Rate(counts[1, :, 1], counts[1].sum(1)), Rate(counts[0, :, 0], counts[0].sum(1))


def leniency(votes: Votes, num_annotators: int) -> np.ndarray:
    """[A] labels given, over the labels that the other votes gave on average to the same items."""
    labels = votes.chosen.sum(1, dtype=np.int16)
    per_item, labels_per_item = np.bincount(votes.item), np.bincount(votes.item, labels)
    own, by_others = np.zeros((2, num_annotators))
    for part in slices(len(labels)):
        item, annotator = votes.item[part], votes.annotator[part]
        others = per_item.take(item) - 1
        np.add.at(own, annotator, labels[part] * (others > 0).astype(float))
        np.add.at(
            by_others, annotator, (labels_per_item.take(item) - labels[part]) / others.clip(1)
        )
    return ratio(own, by_others)


def agreement(votes: Votes, num_items: int) -> Agreement:
    ticks = count_ticks(votes.item, votes.chosen, num_items, np.int32)
    per_item = np.bincount(votes.item, minlength=num_items)
    unlike, yes = np.zeros((2, ticks.shape[1]))
    for part in slices(*ticks.shape):
        said, given = ticks[part], per_item[part]
        unlike += 2 / (given - 1).clip(1) @ (said * (given[:, None] - said))
        yes += (given > 1).astype(float) @ said
    asked = per_item @ (per_item > 1)
    observed = ratio(unlike, asked)
    by_chance = ratio(2 * yes * (asked - yes), asked * (asked - 1))
    return Agreement(1 - ratio(observed, by_chance), 1 - observed, ticks.sum(0) / len(votes.item))


def worth_of_a_vote(probabilities: np.ndarray, sensitivity: Rate, specificity: Rate) -> np.ndarray:
    """[N] expected fall in an item's squared error from one more vote by a typical annotator."""
    # Smoothed, so that no rate is exactly 0 or 1.
    hit, pass_over = (
        (rate.hits.sum(0) + 1) / (rate.trials.sum(0) + 2) for rate in (sensitivity, specificity)
    )
    unseen, worth = np.nanmean(probabilities, 0), np.empty(len(probabilities))
    for part in slices(*probabilities.shape):
        true = np.where(np.isnan(probabilities[part]), unseen, probabilities[part])
        tick = true * hit + (1 - true) * (1 - pass_over)
        worth[part] = ((true * (1 - true) * (hit + pass_over - 1)) ** 2 / (tick * (1 - tick))).sum(
            1
        )
    return worth
