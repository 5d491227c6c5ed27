"""Trains the transformer: its bias model if the method has one, then the classifier."""

from typing import Any

import numpy as np

from madjax.errors import InputError
from madjax.evaluation.calibration import sigmoid
from madjax.evaluation.metrics import average_precision, mean_of_defined
from madjax.learners.contract import Model, Setting, Training, Utterances
from madjax.learners.transformer.axes import Method, Options, build_method
from madjax.learners.transformer.bias_model import bias_logits
from madjax.learners.transformer.forward import Weights, infer
from madjax.learners.transformer.labels import plain_labels, stacked_votes, vote_panel
from madjax.learners.transformer.loop import Schedule, fit
from madjax.learners.transformer.network.classifiers import Fusion
from madjax.learners.transformer.step import Recipe
from madjax.learners.transformer.tasks import feature_task
from madjax.methods.weights import count_classes
from madjax.questions import RATING, columns_of
from madjax.types import Labels


def fit_network(
    options: Options, utterances: Utterances, training: Training, setting: Setting
) -> Model:
    method, rated = build_method(options), columns_of(training.questions, RATING)
    # Ratings are learned in standard deviations, so that no scale's unit matters.
    centre = np.where(rated, np.nanmean(training.targets, axis=0), 0)
    unit = np.where(rated, np.nanstd(training.targets, axis=0) + 1e-9, 1)
    training = training._replace(targets=((training.targets - centre) / unit).astype(np.float32))
    labels, bias = _labels(method, options, training, rated), None
    if method.bias is not None:
        bias = bias_logits(method.bias, options, utterances, training, setting)
        labels = labels._replace(bias=sigmoid(bias[training.items]))
    streams = list(utterances.streams.values())
    task = feature_task(
        "training", options, setting.seed, streams, training.items, labels, method.sampler
    )
    sizes = _sizes(options, labels)
    network = Fusion(len(rated), **sizes)

    def validate(weights: Weights) -> dict[str, float]:
        logits = np.asarray(infer(network, weights, task.plan, setting.val_items).logits)
        precision = average_precision(logits[:, ~rated], setting.val_targets[:, ~rated] == 1)
        return {
            "val/map": mean_of_defined(precision) or 0.0,
            "val/positive_rate": float((logits > 0).mean()),
        }

    groups = training.group.max() + 1 if method.reweigh else 0
    recipe = Recipe(
        network, method.objective, method.select, options.learning_rate, method.reweigh, int(groups)
    )
    schedule = Schedule(setting.seed, options.epochs, options.checkpoint_steps)
    weights = fit(recipe, task, schedule, setting.folder, validate)
    scaling = {n: s._asdict() for n, s in zip(utterances.streams, weights.scaling, strict=True)}
    arrays = {"params": weights.params, "scaling": scaling}
    return Model(
        arrays | ({"rating_scale": np.stack([centre, unit])} if rated.any() else {}), sizes, bias
    )


def _labels(method: Method, options: Options, training: Training, rated: np.ndarray) -> Labels:
    labels = plain_labels(training.targets)
    targets = np.asarray(labels.targets)
    with np.errstate(all="ignore"):
        weights = np.asarray(method.weights(targets, count_classes(targets)))
    if weights.shape != targets.shape:
        raise InputError(
            f"config.weights gives the shape {weights.shape}; it must give one multiplier for each "
            f"item and class, {targets.shape}"
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("config.weights gives negative or undefined weights; check its options")
    by_annotator = options.annotator_layer != "none"
    return labels._replace(
        weights=weights * labels.weights,
        vote_share=np.nan_to_num(training.shares),
        speaker=training.group.astype(np.int32),
        panel=vote_panel(stacked_votes(training.votes)) if by_annotator else None,
        rated=np.broadcast_to(rated, targets.shape) if rated.any() else None,
    )


def _sizes(options: Options, labels: Labels) -> dict[str, Any]:
    """The classifier's constructor arguments."""
    if labels.panel is None:
        return dict(options.model)
    annotator, _, weight = labels.panel
    item, place = np.nonzero(weight.any(axis=-1))
    coverage = np.bincount(np.unique([item, annotator[item, place]], axis=1)[1]) / len(annotator)
    layer = {"annotator_layer": options.annotator_layer, "coverage": tuple(coverage.tolist())}
    return dict(options.model) | layer
