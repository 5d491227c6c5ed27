"""Encodes an utterance's sound with one of the speech networks."""

import math
from collections.abc import Sequence

import numpy as np

from madjax.corpus import store
from madjax.data_tools.audio import SAMPLE_RATE
from madjax.data_tools.encoders import Features, joined, pretrained, transformer, wav2vec2, whisper
from madjax.data_tools.encoders.sound import NATIVE_RATE
from madjax.errors import InputError

_SHORTEST, _LONGEST = SAMPLE_RATE // 10, 30 * SAMPLE_RATE
_MOST_LAYERS = 6


class SpeechEncoder:
    """Turns 16 kHz samples into `frame_rate` frames a second, and some layers' moments."""

    def __init__(
        self,
        encoder: str,
        frame_rate: float,
        precision: str = "",
        depth: int = 0,
        layers: bool = True,
    ) -> None:
        if not 0 < frame_rate <= NATIVE_RATE:
            raise InputError(f"the speech frame rate must be above 0 and at most {NATIVE_RATE}")
        precision = pretrained.choose_precision(precision)
        model = pretrained.load_pretrained(encoder, whisper.KINDS | wav2vec2.KINDS, wav2vec2.FILES)
        depth, stop = pretrained.choose_depth(model, depth)
        family = whisper if pretrained.model_kind(model.config) in whisper.KINDS else wav2vec2
        network = family.load(model, depth, precision)
        self.width: int = network.width
        self._prepare = network.prepare
        self._kept = pretrained.spaced(depth, _MOST_LAYERS) if layers else []
        settings, widths = {"frame_rate": frame_rate} | stop, [2 * self.width] * len(self._kept)
        self.identity = store.Encoder(model.name, network.digest, settings, precision, widths)
        self.forward = pretrained.at_precision(precision, network.forward)
        self.params = pretrained.on_each_device(network.params)

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[Features]:
        return [self._encode_clip(samples) for samples in inputs]

    def _encode_clip(self, samples: np.ndarray) -> Features:
        """A clip under 0.1 s is padded with silence; one over 30 s is encoded in equal windows."""
        samples = np.pad(samples.astype(np.float32), (0, max(_SHORTEST - len(samples), 0)))
        windows = np.array_split(samples, math.ceil(len(samples) / _LONGEST))
        frames, layers = joined([self._encode_window(window) for window in windows])
        output = np.floor(
            np.arange(len(frames)) * self.identity.settings["frame_rate"] / NATIVE_RATE
        )
        _, first, count = np.unique(output, return_index=True, return_counts=True)
        return Features(np.add.reduceat(frames, first) / count[:, None].astype(np.float32), layers)

    def _encode_window(self, samples: np.ndarray) -> Features:
        padded, length, frames = self._prepare(samples)
        output, states = self.forward(self.params(), padded, length)
        present = np.arange(output.shape[1])[None] < frames
        layers = [transformer.moments(states[number], present) for number in self._kept]
        return Features(np.asarray(output)[0, :frames], np.ravel(layers))
