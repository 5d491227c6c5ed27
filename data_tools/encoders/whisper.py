"""Whisper's encoder (Radford et al., 2022), run on a clip's own length and not on 30 seconds."""

import math
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from madjax.data_tools.audio import SAMPLE_RATE
from madjax.data_tools.encoders import transformer
from madjax.data_tools.encoders.pretrained import Pretrained, flax_layer
from madjax.data_tools.encoders.sound import Network, bucket
from madjax.types import Array

KINDS = {"whisper": "encoder."}
_WINDOW, _HOP = 400, 160  # samples
_NAMES = {
    "query": "layers.{}.self_attn.q_proj",
    "key": "layers.{}.self_attn.k_proj",
    "value": "layers.{}.self_attn.v_proj",
    "mix": "layers.{}.self_attn.out_proj",
    "first_norm": "layers.{}.self_attn_layer_norm",
    "expand": "layers.{}.fc1",
    "reduce": "layers.{}.fc2",
    "second_norm": "layers.{}.final_layer_norm",
}


def whisper(
    shape: transformer.Shape, params: Any, samples: Array, length: int
) -> tuple[jax.Array, list[jax.Array]]:
    """The output and the states, each [1, T, width]. The first `length` of 2 T spectra are real."""
    x, present = _embed(shape, params["front"], samples, length)
    states = transformer.transform(shape, params["layers"], x, present)
    return transformer.normalise(shape, params["norm"], states[-1]), states


def load(model: Pretrained, depth: int, dtype: Any) -> Network:
    config, tensors = model.config, model.tensors
    sizes = config["d_model"], config["encoder_attention_heads"], config["encoder_ffn_dim"]
    shape = transformer.Shape(*sizes, epsilon=1e-5, norm_first=True, dtype=dtype)
    bands = _mel_bands(config["num_mel_bins"])
    front = {name: flax_layer(tensors, name) for name in ("conv1", "conv2")}
    params = {
        "front": {**front, "bands": bands, "positions": tensors["embed_positions.weight"]},
        "layers": transformer.layer_params(tensors, _NAMES, depth),
        "norm": flax_layer(tensors, "layer_norm"),
    }
    return Network(partial(whisper, shape), params, shape.width, _prepare, model.digest)


def _mel_bands(count: int) -> np.ndarray:
    """Triangles of equal area [frequencies, count] on Slaney's scale, as Whisper was trained on."""
    # The scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
    step, highest = np.log(6.4) / 27, SAMPLE_RATE / 2
    mels = np.linspace(0, 15 + np.log(highest / 1000) / step, count + 2)
    edges = 1000 * np.where(mels < 15, mels / 15, np.exp(step * (mels - 15)))
    hertz = np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    bands = [np.interp(hertz, own, [0, 2 / (own[2] - own[0]), 0]) for own in corners]
    return np.stack(bands, axis=1, dtype=np.float32)


def _prepare(samples: np.ndarray) -> tuple[np.ndarray, int, int]:
    spectra = len(samples) // _HOP
    frames = math.ceil(spectra / 2)
    centred = np.pad(samples, _WINDOW // 2, "reflect")
    size = 2 * bucket(frames) * _HOP + _WINDOW
    return np.pad(centred[:size], (0, max(size - len(centred), 0))), spectra, frames


@partial(jax.jit, static_argnames="shape")
def _embed(
    shape: transformer.Shape, params: Any, samples: jax.Array, length: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x = _log_mel(samples, length, params["bands"])
    real = jnp.arange(len(x)) < length
    for stride, name in ((1, "conv1"), (2, "conv2")):
        conv = nn.Conv(shape.width, 3, stride, 1, dtype=shape.dtype)
        # Zeros past the end are what each convolution would pad an unmasked clip with.
        x = transformer.gelu(jnp.asarray(conv.apply({"params": params[name]}, x * real[:, None])))
    return x[None] + params["positions"][: len(x)], real[None, ::2]


def _log_mel(samples: jax.Array, length: jax.Array, bands: jax.Array) -> jax.Array:
    starts = jnp.arange(0, len(samples) - _WINDOW, _HOP)
    windows = jax.vmap(lambda start: jax.lax.dynamic_slice(samples, [start], [_WINDOW]))(starts)
    spectrum = jnp.fft.rfft(windows * np.hanning(_WINDOW + 1)[:-1])
    power = jnp.dot(spectrum.real**2 + spectrum.imag**2, bands, precision="highest")
    mel = jnp.log10(jnp.maximum(power, 1e-10))
    loudest = mel.max(where=(jnp.arange(len(mel)) < length)[:, None], initial=-10)
    return (jnp.maximum(mel, loudest - 8) + 4) / 4
