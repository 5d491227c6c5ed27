"""Samplers: training targets [N, K] give one epoch's example indices, as many in every epoch.

One with a parameter `speaker` is also given each example's speaker [N].
"""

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
    return _equal_draws(rng, pools, per_class or math.ceil(len(targets) / len(pools)))


def speaker_balanced(
    rng: np.random.Generator, targets: np.ndarray, speaker: np.ndarray
) -> np.ndarray:
    """Equally many examples of each speaker, N in all."""
    order = np.argsort(speaker, kind="stable")
    pools = np.split(order, np.flatnonzero(np.diff(speaker[order])) + 1)
    return _equal_draws(rng, pools, math.ceil(len(targets) / len(pools)))[: len(targets)]


def _equal_draws(rng: np.random.Generator, pools: list[np.ndarray], draws: int) -> np.ndarray:
    cycles = [
        np.concatenate([rng.permutation(pool) for _ in range(math.ceil(draws / len(pool)))])[:draws]
        for pool in pools
    ]
    return rng.permutation(np.concatenate(cycles))
