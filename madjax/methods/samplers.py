"""Samplers: training targets [N, K] give one epoch's example indices, as many in every epoch."""

import math

import numpy as np


def shuffle(rng: np.random.Generator, targets: np.ndarray) -> np.ndarray:
    """Every example once."""
    return rng.permutation(len(targets))


def class_aware(
    rng: np.random.Generator, targets: np.ndarray, *, per_class: int = 0, with_empty: bool = False
) -> np.ndarray:
    """Equally many positives of each class (Shen et al., 2016); by default N in all, rounded up.

    An example with no label is never drawn, unless `with_empty` makes those one more class.
    """
    positive = targets > 0.5
    if with_empty:
        positive = np.column_stack([positive, ~positive.any(axis=1)])
    pools = [np.flatnonzero(column) for column in positive.T if column.any()]
    draws = per_class or math.ceil(len(targets) / len(pools))
    cycles = [
        np.concatenate([rng.permutation(pool) for _ in range(math.ceil(draws / len(pool)))])[:draws]
        for pool in pools
    ]
    return rng.permutation(np.concatenate(cycles))
