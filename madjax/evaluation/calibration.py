"""Turns raw logits into calibrated probabilities and labels, by rules fitted on val."""

from typing import NamedTuple

import numpy as np
import scipy  # Loads its optimisers on first use, which prediction never makes.

from madjax.evaluation.metrics import ranked_counts

_LEAST_SLOPE = 1e-3


class Calibration(NamedTuple):
    """Per class. The calibrated probability is sigmoid(slope * logit + intercept)."""

    slope: np.ndarray
    intercept: np.ndarray
    threshold: np.ndarray  # on the raw probability; a label is given above it


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """In float64: MAD-LM's logits run high, and float32 would tie them at 1."""
    return np.exp(-np.logaddexp(0, -logits.astype(np.float64)))


def calibrated(logits: np.ndarray, calibration: Calibration) -> np.ndarray:
    return sigmoid(calibration.slope * logits + calibration.intercept)


def fit_calibration(logits: np.ndarray, truth: np.ndarray) -> Calibration:
    """A class with no positive to tune on gets its label above a calibrated 0.5."""
    logits = logits.astype(np.float64)
    slope, intercept = np.array([_platt(z, y) for z, y in zip(logits.T, truth.T, strict=True)]).T
    threshold = sigmoid(-intercept / slope)
    for k in np.flatnonzero(truth.any(axis=0)):
        threshold[k] = best_threshold(sigmoid(logits[:, k]), truth[:, k])
    return Calibration(slope, intercept, threshold)


def best_threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    """The cut between scores that maximises one class's F1; of equals, the nearest to 0.5."""
    levels, hits, said = ranked_counts(scores, truth)
    f1 = 2 * hits / (said + hits[-1])
    # Halving can round up to the level itself, which must stay above the cut.
    cuts = np.minimum((levels + np.r_[levels[1:], 0]) / 2, np.nextafter(levels, -1))
    best = cuts[f1 >= f1.max() - 1e-12]
    return float(best[np.abs(best - 0.5).argmin()])


def _platt(logits: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """Platt scaling, with his smoothed targets and a standard normal prior about a slope of 1.

    The slope stays positive, so calibration never changes a ranking.
    """
    positives, negatives = truth.sum(), (~truth).sum()
    targets = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    centre = logits.mean()

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = line[0] * (logits - centre) + line[1]
        error = sigmoid(fitted) - targets
        value = (np.logaddexp(0, fitted) - targets * fitted).sum() + (line[0] - 1) ** 2 / 2
        return value, np.array([error @ (logits - centre) + line[0] - 1, error.sum()])

    bounds = [(_LEAST_SLOPE, None), (None, None)]
    best = scipy.optimize.minimize(cost, [1.0, 0.0], jac=True, method="L-BFGS-B", bounds=bounds)
    slope, height = best.x
    return slope, height - slope * centre
