"""DINOv2 (Oquab et al., 2024): the class token of a vision transformer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from madjax.data_tools.encoders import transformer
from madjax.data_tools.encoders.pretrained import Pretrained, flax_layer, spaced
from madjax.errors import InputError

KINDS = ("dinov2",)
_MOST_LAYERS = 2  # in float16 they take the room of one frame
_NAMES = {
    "query": "encoder.layer.{}.attention.attention.query",
    "key": "encoder.layer.{}.attention.attention.key",
    "value": "encoder.layer.{}.attention.attention.value",
    "mix": "encoder.layer.{}.attention.output.dense",
    "first_norm": "encoder.layer.{}.norm1",
    "expand": "encoder.layer.{}.mlp.fc1",
    "reduce": "encoder.layer.{}.mlp.fc2",
    "second_norm": "encoder.layer.{}.norm2",
}


def dinov2(shape: transformer.Shape, params: Any, pictures: jax.Array) -> jax.Array:
    """A row for each picture: its class token, then the mean of its patches in some layers."""
    side = params["patches"]["kernel"].shape[:2]
    conv = nn.Conv(shape.width, side, side, "VALID", dtype=shape.dtype)
    patches = jnp.asarray(conv.apply({"params": params["patches"]}, pictures))
    # The class token's own value is part of the first position.
    x = jnp.pad(patches.reshape(len(pictures), -1, shape.width), ((0, 0), (1, 0), (0, 0)))
    x = x + params["positions"]
    states = transformer.transform(shape, params["layers"], x, np.ones(x.shape[:2], bool))
    is_patch, kept = np.arange(x.shape[1])[None] > 0, spaced(len(params["layers"]), _MOST_LAYERS)
    means = [transformer.moments(states[number], is_patch)[0] for number in kept]
    return jnp.hstack([transformer.normalise(shape, params["norm"], states[-1][:, 0]), *means])


def load(
    model: Pretrained, size: int, depth: int, dtype: Any
) -> tuple[Callable[..., Any], Any, list[int]]:
    """The network for pictures of that size, its parameters and the widths of a row's parts."""
    config, tensors = model.config, model.tensors
    if config["use_swiglu_ffn"]:
        raise InputError(f"{model.name}: madjax runs DINOv2 small, base and large, and not giant")
    width = config["hidden_size"]
    heads, hidden = config["num_attention_heads"], int(width * config["mlp_ratio"])
    shape = transformer.Shape(width, heads, hidden, config["layer_norm_eps"], True, dtype)
    layers = transformer.layer_params(tensors, _NAMES, depth)
    for number, layer in enumerate(layers):
        for part, name in (("mix", "layer_scale1"), ("reduce", "layer_scale2")):
            scale = tensors[f"encoder.layer.{number}.{name}.lambda1"]
            layer[part] = {kind: (values.T * scale).T for kind, values in layer[part].items()}
    first, grid = np.split(tensors["embeddings.position_embeddings"][0], [1])
    grid = _resized(grid, size // config["patch_size"])
    params = {
        "patches": flax_layer(tensors, "embeddings.patch_embeddings.projection"),
        "positions": np.concatenate([first + tensors["embeddings.cls_token"][0], grid]),
        "layers": layers,
        "norm": flax_layer(tensors, "layernorm"),
    }
    return partial(dinov2, shape), params, [width] * (1 + len(spaced(depth, _MOST_LAYERS)))


def _resized(grid: np.ndarray, side: int) -> np.ndarray:
    """OpenCV's cubic kernel is PyTorch's, and JAX's is another."""
    old = round(len(grid) ** 0.5)
    planes = np.ascontiguousarray(grid.T.reshape(-1, old, old))
    resized = [cv2.resize(plane, (side, side), interpolation=cv2.INTER_CUBIC) for plane in planes]
    return np.stack(resized, axis=-1).reshape(side * side, -1)
