"""Loss weights: training targets [N, K] and class counts give a multiplier per entry.

They are computed once, on the host: the class-balanced weights need float64.
"""

from typing import NamedTuple

import numpy as np


class ClassCounts(NamedTuple):
    positives: np.ndarray  # [K], kept within [1, total - 1] so that no ratio divides by zero
    total: int


def count_classes(targets: np.ndarray) -> ClassCounts:
    total = max(len(targets), 2)
    return ClassCounts(np.clip(targets.sum(axis=0, dtype=np.float64), 1, total - 1), total)


def uniform(targets: np.ndarray, counts: ClassCounts) -> np.ndarray:
    return np.ones(targets.shape)


def inverse_root(
    targets: np.ndarray, counts: ClassCounts, *, positives_only: bool = False
) -> np.ndarray:
    """One over the square root of the class's frequency."""
    return _by_class(np.sqrt(counts.total / counts.positives), targets, positives_only)


def class_balanced(
    targets: np.ndarray, counts: ClassCounts, *, beta: float = 0.999, positives_only: bool = False
) -> np.ndarray:
    """One over the class's effective number of examples, with mean 1 (Cui et al., 2019)."""
    inverse = (1 - beta) / (1 - beta**counts.positives)
    return _by_class(inverse / inverse.mean(), targets, positives_only)


def rebalanced(
    targets: np.ndarray,
    counts: ClassCounts,
    *,
    alpha: float = 0.1,
    beta: float = 10.0,
    mu: float = 0.2,
) -> np.ndarray:
    """Undoes what class-aware sampling does to labels that occur together (Wu et al., 2020)."""
    chance = 1 / counts.positives
    # An example with no positive has an infinite ratio, and so the largest weight.
    with np.errstate(divide="ignore"):
        ratio = chance / (targets @ chance)[:, None]
    return alpha + 1 / (1 + np.exp(-beta * (ratio - mu)))


def _by_class(weight: np.ndarray, targets: np.ndarray, positives_only: bool) -> np.ndarray:
    return targets * weight + (1 - targets) * (1.0 if positives_only else weight)
