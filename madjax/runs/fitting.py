"""Fits any learner on a corpus's training part."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.votes import Votes
from madjax.corpus.corpus import Corpus
from madjax.errors import InputError
from madjax.evaluation.calibration import fit_calibration, no_calibration
from madjax.learners.choice import Chosen
from madjax.learners.contract import Setting, Training, Utterances
from madjax.questions import RATING, SINGLE_LABEL, Question, spans
from madjax.runs.asking import checked_scores
from madjax.runs.model_file import Trained
from madjax.runs.targets import Aggregated, Targets, methods_for, scoring_methods


class Room(NamedTuple):
    """Where a fit may keep things. `contract.Setting` describes the fields."""

    folder: Path
    shared: Path | None = None
    asked: np.ndarray | None = None
    memo: dict[str, Any] | None = None


def utterances_of(corpus: Corpus) -> Utterances:
    return Utterances({name: own.frames for name, own in corpus.features.items()}, corpus.context)


def fit(chosen: Chosen, corpus: Corpus, targets: Targets, room: Room) -> Trained:
    """Reads the training items' votes and, to calibrate a learner that needs it, val's."""
    learner, config, utterances = chosen.learner, chosen.config, utterances_of(corpus)
    training, columns = _training(corpus, targets, config["targets"])
    val, val_targets, val_shares = np.zeros(0, int), training.targets[:0], training.shares[:0]
    if not learner.calibrated:
        val, known = _tuning(corpus, targets, config)
        val_targets, val_shares = known.targets[:, columns], known.shares[:, columns]
        for question, span in spans(training.questions):
            if np.isnan(val_targets[:, span]).all():
                raise InputError(
                    f"no val item has an answer to {question.name!r}, so this learner cannot be "
                    "tuned on it; try another config.split_seed, or best.py, which needs no val"
                )
    setting = Setting(
        seed=config["seed"],
        val_items=val,
        val_targets=val_targets,
        judges=_judges(corpus),
        **room._asdict(),
    )
    model = learner.fit(chosen.options, utterances, training, setting)
    calibration, share_rule = no_calibration(training.targets.shape[1]), None
    if not learner.calibrated:
        values = checked_scores(learner, model, training.questions, utterances, val).values
        calibration = fit_calibration(training.questions, np.asarray(values), val_targets)
        share_rule = fit_calibration(training.questions, np.asarray(values), val_shares)
    encoders = {name: feature.encoder for name, feature in corpus.features.items()}
    widths = [stream.values.shape[1] for stream in utterances.streams.values()]
    return Trained(
        chosen.name, training.questions, encoders, widths, model, calibration, share_rule
    )


def _training(corpus: Corpus, targets: Targets, method: str) -> tuple[Training, np.ndarray]:
    """And which of the corpus's columns it has: a held-out label must not shape the model."""
    items = corpus.part("train")
    found = targets.of(items, methods_for(corpus.questions, method))
    met = [_as_met(q, own.on(items)) for q, own in zip(corpus.questions, corpus.votes, strict=True)]
    questions, votes, kept = zip(*met, strict=True)
    columns = np.concatenate(kept)
    if RATING not in (q.kind for q in questions) and not (found.targets == 1).any():
        raise InputError(f"no training item has any label under config.targets={method!r}")
    named = corpus.utterances.reindex(columns=["speaker"], fill_value="")["speaker"].iloc[items]
    people = named.where(named != "", corpus.utterances["item"].iloc[items] + " alone")
    speaker, group, unit = (
        pd.factorize(np.asarray(ids), sort=True)[0]
        for ids in (
            people if (named != "").any() else corpus.speaker[items],
            corpus.speaker[items],
            corpus.split.unit[items],
        )
    )
    training = Training(
        questions=questions,
        items=items,
        votes=votes,
        speaker=speaker,
        group=group,
        unit=unit,
        revisable=method == "auto",
        **{name: values[:, columns] for name, values in found._asdict().items()},
    )
    return training, columns


def _as_met(question: Question, votes: Votes) -> tuple[Question, Votes, np.ndarray]:
    """The question and its votes with only the answers that were given, and which those are."""
    given = np.asarray(votes.chosen.any(axis=0) | (question.kind == RATING))
    if not (len(votes.item) and given.any()):
        raise InputError(f"no training item has a label for the question {question.name!r}")
    if question.kind == RATING:
        question = question._replace(ends=(float(votes.chosen.min()), float(votes.chosen.max())))
    else:
        none = question.kind == SINGLE_LABEL and not votes.chosen.any(axis=1).all()
        question = question.with_classes(given)._replace(none=none)
    return question, votes._replace(chosen=votes.chosen[:, given]), given


def _tuning(
    corpus: Corpus, targets: Targets, config: dict[str, Any]
) -> tuple[np.ndarray, Aggregated]:
    """The val items that have votes, and their labels from those and the training votes."""
    items = corpus.part("train", "val")
    usable = (corpus.split.part[items] == "val") & corpus.voted[items]
    if not usable.any():
        raise InputError("this learner is tuned on val, and there are too few items to make one")
    fresh = usable & ~corpus.repeats()[items]
    usable = fresh if fresh.any() else usable
    methods = scoring_methods(corpus.questions, config["targets"], config["eval_targets"])
    return items[usable], Aggregated(*(part[usable] for part in targets.of(items, methods)))


def _judges(corpus: Corpus) -> np.ndarray:
    item, annotator = np.hstack([np.stack(votes[:2]) for votes in corpus.votes])
    return np.column_stack([item, annotator, corpus.speaker[item]])
