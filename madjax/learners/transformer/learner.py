"""Trains the transformer: its bias model if the method has one, then the classifier."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from madjax.corpus.reading import Corpus
from madjax.errors import InputError
from madjax.evaluation.calibration import sigmoid
from madjax.evaluation.metrics import average_precision, mean_of_defined
from madjax.learners.transformer.axes import Method
from madjax.learners.transformer.bias_model import bias_logits
from madjax.learners.transformer.forward import Weights, infer
from madjax.learners.transformer.loop import Schedule, fit
from madjax.learners.transformer.network.classifiers import Fusion
from madjax.learners.transformer.step import Recipe
from madjax.learners.transformer.tasks import feature_task, plain_labels
from madjax.methods.weights import count_classes
from madjax.runs import folder
from madjax.runs.inputs import vote_panel, vote_shares
from madjax.runs.results import Fitted
from madjax.types import Labels

# The settings that reach only the second stage.
_AFTER_BIAS = re.compile(
    r"config\.(name|eval_targets|loss|weights|sampler|ensemble|selection|reweighting|annotator_layer)\b"
)


def training_labels(
    method: Method, config: ConfigDict, corpus: Corpus, targets: np.ndarray
) -> Labels:
    with np.errstate(all="ignore"):
        weights = method.weights(targets, count_classes(targets))
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("config.weights gives negative or undefined weights; check its options")
    train = corpus.part("train")
    votes = corpus.votes_on(train)
    return plain_labels(targets)._replace(
        weights=weights,
        vote_share=vote_shares(votes),
        speaker=np.unique(corpus.speaker[train], return_inverse=True)[1].astype(np.int32),
        panel=None if config.annotator_layer == "none" else vote_panel(votes),
    )


def fit_network(
    method: Method,
    config: ConfigDict,
    corpus: Corpus,
    labels: Labels,
    truth: np.ndarray,
    run: Path,
    shared: Path | None,
) -> Fitted:
    train, val = corpus.part("train"), corpus.part("val")
    bias = None
    if method.bias is not None:
        place = shared / _bias_digest(config, corpus) if shared else run / "bias"
        bias = bias_logits(method.bias, config, corpus, np.asarray(labels.targets), place)
        labels = labels._replace(bias=sigmoid(bias[train]))
    streams = [feature.frames for feature in corpus.features.values()]
    task = feature_task(config.name, config, streams, train, labels, method.sampler)
    sizes = _sizes(config, labels)
    model = Fusion(len(corpus.classes), **sizes)

    def validate(weights: Weights) -> dict[str, float]:
        logits = np.asarray(infer(model, weights, task.plan, val).logits)
        return {
            "val/map": mean_of_defined(average_precision(logits, truth[val])) or 0.0,
            "val/positive_rate": float((logits > 0).mean()),
        }

    speakers = len(np.unique(corpus.speaker[train])) if method.reweigh else 0
    recipe = Recipe(
        model, method.objective, method.select, config.learning_rate, method.reweigh, speakers
    )
    schedule = Schedule(config.seed, config.epochs, config.checkpoint_steps)
    weights = fit(recipe, task, schedule, run, validate)

    outputs = infer(model, weights, task.plan, corpus.part("val", "test"))
    if not np.isfinite(outputs.logits).all():
        raise InputError(f"{run}: training diverged in its last step; try a lower learning rate")
    scaling = {name: s._asdict() for name, s in zip(corpus.features, weights.scaling, strict=True)}
    return Fitted(
        arrays={"params": weights.params, "scaling": scaling},
        sizes=sizes,
        logits=np.asarray(outputs.logits),
        attention=np.asarray(outputs.attention),
        bias_logits=bias,
    )


def _bias_digest(config: ConfigDict, corpus: Corpus) -> str:
    identity = folder.identity(folder.plain_config(config), corpus.digest())
    return folder.digest({k: v for k, v in identity.items() if not _AFTER_BIAS.match(k)})


def _sizes(config: ConfigDict, labels: Labels) -> dict[str, Any]:
    """The classifier's constructor arguments."""
    if labels.panel is None:
        return dict(config.model)
    annotator, _, weight = labels.panel
    coverage = np.bincount(annotator[weight > 0]) / len(annotator)
    layer = {"annotator_layer": config.annotator_layer, "coverage": tuple(coverage.tolist())}
    return dict(config.model) | layer
