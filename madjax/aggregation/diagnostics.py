"""What votes say about annotators, classes and items, whichever model gave the probabilities."""

from typing import NamedTuple

import numpy as np

from madjax.aggregation.problem import count_ticks
from madjax.data.votes import Votes

_Z = 1.959964  # for 95% intervals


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
        centre, half = self.hits + _Z**2 / 2, _Z * np.sqrt(np.maximum(variance, 0) + _Z**2 / 4)
        low, high = np.clip(np.stack([centre - half, centre + half]) / (self.trials + _Z**2), 0, 1)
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
    counts = np.zeros((2, num_annotators, 2, probabilities.shape[1]))
    for k, of_class in enumerate(probabilities.T):
        cell, true = 2 * votes.annotator + votes.chosen[:, k], of_class[votes.item]
        for truth, weight in enumerate((1 - true, true)):
            counts[truth, ..., k] = np.bincount(cell, weight, 2 * num_annotators).reshape(-1, 2)
    return Rate(counts[1, :, 1], counts[1].sum(1)), Rate(counts[0, :, 0], counts[0].sum(1))


def leniency(votes: Votes, num_annotators: int) -> np.ndarray:
    """[A] labels given, over the labels that the other votes gave on average to the same items."""
    labels = votes.chosen.sum(1)
    others = np.bincount(votes.item)[votes.item] - 1
    by_others = (np.bincount(votes.item, labels)[votes.item] - labels) / np.maximum(others, 1)
    return ratio(
        np.bincount(votes.annotator, labels * (others > 0), num_annotators),
        np.bincount(votes.annotator, by_others, num_annotators),
    )


def agreement(votes: Votes, num_items: int) -> Agreement:
    ticks = count_ticks(votes.item, votes.chosen, num_items)
    per_item = np.bincount(votes.item, minlength=num_items)[:, None]
    paired = per_item[:, 0] > 1
    yes, asked = ticks[paired], per_item[paired]
    observed = ratio((2 * yes * (asked - yes) / (asked - 1)).sum(0), asked.sum())
    yes, asked = yes.sum(0), asked.sum(0)
    by_chance = ratio(2 * yes * (asked - yes), asked * (asked - 1))
    return Agreement(1 - ratio(observed, by_chance), 1 - observed, ticks.sum(0) / len(votes.item))


def worth_of_a_vote(probabilities: np.ndarray, sensitivity: Rate, specificity: Rate) -> np.ndarray:
    """[N] expected fall in an item's squared error from one more vote by a typical annotator."""
    # Smoothed, so that no rate is exactly 0 or 1.
    hit, pass_over = (
        (rate.hits.sum(0) + 1) / (rate.trials.sum(0) + 2) for rate in (sensitivity, specificity)
    )
    true = np.where(np.isnan(probabilities), np.nanmean(probabilities, 0), probabilities)
    tick = true * hit + (1 - true) * (1 - pass_over)
    return ((true * (1 - true) * (hit + pass_over - 1)) ** 2 / (tick * (1 - tick))).sum(1)
