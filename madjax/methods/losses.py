"""Losses: logits [..., K] and `Labels` give one value per entry. The trainer weights and sums."""

import jax
import jax.numpy as jnp
from jax.scipy.special import logit

from madjax.types import Array, Labels


def cross_entropy(logits: Array, labels: Labels) -> jax.Array:
    """Binary cross-entropy."""
    y = labels.targets
    if logits.shape != y.shape:
        raise ValueError(f"logits {logits.shape} and targets {y.shape} differ in shape")
    return y * jax.nn.softplus(-logits) + (1 - y) * jax.nn.softplus(logits)


def focal(
    logits: Array, labels: Labels, *, gamma: float = 2.0, alpha: float | None = None
) -> jax.Array:
    """Cross-entropy times the probability of a miss to the power `gamma` (Lin et al., 2017).

    With `alpha`, positives are weighted by it and negatives by 1 - alpha.
    """
    y = labels.targets
    # In log space, since the power's gradient at 0 is infinite for gamma < 1.
    focus = y * jnp.exp(gamma * jax.nn.log_sigmoid(-logits))
    focus += (1 - y) * jnp.exp(gamma * jax.nn.log_sigmoid(logits))
    balance = 1.0 if alpha is None else y * alpha + (1 - y) * (1 - alpha)
    return cross_entropy(logits, labels) * focus * balance


def negative_tolerant(
    logits: Array,
    labels: Labels,
    *,
    steepness: float = 2.0,
    shift: float = 0.025,
    gamma: float = 0.0,
    scale: float = 1.0,
) -> jax.Array:
    """The distribution-balanced loss (Wu et al., 2020), focal where `gamma` > 0.

    Logits move by `shift` (kappa) times the class's prior log-odds. On negatives they are
    multiplied by `steepness` (lambda) and the loss is divided by it, so easy negatives fade sooner.
    """
    y = labels.targets
    moved = (logits + shift * logit(labels.prior)) * (y + (1 - y) * steepness)
    return focal(moved, labels, gamma=gamma) * (scale * (y + (1 - y) / steepness))


def logit_adjusted(logits: Array, labels: Labels, *, tau: float = 1.0) -> jax.Array:
    """Adds `tau` times the class's prior log-odds, in training only (Menon et al., 2021)."""
    return cross_entropy(logits + tau * logit(labels.prior), labels)


def asymmetric(
    logits: Array,
    labels: Labels,
    *,
    gamma_negative: float = 4.0,
    gamma_positive: float = 0.0,
    margin: float = 0.05,
) -> jax.Array:
    """ASL (Ridnik et al., 2021): focal on negatives, which cost nothing below `margin`.

    As in its authors' code, no gradient flows through the focusing factors.
    """
    y, p = labels.targets, jax.nn.sigmoid(logits)
    no = jnp.minimum(jax.nn.sigmoid(-logits) + margin, 1)
    focus = y * (1 - p) ** gamma_positive + (1 - y) * (1 - no) ** gamma_negative
    surprise = y * jax.nn.softplus(-logits) - (1 - y) * jnp.log(jnp.maximum(no, 1e-8))
    return jax.lax.stop_gradient(focus) * surprise


def soft_cross_entropy(logits: Array, labels: Labels) -> jax.Array:
    """Cross-entropy against the share of annotators who chose each class."""
    assert labels.vote_share is not None
    return cross_entropy(logits, labels._replace(targets=labels.vote_share))
