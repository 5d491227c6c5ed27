"""What a run keeps of its evaluation, so that reports need neither the corpus nor the model."""

from typing import Any, NamedTuple

import numpy as np

from madjax.evaluation.calibration import calibrated, fit_calibration, sigmoid
from madjax.evaluation.metrics import calibration_error, frequency_groups, summarise

RECORD = "evaluation.npz"


class Record(NamedTuple):
    """N counts the val and test items; V counts the (annotator, speaker) pairs in training."""

    classes: np.ndarray  # [K] names
    speakers: np.ndarray  # names
    annotators: np.ndarray  # names
    streams: np.ndarray  # [S] names
    items: np.ndarray  # [N] ids
    split: np.ndarray  # [N] "val" or "test"
    speaker: np.ndarray  # [N] index into `speakers`
    truth: np.ndarray  # [N, K] bool
    logits: np.ndarray  # [N, K]
    bias_logits: np.ndarray  # [N, K], or [0, K] without a bias model
    attention: np.ndarray  # [N, S, S] summed over the query stream's tokens
    training_positives: np.ndarray  # [speakers, K]
    pairs: np.ndarray  # [V, 2] annotator and speaker
    pair_votes: np.ndarray  # [V] how often the annotator judged the speaker
    pair_labels: np.ndarray  # [V, K] how often they chose each class
    probabilities: np.ndarray  # [N, K] calibrated
    thresholds: np.ndarray  # [K] on the sigmoid of the logits


def stored_record(arrays: dict[str, np.ndarray]) -> Record:
    """Format 1 lacks the last two fields, which followed from the others."""
    if "thresholds" in arrays:
        return Record(**arrays)
    record = Record(**arrays, probabilities=np.empty(0), thresholds=np.empty(0))
    return with_logits(record, record.logits)


def with_logits(record: Record, logits: np.ndarray) -> Record:
    """The record of another model of the same items, calibrated and tuned on val."""
    val = record.split == "val"
    rule = fit_calibration(logits[val], record.truth[val])
    return record._replace(
        logits=logits, probabilities=calibrated(logits, rule), thresholds=rule.threshold
    )


def score(record: Record) -> dict[str, Any]:
    """The run's metrics on val and on test."""
    scores, groups = sigmoid(record.logits), frequency_groups(record.training_positives)

    def of(part: np.ndarray) -> dict[str, Any]:
        truth = record.truth[part]
        summary = summarise(scores[part], record.thresholds, truth, record.speaker[part], groups)
        return summary | {"ece": calibration_error(record.probabilities[part], truth)}

    return {name: of(record.split == name) for name in ("val", "test")}
