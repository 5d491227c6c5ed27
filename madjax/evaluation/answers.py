"""Scores for the kinds of question that have one answer: single-label ones, and ratings."""

import numpy as np

from madjax.evaluation.metrics import mean_of_defined

_LEAST_CHANCE = 1e-6


def with_rest(values: np.ndarray) -> np.ndarray:
    """Adds a column for what a single-label question's classes leave: the answer "none"."""
    return np.column_stack([values, np.maximum(1 - values.sum(axis=1), 0)])


def confusion(truth: np.ndarray, said: np.ndarray) -> np.ndarray:
    """Counts [true answer, given answer], with "none" last."""
    return with_rest(truth).T.astype(int) @ with_rest(said).astype(int)


def single_label_scores(
    truth: np.ndarray, said: np.ndarray, probabilities: np.ndarray
) -> dict[str, float | None]:
    """Unweighted accuracy is the mean recall over the answers that are ever true. Macro F1 is over
    those that are ever true or given, as in scikit-learn.
    """
    counts = confusion(truth, said)
    hits, true, given = np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    chance = with_rest(probabilities)[with_rest(truth) == 1].clip(_LEAST_CHANCE)
    with np.errstate(invalid="ignore"):
        each = {
            "accuracy": hits.sum(keepdims=True) / true.sum(),
            "unweighted_accuracy": hits / true,
            "macro_f1": 2 * hits / (true + given),
            "log_loss": -np.log(chance),
        }
    return {name: mean_of_defined(values) for name, values in each.items()}


def rating_scores(truth: np.ndarray, ratings: np.ndarray) -> dict[str, float | None]:
    """`ratings` [items, 3] are estimates and their intervals' ends. CCC is Lin's (1989)."""
    if not len(truth):
        return dict.fromkeys(("r", "ccc", "rmse", "coverage"))
    truth, (estimate, low, high) = truth.astype(float), ratings.T
    together = np.mean((truth - truth.mean()) * (estimate - estimate.mean()))
    spreads = truth.std() * estimate.std()
    apart = truth.var() + estimate.var() + (truth.mean() - estimate.mean()) ** 2
    return {
        "r": float(together / spreads) if spreads > 1e-12 else None,
        "ccc": float(2 * together / apart) if apart > 0 else None,
        "rmse": float(np.sqrt(np.mean((truth - estimate) ** 2))),
        "coverage": float(np.mean((low <= truth) & (truth <= high))),
    }
