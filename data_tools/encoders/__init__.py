"""Pretrained encoders in Flax, which load the official safetensors."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from madjax.corpus import store


class Encoder(Protocol):
    """Turns each input, be it samples, pictures or text, into [time, width] features.

    An input's features do not depend on the others in the call.
    """

    identity: store.Encoder
    width: int

    def __call__(self, inputs: Sequence[Any]) -> list[np.ndarray]: ...
