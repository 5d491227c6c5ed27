"""Whisper's encoder (Radford et al., 2022), run on a clip's own length and not on 30 seconds."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import librosa
import numpy as np

from madjax.corpus import store
from madjax.data_tools.audio import SAMPLE_RATE
from madjax.data_tools.encoders import pretrained, transformer
from madjax.errors import InputError
from madjax.types import Array

NATIVE_RATE = 50  # frames a second
_WINDOW, _HOP = 400, 160  # samples
_SHORTEST = SAMPLE_RATE // 10
_LONGEST = 30 * SAMPLE_RATE
# Clips are masked to the next of these frame counts, each of which compiles once.
_BUCKETS = (32, 64, *range(96, 256, 16), *range(256, 512, 32), *range(512, 1500, 128), 1500)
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


def whisper(shape: transformer.Shape, params: Any, samples: Array, length: int) -> jax.Array:
    """Encodes padded samples into [1, T, width]. The first `length` of 2 T spectra are real."""
    x, present = _embed(shape, params["front"], samples, length)
    x = transformer.transform(shape, params["layers"], x, present)
    return transformer.normalise(shape, params["norm"], x)


class Whisper:
    """Turns 16 kHz samples into `frame_rate` frames a second."""

    def __init__(self, encoder: str, frame_rate: float, precision: str = "") -> None:
        if not 0 < frame_rate <= NATIVE_RATE:
            raise InputError(f"the speech frame rate must be above 0 and at most {NATIVE_RATE}")
        precision = pretrained.choose_precision(precision)
        model = pretrained.load_pretrained(encoder, ["whisper"], "encoder.")
        config, tensors, settings = model.config, model.tensors, {"frame_rate": frame_rate}
        self.identity = store.Encoder(model.name, model.digest, settings, precision)
        self.width: int = config["d_model"]
        shape = transformer.Shape(
            self.width,
            config["encoder_attention_heads"],
            config["encoder_ffn_dim"],
            epsilon=1e-5,
            norm_first=True,
            dtype=precision,
        )
        bands = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=_WINDOW, n_mels=config["num_mel_bins"])
        front = {name: pretrained.flax_layer(tensors, name) for name in ("conv1", "conv2")}
        params = {
            "front": {**front, "bands": bands.T, "positions": tensors["embed_positions.weight"]},
            "layers": transformer.layer_params(tensors, _NAMES, config["encoder_layers"]),
            "norm": pretrained.flax_layer(tensors, "layer_norm"),
        }
        self.forward = pretrained.at_precision(precision, partial(whisper, shape))
        self.params = jax.device_put(params)

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [self._encode_clip(samples) for samples in inputs]

    def _encode_clip(self, samples: np.ndarray) -> np.ndarray:
        """A clip under 0.1 s is padded with silence; one over 30 s is encoded in equal windows."""
        samples = np.pad(samples, (0, max(_SHORTEST - len(samples), 0)))
        windows = np.array_split(samples, math.ceil(len(samples) / _LONGEST))
        frames = np.concatenate([self._encode_window(window) for window in windows])
        output = np.floor(
            np.arange(len(frames)) * self.identity.settings["frame_rate"] / NATIVE_RATE
        )
        _, first, count = np.unique(output, return_index=True, return_counts=True)
        return np.add.reduceat(frames, first) / count[:, None].astype(np.float32)

    def _encode_window(self, samples: np.ndarray) -> np.ndarray:
        mel_frames = len(samples) // _HOP
        frames = math.ceil(mel_frames / 2)
        bucket = next(size for size in _BUCKETS if size >= frames)
        centred = np.pad(samples.astype(np.float32), _WINDOW // 2, "reflect")
        padded = librosa.util.fix_length(centred, size=2 * bucket * _HOP + _WINDOW)
        return np.asarray(self.forward(self.params, padded, mel_frames))[0, :frames]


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
