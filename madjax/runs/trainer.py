"""One run: the bias model if the method has one, then the classifier, then its evaluation."""

import logging
import re
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from madjax.build import Method, build_method
from madjax.data.corpus import Corpus
from madjax.data.files import sole_writer
from madjax.errors import InputError, some_of
from madjax.evaluation.calibration import sigmoid
from madjax.evaluation.metrics import average_precision, mean_of_defined
from madjax.evaluation.record import val_calibration
from madjax.methods.weights import count_classes
from madjax.models.classifiers import Fusion
from madjax.runs import folder, inputs
from madjax.runs.bias_stage import bias_logits, missing_input
from madjax.runs.model_file import Trained, write_model
from madjax.runs.results import make_record, write_results
from madjax.runs.tasks import feature_task, plain_labels
from madjax.training.forward import Weights, infer
from madjax.training.loop import Schedule, fit
from madjax.training.step import Learner
from madjax.types import Labels

log = logging.getLogger(__name__)

# The settings that reach only the second stage.
_AFTER_BIAS = re.compile(r"config\.(name|eval_targets|loss|weights|sampler|ensemble|selection)\b")


def train(config: ConfigDict, workdir: Path | str | None = None) -> Path:
    """Trains, or resumes, the run that `config` describes, and returns its folder.

    Without `workdir`, the folder is under `runs/` and named after the config and the corpus.
    """
    build_method(config)  # A wrong config is refused before the corpus is read.
    corpus = inputs.load_corpus(config)
    run = Path(workdir) if workdir else Path("runs") / run_name(config, corpus)
    train_on(corpus, config, run)
    return run


def run_name(config: ConfigDict, corpus: Corpus) -> str:
    """Differs between runs that differ."""
    words = re.findall(r"\w+", config.name.lower())
    identity = folder.identity(folder.plain_config(config), corpus.digest())
    return "-".join([*words, f"seed{config.seed}", folder.digest(identity)])


def train_on(corpus: Corpus, config: ConfigDict, run: Path, shared: Path | None = None) -> None:
    """Runs that name one `shared` folder fit each bias model once between them."""
    method = build_method(config)
    if missing := missing_input(method.bias, corpus):
        raise InputError(f"config.bias {missing}, and the corpus has {some_of(corpus.features)}")
    targets = inputs.train_targets(corpus, config.targets)
    labels = _weighted_labels(method, targets)
    truth = inputs.eval_truth(corpus, config.eval_targets or config.targets)
    settings, data = folder.plain_config(config), corpus.digest()
    with folder.claim(run, settings, data):
        if (run / folder.METRICS).is_file():
            log.info("%s already holds this run, finished.", run)
            return
        bias = None
        if method.bias is not None:
            first = {
                k: v for k, v in folder.identity(settings, data).items() if not _AFTER_BIAS.match(k)
            }
            place = shared / folder.digest(first) if shared else run / "bias"
            with sole_writer(place):
                bias = bias_logits(method.bias, config, corpus, targets, place)
        _second_stage(method, config, corpus, labels, truth, bias, run)


def _weighted_labels(method: Method, targets: np.ndarray) -> Labels:
    with np.errstate(all="ignore"):
        weights = method.weights(targets, count_classes(targets))
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("config.weights gives negative or undefined weights; check its options")
    return plain_labels(targets)._replace(weights=weights)


def _second_stage(
    method: Method,
    config: ConfigDict,
    corpus: Corpus,
    labels: Labels,
    truth: np.ndarray,
    bias: np.ndarray | None,
    run: Path,
) -> None:
    train_items, val = corpus.part("train"), corpus.part("val")
    if bias is not None:
        labels = labels._replace(bias=sigmoid(bias[train_items]))
    streams = [feature.frames for feature in corpus.features.values()]
    task = feature_task(config.name, config, streams, train_items, labels, method.sampler)
    model = Fusion(len(corpus.classes), **config.model)

    def validate(weights: Weights) -> dict[str, float]:
        logits = np.asarray(infer(model, weights, task.layout, val).logits)
        return {
            "val/map": mean_of_defined(average_precision(logits, truth[val])) or 0.0,
            "val/positive_rate": float((logits > 0).mean()),
        }

    learner = Learner(model, method.objective, method.select, config.learning_rate)
    schedule = Schedule(config.seed, config.epochs, config.checkpoint_steps)
    weights = fit(learner, task, schedule, run, validate)

    outputs = infer(model, weights, task.layout, corpus.part("val", "test"))
    if not np.isfinite(outputs.logits).all():
        raise InputError(f"{run}: training diverged in its last step; try a lower learning rate")
    record = make_record(corpus, truth, outputs, bias)
    calibration = val_calibration(record, record.logits)
    encoders = {name: feature.encoder for name, feature in corpus.features.items()}
    write_model(run, Trained(corpus.classes, encoders, dict(config.model), weights, calibration))
    write_results(run, record, calibration.threshold)
