"""From a model's scores to its answers, as each kind of question wants them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from madjax.evaluation.calibration import Calibration, log_softmax, sigmoid
from madjax.questions import RATING, SINGLE_LABEL, Question, column_names, spans
from madjax.types import Array

Z = 1.959964  # for 95% intervals
_LEAST_LEAD, _NEVER = 1e-6, -30.0


class Decided(NamedTuple):
    """Each [items, K], but for `attention`."""

    estimates: np.ndarray  # calibrated probabilities, or ratings
    logits: np.ndarray  # a class is given where the sigmoid of this is above its threshold
    thresholds: np.ndarray
    low: np.ndarray  # with `high`, a rating's 95% interval
    high: np.ndarray
    attention: np.ndarray  # [items, streams, streams]; zeros from a learner without any
    shares: np.ndarray  # of annotators who would choose a class; NaN from a model with no such rule

    @property
    def chosen(self) -> np.ndarray:
        return sigmoid(self.logits) > self.thresholds

    def rows(self, which: np.ndarray) -> Decided:
        return Decided(*(field[which] for field in self))

    def widened(self, widen: Callable[[np.ndarray, float], np.ndarray]) -> Decided:
        """A class that the model never met has no chance."""
        fillers = dict.fromkeys(("estimates", "low", "high", "shares"), 0.0)
        fillers |= {"logits": _NEVER, "thresholds": 0.5}
        return self._replace(**{n: widen(getattr(self, n), x) for n, x in fillers.items()})


def decide(
    questions: Sequence[Question],
    calibration: Calibration,
    values: Array,
    margins: Array | None,
    deviations: Array | None,
    attention: Array,
) -> Decided:
    """The arguments after `calibration` are the fields of a learner's `Scores`."""
    values = np.asarray(values, np.float64)
    moved = calibration.slope * values + calibration.intercept
    estimates, logits = sigmoid(moved), np.array(values if margins is None else margins, np.float64)
    spread = calibration.deviation if deviations is None else np.asarray(deviations, np.float64)
    reach = Z * np.broadcast_to(spread, values.shape)
    low, high = np.zeros((2, *values.shape))
    for question, span in spans(questions):
        if question.kind == SINGLE_LABEL:
            logs = log_softmax(moved[:, span], question.none)
            estimates[:, span] = np.exp(logs[:, : question.width])
            logits[:, span] = _leads(logs)[:, : question.width]
        elif question.kind == RATING:
            ends = question.ends or (-np.inf, np.inf)
            estimates[:, span] = rating = moved[:, span].clip(*ends)
            low[:, span] = (rating - reach[:, span]).clip(*ends)
            high[:, span] = (rating + reach[:, span]).clip(*ends)
    thresholds = np.broadcast_to(calibration.threshold, values.shape)
    no_shares = np.full(values.shape, np.nan)
    return Decided(estimates, logits, thresholds, low, high, np.asarray(attention), no_shares)


def widened(
    values: np.ndarray, filler: float, own: Sequence[Question], wanted: Sequence[Question]
) -> np.ndarray:
    """From the columns of `own` to those of `wanted`, which may have more classes."""
    met = np.concatenate(
        [
            [True] if ours.kind == RATING else [name in ours.classes for name in theirs.classes]
            for ours, theirs in zip(own, wanted, strict=True)
        ]
    )
    wide = np.full((len(values), len(column_names(wanted))), filler)
    wide[:, met] = values
    return wide


def _leads(logs: np.ndarray) -> np.ndarray:
    """Each answer's log-odds against the best of the others. Of tied ones the first leads."""
    if logs.shape[1] == 1:
        return np.full(logs.shape, -_NEVER)
    second, first = np.sort(logs, axis=1)[:, -2:].T[..., None]
    best = np.arange(logs.shape[1]) == logs.argmax(axis=1, keepdims=True)
    return np.where(best, np.maximum(first - second, _LEAST_LEAD), logs - first)
