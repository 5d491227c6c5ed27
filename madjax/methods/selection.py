"""Selection: two peer networks choose the examples that each other learns from.

Each function takes the peers' losses [2, B] and logits [2, B, K] on the whole batch, the mask [B]
of real examples and the epoch from 0. It returns the mask [2, B] that each peer trains on.
"""

import jax
import jax.numpy as jnp

from madjax.types import Array


def co_teaching(
    losses: Array,
    logits: Array,
    present: Array,
    epoch: Array,
    *,
    noise_rate: float = 0.2,
    ramp_epochs: int = 5,
) -> jax.Array:
    """Each peer learns from the other's smallest losses (Han et al., 2018).

    The share left out rises from 0 to `noise_rate` over the first `ramp_epochs` epochs.
    """
    forget = noise_rate * jnp.minimum(epoch / max(ramp_epochs - 1, 1), 1)
    # The margin keeps float32 from rounding a whole number down.
    kept = jnp.floor((1 - forget) * present.sum() + 1e-3)
    rank = jnp.where(present, losses, jnp.inf).argsort(axis=1, stable=True).argsort(axis=1)
    return jnp.where(kept > 0, rank < kept, present)[::-1]


def co_teaching_plus(
    losses: Array,
    logits: Array,
    present: Array,
    epoch: Array,
    *,
    noise_rate: float = 0.2,
    ramp_epochs: int = 5,
    warmup_epochs: int = 1,
) -> jax.Array:
    """Co-teaching among the examples on which the peers disagree in any class (Yu et al., 2019).

    It is plain co-teaching during the warm-up. After it, a batch without a dispute is used whole.
    """
    disputed = present & ((logits[0] > 0) != (logits[1] > 0)).any(axis=-1)
    warm = epoch >= warmup_epochs
    pool = jnp.where(warm & disputed.any(), disputed, present)
    kept = co_teaching(losses, logits, pool, epoch, noise_rate=noise_rate, ramp_epochs=ramp_epochs)
    return jnp.where(warm & ~disputed.any(), present, kept)
