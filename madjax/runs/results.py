"""Evaluates a fitted learner on val and test, and writes the run's result files."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madjax.corpus.reading import Corpus
from madjax.evaluation.calibration import Calibration, calibrated, fit_calibration, sigmoid
from madjax.evaluation.metrics import sum_by_group
from madjax.evaluation.record import RECORD, Record, score
from madjax.files import write_arrays, write_json
from madjax.runs.folder import METRICS
from madjax.runs.model_file import Trained, write_model
from madjax.tables import write_table


class Fitted(NamedTuple):
    """What a learner hands back. N counts the val and test items."""

    arrays: dict[str, Any]  # the model, as nested dicts of arrays
    sizes: dict[str, Any]  # and what else is needed to rebuild it
    logits: np.ndarray  # [N, K]
    log_odds: np.ndarray | None = None  # from a learner that calibrates and cuts at 0 by itself
    attention: np.ndarray | None = None
    bias_logits: np.ndarray | None = None  # for all items


def write_results(
    run: Path, learner: str, corpus: Corpus, truth: np.ndarray, fitted: Fitted
) -> None:
    """`truth` covers all items."""
    if fitted.log_odds is None:
        val = corpus.split[corpus.part("val", "test")] == "val"
        calibration = fit_calibration(fitted.logits[val], truth[corpus.part("val")])
    else:
        calibration = Calibration(*np.outer([1, 0, 0.5], np.ones(len(corpus.classes))))
    trained = Trained(
        learner=learner,
        classes=corpus.classes,
        encoders={name: feature.encoder for name, feature in corpus.features.items()},
        widths=[feature.frames.values.shape[1] for feature in corpus.features.values()],
        sizes=fitted.sizes,
        arrays=fitted.arrays,
        calibration=calibration,
    )
    write_model(run, trained)
    record = _record(corpus, truth, fitted, calibration)
    write_arrays(run / RECORD, record._asdict())
    keys = pd.DataFrame({"item": record.items, "split": record.split})
    scores = pd.DataFrame(sigmoid(record.logits), columns=record.classes)
    # Every digit, so that the metrics can be recomputed from this file.
    write_table(run / "scores.csv", pd.concat([keys, scores], axis="columns"), exact=True)
    # Last: it marks the run as finished.
    write_json(run / METRICS, score(record))


def _record(corpus: Corpus, truth: np.ndarray, fitted: Fitted, calibration: Calibration) -> Record:
    train, held_out = corpus.part("train"), corpus.part("val", "test")
    votes = corpus.votes_on(train)
    ids = np.column_stack([votes.annotator, corpus.speaker[train][votes.item]])
    pairs, pair_of_vote, pair_votes = np.unique(
        ids, axis=0, return_inverse=True, return_counts=True
    )
    _, _, logits, log_odds, attention, bias_logits = fitted
    if attention is None:
        attention = np.zeros((len(held_out), len(corpus.features), len(corpus.features)))
    return Record(
        classes=np.array(corpus.classes),
        speakers=np.array(corpus.speakers),
        annotators=np.array(corpus.annotators),
        streams=np.array(list(corpus.features)),
        items=np.array(corpus.items)[held_out],
        split=corpus.split[held_out],
        speaker=corpus.speaker[held_out],
        truth=truth[held_out],
        logits=logits,
        bias_logits=logits[:0] if bias_logits is None else bias_logits[held_out],
        attention=attention,
        training_positives=sum_by_group(truth[train], corpus.speaker[train], len(corpus.speakers)),
        pairs=pairs,
        pair_votes=pair_votes,
        pair_labels=sum_by_group(votes.chosen, pair_of_vote, len(pairs)),
        probabilities=calibrated(logits if log_odds is None else log_odds, calibration),
        thresholds=calibration.threshold,
    )
