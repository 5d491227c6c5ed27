"""Evaluates a trained classifier on val and test, and writes the run's result files."""

from pathlib import Path

import numpy as np
import pandas as pd

from madjax.data.corpus import Corpus
from madjax.data.files import write_arrays, write_json
from madjax.data.tables import write_table
from madjax.evaluation.calibration import sigmoid
from madjax.evaluation.metrics import sum_by_group
from madjax.evaluation.record import RECORD, Record, score
from madjax.runs.folder import METRICS
from madjax.types import Outputs


def make_record(
    corpus: Corpus, truth: np.ndarray, outputs: Outputs, bias_logits: np.ndarray | None
) -> Record:
    """`truth` and `bias_logits` cover all items, and `outputs` those of val and test."""
    train, held_out = corpus.part("train"), corpus.part("val", "test")
    votes = corpus.votes_on(train)
    ids = np.column_stack([votes.annotator, corpus.speaker[train][votes.item]])
    pairs, pair_of_vote, pair_votes = np.unique(
        ids, axis=0, return_inverse=True, return_counts=True
    )
    logits = np.asarray(outputs.logits)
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
        attention=np.asarray(outputs.attention),
        training_positives=sum_by_group(truth[train], corpus.speaker[train], len(corpus.speakers)),
        pairs=pairs,
        pair_votes=pair_votes,
        pair_labels=sum_by_group(votes.chosen, pair_of_vote, len(pairs)),
    )


def write_results(run: Path, record: Record, thresholds: np.ndarray) -> None:
    write_arrays(run / RECORD, record._asdict())
    keys = pd.DataFrame({"item": record.items, "split": record.split})
    scores = pd.DataFrame(sigmoid(record.logits), columns=record.classes)
    # Every digit, so that the metrics can be recomputed from this file.
    write_table(run / "scores.csv", pd.concat([keys, scores], axis="columns"), "%.17g")
    # Last: it marks the run as finished.
    write_json(run / METRICS, score(record, thresholds))
