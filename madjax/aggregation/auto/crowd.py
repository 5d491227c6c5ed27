"""What counting says about the crowd: the priors of `auto`'s model. Axes are in ballots.py."""

from typing import NamedTuple

import numpy as np

from madjax.aggregation.problem import Problem, slices

_PRIOR_VOTES = 100.0  # the strength of the prior on agreement


class Crowd(NamedTuple):
    shares: np.ndarray  # [Q, C] of the votes
    agreement: np.ndarray  # [], corrected for chance
    # [Q, C, C] P(answer | truth) for one who knows or else guesses, and agrees that often
    confusion: np.ndarray


def describe_crowd(problem: Problem, ticks: np.ndarray, usual: float = 0.5) -> Crowd:
    """`ticks` [N, K] are the problem's. Agreement is `usual` where the votes cannot tell it."""
    votes = problem.votes_per_item
    share, unlike = np.zeros(ticks.shape[1]), 0.0
    for part in slices(*ticks.shape):
        said, given = ticks[part].T.astype(np.float32, order="C"), votes[part].astype(np.float32)
        share += said.sum(1)
        unlike += float((said / np.maximum(given - 1, 1) * (given - said)).sum())
    share = (share + 0.5) / (votes.sum() + (len(share) / 2 if problem.exclusive else 1))
    disagreement = unlike / (share @ (1 - share)) + _PRIOR_VOTES * (1 - usual)
    agreement = np.clip(1 - disagreement / (votes @ (votes > 1) + _PRIOR_VOTES), 0.02, 0.99)
    shares = share[None] if problem.exclusive else np.column_stack([1 - share, share])
    knows = np.sqrt(agreement)
    confusion = knows * np.eye(shares.shape[1]) + (1 - knows) * shares[:, None]
    if not problem.exclusive:
        # Some false ticks are guesses, which follow the class's share, and some are slips.
        false = np.sqrt(confusion[:, 0, 1] * confusion[:, 0, 1].mean())
        confusion[:, 0] = np.column_stack([1 - false, false])
    return Crowd(*(np.asarray(part, np.float32) for part in (shares, agreement, confusion)))
