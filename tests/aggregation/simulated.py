"""Simulated votes, and small helpers that the aggregation tests share."""

import numpy as np
import pandas as pd

from madjax.aggregation.problem import pose
from madjax.answers.gold import Gold
from madjax.answers.labels import join_labels
from madjax.answers.votes import code_votes


def frame_of(*rows):
    return pd.DataFrame(rows, columns=["item", "annotator", "labels"])


def problem_of(frame):
    votes, *_, question, _ = code_votes(frame, "test", repeats="distinct")
    return pose(votes, Gold(np.zeros(0, int), votes.chosen[:0]), question.kind == "single-label")[0]


def simulate(kind, seed=0, items=60, annotators=8, per_item=4, classes=3):
    """Votes and the truth [items, classes]. The first annotators are the least careful."""
    random = np.random.default_rng(seed)
    item = np.repeat(np.arange(items), per_item)
    annotator = random.random((items, annotators)).argsort(1)[:, :per_item].ravel()
    guesses = random.random(len(item)) < np.linspace(0.9, 0.05, annotators)[annotator]
    if kind == "single":
        drawn = np.eye(classes, dtype=bool)[random.integers(classes, size=items + len(item))]
    else:
        drawn = random.random((items + len(item), classes)) < 0.35
    truth = drawn[:items]
    chosen = np.where(guesses[:, None], drawn[items:], truth[item])
    labels = join_labels(chosen, [f"c{k:02}" for k in range(classes)])
    return pd.DataFrame({"item": item, "annotator": annotator, "labels": labels}), truth
