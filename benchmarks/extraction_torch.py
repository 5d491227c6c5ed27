"""Whisper's encoder in PyTorch: as transformers ships it, and run on a clip's own length."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
import transformers
from torch.nn.functional import avg_pool1d, gelu

from madjax.data_tools.audio import SAMPLE_RATE, sound_blocks

_CORES = os.cpu_count() or 1


class Peer:
    """Decodes as madjax does."""

    def __init__(self, encoder: str, frame_rate: float) -> None:
        self._spectra = transformers.WhisperFeatureExtractor.from_pretrained(encoder)
        self._encoder = transformers.WhisperModel.from_pretrained(encoder).encoder.eval()
        self._bands = torch.tensor(self._spectra.mel_filters.T, dtype=torch.float32)
        self._window, self._pooled = torch.hann_window(400), round(50 / frame_rate)

    @torch.inference_mode()
    def stock(self, paths: Sequence[Path]) -> None:
        torch.set_num_threads(_CORES)
        for path in paths:
            mel = self._spectra(_decode(path), sampling_rate=SAMPLE_RATE, return_tensors="pt")
            self._encoder(mel.input_features)

    def unpadded(self, paths: Sequence[Path], workers: int = _CORES) -> list[np.ndarray]:
        with ThreadPoolExecutor(workers, "", torch.set_num_threads, (_CORES // workers,)) as pool:
            return list(pool.map(self._encode, paths))

    @torch.inference_mode()
    def _encode(self, path: Path) -> np.ndarray:
        samples, encoder = torch.from_numpy(_decode(path)), self._encoder
        spectrum = torch.stft(samples, 400, 160, window=self._window, return_complex=True)[:, :-1]
        mel = (self._bands @ (spectrum.real**2 + spectrum.imag**2)).clamp(1e-10).log10()
        mel = (torch.maximum(mel, mel.max() - 8) + 4) / 4
        x = gelu(encoder.conv2(gelu(encoder.conv1(mel[None])))).transpose(1, 2)
        x = (x + encoder.embed_positions.weight[: x.shape[1]]).contiguous()
        for layer in encoder.layers:
            x = layer(x, None)
        return avg_pool1d(encoder.layer_norm(x)[0].T, self._pooled, ceil_mode=True).T.numpy()


def _decode(path: Path) -> np.ndarray:
    return np.hstack(list(sound_blocks(path))).mean(axis=0)
