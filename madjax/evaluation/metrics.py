"""Speaker-by-class F1 (Shinoda et al., 2024) and the controls that keep it honest.

Arrays are [items, K]; `speaker` [items] indexes the speakers.
"""

from typing import Any, NamedTuple

import numpy as np

GROUPS = ("head", "mid", "tail")


class Groups(NamedTuple):
    """Each speaker's and each class's place in GROUPS."""

    of_speaker: np.ndarray
    of_class: np.ndarray


def sum_by_group(values: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """Adds up the rows of each group, giving [groups, K]."""
    return np.column_stack([np.bincount(group, column, groups) for column in values.T])


def members(group: np.ndarray) -> dict[Any, np.ndarray]:
    """The places of each distinct value, in the values' order."""
    order = np.argsort(group, kind="stable")
    names, starts = np.unique(group[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts)[1:], strict=True))


def cell_f1(
    predicted: np.ndarray, truth: np.ndarray, speaker: np.ndarray, speakers: int
) -> np.ndarray:
    """F1 [speakers, K]; NaN where the truth has no positive."""
    cells = (predicted & truth, predicted, truth)
    return f1_from_counts(*(sum_by_group(x, speaker, speakers) for x in cells))


def f1_from_counts(hits: np.ndarray, said: np.ndarray, positives: np.ndarray) -> np.ndarray:
    return 2 * hits / np.where(positives > 0, said + positives, np.nan)


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """NaN where there is no whole."""
    return part / np.where(whole > 0, whole, np.nan)


def defined_mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis, leaving out NaN; NaN where nothing is left."""
    return ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1))


def mean_of_defined(values: np.ndarray) -> float | None:
    mean = float(defined_mean(values.ravel()))
    return None if np.isnan(mean) else mean


def ranked_counts(scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, ...]:
    """For one class: its distinct scores, falling, with the hits and items at or above each."""
    order = np.argsort(-scores, kind="stable")
    last = np.flatnonzero(np.r_[np.diff(scores[order]) != 0, True])
    return scores[order][last], np.cumsum(truth[order])[last], last + 1


def average_precision(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Per class, over all speakers together; NaN for a class with no positive."""
    precision = np.full(truth.shape[1], np.nan)
    for k in np.flatnonzero(truth.any(axis=0)):
        _, hits, said = ranked_counts(scores[:, k], truth[:, k])
        precision[k] = np.diff(hits, prepend=0) @ (hits / said) / hits[-1]
    return precision


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """Expected calibration error over all entries, in ten bins of equal width."""
    _, stated, true = calibration_bins(probabilities, truth)
    return float(np.abs(stated - true).sum() / max(truth.size, 1))


def calibration_bins(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[3, 10] each bin's entries, the sum of their probabilities, and how many are true."""
    bins = np.minimum(probabilities.ravel() * 10, 9).astype(int)
    return np.array(
        [np.bincount(bins, x, 10) for x in (None, probabilities.ravel(), truth.ravel())]
    )


def frequency_groups(positives: np.ndarray) -> Groups:
    """Thirds by training positives [speakers, K]. A speaker with none is in the tail.

    As in the paper, eight classes fall 3/3/2 and eight speakers 2/3/3.
    """
    by_speaker, by_class = positives.sum(axis=1), positives.sum(axis=0)
    of_speaker, of_class = np.full(len(by_speaker), 2), np.zeros(len(by_class), int)
    ranked = np.argsort(-by_speaker, kind="stable")[: np.count_nonzero(by_speaker)]
    head = max(len(ranked) // 3, 1)
    of_speaker[ranked[:head]] = 0
    of_speaker[ranked[head : head + (len(ranked) + 1) // 3]] = 1
    for group, members in enumerate(np.array_split(np.argsort(-by_class, kind="stable"), 3)):
        of_class[members] = group
    return Groups(of_speaker, of_class)


def summarise(
    scores: np.ndarray,
    thresholds: np.ndarray,
    truth: np.ndarray,
    speaker: np.ndarray,
    groups: Groups,
) -> dict[str, Any]:
    """One split's entry in metrics.json. A score that no cell defines is None."""
    summary: dict[str, Any] = {}
    for suffix, predicted in (("", scores > 0.5), ("_tuned", scores > thresholds)):
        cells = cell_f1(predicted, truth, speaker, len(groups.of_speaker))
        summary |= {
            f"f1{suffix}": mean_of_defined(cells),
            f"by_class{suffix}": _by_group(cells.T, groups.of_class),
            f"by_speaker{suffix}": _by_group(cells, groups.of_speaker),
            f"predicted_positive_rate{suffix}": float(predicted.mean()),
        }
    always_yes = cell_f1(np.ones_like(truth), truth, speaker, len(groups.of_speaker))
    heard = always_yes[np.unique(speaker)]
    return summary | {
        "map": mean_of_defined(average_precision(scores, truth)),
        "f1_always_yes": mean_of_defined(always_yes),
        "label_rate": float(truth.mean()),
        "items": len(truth),
        "cells": int((~np.isnan(heard)).sum()),
        "cells_left_out": int(np.isnan(heard).sum()),
    }


def _by_group(cells: np.ndarray, group_of_row: np.ndarray) -> dict[str, float | None]:
    return {name: mean_of_defined(cells[group_of_row == g]) for g, name in enumerate(GROUPS)}
