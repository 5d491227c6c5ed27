"""The stack of transformer layers that the speech and text encoders and DINOv2 share."""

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
    def __call__(self, x: jax.Array, present: jax.Array, bias: jax.Array | None) -> jax.Array:
        def dense(x: jax.Array, width: int, name: str) -> jax.Array:
            """Kernels keep PyTorch's layout, which XLA multiplies faster on a CPU."""
            shape = width, x.shape[-1]
            return nn.Einsum(shape, "rti,oi->rto", dtype=self.shape.dtype, name=name)(x)

        def attention(x: jax.Array) -> jax.Array:
            query, key, value = (
                dense(x, self.shape.width, name).reshape(*x.shape[:2], self.shape.heads, -1)
                for name in ("query", "key", "value")
            )
            gated = None if bias is None else self._gate(x) * bias
            mixed = jax.nn.dot_product_attention(query, key, value, gated, present[:, None, None])
            return dense(mixed.reshape(x.shape), self.shape.width, "mix")

        def feed_forward(x: jax.Array) -> jax.Array:
            hidden = gelu(dense(x, self.shape.hidden, "expand"))
            return dense(hidden, self.shape.width, "reduce")

        for branch, name in ((attention, "first_norm"), (feed_forward, "second_norm")):
            norm = _layer_norm(self.shape, name)
            x = x + branch(norm(x)) if self.shape.norm_first else norm(x + branch(x))
        return x

    def _gate(self, x: jax.Array) -> jax.Array:
        """WavLM lets each query scale the bias of its relative positions: [rows, heads, T, 1]."""
        by_head = x.reshape(*x.shape[:2], self.shape.heads, -1).swapaxes(1, 2)
        sums = nn.Dense(8, name="gate")(by_head).reshape(*by_head.shape[:3], 2, 4).sum(axis=-1)
        update, reset = jnp.split(nn.sigmoid(sums), 2, axis=-1)
        return update * (reset * self.get_variable("params", "gate_scale") - 1) + 2


def transform(
    shape: Shape, layers: Sequence[Any], x: jax.Array, present: Array, bias: jax.Array | None = None
) -> list[jax.Array]:
    """The states [rows, T, width]: `x`, and what each layer makes of it. `present` is [rows, T].

    One program serves every layer. Scanning over stacked weights would copy them on each call.
    """
    states = [x]
    for params in layers:
        states.append(_apply_layer(shape, params, states[-1], present, bias))
    return states


@jax.jit
def moments(state: jax.Array, present: Array) -> jax.Array:
    """Each feature's mean and deviation along T, [2, rows, width].

    Every frame is standardised first, as the next layer would, so that a few cannot outweigh all.
    """
    x, real = standardised(state, -1), present[..., None]
    return jnp.stack([x.mean(axis=1, where=real), x.std(axis=1, where=real)])


@partial(jax.jit, static_argnames="shape")
def normalise(shape: Shape, params: Tensors, x: Array) -> jax.Array:
    return jnp.asarray(_layer_norm(shape).apply({"params": params}, x))


def standardised(x: jax.Array, axis: int, real: jax.Array | None = None) -> jax.Array:
    """With PyTorch's epsilon. JAX's own variance, from the mean square, loses digits."""
    variance = x.var(axis, keepdims=True, where=real)
    return jax.nn.standardize(x, axis, variance=variance, epsilon=1e-5, where=real)


def gelu(x: jax.Array) -> jax.Array:
    return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2


def layer_params(
    tensors: Tensors, names: Mapping[str, str], depth: int
) -> list[dict[str, Tensors]]:
    """`names` gives each part of `Layer` its official name, with {} for the layer's number."""
    layers = [
        {ours: flax_layer(tensors, theirs.format(number)) for ours, theirs in names.items()}
        for number in range(depth)
    ]
    return jax.tree.map(lambda weights: weights.T, layers)


@partial(jax.jit, static_argnames="shape")
def _apply_layer(shape: Shape, params: Any, *inputs: jax.Array | None) -> jax.Array:
    return jnp.asarray(Layer(shape).apply({"params": params}, *inputs))


def _layer_norm(shape: Shape, name: str | None = None) -> nn.LayerNorm:
    return nn.LayerNorm(shape.epsilon, use_fast_variance=False, name=name)
