"""Any learner in scikit-learn's manner: features and votes in, answers out, and no folders."""

import tempfile
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from ml_collections import ConfigDict
from sklearn.base import BaseEstimator
from sklearn.metrics import f1_score, r2_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from madjax import hosts
from madjax.answers.layouts import Layout
from madjax.config import choice, get_config
from madjax.corpus.context import context_of
from madjax.corpus.in_memory import as_streams, code_rows, corpus_of, in_order, item_ids
from madjax.errors import InputError, some_of
from madjax.evaluation.decisions import Decided
from madjax.files import read_json, write_json, write_results
from madjax.learners.choice import choose_learner
from madjax.learners.contract import Learner, Utterances
from madjax.questions import MULTI_LABEL, RATING, SINGLE_LABEL, column_names, columns_of, spans
from madjax.runs.asking import ask
from madjax.runs.fitting import Room, fit
from madjax.runs.folder import CONFIG
from madjax.runs.held_out import with_split
from madjax.runs.identity import plain_config
from madjax.runs.model_file import read_model, read_stored_model, write_model
from madjax.runs.predictions import Predictions, as_tables
from madjax.runs.predictor import stored_learner
from madjax.runs.targets import Targets, scoring_methods

FORMAT_VERSION = 1
_ABOUT = "estimator.json"


class Estimator(BaseEstimator):
    """`config` is a config of `madjax train`; by default that of `experiments/best.py`.

    `kind` and `classes` are as for `aggregate`, and `labels` names a column for each question.
    """

    def __init__(
        self,
        config: ConfigDict | None = None,
        *,
        kind: str | Mapping[str, str] | None = None,
        classes: Sequence[Hashable] | None = None,
        labels: str | Sequence[str] | None = None,
    ) -> None:
        self.config, self.kind, self.classes, self.labels = config, kind, classes, labels

    def fit(self, X: Any, y: Any, speakers: Sequence[Hashable] | None = None) -> Self:
        """`y` has the columns item, annotator and labels; or a column per annotator."""
        hosts.use_all_cores()
        chosen, streams = choose_learner(self._config), as_streams(X)
        if chosen.config["folds"]:
            raise InputError("config.folds is for `train`; give an Estimator to cross_val_score")
        if chosen.config["streams"] != "*":
            raise InputError("config.streams is for `train`; give an Estimator only those streams")
        speakers = in_order(speakers, item_ids(X))
        kind = self.kind or list(filter(None, chosen.config["kind"].split(",")))
        corpus = corpus_of(streams, code_rows(y, item_ids(X), self._layout(kind)), speakers)
        if why := chosen.learner.unsuited(chosen.options, list(streams), corpus.questions):
            raise InputError(f"{chosen.config['name']} {why}")
        corpus = with_split(chosen, corpus, corpus.split)
        with tempfile.TemporaryDirectory() as scratch:
            targets = Targets(corpus.questions, corpus.votes)
            trained = fit(chosen, corpus, targets, Room(Path(scratch)))
        self.trained_, self.columns_ = trained, _columns(X)
        return self

    def __sklearn_tags__(self) -> Tags:
        """Scorers ask for a classifier. An unfitted one would have its votes read as strata."""
        tags = super().__sklearn_tags__()
        if hasattr(self, "trained_"):
            tags.estimator_type = "classifier" if len(self.classes_) else "regressor"
        return tags

    @property
    def classes_(self) -> np.ndarray:
        """The columns of `predict_proba`."""
        questions = self.trained_.questions
        return (
            pd.Index(column_names(questions))[~columns_of(questions, RATING)]
            .infer_objects()
            .to_numpy()
        )

    def answer(self, X: Any) -> Predictions:
        """Labels, probabilities and ratings with their intervals, as `predict` gives for a run."""
        return as_tables(self.trained_.questions, self._decided(X), item_ids(X))

    def predict(self, X: Any) -> np.ndarray:
        """Each item's class, or its classes joined by a bar; with no classes, its ratings."""
        decided, [first, *others] = self._decided(X), self.trained_.questions
        if not len(self.classes_):
            return decided.estimates if others else decided.estimates[:, 0]
        if first.kind == SINGLE_LABEL and not (first.none or others):
            return self.classes_[decided.chosen.argmax(axis=1)]
        return np.asarray(as_tables(self.trained_.questions, decided, item_ids(X)).labels)

    def predict_proba(self, X: Any) -> np.ndarray:
        decided = self._decided(X)
        return decided.estimates[:, ~columns_of(self.trained_.questions, RATING)]

    def score(self, X: Any, y: Any) -> float:
        """Against the aggregate of `y`: accuracy, macro F1 of multi-label classes, or R² of
        ratings; with several questions, their mean.
        """
        decided, own = self._decided(X), self.trained_.questions
        kinds = {question.name: question.kind for question in own}
        answers = code_rows(y, item_ids(X), self._layout(kinds if len(own) > 1 else own[0].kind))
        config = self._config
        methods = scoring_methods(answers.questions, config.targets, config.eval_targets)
        found = Targets(answers.questions, answers.votes).of(
            np.arange(len(decided.logits)), methods
        )
        truths = {q.name: (q, found.targets[:, span]) for q, span in spans(answers.questions)}
        scores = []
        for question, span in spans(own):
            asked, truth = truths[question.name] if len(own) > 1 else next(iter(truths.values()))
            known = ~np.isnan(truth).any(axis=1)
            if question.kind == RATING:
                scores.append(r2_score(truth[known], decided.estimates[known, span]))
                continue
            said, true = (
                pd.DataFrame(values[known] == 1, columns=list(q.classes))
                for q, values in ((question, decided.chosen[:, span]), (asked, truth))
            )
            said, true = said.align(true, axis="columns", fill_value=False)
            if question.kind == MULTI_LABEL:
                scores.append(np.mean([f1_score(true[k], said[k], zero_division=0) for k in true]))
            else:
                scores.append((said == true).all(axis="columns").mean())
        return float(np.mean(scores))

    def save(self, folder: Path | str) -> None:
        """As JSON and plain arrays. Nothing is pickled."""
        check_is_fitted(self, "trained_")
        about: dict[str, Any] = {"format_version": FORMAT_VERSION, "columns": self.columns_}
        about |= {"labels": self.labels, "classes": self.classes and list(self.classes)}
        about |= {"kind": self.kind, "config": plain_config(choose_learner(self._config).config)}
        files: dict[str, Callable[[Path], None]] = {
            _ABOUT: partial(write_json, value=about),
            "model.json": lambda path: write_model(path.parent, self.trained_),
            "model.npz": lambda path: None,  # written with model.json, which holds its checksum
        }
        write_results(Path(folder), "Estimator.save", files)

    @classmethod
    def load(cls, folder: Path | str, learner: Learner | None = None) -> Self:
        """From `save`'s folder or a run's. A `learner` of your own must be given again."""
        folder = Path(folder)
        saved = (folder / _ABOUT).is_file()
        trained = read_stored_model(folder) if saved else read_model(folder)
        about = read_json(folder / _ABOUT, FORMAT_VERSION) if saved else {}
        stored_learner(trained, learner, folder)
        stored = about["config"] if saved else read_json(folder / CONFIG)
        config = _restored(stored, learner or trained.learner)
        self = cls(config, **{name: about.get(name) for name in ("kind", "classes", "labels")})
        self.trained_, self.columns_ = trained, about.get("columns")
        return self

    @property
    def _config(self) -> ConfigDict:
        if self.config is not None:
            return self.config
        config = get_config("MAD-GP", choice("mad_gp"))
        config.targets = "auto"
        return config

    def _layout(self, kind: Any) -> Layout:
        return Layout().updated({"kind": kind, "classes": self.classes, "labels": self.labels})

    def _decided(self, X: Any) -> Decided:
        check_is_fitted(self, "trained_")
        trained, streams = self.trained_, as_streams(X)
        if len(streams) == len(trained.encoders) == 1:
            streams = dict(zip(trained.encoders, streams.values(), strict=True))
        widths = {name: stream.values.shape[1] for name, stream in streams.items()}
        if widths != (wanted := dict(zip(trained.encoders, trained.widths, strict=True))):
            raise InputError(f"X has the widths {widths}, and the model was fitted on {wanted}")
        if self.columns_ and _columns(X) not in (None, self.columns_):
            raise InputError(
                f"X must have the columns of `fit`, in order: {some_of(self.columns_)}"
            )
        count = len(item_ids(X))
        alone = context_of(pd.DataFrame({"item": np.arange(count).astype(str)}))
        seen = Utterances({name: streams[name] for name in trained.encoders}, alone)
        learner = stored_learner(trained, self._config.learner.name, Path("the estimator"))
        return ask(learner, trained, seen, np.arange(count))


def _restored(stored: dict[str, Any], learner: Learner | str) -> ConfigDict:
    """Without the fields that say where a run's corpus was, and how it was split."""
    config = get_config()
    with config.unlocked():
        config.update({k: v for k, v in stored.items() if k not in ("data", "streams", "folds")})
        config.learner = choice(learner, **{k: v for k, v in config.learner.items() if k != "name"})
    return config


def _columns(features: Any) -> list[str] | None:
    return list(map(str, features.columns)) if isinstance(features, pd.DataFrame) else None
