"""What votes and the chances of the true labels say about each annotator."""

from typing import NamedTuple

import numpy as np

from madjax.aggregation.problem import slices
from madjax.answers.votes import Votes

Z = 1.959964  # for 95% intervals
# Doubtful labels are partly wrong together, which more items do not mend. This much of their
# share adds to the standard error of a rate.
_SHARED_DOUBT = 0.4
_LEAST_VOTES = 10  # on fewer, nobody is flagged
_SURE = 2.5  # standard errors
_CONSTANT = 0.1  # of the variation that the annotator's items called for
_LEAST_VARIATION = 0.75  # in items; on items that are all alike, a constant answer is perfect
_POOR = 1 / 3  # of the usual quality


class Rate(NamedTuple):
    """Expected counts; every field has the same shape."""

    hits: np.ndarray
    trials: np.ndarray
    doubt: np.ndarray  # the summed variance of whether each trial is one

    def pooled(self, axis: int) -> Rate:
        return Rate(*(counts.sum(axis) for counts in self))

    def value(self) -> np.ndarray:
        return ratio(self.hits, self.trials)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's, for fewer trials where they are in doubt. Without any it is all of [0, 1]."""
        worth = 1 / (1 + np.nan_to_num(ratio((_SHARED_DOUBT * self.doubt) ** 2, self.trials)))
        hits, trials = worth * self.hits, worth * self.trials
        variance = np.nan_to_num(self.value() * (trials - hits))
        centre, half = hits + Z**2 / 2, Z * np.sqrt(np.maximum(variance, 0) + Z**2 / 4)
        low, high = np.clip(np.stack([centre - half, centre + half]) / (trials + Z**2), 0, 1)
        return low, high


class Record(NamedTuple):
    """Rates [A, K], and the rest [A]."""

    sensitivity: Rate
    specificity: Rate
    quality: np.ndarray  # NaN where the checked items are none, or all alike
    constant: np.ndarray
    random: np.ndarray
    contrary: np.ndarray


def ratio(numerator: np.ndarray | float, denominator: np.ndarray | float) -> np.ndarray:
    """NaN where the denominator is zero."""
    return numerator / np.where(np.greater(denominator, 0), denominator, np.nan)


def judge_annotators(
    votes: Votes, chances: np.ndarray, checked: np.ndarray, num_annotators: int, exclusive: bool
) -> Record:
    """Counts each `checked` item [N] by its `chances` [N, K] of having each label."""
    num_classes = chances.shape[1]
    sums = np.zeros((4, num_annotators, 2, num_classes))  # by whether the vote gave the label
    for part in slices(*votes.chosen.shape):
        kept = part.start + np.flatnonzero(checked.take(votes.item[part]))
        true = chances.take(votes.item[kept], axis=0).astype(float)
        cell = (2 * votes.annotator[kept, None] + votes.chosen[kept]).astype(np.int64)
        place = (cell * num_classes + np.arange(num_classes)).ravel()
        terms = (1 - true, true, true * (1 - true), _sharpened(true, exclusive))
        for total, term in zip(sums, terms, strict=True):
            np.add.at(total.ravel(), place, term.ravel())
    false, true, doubt, sharp = sums
    return Record(
        Rate(true[:, 1], true.sum(1), doubt.sum(1)),
        Rate(false[:, 0], false.sum(1), doubt.sum(1)),
        *_quality_and_flags(false + true, sharp, exclusive),
    )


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


def _sharpened(chances: np.ndarray, exclusive: bool) -> np.ndarray:
    """Odds to the power 1.5. Against tempered chances a perfect annotator would stay far from 1."""

    def raised(values: np.ndarray) -> np.ndarray:
        return values * np.sqrt(values.clip(0))

    own, ones = raised(chances), np.ones((chances.shape[1], 1))
    return own / (
        own @ ones + raised(1 - chances @ ones) if exclusive else own + raised(1 - chances)
    )


def _quality_and_flags(
    given: np.ndarray, true: np.ndarray, exclusive: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """From votes [A, no or yes, K], and how many of those were on items that have the label.

    Quality is the slope of votes on the truth: sensitivity + specificity - 1, pooled over classes.
    """
    votes = given.sum(1)[:, :1].round()
    said, due = ratio(given[:, 1], votes), ratio(true.sum(1), votes)
    varied, called_for = said * (1 - said), due * (1 - due)
    spread = called_for.sum(1)
    slope = ratio((ratio(true[:, 1], votes) - said * due).sum(1), spread - 1e-9)
    votes = votes.sum(1)
    slope[votes * spread < _LEAST_VARIATION] = np.nan
    # Exclusive classes move together: with two, each repeats the other.
    error = ratio(np.sqrt((1 + exclusive) * ratio((varied * called_for).sum(1), votes)), spread)
    weights = np.nan_to_num(votes * slope.clip(0))
    bar = _POOR * ratio(np.nansum(weights * slope), weights.sum())

    judged = votes >= _LEAST_VOTES
    constant = judged & (varied.sum(1) < _CONSTANT * spread) & (votes * spread > 2 * _SURE)
    contrary = judged & ~constant & (slope + _SURE * error < 0) & (slope < -bar / 2)
    poor = slope < np.clip(_SURE * error, bar / 2, bar)
    random = judged & ~constant & ~contrary & poor & (slope + _SURE * error < bar / _POOR)
    return np.where(constant, 0, slope.clip(0, 1)), constant, random & (varied.sum(1) > 0), contrary
