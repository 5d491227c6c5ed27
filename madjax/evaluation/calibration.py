"""Turns raw logits into calibrated probabilities and labels, by rules fitted on val."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # Loads its optimisers on first use, which prediction never makes.

from madjax.evaluation.metrics import ranked_counts
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL, Question, spans

_LEAST_SLOPE = 1e-3
_SHIFT_PRECISION, _IDENTITY_ITEMS = 2.0, 5.0


class Calibration(NamedTuple):
    """Per column. Slope * score + intercept is the log-odds, the softmax's input or the rating."""

    slope: np.ndarray
    intercept: np.ndarray
    threshold: np.ndarray  # on the raw probability; a label is given above it
    deviation: np.ndarray  # of a rating's error


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """In float64: MAD-LM's logits run high, and float32 would tie them at 1."""
    return np.exp(-np.logaddexp(0, -logits.astype(np.float64)))


def log_softmax(logits: np.ndarray, none: bool) -> np.ndarray:
    """With a last column for "none", whose logit is 0, where that is an answer."""
    return scipy.special.log_softmax(np.pad(logits, [(0, 0), (0, int(none))]), axis=1)


def no_calibration(width: int) -> Calibration:
    return Calibration(*np.outer([1, 0, 0.5, 0], np.ones(width)))


def fit_calibration(
    questions: Sequence[Question], scores: np.ndarray, truth: np.ndarray
) -> Calibration:
    """`truth` is NaN where a question was not answered. It may hold shares of annotators."""
    rule = np.array(no_calibration(scores.shape[1]))
    for question, span in spans(questions):
        known = ~np.isnan(truth[:, span.start])
        if known.any():
            own = scores[known, span].astype(np.float64), truth[known, span]
            rule[:, span] = _BY_KIND[question.kind](question, *own)
    return Calibration(*rule)


def _multi_label(_: Question, logits: np.ndarray, truth: np.ndarray) -> Calibration:
    """A class with no positive to tune on gets its label above a calibrated 0.5."""
    slope, intercept = np.array([*map(_platt, logits.T, truth.T.astype(float), strict=True)]).T
    threshold = sigmoid(-intercept / slope)
    truth = truth == 1
    for k in np.flatnonzero(truth.any(axis=0)):
        threshold[k] = best_threshold(sigmoid(logits[:, k]), truth[:, k])
    return Calibration(slope, intercept, threshold, 0 * slope)


def _single_label(question: Question, logits: np.ndarray, truth: np.ndarray) -> Calibration:
    """One temperature, a shift against "none", and a shift for each class under a normal prior."""
    answers = np.column_stack([truth, 1 - truth.sum(axis=1)])[:, : question.width + question.none]
    # Smoothed as Platt's are, so that a val part without an error leaves some doubt.
    answers = (answers * len(truth) + 1 / answers.shape[1]) / (len(truth) + 1)
    centre, weight = logits.mean(), answers.sum(axis=1, keepdims=True)
    precision = np.r_[1, 0.01, np.full(question.width, _SHIFT_PRECISION)]
    usual = np.r_[1, centre, np.zeros(question.width)]

    def cost(rule: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(rule[0] * (logits - centre) + rule[1] + rule[2:], question.none)
        error = (weight * np.exp(logs) - answers)[:, : question.width]
        slopes = np.r_[(error * (logits - centre)).sum(), error.sum(), error.sum(axis=0)]
        pull = precision * (rule - usual)
        return -(answers * logs).sum() + pull @ (rule - usual) / 2, slopes + pull

    bounds = [(_LEAST_SLOPE, None)] + [(None, None)] * (len(usual) - 1)
    rule = scipy.optimize.minimize(cost, usual, jac=True, method="L-BFGS-B", bounds=bounds).x
    plain = no_calibration(question.width)
    return plain._replace(
        slope=rule[0] * plain.slope, intercept=rule[1] + rule[2:] - rule[0] * centre
    )


def _rating(_: Question, estimates: np.ndarray, truth: np.ndarray) -> Calibration:
    """A line, drawn towards the identity by a few items' worth, and the size of its errors."""
    x, y, count = estimates - estimates.mean(), truth - truth.mean(), len(truth)
    prior = _IDENTITY_ITEMS * x.var() + 1e-12
    slope = max(((x * y).sum() + prior) / ((x * x).sum() + prior), _LEAST_SLOPE)
    shift = count / (count + _IDENTITY_ITEMS) * (truth - estimates).mean()
    intercept = shift + (1 - slope) * estimates.mean()
    error = np.sqrt(((slope * estimates + intercept - truth) ** 2).sum() / max(count - 2, 1))
    # Student's t, since the error's own size is only estimated.
    error *= scipy.special.stdtrit(max(count - 2, 1), 0.975) / scipy.special.ndtri(0.975)
    return Calibration(*np.array([[slope], [intercept], [0.5], [error]]))


_BY_KIND = {MULTI_LABEL: _multi_label, SINGLE_LABEL: _single_label, RATING: _rating}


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
    positives, negatives = truth.sum(), (1 - truth).sum()
    targets = truth * (positives + 1) / (positives + 2) + (1 - truth) / (negatives + 2)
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
