"""From a table of votes to labels, shares and a picture of each annotator."""

import numpy as np

from madjax.aggregation.methods import METHODS, estimate
from madjax.data.votes import Votes

__all__ = ["METHODS", "training_targets"]


def training_targets(votes: Votes, num_items: int, num_annotators: int, method: str) -> np.ndarray:
    """[num_items, K] float32 hard labels from these votes alone; zeros for an item without any."""
    if len(votes.annotator) and votes.annotator.max() >= num_annotators:
        raise ValueError(f"an annotator's code is not below {num_annotators}")
    return estimate(votes, num_items, method).chosen.astype(np.float32)
