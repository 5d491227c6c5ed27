"""Fits a learner that reads pooled features: MAD-GP, or the logistic baseline."""

import numpy as np
import pandas as pd

from madjax.data.context import context_of
from madjax.data.corpus import Corpus
from madjax.pooled import logistic, mad_gp
from madjax.pooled.summaries import Utterances
from madjax.runs.folder import digest
from madjax.runs.inputs import vote_shares
from madjax.runs.results import Fitted


def fit_baseline(corpus: Corpus, targets: np.ndarray, truth: np.ndarray) -> Fitted:
    utterances, val = _utterances(corpus), corpus.part("val")
    model = logistic.fit_baseline(utterances, corpus.part("train"), targets, val, truth[val])
    logits = logistic.baseline_logits(model, utterances, corpus.part("val", "test"))
    return Fitted(model._asdict(), {}, logits)


def fit_mad_gp(options: mad_gp.Options, seed: int, corpus: Corpus, targets: np.ndarray) -> Fitted:
    train, utterances = corpus.part("train"), _utterances(corpus)
    person, cell, unit = (
        np.unique(ids[train], return_inverse=True)[1]
        for ids in (_people(corpus), corpus.speaker, _units(corpus))
    )
    shares = vote_shares(corpus.votes_on(train))
    training = mad_gp.Training(train, targets.astype(float), shares, person, cell, unit)
    model = mad_gp.fit(utterances, training, seed, options)
    logits, log_odds = mad_gp.predict(model, utterances, corpus.part("val", "test"))
    return Fitted(model._asdict(), {}, logits, log_odds)


def mad_gp_digest(corpus: Corpus) -> str:
    """Of the corpus, with the columns that only MAD-GP reads."""
    read = _people(corpus), _units(corpus), *context_of(corpus.utterances)
    return digest([corpus.digest(), *(array.tolist() for array in read)])


def _utterances(corpus: Corpus) -> Utterances:
    streams = [feature.frames for feature in corpus.features.values()]
    return Utterances(streams, context_of(corpus.utterances))


def _codes(corpus: Corpus, column: str) -> np.ndarray:
    """An item with an empty cell has a code to itself."""
    cells = corpus.utterances.reindex(columns=[column], fill_value="")[column]
    return np.where(cells == "", len(cells) + np.arange(len(cells)), pd.factorize(cells, True)[0])


def _people(corpus: Corpus) -> np.ndarray:
    """The real speakers, even where the scores are by groups of them."""
    return _codes(corpus, "speaker") if "speaker" in corpus.utterances else corpus.speaker


def _units(corpus: Corpus) -> np.ndarray:
    """What val keeps apart from train: speakers, else conversations, else only items.

    Cross-validation keeps the same apart, or its probabilities would be too bold for val and test.
    """
    train, val = corpus.part("train"), corpus.part("val")
    for codes in (_people(corpus), _codes(corpus, "conversation")):
        if np.isin(codes[val], codes[train]).mean() < 0.5 and len(set(codes[train])) > 2:
            return codes
    return np.arange(len(corpus.items))
