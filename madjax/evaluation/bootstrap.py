"""A paired bootstrap for differences in speaker-by-class F1."""

from collections.abc import Sequence

import numpy as np

from madjax.evaluation.metrics import f1_from_counts

RESAMPLES = 2000
_AT_ONCE = 250  # to bound the memory


def resampled_f1(predicted: np.ndarray, truth: np.ndarray, speaker: np.ndarray) -> np.ndarray:
    """F1 [RESAMPLES, models] of `predicted` [models, items, K], centred on each model's own F1.

    Items are drawn with replacement within each speaker. The draws depend on `speaker` alone, so
    separate calls are paired. Centring is needed because a draw loses cells with few positives,
    which flatters models that say yes often.
    """
    rng = np.random.default_rng(0)
    # Row 0 is for the items as they are.
    total, cells = np.zeros((1 + RESAMPLES, len(predicted))), np.zeros((1 + RESAMPLES, 1))
    for own in (np.flatnonzero(speaker == who) for who in np.unique(speaker)):
        said, real = predicted[:, own], truth[None, own]
        entries = [x.astype(float) for x in (said & real, said, real)]
        for rows in np.split(np.arange(1 + RESAMPLES), range(1, RESAMPLES, _AT_ONCE)):
            chances = np.full(len(own), 1 / len(own))
            times = rng.multinomial(len(own), chances, len(rows)) if rows[0] else [chances > 0]
            counts = [np.tensordot(np.asarray(times, float), x, (1, 1)) for x in entries]
            total[rows] += np.nansum(f1_from_counts(*counts), axis=-1)
            cells[rows] += (counts[-1] > 0).sum(axis=-1)
    f1 = total / np.where(cells > 0, cells, np.nan)
    return f1[1:] - np.nanmean(f1[1:], axis=0) + f1[0]


def difference_interval(
    ours: np.ndarray, our_seeds: Sequence[int], theirs: np.ndarray, their_seeds: Sequence[int]
) -> tuple[float, float]:
    """The 95% interval of a difference between two `resampled_f1`, each with a column per seed.

    Seeds are resampled too, and in pairs where both sides ran the same ones.
    """
    rng = np.random.default_rng(1)
    picks = [rng.integers(len(s), size=(RESAMPLES, len(s))) for s in (our_seeds, their_seeds)]
    if list(our_seeds) == list(their_seeds):
        picks[1] = picks[0]
    ours, theirs = (
        np.take_along_axis(f1, pick, axis=1).mean(axis=1)
        for f1, pick in zip((ours, theirs), picks, strict=True)
    )
    low, high = np.nanpercentile(ours - theirs, [2.5, 97.5])
    return float(low), float(high)
