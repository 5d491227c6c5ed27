"""Guesses which training speaker an utterance is from, if any, by its features alone.

Each view gives a linear discriminant. Their scores are weighted on held-out items, so a view counts
only as far as it has proved right.
"""

from typing import NamedTuple

import numpy as np
import scipy  # Loads its optimisers on first use, which prediction never makes.
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_softmax, softmax

_WIDEST = 1024  # a wider view is thinned, since the cost grows with the cube of the width
_SHRINKAGE = 0.05  # of the within-speaker covariance, towards a sphere
_ABSENT = -1e4  # the score of a speaker who cannot be the one
# In use, this share of utterances is expected to be from new speakers.
STRANGERS = 0.2


class Sums(NamedTuple):
    """All that one view's discriminant needs of some items. Those of disjoint sets add up."""

    items: np.ndarray
    total: np.ndarray  # [width]
    products: np.ndarray  # [width, width]
    speaker_items: np.ndarray  # [S]
    speaker_totals: np.ndarray  # [S, width]


def sums(view: np.ndarray, speakers: np.ndarray) -> Sums:
    """`speakers` is one-hot, and all zero for a stranger."""
    view = _narrowed(view)
    count = np.array(len(view), np.float32)
    return Sums(count, view.sum(axis=0), view.T @ view, speakers.sum(axis=0), speakers.T @ view)


def discriminant(sums: Sums) -> np.ndarray:
    """A linear map [width + 1, S], whose last row is the intercept.

    It gives the log-likelihood of each speaker over that of an average one.
    """
    centre, counts = sums.total / sums.items, sums.speaker_items[:, None]
    means = (sums.speaker_totals - counts * centre) / np.maximum(counts, 1)
    within = (sums.products - (counts * means).T @ means) / sums.items - np.outer(centre, centre)
    sphere = _SHRINKAGE * (np.trace(within) + 1e-3) / len(within)
    slopes = cho_solve(cho_factor(within + sphere * np.eye(len(within), dtype="f")), means.T)
    return np.vstack([slopes, -((centre + means / 2) * slopes.T).sum(axis=1)])


def scores(view: np.ndarray, discriminant: np.ndarray) -> np.ndarray:
    return _narrowed(view) @ discriminant[:-1] + discriminant[-1]


def posterior(total: np.ndarray, candidate: np.ndarray) -> np.ndarray:
    """The chance [items, S] of each speaker. A stranger scores 0, and has what is left."""
    return softmax(_with_stranger(total, candidate), axis=1)[:, :-1]


def fit_fusion(by_view: np.ndarray, candidate: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Weights [views + 1] for held-out scores [views, items, S]; the last is an intercept.

    `candidate` [items, S] marks the speakers whom each item's discriminants had met. Every item is
    also tried with its own speaker struck out, which shows what a stranger looks like.
    """
    own = speakers * candidate
    trials = [(1 - STRANGERS, candidate, own), (STRANGERS, candidate & (own == 0), 0 * own)]
    inputs = np.concatenate([by_view, np.ones_like(by_view[:1])]).reshape(len(by_view) + 1, -1)
    unit = np.sqrt((inputs**2).sum(axis=1) / max(inputs.shape[1], 1)) + 1e-6

    def cost(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        total = ((scaled / unit).astype(np.float32) @ inputs).reshape(own.shape)
        value, error = 0.0, np.zeros_like(total)
        for share, allowed, truth in trials:
            logs = log_softmax(_with_stranger(total, allowed), axis=1)
            value -= share * (logs * np.c_[truth, 1 - truth.sum(axis=1)]).sum(dtype=np.float64)
            error += share * (np.exp(logs[:, :-1]) - truth)
        return value + scaled @ scaled / 200, inputs @ error.ravel() / unit + scaled / 100

    bounds = [(0, None)] * len(by_view) + [(None, None)]
    start, options = np.zeros(len(inputs)), {"ftol": 1e-6}
    best = scipy.optimize.minimize(
        cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return (best.x / unit).astype(np.float32)


def _narrowed(view: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(view[:, :: -(-view.shape[1] // _WIDEST)])


def _with_stranger(total: np.ndarray, candidate: np.ndarray) -> np.ndarray:
    return np.pad(np.where(candidate, total, np.float32(_ABSENT)), [(0, 0), (0, 1)])
