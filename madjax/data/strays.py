"""Tells a few slips of the hand in single-label votes from data that is multi-label."""

import numpy as np

from madjax.data.gold import Gold
from madjax.data.labels import distinct_sets
from madjax.data.votes import Votes

_MOST_SHARE = 0.01  # of the votes that have any label
_FEWEST_VOTES = 20  # Among fewer, even one double tick is no rarity.
_MOST_SECONDED = 0.1


def stray_votes(votes: Votes, gold: Gold | None = None) -> np.ndarray:
    """The votes with several labels, if they are rare and other annotators seldom give the same."""
    ticks = np.einsum("vk->v", votes.chosen, dtype=np.int16)
    several, labelled = np.flatnonzero(ticks > 1), np.count_nonzero(ticks)
    rare = labelled >= _FEWEST_VOTES and 0 < len(several) <= max(1, _MOST_SHARE * labelled)
    if not rare or (gold and (gold.chosen.sum(1) > 1).any()):
        return several[:0]
    answer = distinct_sets(votes.chosen[several])[1]
    counts = np.unique(np.column_stack([votes.item[several], answer]), axis=0, return_counts=True)[
        1
    ]
    return several if counts[counts > 1].sum() <= _MOST_SECONDED * len(several) else several[:0]


def split_strays(votes: Votes, gold: Gold | None = None) -> Votes:
    """Each stray vote becomes a vote for each of its labels, as differing repeats are."""
    if not len(strays := stray_votes(votes, gold)):
        return votes
    copies = np.ones(len(votes.item), int)
    copies[strays] = votes.chosen[strays].sum(1)
    item, annotator, chosen = (part.repeat(copies, axis=0) for part in votes)
    split = np.flatnonzero((copies > 1).repeat(copies))
    chosen[split] = False
    chosen[split, votes.chosen[strays].nonzero()[1]] = True
    return Votes(item, annotator, chosen)
