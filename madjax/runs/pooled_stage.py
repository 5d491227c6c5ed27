"""Fits a learner that reads pooled features: MAD-GP, or the logistic baseline."""

import numpy as np
import pandas as pd

from madjax.corpus.context import context_of
from madjax.corpus.features import Feature
from madjax.corpus.reading import Corpus, with_bystanders
from madjax.corpus.splits import kept_apart, names_in
from madjax.errors import InputError
from madjax.learners import logistic
from madjax.learners.mad_gp import learner as mad_gp
from madjax.learners.summaries import Utterances
from madjax.runs.folder import digest
from madjax.runs.inputs import vote_shares
from madjax.runs.results import Fitted


def fit_baseline(corpus: Corpus, targets: np.ndarray, truth: np.ndarray) -> Fitted:
    utterances, val = _utterances(corpus.utterances, corpus.features), corpus.part("val")
    model = logistic.fit_baseline(utterances, corpus.part("train"), targets, val, truth[val])
    logits = logistic.baseline_logits(model, utterances, corpus.part("val", "test"))
    return Fitted(model._asdict(), {}, logits)


def fit_mad_gp(options: mad_gp.Options, seed: int, corpus: Corpus, targets: np.ndarray) -> Fitted:
    train, utterances = corpus.part("train"), _utterances(*with_bystanders(corpus))
    if len(train) < 2:
        raise InputError("MAD-GP cross-validates, so it needs at least two training items")
    person, cell, unit = (
        np.unique(ids[train], return_inverse=True)[1]
        for ids in (_people(corpus), corpus.speaker, _units(corpus))
    )
    shares = vote_shares(corpus.votes_on(train))
    training = mad_gp.Training(train, targets.astype(float), shares, person, cell, unit)
    models = mad_gp.fit(utterances, training, seed, options)
    logits, log_odds = mad_gp.predict(models, utterances, corpus.part("val", "test"))
    return Fitted({name: model._asdict() for name, model in models.items()}, {}, logits, log_odds)


def mad_gp_digest(corpus: Corpus) -> str:
    """Of the corpus, with what only MAD-GP reads of it."""
    table, features = with_bystanders(corpus)
    read = [array.tolist() for array in (_people(corpus), _units(corpus), *context_of(table))]
    return digest([corpus.digest(), read, [feature.checksums for feature in features.values()]])


def _utterances(table: pd.DataFrame, features: dict[str, Feature]) -> Utterances:
    return Utterances([feature.frames for feature in features.values()], context_of(table))


def _people(corpus: Corpus) -> np.ndarray:
    """The real speakers, even where the scores are by groups of them."""
    if "speaker" not in corpus.utterances:
        return corpus.speaker
    return pd.factorize(names_in(corpus.utterances, "speaker"), sort=True)[0]


def _units(corpus: Corpus) -> np.ndarray:
    """Cross-validation keeps apart what val does, or its probabilities would be too bold."""
    units = kept_apart(corpus.utterances, corpus.split == "train", corpus.split == "val")
    return pd.factorize(units, sort=True)[0]
