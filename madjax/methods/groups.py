"""Group weighting: how much each speaker's examples count in a batch's loss."""

import jax
import jax.numpy as jnp

from madjax.types import Array


def dro(
    losses: Array, speaker: Array, present: Array, log_weights: Array, *, step: float = 0.01
) -> tuple[jax.Array, jax.Array]:
    """Group DRO (Sagawa et al., 2020): a speaker's weight grows with their mean loss per class.

    Takes the batch's `losses`, `speaker` and mask of real examples, each [B], and the running
    `log_weights` [speakers]. Returns each example's share of the loss, and the new `log_weights`.
    """
    total, count = (
        jax.ops.segment_sum(x, speaker, len(log_weights))
        for x in (jnp.where(present, losses, 0), present.astype(losses.dtype))
    )
    count = jnp.maximum(count, 1)
    log_weights = jax.nn.log_softmax(log_weights + step * total / count)
    return (jnp.exp(log_weights) / count)[speaker] * present, log_weights
