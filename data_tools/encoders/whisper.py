"""Whisper's encoder (Radford et al., 2022), run on a clip's own length and not on 30 seconds."""

import math
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import librosa
import numpy as np
from flax.traverse_util import unflatten_dict

from madjax.data.store import Encoder
from madjax.data_tools.audio import SAMPLE_RATE
from madjax.data_tools.encoders.pretrained import load_pretrained
from madjax.errors import InputError
from madjax.models.layers import attend

NATIVE_RATE = 50  # frames a second
_WINDOW, _HOP = 400, 160  # samples
_SHORTEST = SAMPLE_RATE // 10
_LONGEST = 30 * SAMPLE_RATE
# Clips are masked to the next of these frame counts, each of which compiles once.
_BUCKETS = (64, 128, 160, 192, 256, 320, 400, 512, 768, 1024, 1500)


class Layer(nn.Module):
    """A pre-norm transformer layer, with the official weights' names."""

    heads: int
    hidden: int

    @nn.compact
    def __call__(self, x: jax.Array, present: jax.Array) -> tuple[jax.Array, None]:
        width = x.shape[-1]
        normed = nn.LayerNorm(1e-5, use_fast_variance=False, name="self_attn_layer_norm")(x)
        query, key, value = (nn.Dense(width, n != "k", name=f"{n}_proj")(normed) for n in "qkv")
        mixed, _ = attend(query, key, value, present[None, None], self.heads)
        x = x + nn.Dense(width, name="out_proj")(mixed)
        normed = nn.LayerNorm(1e-5, use_fast_variance=False, name="final_layer_norm")(x)
        hidden = _gelu(nn.Dense(self.hidden, name="fc1")(normed))
        return x + nn.Dense(width, name="fc2")(hidden), None


class WhisperEncoder(nn.Module):
    width: int
    heads: int
    hidden: int
    depth: int

    @nn.compact
    def __call__(self, mel: jax.Array, length: jax.Array) -> jax.Array:
        """Encodes log-mel [2 T, bands], of which `length` rows are real, into [T, width]."""
        real = jnp.arange(len(mel)) < length
        # Zeros past the end are what each convolution would pad an unmasked clip with.
        x = _gelu(nn.Conv(self.width, 3, padding=1, name="conv1")(mel * real[:, None]))
        x = _gelu(nn.Conv(self.width, 3, 2, padding=1, name="conv2")(x * real[:, None]))
        positions = self.param("positions", nn.initializers.zeros, (_BUCKETS[-1], self.width))
        x = (x + positions[: len(x)])[None]
        layers = nn.scan(
            Layer, variable_axes={"params": 0}, in_axes=nn.broadcast, length=self.depth
        )
        x, _ = layers(self.heads, self.hidden, name="layers")(x, real[::2])
        return nn.LayerNorm(1e-5, use_fast_variance=False, name="layer_norm")(x[0])


class Whisper:
    """Turns 16 kHz samples into [time, width] features at `frame_rate` frames a second."""

    def __init__(self, name: str, frame_rate: float) -> None:
        if not 0 < frame_rate <= NATIVE_RATE:
            raise InputError(f"the speech frame rate must be above 0 and at most {NATIVE_RATE}")
        config, tensors, digest = load_pretrained(name, "encoder.")
        if config.get("model_type") != "whisper":
            raise InputError(f"{name}: is a {config.get('model_type')} model, not a Whisper one")
        self.identity = Encoder(name, digest, {"frame_rate": frame_rate})
        self.width: int = config["d_model"]
        sizes = ("encoder_attention_heads", "encoder_ffn_dim", "encoder_layers")
        self._model = WhisperEncoder(self.width, *(config[size] for size in sizes))
        bands = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=_WINDOW, n_mels=config["num_mel_bins"])
        self._arrays = jax.device_put((_flax_params(tensors, config["encoder_layers"]), bands))

    def __call__(self, samples: np.ndarray) -> np.ndarray:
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
        return np.asarray(_encode(self._model, *self._arrays, padded, mel_frames))[:frames]


@partial(jax.jit, static_argnames="model")
def _encode(
    model: WhisperEncoder, params: Any, bands: jax.Array, samples: jax.Array, length: jax.Array
) -> Any:
    starts = jnp.arange(0, len(samples) - _WINDOW, _HOP)
    windows = jax.vmap(lambda start: jax.lax.dynamic_slice(samples, [start], [_WINDOW]))(starts)
    spectrum = jnp.fft.rfft(windows * np.hanning(_WINDOW + 1)[:-1])
    mel = jnp.log10(jnp.maximum((spectrum.real**2 + spectrum.imag**2) @ bands.T, 1e-10))
    loudest = mel.max(where=(jnp.arange(len(mel)) < length)[:, None], initial=-10)
    return model.apply({"params": params}, (jnp.maximum(mel, loudest - 8) + 4) / 4, length)


def _gelu(x: jax.Array) -> jax.Array:
    return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2


def _flax_params(tensors: dict[str, np.ndarray], depth: int) -> dict[str, Any]:
    """Renames and transposes PyTorch's tensors, and stacks the layers."""
    flat: dict[tuple[str, ...], np.ndarray] = {("positions",): tensors["embed_positions.weight"]}
    for name, tensor in tensors.items():
        *_, module, kind = name.split(".")
        if kind == "weight":
            kind = "scale" if tensor.ndim == 1 else "kernel"
        if name.startswith("layers.0."):
            layers = [tensors[name.replace("0", str(layer), 1)].T for layer in range(depth)]
            flat["layers", module, kind] = np.stack(layers)
        elif not name.startswith(("layers.", "embed_positions.")):
            flat[module, kind] = tensor.T
    return unflatten_dict(flat)
