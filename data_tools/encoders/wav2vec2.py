"""wav2vec 2.0 (Baevski et al., 2020), and HuBERT and WavLM, which are built alike."""

import hashlib
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from madjax.data_tools.audio import SAMPLE_RATE
from madjax.data_tools.encoders import transformer
from madjax.data_tools.encoders.pretrained import Pretrained, Tensors, flax_layer, model_kind
from madjax.data_tools.encoders.sound import NATIVE_RATE, Network, bucket
from madjax.errors import InputError
from madjax.files import read_json
from madjax.types import Array

KINDS = {"wav2vec2": "", "hubert": "", "wavlm": ""}
FILES = ("preprocessor_config.json",)
_STRIDES, _KERNELS = (5, 2, 2, 2, 2, 2, 2), (10, 3, 3, 3, 3, 2, 2)
_HOP, _WINDOW = SAMPLE_RATE // NATIVE_RATE, 400  # samples, as those convolutions come to
_NAMES = {
    "query": "encoder.layers.{}.attention.q_proj",
    "key": "encoder.layers.{}.attention.k_proj",
    "value": "encoder.layers.{}.attention.v_proj",
    "mix": "encoder.layers.{}.attention.out_proj",
    "first_norm": "encoder.layers.{}.layer_norm",
    "expand": "encoder.layers.{}.feed_forward.intermediate_dense",
    "reduce": "encoder.layers.{}.feed_forward.output_dense",
    "second_norm": "encoder.layers.{}.final_layer_norm",
}
# What a config must say, if it says anything.
_USUAL = {
    "conv_stride": list(_STRIDES),
    "conv_kernel": list(_KERNELS),
    "hidden_act": "gelu",
    "feat_extract_activation": "gelu",
    "add_adapter": False,
    "adapter_attn_dim": None,
    "conv_pos_batch_norm": False,
    "sampling_rate": SAMPLE_RATE,
}


def wav2vec2(
    shape: transformer.Shape, params: Any, samples: Array, length: int
) -> tuple[jax.Array, list[jax.Array]]:
    """The output and the states, each [1, T, width]. The first `length` samples are real."""
    x, present, bias = _embed(shape, params["front"], samples, length)
    norm = partial(transformer.normalise, shape, params["norm"])
    x = x if shape.norm_first else norm(x)
    states = transformer.transform(shape, params["layers"], x, present, bias)
    return norm(states[-1]) if shape.norm_first else states[-1], states


def load(model: Pretrained, depth: int, dtype: Any) -> Network:
    config, kind = model.config, model_kind(model.config)
    if not (path := model.folder / FILES[0]).is_file():
        raise InputError(f"{model.name}: has no {path.name}, which says how to scale its sound")
    stated = config | read_json(path)
    for name, usual in _USUAL.items():
        if stated.get(name, usual) != usual:
            raise InputError(f"{model.name}: has {name} = {stated[name]}, which madjax cannot run")
    tensors = {_plain(name, kind): value for name, value in model.tensors.items()}
    sizes = config["hidden_size"], config["num_attention_heads"], config["intermediate_size"]
    shape = transformer.Shape(
        *sizes, config["layer_norm_eps"], config.get("do_stable_layer_norm", False), dtype
    )
    front = _front_params(tensors)
    layers: list[dict[str, Any]] = transformer.layer_params(tensors, _NAMES, depth)
    if kind == "wavlm":
        table = tensors["encoder.layers.0.attention.rel_attn_embed.weight"]
        front["by_offset"] = _by_offset(table, config["max_bucket_distance"])
        for number, layer in enumerate(layers):
            gate = f"encoder.layers.{number}.attention.gru_rel_pos"
            layer["gate"] = flax_layer(tensors, f"{gate}_linear")
            layer["gate_scale"] = tensors[f"{gate}_const"]
    params = {"front": front, "layers": layers, "norm": flax_layer(tensors, "encoder.layer_norm")}
    standardise = stated.get("do_normalize", True)
    digest = hashlib.sha256(f"{model.digest} {standardise}".encode()).hexdigest()
    prepare = partial(_prepare, standardise)
    return Network(partial(wav2vec2, shape), params, shape.width, prepare, digest)


def _plain(name: str, kind: str) -> str:
    """A model with a head has a prefix, and PyTorch has had two names for a weight's norm."""
    name = name.replace("parametrizations.weight.original0", "weight_g")
    return name.replace("parametrizations.weight.original1", "weight_v").removeprefix(f"{kind}.")


def _front_params(tensors: Tensors) -> dict[str, Any]:
    def parts(prefix: str, *names: str) -> dict[str, Tensors]:
        held = [name for name in names if f"{prefix}.{name}.weight" in tensors]
        return {name: flax_layer(tensors, f"{prefix}.{name}") for name in held}

    name = "encoder.pos_conv_embed.conv"
    direction = tensors[f"{name}.weight_v"]
    weight = tensors[f"{name}.weight_g"] * direction / np.linalg.norm(direction, axis=(0, 1))
    return {
        "convolutions": [
            parts(f"feature_extractor.conv_layers.{number}", "conv", "layer_norm")
            for number in range(len(_STRIDES))
        ],
        **parts("feature_projection", "layer_norm", "projection"),
        "positions": flax_layer(tensors | {f"{name}.weight": weight}, name),
    }


def _by_offset(table: np.ndarray, farthest: int) -> np.ndarray:
    """WavLM's bias [heads, 2 farthest + 1] for each offset of a key from its query.

    Each direction has half of the table: a row for each near offset, then ever wider steps.
    """
    offset, half, near = np.arange(-farthest, farthest + 1), len(table) // 2, len(table) // 4
    distance = np.abs(offset)
    far = near + np.log(distance.clip(near) / near) / np.log(farthest / near) * (half - near)
    row = np.where(distance < near, distance, far.astype(int).clip(max=half - 1))
    return table[row + half * (offset > 0)].T


def _prepare(standardise: bool, samples: np.ndarray) -> tuple[np.ndarray, int, int]:
    if standardise:
        samples = (samples - samples.mean()) / np.sqrt(samples.var() + 1e-7)
    frames = (len(samples) - _WINDOW) // _HOP + 1
    # The longest clip of that many frames: samples past the last frame still count in a norm.
    size = bucket(frames) * _HOP + _WINDOW - 1
    return np.pad(samples, (0, size - len(samples))), len(samples), frames


@partial(jax.jit, static_argnames="shape")
def _embed(
    shape: transformer.Shape, params: Any, samples: jax.Array, length: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array | None]:
    x, real = _convolve(params["convolutions"], samples, length, shape.dtype)
    if "layer_norm" in params:
        x = transformer.normalise(shape, params["layer_norm"], x)
    dense = nn.Dense(shape.width, dtype=shape.dtype)
    x = jnp.asarray(dense.apply({"params": params["projection"]}, x), jnp.float32) * real
    size, inputs, _ = params["positions"]["kernel"].shape
    padding, groups = [(size // 2, (size - 1) // 2)], shape.width // inputs
    conv = nn.Conv(shape.width, size, 1, padding, feature_group_count=groups, dtype=shape.dtype)
    x += transformer.gelu(jnp.asarray(conv.apply({"params": params["positions"]}, x)))
    bias = None
    if "by_offset" in params:
        farthest, place = params["by_offset"].shape[1] // 2, jnp.arange(len(x))
        bias = params["by_offset"][:, (place - place[:, None]).clip(-farthest, farthest) + farthest]
    return x[None], real.T, bias


def _convolve(
    layers: list[Any], samples: jax.Array, length: jax.Array, dtype: Any
) -> tuple[jax.Array, jax.Array]:
    """The frames [T, channels], and which are real, [T, 1].

    Large models standardise every frame of every layer. Base ones standardise the first layer's
    channels over time, which must leave out the padding.
    """
    x, over_time = samples[:, None], "layer_norm" not in layers[-1]
    for layer, size, stride in zip(layers, _KERNELS, _STRIDES, strict=True):
        conv = nn.Conv(len(layer["conv"]["bias"]), size, stride, "VALID", dtype=dtype)
        x = jnp.asarray(conv.apply({"params": layer["conv"]}, x), jnp.float32)
        length = (length - size) // stride + 1
        real = jnp.arange(len(x))[:, None] < length
        if norm := layer.get("layer_norm"):
            x = (
                transformer.standardised(x, 0, real)
                if over_time
                else transformer.standardised(x, 1)
            )
            x = x * norm["scale"] + norm["bias"]
        x = transformer.gelu(x)
    return x, real
