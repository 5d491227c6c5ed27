"""What counting says about the crowd: the priors of `auto`'s model. Axes are in ballots.py.

An item is in one of S states. The first C are clear: everyone who looks sees that answer. In the
others it is borderline: most see the true answer, and the rest see one rival.
"""

from typing import NamedTuple

import numpy as np

from madjax.aggregation.problem import Problem, slices

_RIVAL_SHARE = 0.4  # of the looks at a borderline item
_BORDERLINE = 0.3  # how common such items are at first, relative to the crowd's disagreement
_MOST_RIVALRIES = 16
_PRIOR_VOTES = 100.0  # the strength of the prior on agreement


class Crowd(NamedTuple):
    shares: np.ndarray  # [Q, C] of the votes
    agreement: np.ndarray  # [], corrected for chance
    # [Q, C, C] P(answer | what is seen) for one who knows or else guesses, and agrees that often
    confusion: np.ndarray
    borderline: np.ndarray  # [S - C, C] the share of looks that see each answer
    states: np.ndarray  # [Q, S] prior probabilities


def describe_crowd(problem: Problem, ticks: np.ndarray, usual: float = 0.5) -> Crowd:
    """`ticks` [N, K] are the problem's. Agreement is `usual` where the votes cannot tell it."""
    votes = problem.votes_per_item
    share, together, unlike = np.zeros(ticks.shape[1]), np.zeros((ticks.shape[1],) * 2), 0.0
    for part in slices(*ticks.shape):
        said, given = ticks[part].T.astype(np.float32, order="C"), votes[part].astype(np.float32)
        per_partner = said / np.maximum(given - 1, 1)
        share += said.sum(1)
        unlike += float((per_partner * (given - said)).sum())
        together += per_partner @ said.T
    share = (share + 0.5) / (votes.sum() + (len(share) / 2 if problem.exclusive else 1))
    disagreement = unlike / (share @ (1 - share)) + _PRIOR_VOTES * (1 - usual)
    agreement = np.clip(1 - disagreement / (votes @ (votes > 1) + _PRIOR_VOTES), 0.02, 0.99)
    if problem.exclusive:
        shares, pairs = share[None], _rivals(together / np.sqrt(np.outer(share, share)))
    else:
        shares, pairs = np.column_stack([1 - share, share]), np.array([[0], [1]])
    clear, knows = np.eye(shares.shape[1]), np.sqrt(agreement)
    true, rival = np.hstack([pairs, pairs[::-1]])
    # About as many items lie just inside a border as just outside it.
    rivalries = np.bincount(true)
    near = _BORDERLINE * (1 - agreement) / (1 / shares[:, true] + 1 / shares[:, rival])
    near /= np.maximum(rivalries[true], rivalries[rival])
    crowd = (
        shares,
        agreement,
        knows * clear + (1 - knows) * shares[:, None],
        (1 - _RIVAL_SHARE) * clear[true] + _RIVAL_SHARE * clear[rival],
        np.hstack([shares - near @ clear[true], near]),
    )
    return Crowd(*(np.asarray(part, np.float32) for part in crowd))


def _rivals(closeness: np.ndarray) -> np.ndarray:
    """[2, pairs]: the classes that most often meet on one item, about a pair for each class."""
    pairs = np.stack(np.triu_indices(len(closeness), 1))
    closest = np.argsort(-closeness[*pairs], kind="stable")
    return pairs[:, closest[: min(len(closeness), _MOST_RIVALRIES)]]
