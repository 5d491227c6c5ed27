"""Joins an ensemble, a loss and weights into the loss of each example."""

from collections.abc import Callable

import jax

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
    return (loss(logits, labels) * labels.weights).sum(axis=-1) + penalty


def plain_losses(outputs: Outputs, labels: Labels) -> jax.Array:
    """Cross-entropy with no ensemble, as bias models are trained."""
    return example_losses(outputs, labels, ensemble=alone, loss=cross_entropy)
