"""Splits targets into evidence in the utterance and an effect of its speaker.

The evidence is a weighted sum of covariances with M landmark utterances (Nystrom's method). Where
every item is a landmark, it is the Gaussian process's posterior mean.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from madjax.types import Array

_JITTER = 1e-3


class Sums(NamedTuple):
    """All that the regression needs of some items. Those of disjoint sets add up."""

    gram: np.ndarray  # [M, M]
    moments: np.ndarray  # [M, K]
    speaker_items: np.ndarray  # [S]
    speaker_features: np.ndarray  # [M, S]
    speaker_targets: np.ndarray  # [S, K]


def root_of(among: np.ndarray) -> np.ndarray:
    """The Cholesky factor of the landmarks' covariances with each other."""
    return cholesky(among + _JITTER * among[0, 0] * np.eye(len(among), dtype="f"), lower=True)


def sums(root: np.ndarray, across: np.ndarray, speakers: np.ndarray, targets: np.ndarray) -> Sums:
    """`across` [N, M] are covariances with the landmarks, and `speakers` [N, S] is one-hot."""
    x = solve_triangular(root, across.T, lower=True, check_finite=False)
    return Sums(x @ x.T, x @ targets, speakers.sum(axis=0), x @ speakers, speakers.T @ targets)


def solve(
    root: np.ndarray, sums: Sums, noise: Array, speaker_variance: Array
) -> tuple[np.ndarray, np.ndarray]:
    """The landmarks' weights [M, K] and the speakers' effects [S, K], for centred targets."""
    # Given the weights, an effect is a shrunken mean residual, so it can be eliminated.
    shrink = 1 / (sums.speaker_items + noise / speaker_variance)
    explained = sums.speaker_features * shrink
    gram = sums.gram - explained @ sums.speaker_features.T
    gram[np.diag_indices_from(gram)] += noise
    moments = sums.moments - explained @ sums.speaker_targets
    weights = cho_solve(cho_factor(gram.T, overwrite_a=True, check_finite=False), moments)
    effects = shrink[:, None] * (sums.speaker_targets - sums.speaker_features.T @ weights)
    return solve_triangular(root, weights, lower=True, trans="T", check_finite=False), effects
