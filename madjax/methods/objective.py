"""Joins an ensemble, a loss and weights into the loss of each example."""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from madjax.errors import InputError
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
    _check_shape("ensemble", logits, outputs.logits)
    entries = (
        _entries(loss, logits, labels)
        if outputs.votes is None
        else _per_vote(outputs.votes, labels, loss)
    )
    if labels.rated is not None:
        entries = jnp.where(labels.rated, (logits - labels.targets) ** 2 / 2, entries)
    return (entries * labels.weights).sum(axis=-1) + penalty


def _per_vote(
    votes: Array, labels: Labels, loss: Callable[[Array, Labels], jax.Array]
) -> jax.Array:
    """The loss [..., K] of each annotator's own logits on their own vote, averaged."""
    assert labels.panel is not None
    annotator, chosen, weight = labels.panel
    logits = jnp.take_along_axis(votes, annotator[..., None], axis=-2)

    def of_vote(logits: Array, chosen: Array) -> jax.Array:
        vote = chosen.astype(logits.dtype)
        return _entries(loss, logits, labels._replace(targets=vote, vote_share=vote))

    return (jax.vmap(of_vote, -2, -2)(logits, chosen) * weight).sum(axis=-2)


def _entries(
    loss: Callable[[Array, Labels], jax.Array], logits: Array, labels: Labels
) -> jax.Array:
    entries = loss(logits, labels)
    _check_shape("loss", entries, logits)
    return entries


def _check_shape(axis: str, given: Array, logits: Array) -> None:
    """Broadcasting would hide it, and mix examples and padding into each other's loss."""
    if jnp.shape(given) != logits.shape:
        raise InputError(
            f"config.{axis} gives the shape {jnp.shape(given)}; it must give one value for each "
            f"example and class, in the shape of the logits, {logits.shape}"
        )


def plain_losses(outputs: Outputs, labels: Labels) -> jax.Array:
    """Cross-entropy with no ensemble, as bias models are trained."""
    return example_losses(outputs, labels, ensemble=alone, loss=cross_entropy)
