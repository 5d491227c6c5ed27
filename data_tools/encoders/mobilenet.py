"""MobileNetV3-Small (Howard et al., 2019) from timm's weights: its last feature map's mean."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from madjax.data_tools.encoders.pretrained import Pretrained, Tensors, flax_layer

KINDS = ("mobilenetv3_small_100",)
_STAGE_STRIDES = (2, 2, 2, 1, 2)
_RELU_STAGES = 2
_BLOCKS = ((0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2), (3, 0), (3, 1), (4, 0), (4, 1), (4, 2))
_KEPT_BLOCKS = ((1, 1), (3, 1), (4, 2))  # the last at each of the three smallest sizes of map
_NORM_EPSILON = 1e-5


class Convolution(nn.Module):
    """Of the size that its weights have, with its batch norm folded in."""

    dtype: Any
    stride: int = 1

    def __call__(self, x: jax.Array) -> jax.Array:
        kernel, bias = self.variables["params"]["kernel"], self.variables["params"]["bias"]
        side, _, inputs, _ = kernel.shape
        if inputs == 1:
            return _depthwise(x, kernel[:, :, 0], self.stride) + bias
        x, kernel = x.astype(self.dtype), kernel.astype(self.dtype)
        patches = jnp.concatenate(_shifted(x, side, self.stride), axis=-1) if side > 1 else x
        return patches @ kernel.reshape(-1, len(bias)) + bias


class Block(nn.Module):
    """An inverted residual. It has the parts that its weights have."""

    dtype: Any
    stride: int
    activation: Any

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        parts, y = self.variables["params"], x
        if "expand" in parts:
            y = self.activation(Convolution(self.dtype, name="expand")(y))
        y = self.activation(Convolution(self.dtype, self.stride, name="depthwise")(y))
        if "squeeze" in parts:
            gate = Convolution(self.dtype, name="squeeze")(y.mean(axis=(1, 2), keepdims=True))
            y = y * nn.hard_sigmoid(Convolution(self.dtype, name="excite")(nn.relu(gate)))
        y = Convolution(self.dtype, name="project")(y)
        return x + y if x.shape == y.shape else y


class MobileNet(nn.Module):
    """A row for each picture: the last map's mean, then some earlier maps' means and deviations."""

    dtype: Any

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = nn.hard_swish(Convolution(self.dtype, 2, name="stem")(x))
        moments = []
        for stage, number in _BLOCKS:
            stride = 1 if number else _STAGE_STRIDES[stage]
            activation = nn.relu if stage < _RELU_STAGES else nn.hard_swish
            x = Block(self.dtype, stride, activation, name=f"blocks.{stage}.{number}")(x)
            if (stage, number) in _KEPT_BLOCKS:
                moments += [x.mean(axis=(1, 2)), x.std(axis=(1, 2))]
        last = nn.hard_swish(Convolution(self.dtype, name="last")(x))
        return jnp.hstack([last.mean(axis=(1, 2)), *moments])


def load(
    model: Pretrained, size: int, depth: int, dtype: Any
) -> tuple[Callable[..., Any], Any, list[int]]:
    """The network, its parameters and the widths of a row's parts."""
    tensors = model.tensors
    params: dict[str, Any] = {
        "stem": _folded(tensors, "conv_stem", "bn1"),
        "last": _folded(tensors, "blocks.5.0.conv", "blocks.5.0.bn1"),
    }
    for stage, number in _BLOCKS:
        name = f"blocks.{stage}.{number}"
        parts = {"expand": "conv_pw", "depthwise": "conv_dw", "project": "conv_pwl"}
        if stage == 0:
            parts = {"depthwise": "conv_dw", "project": "conv_pw"}
        params[name] = {
            ours: _folded(tensors, f"{name}.{theirs}", f"{name}.bn{place}")
            for place, (ours, theirs) in enumerate(parts.items(), 1)
        }
        if f"{name}.se.conv_reduce.weight" in tensors:
            params[name]["squeeze"] = flax_layer(tensors, f"{name}.se.conv_reduce")
            params[name]["excite"] = flax_layer(tensors, f"{name}.se.conv_expand")
    kept = [2 * len(params[f"blocks.{s}.{n}"]["project"]["bias"]) for s, n in _KEPT_BLOCKS]
    return jax.jit(MobileNet(dtype).apply), {"params": params}, [len(params["last"]["bias"]), *kept]


def _folded(tensors: Tensors, convolution: str, norm: str) -> Tensors:
    factor = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + _NORM_EPSILON)
    return {
        "kernel": flax_layer(tensors, convolution)["kernel"] * factor,
        "bias": tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * factor,
    }


def _depthwise(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """As a sum of shifted maps, since XLA's grouped convolution is slow on a CPU."""
    weights = kernel.reshape(-1, kernel.shape[-1])
    total = sum(maps * weights[n] for n, maps in enumerate(_shifted(x, len(kernel), stride)))
    return jax.lax.optimization_barrier(total)


def _shifted(x: jax.Array, side: int, stride: int) -> list[jax.Array]:
    """What each place of a square kernel sees, row by row."""
    height, width = x.shape[1:3]
    padded = jnp.pad(x, ((0, 0), (side // 2,) * 2, (side // 2,) * 2, (0, 0)))
    padded = jax.lax.optimization_barrier(padded)
    return [
        padded[:, row : row + height : stride, column : column + width : stride]
        for row in range(side)
        for column in range(side)
    ]
