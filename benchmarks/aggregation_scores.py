"""Scores against gold, and crowd-kit's aggregators."""

import signal
from typing import Any

import numpy as np
import pandas as pd

from madjax.answers.gold import Gold
from madjax.answers.votes import Votes

_LEAST_CHANCE = 1e-6
_PEER_SECONDS = 20  # of processor time, on one set


def crowd_kit(name: str, votes: Votes, label: np.ndarray, num_labels: int) -> np.ndarray | None:
    """Probabilities from a class of crowd-kit with its defaults, or None if it takes too long."""
    from crowdkit import aggregation

    def give_up(*_: Any) -> None:
        raise TimeoutError

    frame = pd.DataFrame({"task": votes.item, "worker": votes.annotator, "label": label})
    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, _PEER_SECONDS)
    try:
        found = getattr(aggregation, name)().fit_predict_proba(frame).sort_index()
    except TimeoutError:
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    scores = found.reindex(columns=range(num_labels), fill_value=0).to_numpy(float)
    return scores / scores.sum(1, keepdims=True)


def likeliest(chances: np.ndarray) -> np.ndarray:
    """[N, K] labels, in which tied classes share the credit."""
    best = chances >= chances.max(1, keepdims=True) - 1e-6
    return best / best.sum(1, keepdims=True)


def accuracy(chances: np.ndarray, gold: Gold) -> float:
    return float((likeliest(chances[gold.item]) * gold.chosen).sum(1).mean())


def macro_f1(labels: np.ndarray, gold: Gold) -> float:
    """Over the classes that gold has."""
    present = gold.chosen.any(0)
    said, true = labels[gold.item][:, present], gold.chosen[:, present]
    return float(np.mean(2 * (said * true).sum(0) / (said.sum(0) + true.sum(0))))


def log_loss(chances: np.ndarray, gold: Gold, exclusive: bool) -> float:
    """For each item, or in multi-label data for each item and class."""
    said = chances[gold.item]
    right = said[gold.chosen] if exclusive else np.where(gold.chosen, said, 1 - said)
    return float(-np.log(right.clip(_LEAST_CHANCE)).mean())


def brier(chances: np.ndarray, gold: Gold, exclusive: bool) -> float:
    """Summed over classes; in multi-label data, over a class's yes and no."""
    squares = (chances[gold.item] - gold.chosen) ** 2
    return float(squares.sum(1).mean() if exclusive else 2 * squares.mean())


def single_label_scores(chances: np.ndarray, gold: Gold) -> dict[str, float]:
    """ECE is of the likeliest class, in ten bins. The last three are counts."""
    said = chances[gold.item]
    top, right = said.max(1), (likeliest(said) * gold.chosen).sum(1)
    gaps = np.bincount((10 * top).astype(int).clip(max=9), top - right)
    return {
        "Accuracy": right.mean(),
        "Log loss": log_loss(chances, gold, exclusive=True),
        "Brier": brier(chances, gold, exclusive=True),
        "ECE": np.abs(gaps).sum() / len(top),
        "Items": len(top),
        "Above .99": (top > 0.99).sum(),
        "Of those, wrong": ((top > 0.99) * (1 - right)).sum(),
    }
