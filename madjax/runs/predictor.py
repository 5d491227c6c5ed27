"""Labels a corpus with a finished run."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.answers.labels import join_labels
from madjax.corpus.context import context_of
from madjax.corpus.features import read_features
from madjax.corpus.utterances import read_utterances
from madjax.errors import InputError
from madjax.evaluation.calibration import calibrated, sigmoid
from madjax.runs.model_file import Trained, read_model
from madjax.types import Ragged, Scaling

log = logging.getLogger(__name__)

_BATCH_SIZE = 100


class Predictions(NamedTuple):
    """Indexed by item, in the order of `utterances.csv`."""

    labels: pd.Series  # joined by a vertical bar
    probabilities: pd.DataFrame  # calibrated, a column per class


def predict(run: Path | str, corpus: Path | str) -> Predictions:
    """Reads no annotations, speakers or annotators."""
    run, corpus = Path(run), Path(corpus)
    trained = read_model(run)
    utterances = read_utterances(corpus)
    items = pd.Index(utterances["item"], name="item")
    features = read_features(corpus, list(trained.encoders), utterances)
    for (name, feature), trained_width in zip(features.items(), trained.widths, strict=True):
        width, learned = feature.frames.values.shape[1], trained.encoders[name]
        if not feature.encoder.matches(learned) or width != trained_width:
            raise InputError(
                f"{corpus}: stream {name!r} is from {feature.encoder}, {width} wide, and {run} "
                f"was trained on {learned}, {trained_width} wide; extract it with that encoder"
            )
    streams = [feature.frames for feature in features.values()]
    if trained.learner == "transformer":
        logits = log_odds = _network_logits(trained, streams)
    else:
        logits, log_odds = _pooled_logits(trained, streams, utterances)
    chosen = sigmoid(logits) > trained.calibration.threshold
    return Predictions(
        pd.Series(join_labels(chosen, trained.classes), items, name="labels"),
        pd.DataFrame(calibrated(log_odds, trained.calibration), items, trained.classes),
    )


# Each learner imports its own libraries, since start-up is most of a prediction's time.
def _network_logits(trained: Trained, streams: list[Ragged]) -> np.ndarray:
    from madjax import hosts
    from madjax.learners.transformer.batching.row_plan import plan_rows
    from madjax.learners.transformer.forward import Weights, infer
    from madjax.learners.transformer.network.classifiers import Fusion

    hosts.use_all_cores()
    scaling = tuple(Scaling(**trained.arrays["scaling"][name]) for name in trained.encoders)
    model = Fusion(len(trained.classes), **trained.sizes)
    layout, items = plan_rows(streams, _BATCH_SIZE), np.arange(len(streams[0].length))
    return np.asarray(
        infer(model, Weights(trained.arrays["params"], scaling), layout, items).logits
    )


def _pooled_logits(
    trained: Trained, streams: list[Ragged], table: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Those that decide the labels, and those that give the probabilities."""
    from madjax.learners import logistic
    from madjax.learners.mad_gp import learner as mad_gp
    from madjax.learners.summaries import Utterances

    utterances, items = Utterances(streams, context_of(table)), np.arange(len(table))
    if trained.learner == "logistic":
        logits = logistic.baseline_logits(logistic.Baseline(**trained.arrays), utterances, items)
        return logits, logits
    models = {name: mad_gp.Model(**arrays) for name, arrays in trained.arrays.items()}
    if mad_gp.LONE in models and utterances.context.lone.all():
        log.info("This run does better with a column 'conversation' that groups the utterances.")
    return mad_gp.predict(models, utterances, items)
