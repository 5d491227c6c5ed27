"""Joins an ensemble, a loss and weights into the loss of each example."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from madjax.methods.ensembles import Combined, alone
from madjax.methods.losses import cross_entropy
from madjax.types import Array, Labels, Outputs


def example_losses(
    outputs: Outputs,
    labels: Labels,
    *,
    ensemble: Callable[[Outputs, Array], Combined],
    loss: Callable[[Array, Labels], jax.Array],
) -> jax.Array:
    """The weighted loss [...], summed over classes as in Equation 3 of Shinoda et al."""
    logits, penalty = ensemble(outputs, labels.bias)
    entries = (
        loss(logits, labels) if outputs.votes is None else _per_vote(outputs.votes, labels, loss)
    )
    return (entries * labels.weights).sum(axis=-1) + penalty


def _per_vote(
    votes: Array, labels: Labels, loss: Callable[[Array, Labels], jax.Array]
) -> jax.Array:
    """The loss [..., K] of each annotator's own logits on their own vote, averaged."""
    assert labels.panel is not None
    annotator, chosen, weight = labels.panel
    logits = jnp.take_along_axis(votes, annotator[..., None], axis=-2)

    def of_vote(logits: Array, chosen: Array) -> jax.Array:
        return loss(logits, labels._replace(targets=chosen.astype(logits.dtype)))

    return (jax.vmap(of_vote, -2, -2)(logits, chosen) * weight[..., None]).sum(axis=-2)


def plain_losses(outputs: Outputs, labels: Labels) -> jax.Array:
    """Cross-entropy with no ensemble, as bias models are trained."""
    return example_losses(outputs, labels, ensemble=alone, loss=cross_entropy)
