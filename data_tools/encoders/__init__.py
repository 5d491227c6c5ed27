"""Pretrained encoders in Flax, which load the official safetensors."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from madjax.corpus import store


class Features(NamedTuple):
    frames: np.ndarray  # [time, width]
    layers: np.ndarray  # their summaries side by side, as wide as `identity.layers` says


class Encoded(NamedTuple):
    features: Features
    faceless: int = 0  # how many are of the whole picture, for want of a face
    silent: bool = False


def joined(parts: Sequence[Features]) -> Features:
    """Of an input that was encoded a stretch at a time."""
    frames, layers = zip(*parts, strict=True)
    return Features(np.concatenate(frames), np.average(layers, 0, list(map(len, frames))))


def by_input(rows: np.ndarray, width: int, counts: Sequence[int]) -> list[Features]:
    """Each row is a frame followed by its layers, and each input has its count of rows."""
    inputs = np.split(rows, np.cumsum(counts))[:-1]
    return [Features(own[:, :width], own[:, width:].mean(axis=0)) for own in inputs]


class Encoder(Protocol):
    """Turns each input, be it samples, pictures or text, into features.

    An input's features do not depend on the others in the call.
    """

    identity: store.Encoder
    width: int

    def __call__(self, inputs: Sequence[Any]) -> list[Features]: ...
