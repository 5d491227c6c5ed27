"""How many labels are likely wrong, and what one more vote by a typical annotator would do."""

from typing import NamedTuple

import numpy as np

from madjax.aggregation.diagnostics import Record
from madjax.aggregation.problem import slices

_DOUBTFUL = 0.25  # the chance of being wrong from which a label is worth another vote
# Doubtful items are hard ones, so a further vote tells less than usual: this power of its odds.
_TEMPER = 2 / 3


class Doubt(NamedTuple):
    """Each [N]. All but `worth` are NaN or False for an item without votes."""

    wrong: np.ndarray  # expected wrong labels; in multi-label data, missing ones count too
    doubtful: np.ndarray
    mended: np.ndarray  # the expected fall in `wrong` from one more vote
    worth: np.ndarray  # the expected fall in the squared error of the probabilities


def measure_doubt(
    chances: np.ndarray, chosen: np.ndarray, record: Record, exclusive: bool
) -> Doubt:
    """For the labels `chosen` [N, K], where `chances` [N, K] are those of the true ones."""
    # Smoothed, so that no rate is exactly 0 or 1, and a vote is better than a guess.
    hit, pass_over = (
        ((rate.hits.sum(0) + 2) / (rate.trials.sum(0) + 3))[:, None]
        for rate in (record.sensitivity, record.specificity)
    )
    odds, either = (hit / (1 - pass_over)) ** _TEMPER, hit + 1 - pass_over
    hit, pass_over = either * odds / (1 + odds), 1 - either / (1 + odds)
    unseen = np.nanmean(chances, 0)[:, None]
    found = Doubt(*(np.zeros(len(chances), kind) for kind in (float, bool, float, float)))
    for part in slices(*chances.shape):
        true, given = chances[part].T.astype(float, order="C"), chosen[part].T
        if exclusive:
            none = 1 - true.sum(0)
            wrong = 1 - np.where(given.any(0), (true * given).sum(0), none)[None]
            best = np.maximum(true.max(0, initial=0), none)
            mended = np.where(true < best, true * hit - best * (1 - pass_over), 0)
        else:
            wrong = np.abs(given - true)
            by_tick = true * hit - (1 - true) * (1 - pass_over)
            mended = np.where(true > 0.5, (1 - true) * pass_over - true * (1 - hit), by_tick)
        found.wrong[part], found.doubtful[part] = wrong.sum(0), (wrong >= _DOUBTFUL).any(0)
        found.mended[part] = mended.clip(0).sum(0)
        true = np.where(np.isnan(true), unseen, true)
        tick = true * hit + (1 - true) * (1 - pass_over)
        fall = (true * (1 - true) * (hit + pass_over - 1)) ** 2 / (tick * (1 - tick))
        found.worth[part] = fall.sum(0)
    return found
