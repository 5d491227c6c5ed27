"""What the speech networks have in common."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

NATIVE_RATE = 50  # frames a second
# Clips are masked to the next of these frame counts, each of which compiles once.
_BUCKETS = (32, 64, *range(96, 256, 16), *range(256, 512, 32), *range(512, 1500, 128), 1500)


class Network(NamedTuple):
    # From the parameters, padded samples and a length, to the output and every layer's state.
    forward: Callable[[Any, Any, int], tuple[jax.Array, list[jax.Array]]]
    params: Any
    width: int
    # From up to 30 s of samples, to those two inputs and the count of real frames.
    prepare: Callable[[np.ndarray], tuple[np.ndarray, int, int]]
    digest: str  # of all that decides its output


def bucket(frames: int) -> int:
    return next(size for size in _BUCKETS if size >= frames)
