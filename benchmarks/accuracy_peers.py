"""The peers of `benchmarks.accuracy`. Cross-validation on training labels picks their settings."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from cleanlab import multiannotator
from crowdkit.aggregation import DawidSkene, MajorityVote
from scipy.special import xlogy
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

_FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
_PENALTIES = 10 ** np.arange(3, -0.1, -0.5)  # of logistic regression, on standardised features


@contextmanager
def _quiet() -> Iterator[None]:
    """cleanlab prints remarks, which would fall among the tables' rows."""
    with redirect_stdout(sys.stderr):
        yield


def by_crowd_kit(votes: pd.DataFrame) -> dict[str, pd.Series]:
    tasks = votes.set_axis(["task", "worker", "label"], axis="columns")
    models = {"Majority vote": MajorityVote(), "Dawid-Skene": DawidSkene(100)}
    return {name: model.fit_predict(tasks).sort_index() for name, model in models.items()}


def tuned_svm(values: np.ndarray, labels: pd.Series) -> Any:
    grid = {"C": [1, 3, 10], "gamma": np.array([0.25, 0.5, 1, 2]) / values.shape[1]}
    return GridSearchCV(SVC(), grid, cv=_FOLDS).fit(values, labels).best_estimator_


def tuned_for_probabilities(values: np.ndarray, labels: pd.Series) -> Any:
    """A calibrated SVM or logistic regression, whichever has the lower log loss."""
    searches = [
        GridSearchCV(model, grid, cv=_FOLDS, scoring="neg_log_loss").fit(values, labels)
        for model, grid in (
            (CalibratedClassifierCV(tuned_svm(values, labels), cv=3, ensemble=False), {}),
            (LogisticRegression(max_iter=500), {"alpha": _PENALTIES}),
        )
    ]
    return max(searches, key=lambda search: search.best_score_).best_estimator_


@_quiet()
def by_cleanlab(votes: pd.DataFrame, values: np.ndarray, model: Any) -> tuple[pd.Series, pd.Index]:
    """CROWDLAB's labels, and the items in ActiveLab's order. `values` are the sorted items'."""
    codes, classes = pd.factorize(votes["labels"], sort=True)
    wide = votes.assign(labels=codes).pivot(index="item", columns="annotator", values="labels")
    items, wide = wide.index, wide.reset_index(drop=True)
    labels = multiannotator.get_majority_vote_label(wide, verbose=False)
    for _ in range(2):  # Its guide retrains the classifier on the improved labels.
        chances = cross_val_predict(model, values, labels, cv=_FOLDS, method="predict_proba")
        if len(votes) == len(items):  # CROWDLAB refuses data with only lone votes.
            break
        found = multiannotator.get_label_quality_multiannotator(
            wide,
            chances,
            return_detailed_quality=False,
            return_annotator_stats=False,
            verbose=False,
        )
        labels = found["label_quality"]["consensus_label"].to_numpy(int)
    scores, _ = multiannotator.get_active_learning_scores(wide, chances)
    return pd.Series(classes[labels], items), items[np.argsort(scores, kind="stable")]


def cross_entropy(shares: np.ndarray, expected: np.ndarray) -> float:
    """Of each class's share against the rest, in nats, averaged over items and classes."""
    expected = expected.clip(1e-6, 1 - 1e-6)
    return -float(np.mean(xlogy(shares, expected) + xlogy(1 - shares, 1 - expected)))


def logistic_shares(
    choices: list[np.ndarray], shares: np.ndarray, groups: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """Logistic regression on one class's shares [N], with its own penalty and features."""

    def predict(
        values: np.ndarray, penalty: float, rows: np.ndarray, others: np.ndarray
    ) -> np.ndarray:
        # An item is a yes and a no, weighted by their shares.
        weights = np.r_[shares[rows], 1 - shares[rows]]
        kept, yes = weights > 0, np.arange(len(weights)) < len(rows)
        if not yes[kept].any():
            return np.zeros(len(others))
        model = LogisticRegression(alpha=penalty, max_iter=500)
        model.fit(values[np.r_[rows, rows][kept]], yes[kept], weights[kept])
        return model.predict_proba(values[others])[:, 1]

    train, settings = np.flatnonzero(~test), list(product(choices, _PENALTIES[:-1]))
    folds = [(train[a], train[b]) for a, b in GroupKFold(5).split(train, groups=groups[train])]
    losses = [
        sum(cross_entropy(shares[out], predict(x, penalty, rows, out)) for rows, out in folds)
        for x, penalty in settings
    ]
    values, penalty = settings[np.argmin(losses)]
    return predict(values, penalty, train, np.flatnonzero(test))
