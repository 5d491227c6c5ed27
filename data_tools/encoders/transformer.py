"""The stack of transformer layers that Whisper, BERT and DINOv2 share."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from madjax.data_tools.encoders.pretrained import Tensors, flax_layer
from madjax.types import Array


class Shape(NamedTuple):
    width: int
    heads: int
    hidden: int
    epsilon: float
    norm_first: bool  # whether a norm comes before each branch, or after its sum
    dtype: Any


class Layer(nn.Module):
    shape: Shape

    @nn.compact
    def __call__(self, x: jax.Array, present: jax.Array) -> jax.Array:
        dense = partial(nn.Dense, dtype=self.shape.dtype)

        def attention(x: jax.Array) -> jax.Array:
            query, key, value = (
                dense(self.shape.width, name=name)(x).reshape(*x.shape[:2], self.shape.heads, -1)
                for name in ("query", "key", "value")
            )
            mixed = jax.nn.dot_product_attention(query, key, value, mask=present[:, None, None])
            return dense(self.shape.width, name="mix")(mixed.reshape(x.shape))

        def feed_forward(x: jax.Array) -> jax.Array:
            hidden = gelu(dense(self.shape.hidden, name="expand")(x))
            return dense(self.shape.width, name="reduce")(hidden)

        for branch, name in ((attention, "first_norm"), (feed_forward, "second_norm")):
            norm = _layer_norm(self.shape, name)
            x = x + branch(norm(x)) if self.shape.norm_first else norm(x + branch(x))
        return x


def transform(shape: Shape, layers: Sequence[Any], x: jax.Array, present: Array) -> jax.Array:
    """Runs [rows, T, width] through the layers. `present` is [rows, T].

    One program serves every layer. Scanning over stacked weights would copy them on each call.
    """
    for params in layers:
        x = _apply_layer(shape, params, x, present)
    return x


@partial(jax.jit, static_argnames="shape")
def normalise(shape: Shape, params: Tensors, x: Array) -> jax.Array:
    return jnp.asarray(_layer_norm(shape).apply({"params": params}, x))


def gelu(x: jax.Array) -> jax.Array:
    return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2


def layer_params(
    tensors: Tensors, names: Mapping[str, str], depth: int
) -> list[dict[str, Tensors]]:
    """`names` gives each part of `Layer` its official name, with {} for the layer's number."""
    return [
        {ours: flax_layer(tensors, theirs.format(number)) for ours, theirs in names.items()}
        for number in range(depth)
    ]


@partial(jax.jit, static_argnames="shape")
def _apply_layer(shape: Shape, params: Any, x: jax.Array, present: jax.Array) -> jax.Array:
    return jnp.asarray(Layer(shape).apply({"params": params}, x, present))


def _layer_norm(shape: Shape, name: str | None = None) -> nn.LayerNorm:
    return nn.LayerNorm(shape.epsilon, use_fast_variance=False, name=name)
