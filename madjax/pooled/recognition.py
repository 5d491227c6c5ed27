"""Guesses which training speaker an utterance is from, if any, by its features alone.

Each view gives a linear discriminant. Their scores are weighted on held-out items, so a view counts
only as far as it has proved right.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from madjax.types import Array

_SHRINKAGE = 0.05  # of the within-speaker covariance, towards a sphere
_ABSENT = -1e4  # the score of a speaker who cannot be the one
# In use, this share of utterances is expected to be from new speakers.
STRANGERS = 0.2


@jax.jit
def discriminants(view: Array, speakers: Array, used: Array) -> jax.Array:
    """For each mask of `used` [F, N], a linear map [width + 1, S] whose last row is the intercept.

    It gives the log-likelihood of each of the one-hot `speakers` over that of an average one.
    """

    def one(used: jax.Array) -> jax.Array:
        members = speakers * used[:, None]
        centre = used @ view / used.sum()
        centred = view - centre
        means = members.T @ centred / jnp.maximum(members.sum(axis=0), 1)[:, None]
        residual = (centred - members @ means) * used[:, None]
        within = residual.T @ residual / used.sum()
        sphere = _SHRINKAGE * (jnp.diag(within).mean() + 1e-3 / len(within))
        root = jnp.linalg.cholesky(within + sphere * jnp.eye(len(within)))
        slopes = cho_solve((root, True), means.T)
        return jnp.vstack([slopes, -((centre + means / 2) * slopes.T).sum(axis=1)])

    return jax.lax.map(one, used)


def scores(view: np.ndarray, discriminant: np.ndarray) -> np.ndarray:
    return view @ discriminant[:-1] + discriminant[-1]


def posterior(total: np.ndarray, candidate: np.ndarray | bool = True) -> np.ndarray:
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
    best = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return (best.x / unit).astype(np.float32)


def _with_stranger(total: np.ndarray, candidate: np.ndarray | bool) -> np.ndarray:
    return np.pad(np.where(candidate, total, np.float32(_ABSENT)), [(0, 0), (0, 1)])
