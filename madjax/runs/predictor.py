"""Labels a corpus with a finished run."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from madjax.data.features import read_features
from madjax.data.labels import join_labels
from madjax.data.utterances import read_utterances
from madjax.errors import InputError
from madjax.evaluation.calibration import calibrated, sigmoid
from madjax.models.classifiers import Fusion
from madjax.runs.model_file import read_model
from madjax.training.forward import infer
from madjax.training.packing import plan_layout

_BATCH_SIZE = 100


class Predictions(NamedTuple):
    """Indexed by item, in the order of `utterances.csv`."""

    labels: pd.Series  # joined by a vertical bar
    probabilities: pd.DataFrame  # calibrated, a column per class


def predict(run: Path | str, corpus: Path | str) -> Predictions:
    """Reads only the corpus's item ids and features."""
    run, corpus = Path(run), Path(corpus)
    trained = read_model(run)
    utterances = read_utterances(corpus)
    items = pd.Index(utterances["item"], name="item")
    features = read_features(corpus, list(trained.encoders), utterances)
    for (name, feature), scaling in zip(features.items(), trained.weights.scaling, strict=True):
        width, learned = feature.frames.values.shape[1], trained.encoders[name]
        if not feature.encoder.matches(learned) or width != len(scaling.mean):
            raise InputError(
                f"{corpus}: stream {name!r} is from {feature.encoder}, {width} wide, and {run} "
                f"was trained on {learned}, {len(scaling.mean)} wide; extract it with that encoder"
            )
    layout = plan_layout([feature.frames for feature in features.values()], _BATCH_SIZE)
    model = Fusion(len(trained.classes), **trained.sizes)
    logits = np.asarray(infer(model, trained.weights, layout, np.arange(len(items))).logits)
    chosen = sigmoid(logits) > trained.calibration.threshold
    return Predictions(
        pd.Series(join_labels(chosen, trained.classes), items, name="labels"),
        pd.DataFrame(calibrated(logits, trained.calibration), items, trained.classes),
    )
