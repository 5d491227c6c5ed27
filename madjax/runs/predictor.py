"""Labels a corpus with a finished run."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from madjax import hosts
from madjax.cli import command_line
from madjax.corpus.context import context_of
from madjax.corpus.features import read_features, stored_items
from madjax.corpus.utterances import read_utterances
from madjax.errors import InputError, some_of
from madjax.learners.choice import BUILT_IN, learner_of
from madjax.learners.contract import Learner, Utterances
from madjax.runs.asking import ask
from madjax.runs.model_file import Trained, read_model
from madjax.runs.predictions import Predictions, as_tables

log = logging.getLogger(__name__)


def predict(
    run: Path | str,
    corpus: Path | str,
    learner: Learner | str | None = None,
    *,
    skip_missing: bool = False,
) -> Predictions:
    """In the order of `utterances.csv`. Reads no annotations, speakers or annotators.

    A run never names code to be loaded, so one that was trained with your own `learner` needs it.
    """
    hosts.use_all_cores()
    run, corpus = Path(run), Path(corpus)
    trained = read_model(run)
    learner = stored_learner(trained, learner, run)
    utterances = read_utterances(corpus)
    if skip_missing:
        stored = utterances["item"].isin(stored_items(corpus, list(trained.encoders)))
        if 0 < stored.sum() < len(stored):
            log.warning(
                "Left out, as they lack features: %s.", some_of(utterances["item"][~stored])
            )
            utterances = utterances[stored]
    features = read_features(corpus, list(trained.encoders), utterances)
    for (name, feature), trained_width in zip(features.items(), trained.widths, strict=True):
        width, learned = feature.frames.values.shape[1], trained.encoders[name]
        if not feature.encoder.serves(learned) or width != trained_width:
            like = command_line("extract", corpus, f"--like={run}")
            remedy = f"run {like}" if learned.weights else "extract it with that encoder"
            raise InputError(
                f"{corpus}: stream {name!r} is from {feature.encoder}, {width} wide, and {run} "
                f"was trained on {learned}, {trained_width} wide; {remedy}"
            )
    seen = Utterances({name: own.frames for name, own in features.items()}, context_of(utterances))
    decided = ask(learner, trained, seen, np.arange(len(utterances)))
    return as_tables(trained.questions, decided, pd.Index(utterances["item"]))


def stored_learner(trained: Trained, given: Learner | str | None, run: Path) -> Learner:
    if given is None and trained.learner not in BUILT_IN:
        raise InputError(
            f"{run}: was trained with a learner of your own; give its config as --config=FILE, or "
            "in Python give it as `learner`"
        )
    name, learner = learner_of(given or trained.learner)
    if name != trained.learner:
        raise InputError(f"{run}: was trained with the learner {trained.learner!r}, not {name!r}")
    return learner
