"""Scores a run's held-out answers, and writes its result files."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from madjax.corpus.corpus import Corpus
from madjax.errors import InputError, some_of
from madjax.evaluation.metrics import defined_mean, sum_by_group
from madjax.evaluation.record import RECORD, Record, describe_questions
from madjax.evaluation.scoring import score
from madjax.files import read_json, write_arrays, write_json, write_results, write_whole
from madjax.pages.run import render_run
from madjax.questions import RATING, column_names, columns_of, spans
from madjax.runs.folder import CONFIG, METRICS
from madjax.runs.held_out import HeldOut
from madjax.runs.model_file import Trained, write_model
from madjax.runs.overlap import met_before, overlap, people_of
from madjax.runs.predictions import as_tables
from madjax.runs.targets import Targets
from madjax.tables import write_table

log = logging.getLogger(__name__)

HELD_OUT, REPORT = "held_out", "report.html"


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
    for name in files:  # The run's own, even if the list of their writers was lost.
        (run / HELD_OUT / name).unlink(missing_ok=True)
    write_results(run / HELD_OUT, "train", files)

    truth = targets.truth(corpus, methods["eval_targets"])
    truth[items] = np.where(np.isnan(corpus.gold), truth, corpus.gold)[items]
    # Where the user stated a val part, ours serves only for tuning.
    stated_val = ((part == "val") & ~corpus.split.spare[items]).any()
    rows = answers.scored & ~(stated_val & corpus.split.spare[items])
    record = _record(corpus, truth, answers, rows, part[rows], methods["eval_targets"])
    write_arrays(run / RECORD, record._asdict())
    keys = pd.DataFrame({"item": record.items, "split": record.split})
    scores = pd.DataFrame(answers.decided.estimates[rows], columns=column_names(corpus.questions))
    write_table(run / "scores.csv", pd.concat([keys, scores], axis="columns"), exact=True)
    names = [question.name for question in corpus.questions]
    about = {key: dict(zip(names, own, strict=True)) for key, own in methods.items()}
    repeated = {"repeated_items": ids[items[~answers.scored]].tolist()}
    tested = items[rows & (part == "test")]
    metrics = score(record) | about | repeated | {"overlap": overlap(corpus, tested)}
    config, utterances = read_json(run / CONFIG), corpus.utterances.iloc[tested]
    write_whole(run / REPORT, render_run(record.part("test"), metrics, config, utterances))
    write_json(run / METRICS, metrics)  # Last: it marks the run finished.


def _record(
    corpus: Corpus,
    truth: np.ndarray,
    answers: HeldOut,
    rows: np.ndarray,
    split: np.ndarray,
    aggregators: tuple[str, ...],
) -> Record:
    items, decided = answers.items[rows], answers.decided.rows(rows)
    rated = columns_of(corpus.questions, RATING)
    # With the val part that we chose, so that all learners have the same head and tail.
    train = np.flatnonzero((corpus.split.part == "train") | corpus.split.spare)
    positives = sum_by_group(truth[train] == 1, corpus.speaker[train], len(corpus.speakers))
    pairs, pair_votes, pair_labels = _who_gave_what(corpus, train)
    bias = answers.bias_logits[rows][:, ~rated]
    usual, people = defined_mean(truth[train].T.astype(float)), people_of(corpus)
    return Record(
        aggregators=np.array(aggregators),
        person=people[items],
        familiar=met_before(corpus, people)[items],
        **_panels(corpus, items),
        usual_labels=usual[~rated],
        usual_ratings=usual[rated],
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


def _panels(corpus: Corpus, items: np.ndarray) -> dict[str, np.ndarray]:
    """The record's fields on the votes that sorted `items` got."""
    votes, rated = [own.on(items) for own in corpus.votes], columns_of(corpus.questions, RATING)
    counts = np.column_stack([np.bincount(own.item, minlength=len(items)) for own in votes])
    sums = np.hstack([sum_by_group(own.chosen, own.item, len(items)) for own in votes])
    ratings = np.zeros((len(items), rated.sum(), 2))
    places = [place for place, question in enumerate(corpus.questions) if question.kind == RATING]
    for column, place in enumerate(places):
        own, count = votes[place], counts[:, place].clip(1)
        mean = sums[:, rated][:, column] / count
        squares = np.bincount(own.item, (own.chosen[:, 0] - mean[own.item]) ** 2, len(items))
        ratings[:, column] = np.column_stack([mean, squares / count])
    return {
        "gold": ~np.isnan(corpus.gold[items][:, [s.start for _, s in spans(corpus.questions)]]),
        "votes": counts,
        "ticks": sums[:, ~rated].astype(np.int32),
        "rating_votes": ratings,
    }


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
