"""What a run keeps of its evaluation, so that reports need neither the corpus nor the model."""

from typing import Any, NamedTuple

import numpy as np

from madjax.evaluation.calibration import Calibration, fit_calibration, sigmoid
from madjax.evaluation.metrics import frequency_groups, summarise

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


def val_calibration(record: Record, logits: np.ndarray) -> Calibration:
    """Fitted on the val rows of `logits` [N, K]."""
    val = record.split == "val"
    return fit_calibration(logits[val], record.truth[val])


def score(record: Record, thresholds: np.ndarray) -> dict[str, Any]:
    """The run's metrics on val and on test."""
    scores = sigmoid(record.logits)
    groups = frequency_groups(record.training_positives)
    return {
        name: summarise(scores[part], thresholds, record.truth[part], record.speaker[part], groups)
        for name in ("val", "test")
        for part in [record.split == name]
    }
