"""Scores a run's held-out answers, and writes its result files."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from madjax.corpus.corpus import Corpus
from madjax.errors import InputError, some_of
from madjax.evaluation.metrics import sum_by_group
from madjax.evaluation.record import RECORD, Record, describe_questions, score
from madjax.files import write_arrays, write_json, write_results
from madjax.questions import RATING, column_names, columns_of, spans
from madjax.runs.folder import METRICS
from madjax.runs.held_out import HeldOut
from madjax.runs.model_file import Trained, write_model
from madjax.runs.predictions import as_tables
from madjax.runs.targets import Targets
from madjax.tables import write_table

log = logging.getLogger(__name__)

HELD_OUT = "held_out"


def write_run(
    run: Path,
    corpus: Corpus,
    targets: Targets,
    methods: dict[str, tuple[str, ...]],
    trained: Trained,
    answers: HeldOut,
) -> None:
    """`methods` has each question's aggregator for "targets" and for "eval_targets"."""
    ids, items = pd.Index(corpus.items), answers.items
    part = corpus.split.part[items] if corpus.fold is None else np.full(len(items), "test")
    if not answers.scored.all():
        repeats = ids[items[~answers.scored]]
        log.warning("Not scored, as their features repeat those of training: %s.", some_of(repeats))
    if not answers.scored[part == "test"].any():
        raise InputError("every test item has the very features of a training item; mend the split")
    write_model(run, trained)
    test = answers.decided.rows(part == "test")
    files = as_tables(corpus.questions, test, ids[items[part == "test"]]).files()
    write_results(run / HELD_OUT, "train", files)

    truth = targets.truth(corpus, methods["eval_targets"])
    truth[items] = np.where(np.isnan(corpus.gold), truth, corpus.gold)[items]
    # Where the user stated a val part, ours serves only for tuning.
    stated_val = ((part == "val") & ~corpus.split.spare[items]).any()
    rows = answers.scored & ~(stated_val & corpus.split.spare[items])
    record = _record(corpus, truth, answers, rows, part[rows])
    write_arrays(run / RECORD, record._asdict())
    keys = pd.DataFrame({"item": record.items, "split": record.split})
    scores = pd.DataFrame(answers.decided.estimates[rows], columns=column_names(corpus.questions))
    write_table(run / "scores.csv", pd.concat([keys, scores], axis="columns"), exact=True)
    names = [question.name for question in corpus.questions]
    about = {key: dict(zip(names, own, strict=True)) for key, own in methods.items()}
    repeated = {"repeated_items": ids[items[~answers.scored]].tolist()}
    write_json(run / METRICS, score(record) | about | repeated)  # Last: it marks the run finished.


def _record(
    corpus: Corpus, truth: np.ndarray, answers: HeldOut, rows: np.ndarray, split: np.ndarray
) -> Record:
    items, decided = answers.items[rows], answers.decided.rows(rows)
    rated = columns_of(corpus.questions, RATING)
    # With the val part that we chose, so that all learners have the same head and tail.
    train = np.flatnonzero((corpus.split.part == "train") | corpus.split.spare)
    positives = sum_by_group(truth[train] == 1, corpus.speaker[train], len(corpus.speakers))
    pairs, pair_votes, pair_labels = _who_gave_what(corpus, train)
    bias = answers.bias_logits[rows][:, ~rated]
    return Record(
        questions=describe_questions(corpus.questions),
        classes=np.array(column_names(corpus.questions), str)[~rated],
        speakers=np.array(corpus.speakers),
        annotators=np.array(corpus.annotators, str),
        streams=np.array(list(corpus.features)),
        items=np.array(corpus.items)[items],
        split=split,
        fold=np.full(len(items), "") if corpus.fold is None else corpus.fold[items],
        speaker=corpus.speaker[items],
        answered=~np.isnan(truth[items][:, ~rated]),
        truth=truth[items][:, ~rated] == 1,
        logits=decided.logits[:, ~rated],
        thresholds=decided.thresholds[:, ~rated],
        probabilities=decided.estimates[:, ~rated],
        rating_truth=truth[items][:, rated],
        ratings=np.stack([decided.estimates, decided.low, decided.high], -1)[:, rated],
        bias_logits=bias[:0] if np.isnan(bias).any() else bias,
        attention=decided.attention,
        training_positives=positives[:, ~rated],
        pairs=pairs,
        pair_votes=pair_votes,
        pair_labels=pair_labels[:, ~rated],
    )


def _who_gave_what(corpus: Corpus, train: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of an annotator and a speaker, their numbers of votes, and their ticks."""
    votes = [own.on(train) for own in corpus.votes]
    ids = [
        own.annotator * np.int64(len(corpus.speakers)) + corpus.speaker[train][own.item]
        for own in votes
    ]
    pairs = np.unique(np.concatenate(ids))
    given = np.zeros((len(votes), len(pairs)), int)
    ticks = np.zeros((len(pairs), corpus.gold.shape[1]))
    for own, codes, count, (_, span) in zip(
        votes, ids, given, spans(corpus.questions), strict=True
    ):
        pair = pairs.searchsorted(codes)
        count += np.bincount(pair, minlength=len(pairs))
        ticks[:, span] = sum_by_group(own.chosen, pair, len(pairs))
    return np.column_stack(np.divmod(pairs, len(corpus.speakers))), given.max(axis=0), ticks
