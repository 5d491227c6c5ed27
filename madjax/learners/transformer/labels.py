"""Turns targets and votes into what the losses take. An unanswered question gets no weight."""

from collections.abc import Sequence

import numpy as np

from madjax.answers.votes import Votes
from madjax.methods.weights import count_classes
from madjax.types import Labels, Panel


def plain_labels(targets: np.ndarray) -> Labels:
    """With equal weights and no bias model."""
    answered, targets = ~np.isnan(targets), np.nan_to_num(targets)
    counts = count_classes(targets)
    prior = np.broadcast_to(counts.positives / counts.total, targets.shape)
    return Labels(targets, answered.astype(float), prior, np.full(targets.shape, 0.5))


def stacked_votes(votes: Sequence[Votes]) -> Votes:
    """All questions' votes, by item. Each is NaN in the columns of the other questions."""
    ends = np.cumsum([own.chosen.shape[1] for own in votes])
    chosen = [
        np.pad(
            own.chosen.astype(np.float32),
            [(0, 0), (end - own.chosen.shape[1], ends[-1] - end)],
            constant_values=np.nan,
        )
        for own, end in zip(votes, ends, strict=True)
    ]
    item = np.concatenate([own.item for own in votes])
    annotator = np.concatenate([own.annotator for own in votes])
    order = item.argsort(kind="stable")
    return Votes(item[order], annotator[order], np.concatenate(chosen)[order])


def vote_panel(votes: Votes) -> Panel:
    """Annotators are numbered afresh, so that those who cast none of `votes` leave no trace."""
    counts = np.bincount(votes.item)
    place = np.arange(counts.max())
    filled = place < counts[:, None]
    vote = (counts.cumsum() - counts)[:, None] + place * filled
    annotator = np.unique(votes.annotator, return_inverse=True)[1].astype(np.int32)
    given = filled[..., None] & ~np.isnan(votes.chosen)[vote]
    weight = given / given.sum(axis=1, keepdims=True, dtype=np.float32).clip(1)
    return Panel(annotator[vote], (votes.chosen == 1)[vote], weight)
