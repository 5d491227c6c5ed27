"""The transformer layer and attention pooling, on packed rows."""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from madjax.learners.transformer.network.products import Dense, matmul
from madjax.types import Array

_MASKED = -1e30
# Keeps XLA from fusing a value into its readers, where that makes a CPU kernel far slower.
_stored = jax.lax.optimization_barrier


def scramble(bits: Array) -> jax.Array:
    """MurmurHash3's finaliser: a bijection on uint32 whose output looks random."""
    bits = jnp.asarray(bits, jnp.uint32)
    bits = (bits ^ (bits >> 16)) * np.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * np.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def dropout(x: jax.Array, noise: jax.Array | None, rate: float, site: int) -> jax.Array:
    """Drops features of `x` [..., D] by hashing each token's `noise` [...]; None turns it off.

    A token keeps its mask wherever it is packed, so row size and device count change no result.
    A hash is also far cheaper on a CPU than drawing from a JAX key.
    """
    if noise is None or rate == 0:
        return x
    feature = np.arange(x.shape[-1], dtype=np.uint32) + np.uint32(site << 20)
    bits = scramble(noise[..., None] + feature * np.uint32(0x9E3779B9))
    return jnp.where(bits >= np.uint32(rate * 2**32), x / (1 - rate), 0)


def sinusoids(length: int, width: int) -> np.ndarray:
    """Fixed position codes [length, width] (Vaswani et al., 2017)."""
    angle = np.arange(length)[:, None] / 10_000 ** (np.arange(0, width, 2) / width)
    return np.concatenate([np.sin(angle), np.cos(angle)], axis=1)[:, :width].astype(np.float32)


def attend(
    query: jax.Array,
    key: jax.Array,
    value: jax.Array,
    allowed: Array,
    heads: int,
    sections: Sequence[int],
) -> tuple[jax.Array, jax.Array]:
    """Multi-head attention on [R, T, D], where `allowed` broadcasts to [R, T, T].

    Returns the mixed values [R, T, D] and each token's attention on each section [R, T, S].
    """
    q, k, v = (x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) for x in (query, key, value))
    # Softmax is arranged for few passes over [T, T]: one mask for all heads, and division last.
    mask = _stored(jnp.where(allowed[:, None], 0, _MASKED))
    scores = matmul(q * q.shape[-1] ** -0.5, k.mT) + mask
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True)))
    total = weights.sum(axis=-1, keepdims=True)
    mixed = matmul(weights, v) / total
    parts = jnp.split(weights, np.cumsum(sections)[:-1], axis=-1)
    shares = jnp.stack([part.sum(axis=-1) for part in parts], axis=-1) / total
    return mixed.swapaxes(1, 2).reshape(query.shape), shares.mean(axis=1)


class TransformerLayer(nn.Module):
    """A post-norm encoder layer in which tokens attend only within their own utterance."""

    heads: int
    hidden: int
    dropout: float

    @nn.compact
    def __call__(
        self, x: jax.Array, slot: Array, sections: Sequence[int], noise: jax.Array | None
    ) -> tuple[jax.Array, jax.Array]:
        width = x.shape[-1]
        query, key, value = (Dense(width, name=name)(x) for name in ("query", "key", "value"))
        allowed = slot[:, :, None] == slot[:, None]
        mixed, attention = attend(query, key, value, allowed, self.heads, sections)
        update = Dense(width, name="mix")(mixed)
        x = nn.LayerNorm(name="attention_norm")(x + dropout(update, noise, self.dropout, 0))
        hidden = nn.relu(Dense(self.hidden, name="expand")(x))
        update = Dense(width, name="contract")(dropout(hidden, noise, self.dropout, 1))
        x = nn.LayerNorm(name="output_norm")(x + dropout(update, noise, self.dropout, 2))
        return x, attention


class AttentionPooling(nn.Module):
    """One vector per utterance: the mean of its tokens under learned softmax weights."""

    @nn.compact
    def __call__(self, x: jax.Array, member: Array) -> jax.Array:
        """Pools `x` [R, T, D] into [R, U, D]; `member` [R, U, T] marks each slot's tokens."""
        query = self.param("query", nn.initializers.zeros, (x.shape[-1],))
        weights = jax.nn.softmax(jnp.where(member, (x @ query)[:, None], _MASKED))
        # An utterance with no tokens gets zeros, and not the mean of its neighbours in the row.
        return (weights * member) @ x
